from .checks import Check as Check
from .checks import Verdict as Verdict
from .result import Result as Result
from .settings import Settings as Settings

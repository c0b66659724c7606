from .core.check import Check as Check
from .core.check import Verdict as Verdict
from .core.settings import Settings as Settings
from .result import Result as Result

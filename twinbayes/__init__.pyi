from ._exports import Check as Check
from ._exports import InputError as InputError
from ._exports import Result as Result
from ._exports import Verdict as Verdict
from .validating import validate as validate
from .verifying import conjugate as conjugate
from .verifying import verify as verify
from .verifying import verify_draws as verify_draws

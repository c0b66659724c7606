"""Names from the lower packages that users import from `twinbayes`."""

from analytic.spec import InputError
from validation.checks import Check, Verdict
from validation.result import Result

__all__ = ["Check", "InputError", "Result", "Verdict"]

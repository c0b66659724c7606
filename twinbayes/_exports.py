"""Names from the lower packages that users import from `twinbayes`."""

from analytic.spec import InputError
from validation.core.check import Check, Verdict
from validation.result import Result

__all__ = ["Check", "InputError", "Result", "Verdict"]

"""Whether a model is still the same after a port or a reparametrisation."""

from collections.abc import Mapping
from typing import Any, Unpack

from analytic.numerics.quiet import quiet
from twinbayes._public import public
from validation.core.settings import CheckOptions, Settings
from validation.result import Result, judge


@public
def verify_same(
    first: Any,
    second: Any,
    *,
    rename: Mapping[str, str] | None = None,
    **check: Unpack[CheckOptions],
) -> Result:
    """Say whether two models have one posterior on the variables and Deterministics that both name.

    Where the variables map one to one, the densities are compared, at any size. Otherwise both
    posteriors are derived. Nothing is sampled.

    Parameters
    ----------
    first, second
        Models with their data, in any two languages.
    rename
        The first model's names for some of the second's, such as ``{"lambda": "rate"}``.
    **check
        ``seed`` and ``progress``. The options of sampling have no effect.

    Returns
    -------
    Result
        The verdict. A difference names the variable, and the term where both languages show theirs.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as by_sd:
    ...     y = pm.Normal("y", pm.Normal("mu", 0, sigma=4), observed=[1.2, 0.7])
    >>> with pm.Model() as by_precision:
    ...     y = pm.Normal("y", pm.Normal("mu", 0, tau=1 / 4), observed=[1.2, 0.7])
    >>> verify_same(by_sd, by_precision).reason
    'densities: the log densities differ in the term of mu, by an amount that depends on mu.'
    """
    from validation.checks.same.twin import same_twin
    from validation.targets.recognising import as_target

    settings = Settings.of(check)
    with quiet():
        twin = same_twin(as_target(first), as_target(second), rename, settings)
    return judge(twin, settings)

"""Checks an update of a conjugate family."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from analytic.families import Family
from analytic.families.predictive_summary import describe_predictive
from analytic.spec import InputError, require_known
from analytic.spec.observations import Conditions
from twinbayes._public import public
from twinbayes._shadowing import require_own
from validation.core.settings import CheckOptions, Settings
from validation.result import Result, judge


class ConjugateKeywords(Conditions, CheckOptions, total=False):
    """What some families need to know about each observation, and the check options."""


@public
def conjugate(
    prior: Family,
    data: ArrayLike,
    *,
    claim: Mapping[str, ArrayLike] | None = None,
    **options: Unpack[ConjugateKeywords],
) -> Result:
    """Update a family of the catalogue, and check the posterior against PyMC.

    Parameters
    ----------
    prior
        A family from `analytic.families`, such as ``GammaPoisson(shape=2, rate=0.5)``.
    data
        The observations; for a multivariate family, a row for each.
    claim
        Posterior parameters to check in place of the ones that twinbayes derives.
    **options
        ``trials``, ``exposure`` or ``predictors`` for the data, and the check options.

    Returns
    -------
    Result
        Its ``facts`` hold the posterior's parameters, its intervals and the predictive.

    Examples
    --------
    >>> from analytic.families import GammaPoisson
    >>> from twinbayes import conjugate
    >>> result = conjugate(GammaPoisson(shape=2, rate=0.5), [3, 0, 5], density_only=True)
    >>> print(result.verdict, result.summary["posterior"])
    agree shape=10, rate=3.5
    """
    if not isinstance(prior, Family):
        raise InputError("the prior must be a family from analytic.families")
    check: dict[str, Any] = dict(options)
    conditions = {name: check.pop(name) for name in prior.conditions if name in check}
    settings = Settings.of(check)
    seen = prior.observations(data, **conditions)
    posterior = prior.update(seen)
    require_known("parameter in the claim:", claim or {}, posterior.parameters())
    claimed = replace(posterior, **(claim or {}))
    require_own("models")
    from validation.twins.families.twin import family_twin, typical

    twin = family_twin(prior, seen, claimed, settings)
    given = posterior.conditions_of(typical(prior, seen))
    predictive = describe_predictive(posterior, **given) | {"given": given}
    intervals = posterior.interval()
    summary = {"posterior": _spell(posterior.parameters())}
    facts = {"posterior": posterior.parameters(), "intervals": intervals, "predictive": predictive}
    if claim:
        summary["claim"] = _spell(claim)
        facts["claim"] = claimed.parameters()
    summary["95% interval"] = ", ".join(
        f"{name} {_number(low, 5)} to {_number(high, 5)}" for name, (low, high) in intervals.items()
    )
    moments = {name: predictive[name] for name in ("mean", "variance")}
    summary["new x"] = _spell(moments, 5) + (f", given {_spell(given)}" if given else "")
    return judge(replace(twin, facts=facts, summary=summary), settings)


def _number(value: object, digits: int) -> str:
    array = np.asarray(value, dtype=float)
    if array.ndim:
        return f"[{', '.join(_number(entry, digits) for entry in array)}]"
    return f"{float(array):.{digits}g}"


def _spell(values: Mapping[str, object], digits: int = 10) -> str:
    return ", ".join(f"{name}={_number(value, digits)}" for name, value in values.items())

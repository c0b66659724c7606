"""Checks an update of a conjugate family."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from analytic.families import Family
from analytic.families.predictive_summary import describe_predictive
from analytic.families.statistics import Statistics
from analytic.spec import Frozen, InputError, require_known
from analytic.spec.observations import Conditions
from twinbayes._public import public
from twinbayes._shadowing import require_own
from validation.core.settings import CheckOptions, Settings
from validation.result import Result, judge

type PosteriorClaim = Mapping[str, ArrayLike] | Mapping[str, Frozen] | Frozen | Family


class ConjugateKeywords(Conditions, CheckOptions, total=False):
    """What some families need to know about each observation, and the check options."""


@public
def conjugate(
    prior: Family,
    data: ArrayLike | Statistics,
    *,
    claim: PosteriorClaim | None = None,
    **options: Unpack[ConjugateKeywords],
) -> Result:
    """Update a family of the catalogue, and check the posterior against PyMC.

    Parameters
    ----------
    prior
        A family from `analytic.families`, such as ``GammaPoisson(shape=2, rate=0.5)``.
    data
        The observations; for a multivariate family, a row for each. Or their sufficient
        statistics: ``prior.statistics(x)``, or a sum of those.
    claim
        A posterior of your own: some of its parameters by name, a member of the prior's family,
        a SciPy distribution, or a dict of those by variable.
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
    conditions = {name: check.pop(name) for name in Conditions.__annotations__ if name in check}
    settings = Settings.of(check)
    if isinstance(data, Statistics) and conditions:
        raise InputError(f"statistics already hold the {', '.join(conditions)}")
    seen = data if isinstance(data, Statistics) else prior.observations(data, **conditions)
    require_own("models")
    from validation.twins.families.stand_ins import rows_of
    from validation.twins.families.twin import typical
    from validation.twins.families.update import LEVEL, update_twin

    # Refuses statistics of another family, and those that no data have.
    rows_of(prior, seen)
    posterior = prior.update(seen)
    claimed = _claimed(posterior, claim)
    given = posterior.conditions_of(typical(prior, seen))
    predictive = describe_predictive(posterior, **given) | {"given": given}
    intervals = posterior.interval(LEVEL)
    summary = {"posterior": _spell(posterior.parameters())}
    facts = {"posterior": posterior.parameters(), "intervals": intervals, "predictive": predictive}
    if isinstance(claimed, Family):
        summary["claim"] = _spell(claim if isinstance(claim, Mapping) else claimed.parameters())
        facts["claim"] = claimed.parameters()
    elif claimed:
        summary["claim"] = f"the distribution of {', '.join(claimed)}"
    twin = update_twin(prior, seen, claimed, facts, settings)

    def marked(text: str, name: str) -> str:
        return f"{text} (not checked)" if name in twin.facts["not_checked"] else text

    ranges = (
        f"{name} {_number(low, 5)} to {_number(high, 5)}" for name, (low, high) in intervals.items()
    )
    summary[f"{LEVEL:.0%} interval"] = marked(", ".join(ranges), "intervals")
    new = [
        marked(f"{name}={_number(predictive[name], 5)}", f"predictive {name}")
        for name in ("mean", "variance")
    ]
    summary["new x"] = ", ".join([*new, f"given {_spell(given)}"] if given else new)
    return judge(replace(twin, summary=summary), settings)


def _claimed(posterior: Family, claim: PosteriorClaim | None) -> Family | dict[str, Frozen] | None:
    """Return the claim as a member of the posterior's family, or as distributions by variable."""
    if isinstance(claim, Family):
        known = posterior.domains().keys() - posterior.parameters().keys()
        if claim.name != posterior.name:
            raise InputError(f"the claim is a {claim.name}, but the prior is a {posterior.name}")
        if differing := [
            n for n in known if not np.array_equal(vars(claim)[n], vars(posterior)[n])
        ]:
            raise InputError(f"the claim's {min(differing)} differs from the prior's")
        return replace(posterior, **claim.parameters())
    variables = list(posterior.marginals())
    if _is_distribution(claim):
        if len(variables) > 1:
            raise InputError(f"give the claim as a dict by variable: {', '.join(variables)}")
        return {variables[0]: claim}
    if not isinstance(claim, Mapping | None):
        raise InputError("the claim must be a dict, a SciPy distribution or a family")
    if not claim:
        return None
    if any(map(_is_distribution, claim.values())):
        return dict(claim)
    require_known("parameter in the claim:", claim, posterior.parameters())
    return replace(posterior, **claim)


def _is_distribution(claim: object) -> bool:
    return hasattr(claim, "logpdf") or hasattr(claim, "logpmf")


def _number(value: object, digits: int) -> str:
    array = np.asarray(value, dtype=float)
    if array.ndim:
        return f"[{', '.join(_number(entry, digits) for entry in array)}]"
    return f"{float(array):.{digits}g}"


def _spell(values: Mapping[str, object], digits: int = 10) -> str:
    return ", ".join(f"{name}={_number(value, digits)}" for name, value in values.items())

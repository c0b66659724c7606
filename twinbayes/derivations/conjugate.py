"""Checks an update of a conjugate family."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from analytic.families import Family
from analytic.families.predictive_summary import describe_predictive
from analytic.spec import InputError, unknown_name
from twinbayes._shadowing import require_own
from validation.core.settings import Settings
from validation.result import Result, judge


def conjugate(
    prior: Family, data: Any, *, claim: Mapping[str, Any] | None = None, **options: Any
) -> Result:
    """Update a family of the catalogue, and check the posterior against PyMC.

    Parameters
    ----------
    prior
        A family from `analytic.families`, such as ``GammaPoisson(shape=2, rate=0.5)``.
    claim
        Posterior parameters to check in place of the ones that twinbayes derives.
    **options
        ``trials``, ``exposure`` or ``predictors`` for the data, and the options of `verify`.
    """
    if not isinstance(prior, Family):
        raise InputError("the prior must be a family from analytic.families")
    conditions = {name: options.pop(name) for name in prior.conditions if name in options}
    settings = Settings.of(options)
    seen = prior.observations(data, **conditions)
    posterior = prior.update(seen)
    for name in (claim or {}).keys() - posterior.parameters().keys():
        raise unknown_name("parameter in the claim:", name, posterior.parameters())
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


def _number(value: Any, digits: int) -> str:
    if np.ndim(value):
        return f"[{', '.join(_number(entry, digits) for entry in value)}]"
    return f"{float(value):.{digits}g}"


def _spell(values: Mapping[str, Any], digits: int = 10) -> str:
    return ", ".join(f"{name}={_number(value, digits)}" for name, value in values.items())

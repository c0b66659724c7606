"""Checks of a posterior that the user has derived."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from analytic.families import Family
from analytic.families.describing import describe_predictive
from analytic.spec import InputError, unknown_name
from twinbayes._shadowing import require_own
from validation.core.settings import Settings
from validation.result import Result
from validation.verdict import judge


def verify(
    model: Any,
    claims: Mapping[str, Any],
    *,
    log_density: Callable[[Mapping[str, Any]], float] | None = None,
    **check: Any,
) -> Result:
    """Say whether `claims` are the posterior of a PyMC model.

    Parameters
    ----------
    model
        A ``pymc.Model`` with its data.
    claims
        A SciPy distribution for the marginal posterior of each named variable.
    log_density
        The claimed joint log posterior, as a function of ``{name: value}`` for all free variables.
        Without it, dependent variables can be checked by their draws only.
    **check
        ``seed``, ``draws``, ``chains``, ``sampler``, ``margin`` and ``density_only``.
    """
    from validation.statements.posterior import model_twin

    settings = Settings.of(check)
    return judge(model_twin(model, claims, log_density, settings), settings)


def verify_draws(
    draws: Any,
    claims: Mapping[str, Any],
    *,
    margin: float = Settings.margin,
    seed: int = Settings.seed,
) -> Result:
    """Say whether draws from any sampler follow `claims`, in one test at a level of 1e-4.

    Parameters
    ----------
    draws
        An ArviZ DataTree, a netCDF path, one CmdStan CSV path per chain, or
        ``{name: array of (chain, draw, ...)}``.
    claims
        A SciPy distribution for the marginal posterior of each named variable.
    """
    from validation.statements.given_draws import draws_twin
    from validation.targets.stored_draws import read_draws

    settings = Settings(margin=margin, seed=seed)
    found, notes = read_draws(draws, seed)
    return judge(draws_twin(found, claims, notes), settings)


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

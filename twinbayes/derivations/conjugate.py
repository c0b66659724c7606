"""Checks an update of a conjugate family."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from analytic.families import Family, FamilyMixture, Improper, Summary
from analytic.families.base import within_floats
from analytic.families.improper import member_of
from analytic.families.predictive_summary import describe_predictive
from analytic.families.statistics import Statistics
from analytic.numerics.mixture import Mixture
from analytic.spec import Frozen, InputError, require_known
from analytic.spec.observations import Conditions, numbers
from twinbayes._public import public
from twinbayes._shadowing import require_own
from validation.core.settings import CheckOptions, Settings, refuse_sampling
from validation.result import Result, judge

if TYPE_CHECKING:
    from validation.targets.stored_draws import StoredDraws
    from validation.twins.families.mixture import MixtureClaim

type Parameters = Mapping[str, ArrayLike]
type PosteriorClaim = (
    Parameters | Mapping[str, Frozen] | Frozen | Family | Sequence[Parameters] | Mixture[Family]
)


class ConjugateKeywords(Conditions, CheckOptions, total=False):
    """What may be known about each observation, and the check options."""


@public
def conjugate(
    prior: Family | Improper[Any] | Mixture[Family],
    data: ArrayLike | Statistics | Summary,
    *,
    claim: PosteriorClaim | None = None,
    digits: int | None = None,
    draws_file: object = None,
    **options: Unpack[ConjugateKeywords],
) -> Result:
    """Update a family of the catalogue, and check the posterior against PyMC.

    Parameters
    ----------
    prior
        A family from `analytic.families`, such as ``GammaPoisson(shape=2, rate=0.5)``; an
        `Improper` or a `named_prior`; or a `FamilyMixture`.
    data
        The observations; for a multivariate family, a row for each. Or their sufficient
        statistics: a `Summary`, ``prior.statistics(x)``, or a sum of those.
    claim
        A posterior of your own: some of its parameters by name, a member of the prior's family,
        a SciPy distribution, or a dict of those by variable. For a mixture: a mixture, or for each
        component a dict of parameters, which may include its ``weight``.
    digits
        Accept each claimed parameter within a relative ``5 * 10**-digits``.
    draws_file
        Draws to test against the posterior in place of PyMC's, as `verify_draws` takes them.
    **options
        ``trials``, ``exposure``, ``predictors``, ``sd``, ``censored`` or ``weights`` for the data,
        and the check options.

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
    belief = _belief(prior)
    member = member_of(belief)
    check: dict[str, Any] = dict(options)
    conditions = {name: check.pop(name) for name in Conditions.__annotations__ if name in check}
    settings = Settings.of(check)
    stored = None if draws_file is None else _read(draws_file, check)
    if isinstance(data, Statistics | Summary) and conditions:
        raise InputError(f"statistics already hold the {', '.join(conditions)}")
    seen = (
        data if isinstance(data, Statistics | Summary) else member.observations(data, **conditions)
    )
    require_own("models")
    from validation.checks.methods.rounding import checked_digits
    from validation.twins.families.given_draws import against_draws
    from validation.twins.families.printed import LEVEL
    from validation.twins.families.stand_ins import rows_of, typical
    from validation.twins.families.update import update_twin

    with within_floats():
        # Refuses statistics of another family, and those that no data have.
        rows_of(member, seen)
    posterior = belief.update(seen)
    # Given draws are no evidence about the update, so the density alone must settle that.
    of_twin = settings if stored is None else replace(settings, density_only=True)
    facts: dict[str, Any] = {"posterior": posterior.parameters()}
    if checked_digits(digits):
        facts["digits"] = digits
    if not (isinstance(belief, FamilyMixture) and member.circular):
        given = member.conditions_of(typical(member, seen))
        with within_floats():
            facts["intervals"] = posterior.interval(LEVEL)
            facts["predictive"] = describe_predictive(posterior, **given) | {"given": given}
    summary = {"posterior": _spell(posterior.parameters())}
    if isinstance(belief, Improper):
        limit = f"{belief.label or 'improper'}, the limit {_spell(belief.limit.parameters())}"
        summary = {"prior": limit} | summary
    claimed = (
        _claimed_parts(posterior, claim)
        if isinstance(posterior, FamilyMixture)
        else _claimed(posterior, claim)
    )
    if isinstance(claimed, Mapping):
        summary["claim"] = f"the distribution of {', '.join(claimed)}"
    elif claimed:
        facts["claim"] = claimed.parameters()
        summary["claim"] = _spell(claim if isinstance(claim, Mapping) else facts["claim"])
    twin = update_twin(belief, seen, claimed, facts, of_twin, digits)
    if isinstance(posterior, Family):
        summary |= _student(posterior, checked="intervals" not in twin.facts["not_checked"])
    summary |= _printed(twin.facts, LEVEL)
    notes = [*twin.notes]
    if "intervals" not in facts:
        notes.append("a mixture of angles has no interval or predictive")
    if "weights" in conditions and twin.log_evidence is not None:
        notes.append("the evidence is the integral of the prior times the weighted likelihood")
    twin = replace(twin, summary=summary, notes=notes)
    return judge(against_draws(twin, posterior, stored, settings) if stored else twin, settings)


def _read(draws: object, options: Mapping[str, object]) -> "StoredDraws":
    from twinbayes.draws.reading import read_draws

    refuse_sampling(options)
    return read_draws(draws)


def _belief(prior: object) -> Family | Improper[Family] | FamilyMixture:
    if isinstance(prior, Mixture):
        return FamilyMixture(prior.components, prior.log_weights)
    if not isinstance(prior, Family | Improper):
        raise InputError("the prior must be a family from analytic.families")
    return prior


def _student(posterior: Family, *, checked: bool) -> dict[str, str]:
    """Name the Student-t of a mean or of coefficients, which the parameters do not show."""
    *located, _ = posterior.entry_marginals().items()
    if not located or located[0][1].dist.name != "t":
        return {}
    name, dist = located[0]
    text = f"{name} ~ t({_spell(dict(zip(('df', 'loc', 'scale'), dist.args, strict=False)), 5)})"
    return {"marginal": text if checked else f"{text} (not checked)"}


def _printed(facts: Mapping[str, Any], level: float) -> dict[str, str]:
    """Return the lines for the intervals and the predictive, if there are any."""
    if "intervals" not in facts:
        return {}

    def marked(text: str, name: str) -> str:
        return f"{text} (not checked)" if name in facts["not_checked"] else text

    predictive, given = facts["predictive"], facts["predictive"]["given"]
    ranges = (
        f"{name} {_number(low, 5)} to {_number(high, 5)}"
        for name, (low, high) in facts["intervals"].items()
    )
    new = [
        marked(f"{name}={_number(predictive[name], 5)}", f"predictive {name}")
        for name in ("mean", "variance")
    ]
    return {
        f"{level:.0%} interval": marked(", ".join(ranges), "intervals"),
        "new x": ", ".join([*new, f"given {_spell(given)}"] if given else new),
    }


def _claimed_parts(posterior: FamilyMixture, claim: PosteriorClaim | None) -> "MixtureClaim | None":
    from validation.twins.families.mixture import MixtureClaim

    count = len(posterior.components)
    written: list[Any]
    if isinstance(claim, Mixture):
        stated, written = list(claim.components), list(claim.weights)
    elif not claim:
        return None
    elif isinstance(claim, Sequence) and all(isinstance(part, Mapping) for part in claim):
        stated = [{key: v for key, v in part.items() if key != "weight"} for part in claim]
        written = [part.get("weight") for part in claim]
    else:
        raise InputError("the claim about a mixture must be one, or a dict for each component")
    if len(stated) != count or any(map(np.ndim, written)):
        raise InputError(f"the prior has {count} components; claim as many, each with one weight")

    def read_as(k: int, part: Family | Parameters, weight: Any) -> tuple[Family, float]:
        member = _claimed(posterior.components[k], part) or posterior.components[k]
        if not isinstance(member, Family):
            raise InputError("claim a component by its parameters")
        share = posterior.weights[k] if weight is None else numbers(weight, "the weights")
        return member, float(share)

    pairs = list(zip(stated, written, strict=True))
    readings = [[read_as(k, *pair) for pair in pairs] for k in range(count)]
    return MixtureClaim.matched(posterior, readings, [k for k in range(count) if not stated[k]])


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
    return "undefined" if np.isnan(array) else f"{float(array):.{digits}g}"


def _spell(values: Mapping[str, object], digits: int = 10) -> str:
    return ", ".join(f"{name}={_number(value, digits)}" for name, value in values.items())

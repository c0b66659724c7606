"""Tests given draws against a joint posterior: its marginals, and the dependence between them.

A marginal with a CDF is tested against that. The others, the dependence and the log density are
compared with independent draws from the posterior, by two-sample tests.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from analytic.spec import Array
from analytic.spec.density import Density, FreeVariable, Points
from validation.checks.draws.against_claims import (
    finite_names,
    in_place_of_sampler,
    marginal_claims,
    only_draws,
)
from validation.checks.methods.derived import listed
from validation.core.check import Verdict
from validation.core.claim import Claim, as_claimed
from validation.core.draws import Draws
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.mcmc.digits import Digits
from validation.mcmc.empirical import Empirical
from validation.mcmc.marginals import Marginal, entry_names
from validation.mcmc.sampled_dependence import DISTANCE, MOST_ENTRIES, dependence_in, fixed_claim
from validation.mcmc.shape import Shape, quantiles_of
from validation.targets.stored_draws import StoredDraws

# Exact draws for each given one; the fewest and the most in all; and the most numbers in those.
_SAMPLE_A_DRAW, _FEWEST, _MOST, _MOST_NUMBERS = 10, 10_000, 200_000, 2e7
# Draws times the cost of one, up to which the log density is worth evaluating.
_AFFORDABLE = 5e8
_DENSITY = "log density"


@dataclass(frozen=True, kw_only=True, eq=False)
class Reference:
    """The posterior that draws should follow.

    Attributes
    ----------
    variables
        The model's variables and named functions, solved or not.
    drawn
        The names that `draw` gives.
    marginals
        The exact distributions of some drawn names; the rest are compared with draws.
    density
        The joint density of some of the variables, up to a constant.
    costly
        Whether to make do with the fewest draws.
    """

    variables: Mapping[str, FreeVariable]
    drawn: Collection[str]
    draw: Callable[[int, np.random.Generator], Points]
    marginals: Mapping[str, Marginal] = field(default_factory=dict)
    density: Density | None = None
    costly: bool = False


def with_given_draws(
    twin: Twin,
    stored: StoredDraws,
    reference: Reference,
    settings: Settings,
    claimed: Collection[Marginal] = (),
) -> Twin:
    """Let matched draws take the place of the twin's sampler. They must follow `claimed` too."""
    draws = stored.draws(settings.seed)
    finite = finite_names(draws)
    drawn = [name for name in finite if name in reference.drawn]
    tolerance = settings.tolerance
    by_sample, notes = _against_sample([] if tolerance else drawn, draws, reference, settings)
    if stored.nested:
        # Nested sampling's volumes move all draws of one likelihood together, unseen by weights.
        by_sample = [claim for claim in by_sample if claim.names[0] not in (_DENSITY, DISTANCE)]
    claims = marginal_claims(reference.marginals.values(), draws, tolerance)
    for claim in marginal_claims(claimed, draws, tolerance):
        claims.append(replace(claim, names=[*map(as_claimed, claim.names)]))
    covered = {*drawn, *(marginal.name for marginal in claimed)}
    tested = [name for name in finite if name in covered]
    covers = f"the draws of {listed(tested)}" if tested else "none of the draws"
    if sum(reference.variables[name].size for name in drawn) > 1 and not tolerance:
        covers += ", with their dependence"
    # Draws that contradict a claim which the model has borne out are alone at fault.
    doubted = twin.claimed and any(check.verdict != Verdict.AGREE for check in twin.exact_checks)
    scopes = [covers, twin.scope, f"of the draws, {only_draws(settings)}"]
    twin = replace(
        twin,
        claims=[*claims, *by_sample],
        claimed=doubted or bool(claimed),
        scope="; ".join(filter(None, scopes)),
        notes=[*twin.notes, *notes],
        facts={**twin.facts, "tested": tested},
    )
    twin = in_place_of_sampler(twin, stored, stored.names, settings.seed)
    return twin if twin.claims else replace(twin, sampler=None)


def _against_sample(
    names: Sequence[str], draws: Draws, reference: Reference, settings: Settings
) -> tuple[list[Claim], list[str]]:
    """Return the claims that rest on independent draws from the reference, and notes on them."""
    labels = {name: entry_names(name, reference.variables[name].shape) for name in names}
    entries = [label for name in names for label in labels[name]]
    inexact = [name for name in names if name not in reference.marginals and labels[name]]
    if len(entries) < 2 and not inexact:
        return [], []
    width = sum(variable.size for variable in reference.variables.values())
    wanted = min(_SAMPLE_A_DRAW * draws.shape[0] * draws.shape[1], _MOST, _MOST_NUMBERS / width)
    count, rng = _FEWEST if reference.costly else int(max(wanted, _FEWEST)), settings.rng(6)
    settings.progress("Drawing from the exact posterior", None)
    points = reference.draw(count, rng)
    sample = {name: np.reshape(points[name], (count, -1)).astype(float) for name in names}
    values = {name: draws.values[name].reshape(*draws.shape, -1) for name in names}
    claims, notes = [], []
    for name in inexact:
        null = Empirical(sample[name], Digits.of(values[name]))
        claims.append(replace(fixed_claim(labels[name], values[name], null), diagnosed=True))
        claims.append(fixed_claim([*map(quantiles_of, labels[name])], values[name], Shape(null)))
    if inexact:
        notes.append(f"compared with {count:,} exact draws, for want of a CDF: {listed(inexact)}")
    if len(entries) < 2:
        return claims, notes

    kept = np.sort(rng.permutation(len(entries))[:MOST_ENTRIES])
    if len(kept) < len(entries):
        notes.append(f"the dependence was tested among {len(kept)} of {len(entries):,} entries")
    given, exact = (np.concatenate([*side.values()], -1)[..., kept] for side in (values, sample))
    claims += dependence_in([entries[k] for k in kept], given, exact, rng)
    if reference.density and reference.density.cost * count < _AFFORDABLE:
        claims += _log_density(reference.density, values, sample)
    return claims, notes


def _log_density(
    density: Density, values: Mapping[str, Array], sample: Mapping[str, Array]
) -> list[Claim]:
    """Compare the log density at the two sets of draws, which shows faults that no pair does."""
    variables = density.variables
    # Rounding takes a draw off a simplex, where the density is zero.
    if not all(name in values and variable.entrywise for name, variable in variables.items()):
        return []
    digits = {name: Digits.of(values[name]) for name in variables}

    @np.errstate(all="ignore")
    def at(side: Mapping[str, Array]) -> Array:
        points = {n: digits[n].rounded(side[n]).reshape(-1, *v.shape) for n, v in variables.items()}
        return np.nan_to_num(density.log_density(points), nan=-1e100, neginf=-1e100, posinf=1e100)

    shape = next(iter(values.values())).shape[:2]
    dist = Empirical(at(sample)[:, None])
    return [fixed_claim([_DENSITY], at(values).reshape(*shape, 1), dist)]

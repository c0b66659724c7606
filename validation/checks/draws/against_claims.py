"""Given draws against claims about their marginals, and what every check of such draws shares."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from analytic.spec import InputError
from validation.checks.claims import ONLY_DRAWS, reader, unclaimed_note, wrap_claims
from validation.checks.entries import with_entries
from validation.checks.methods.derived import listed
from validation.checks.methods.rounded_draws import for_draws
from validation.checks.methods.rounding import proviso
from validation.checks.subjects import DrawsSubject
from validation.core.check import Check
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.settings import Settings
from validation.core.twin import Twin, inconclusive
from validation.mcmc.from_scipy import FromScipy
from validation.mcmc.health import convergence_checks
from validation.mcmc.marginals import Marginal, entry_names
from validation.mcmc.mixing import rank_diagnostics
from validation.mcmc.repetition import repetition
from validation.mcmc.tolerance import WithinTolerance
from validation.targets.stored_draws import StoredDraws

# The variance of a mean from nested sampling is taken as this many times what its weights imply.
# Its random prior volumes add about half.
_NESTED_INFLATION = 2.0


def draws_twin(
    stored: StoredDraws, claims: object, settings: Settings, digits: int | None = None
) -> Twin:
    """Pair claims with draws whose model is not known."""
    seed, tolerance = settings.seed, settings.tolerance
    marginals = wrap_claims(claims, {name: v.shape for name, v in stored.variables.items()})
    if not marginals:
        raise InputError("there is no claim to verify")
    stored = with_entries(stored.in_two_chains(), marginals)
    draws = stored.draws(seed)
    unclaimed = [name for name in draws.values if name not in marginals]
    rounded = {name: for_draws(marginal, digits) for name, marginal in marginals.items()}
    notes = unclaimed_note(unclaimed, marginals)
    if digits and (as_given := [name for name in marginals if rounded[name] is marginals[name]]):
        notes.append(f"the claim about {listed(as_given)} was tested as given, not as rounded")
    twin = Twin(
        title=f"claims about {', '.join(marginals)} against given draws",
        claims=marginal_claims(rounded.values(), draws, tolerance),
        scope=f"the claimed marginals; the joint was not checked, and {only_draws(settings)}",
        proviso=proviso(digits) if digits else "",
        notes=notes,
        facts={"unclaimed": unclaimed, **({"digits": digits} if digits else {})},
        subject=DrawsSubject(draws, marginals),
        claimed=True,
    )
    return in_place_of_sampler(twin, stored, marginals, seed)


def finite_names(draws: Draws) -> list[str]:
    return [name for name, values in draws.values.items() if np.isfinite(values).all()]


def only_draws(settings: Settings) -> str:
    if settings.tolerance is None:
        return ONLY_DRAWS
    return "only location and spread were tested, not shape or dependence"


def marginal_claims(
    marginals: Iterable[Marginal], draws: Draws, tolerance: float | None = None
) -> list[Claim]:
    """Return all that the finite draws of these variables must satisfy, to the digits they have."""
    claims, finite = list[Claim](), finite_names(draws)
    for marginal in (each for each in marginals if each.name in finite):
        stored, read = marginal.as_stored(draws.values[marginal.name]), reader(marginal.name)
        if tolerance is None:
            claims += [*stored.claims(read), *stored.shape_claims(read)]
            continue
        if len(marginal.shape) == 1:
            stored = Marginal(
                stored.name, stored.entries, stored.shape, stored.stored, stored.error
            )
        claim = stored.claims(read)[0]
        assert isinstance(claim.null, FromScipy)
        claims.append(replace(claim, null=WithinTolerance(claim.null, tolerance)))
    return claims


def in_place_of_sampler(
    twin: Twin, stored: StoredDraws, tested: Collection[str], seed: int
) -> Twin:
    """Return the twin with `stored` as its only draws. Its claims are about `tested` variables.

    This adds the checks that only given draws need: for NaN, repetition and unequal chains.
    """
    draws, checks, notes = stored.draws(seed), [*twin.exact_checks], [*stored.notes, *twin.notes]
    factor, total = 1.0, draws.shape[0] * draws.shape[1]
    for name, values in draws.values.items():
        entries = values.reshape(*draws.shape, -1)
        if count := np.sum(~np.isfinite(entries).all(axis=-1)):
            detail = f"{count:,} of the {total:,} draws of {name} are NaN or infinite"
            if name in tested:
                remedy = "finding out why the sampler or the file has them"
                checks.append(inconclusive("finite draws", "diagnostic", detail, remedy))
            else:
                notes.append(detail)
        elif np.any(entries[..., :1] % 1):
            # All entries of a draw recur together, so the first one tells.
            factor = max(factor, repetition(entries[..., 0]))
    if factor > 1:
        notes.append(
            "the same draws recur, as after resampling or from chains with one seed, so they "
            f"count as {factor:.2g} times fewer"
        )
    return replace(
        twin,
        sampler=lambda _run: replace(
            draws, repetition=factor * (_NESTED_INFLATION if stored.nested else 1)
        ),
        extendable=False,
        exact_checks=[*checks, *_unequal_chains(stored, [*tested])],
        checks_at_draws=lambda _draws: (),
        parts={name: replace(part, sampler=None) for name, part in twin.parts.items()},
        notes=notes,
    )


@np.errstate(all="ignore")
def _unequal_chains(stored: StoredDraws, names: Sequence[str]) -> list[Check]:
    """Diagnose chains of unequal length once they are thinned to the shortest.

    They are tested in equal parts, among which a short chain that is elsewhere would hardly show.
    """
    if len(set(stored.lengths)) < 2:
        return []
    labels = [label for n in names for label in entry_names(n, stored.posterior[n].shape[2:])]
    values = np.concatenate([stored.thinned(name) for name in names], axis=-1)
    measures = rank_diagnostics(values)
    # An entry that is constant or not finite has no R-hat, and has its own check.
    kept = np.flatnonzero(np.isfinite(values).all(axis=(0, 1)) & np.isfinite(measures).all(axis=0))
    checks = convergence_checks([labels[k] for k in kept], measures[:, kept], len(values))
    # The ESS is the keener sign of chains that differ, but thinning by more than 2 lowers it too.
    telling = ["R-hat", "bulk ESS"] if max(stored.lengths) <= 2 * min(stored.lengths) else ["R-hat"]
    return [replace(c, name=f"{c.name} of the unequal chains") for c in checks if c.name in telling]

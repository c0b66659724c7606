"""Given draws against a whole posterior: its marginals, and the dependence between them."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import xarray as xr

from analytic.spec import Array, InputError
from analytic.spec.density import Density, FreeVariable, Points
from validation.checks.claims import ONLY_DRAWS
from validation.checks.draws.against_claims import (
    marginal_claims,
    not_finite,
    repetition_notes,
    untestable,
    with_repetition,
)
from validation.checks.draws.unequal_chains import with_chains_compared
from validation.checks.methods.derived import listed
from validation.core.check import Verdict
from validation.core.claim import Claim, as_claimed
from validation.core.draws import SAMPLE_DIMS, Draws
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.mcmc.digits import Digits
from validation.mcmc.empirical import Empirical
from validation.mcmc.marginals import Marginal, entry_names
from validation.mcmc.sampled_dependence import dependence_in, fixed_claim
from validation.mcmc.shape import Shape
from validation.targets.stored_draws import StoredDraws

# Exact draws for each given one, within these bounds and so many numbers in all.
_SAMPLE_A_DRAW, _FEWEST, _MOST, _MOST_NUMBERS = 10, 10_000, 200_000, 2e7
# Draws times the cost of one, up to which the log density is worth evaluating.
_AFFORDABLE = 5e8
#: The dependence of more entries is tested on a random choice of them.
MOST_ENTRIES = 500

# How a variable on the sampler's scale is named, as in log_sigma or p_logodds__.
_TRANSFORM = re.compile(r"^(logit|log|ln)|(logodds|logit|log|interval|simplex|ordered)$")


@dataclass(frozen=True, kw_only=True, eq=False)
class Reference:
    """The posterior that draws should follow.

    Attributes
    ----------
    variables
        All that it names, solved or not.
    drawn
        The names of those that `draw` gives.
    marginals
        The exact distribution of some of those; the rest are compared with draws.
    density
        The joint density of some of them, up to a constant.
    costly
        Whether to make do with the fewest draws.
    """

    variables: Mapping[str, FreeVariable]
    drawn: Collection[str]
    draw: Callable[[int, np.random.Generator], Points]
    marginals: Mapping[str, Marginal] = field(default_factory=dict)
    density: Density | None = None
    costly: bool = False


def matched(stored: StoredDraws, variables: Mapping[str, FreeVariable]) -> StoredDraws:
    """Keep the draws of `variables` alone, each with its axes as the model has them."""
    names = [name for name in variables if name in stored.names]
    others = [name for name in stored.names if name not in variables]
    for absent in (name for name in variables if name not in names):
        _refuse_near_misses(absent, variables[absent], others)
    if not names:
        raise InputError(
            f"the draws have {listed(stored.names)}, but the model has {listed(variables)}; "
            "rename the draws' variables"
        )
    notes: list[str] = []
    arrays = {name: _aligned(stored.posterior[name], variables[name], notes) for name in names}
    labels = {
        name: dict(enumerate([*map(str, along)] for along in variables[name].coords.values()))
        for name in names
    }
    if others:
        notes.append(f"not tested, since the model does not have them: {listed(others)}")
    posterior = StoredDraws.of_arrays(arrays, labels).posterior
    return replace(stored, posterior=posterior).noting(*notes).in_two_chains()


def _refuse_near_misses(name: str, variable: FreeVariable, others: Sequence[str]) -> None:
    """Draws that seem to hold a variable must not agree because it was never tested."""
    plain = _plain(name)
    for other in others:
        if _TRANSFORM.sub("", _plain(other)) == plain or _plain(other) == plain:
            raise InputError(
                f"the draws have {other!r}, where the model has {name!r}. Give --rename "
                f"{other}={name} (in Python, rename=), or another name if it is another variable "
                "or on another scale"
            )
    numbered = re.compile(re.escape(plain) + r"\d+")
    entries = [other for other in others if numbered.fullmatch(_plain(other))]
    # Beside a scalar sigma, sigma2 is a name and no entry.
    if entries and variable.size > 1:
        raise InputError(
            f"the draws have {listed(entries)}, where the model has {name!r} of shape "
            f"{variable.shape}. Give each entry a column, such as "
            f"{entry_names(name, variable.shape)[0]}; or --rename them if they are other variables"
        )


def _plain(name: str) -> str:
    """Drop what languages spell in their own ways: case, punctuation and Greek letters."""
    letters = unicodedata.normalize("NFKC", name).casefold()
    spelled = (unicodedata.name(c, "").partition("GREEK SMALL LETTER ")[2] or c for c in letters)
    # Unicode's own spelling is lamda.
    return re.sub(r"[\W_]", "", "".join(spelled).replace("LAMDA", "LAMBDA").casefold())


def _aligned(draws: xr.DataArray, variable: FreeVariable, notes: list[str]) -> Array:
    """Axes and entries go by their names where both sides have them, and else by position."""
    name = str(draws.name)
    if variable.coords and set(draws.dims[2:]) == set(variable.coords):
        draws = draws.transpose(*SAMPLE_DIMS, *variable.coords)
    # R has no scalars, and drops an axis of length 1.
    if [n for n in draws.shape[2:] if n != 1] != [n for n in variable.shape if n != 1]:
        raise InputError(
            f"{name!r} has shape {variable.shape} in the model, but {draws.shape[2:]} in the draws"
        )
    labelled = variable.coords.values() if draws.shape[2:] == variable.shape else ()
    for dim, wanted in zip(draws.dims[2:], labelled, strict=False):
        found, ours = ([*map(str, labels)] for labels in (draws[dim].values, wanted))
        if found == ours or found == [*map(str, range(len(found)))]:
            continue
        if sorted(found) == sorted(set(ours)):
            draws = draws.isel({dim: [found.index(label) for label in ours]})
        elif moved := _moved_labels(found, ours):
            raise InputError(
                f"the labels of {name} are {listed(found)} in the draws, but {listed(ours)} in the "
                f"model; since {moved[0]} is in another place, its entries cannot go by position"
            )
        else:
            notes.append(f"the labels of {name} are not the model's, so its entries go by position")
    values = draws.to_numpy().astype(float).reshape(*draws.shape[:2], *variable.shape)
    low, high = variable.bounds
    if variable.discrete and np.all(values > low) and np.any(values == high + 1):
        notes.append(f"the values of {name} seem to be counted from one higher than the model's")
    return variable.wrapped(values)


def _moved_labels(found: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Return the labels that both sides have, in different places. A count from 1 is no label."""
    if list(found) == [str(k + 1) for k in range(len(found))]:
        return []
    folded = [label.casefold() for label in wanted]
    known = set(folded)
    pairs = zip(found, folded, strict=True)
    return [own for own, there in pairs if own.casefold() in known and own.casefold() != there]


def with_given_draws(
    twin: Twin,
    stored: StoredDraws,
    reference: Reference,
    settings: Settings,
    claimed: Collection[Marginal] = (),
) -> Twin:
    """Let `matched` draws take the place of the twin's sampler. They must follow `claimed` too."""
    draws = stored.draws(settings.seed)
    broken = not_finite(draws)
    names = [name for name in draws.values if name not in broken]
    claims = [
        claim
        for name in names
        if name in reference.marginals
        for claim in marginal_claims(reference.marginals[name], draws)
    ]
    claims += [
        replace(claim, names=[*map(as_claimed, claim.names)])
        for marginal in claimed
        if marginal.name in names
        for claim in marginal_claims(marginal, draws)
    ]
    notes = [*stored.notes, *twin.notes]
    drawn = [name for name in names if name in reference.drawn]
    by_sample, entries = _by_sample(drawn, draws, reference, settings, notes)
    claims += by_sample
    draws = with_repetition(draws, names)
    covered = {*drawn, *(marginal.name for marginal in claimed)}
    tested = [name for name in names if name in covered]
    covers = f"the draws of {listed(tested)}" if tested else "none of the draws"
    covers += ", with their dependence" if entries > 1 else ""
    # Draws that contradict a claim which the model has borne out are alone at fault.
    doubted = twin.claimed and any(check.verdict != Verdict.AGREE for check in twin.exact_checks)
    twin = with_chains_compared(twin, stored, tested)
    return replace(
        twin,
        claims=claims,
        claimed=doubted or bool(claimed),
        sampler=(lambda _run: draws) if claims else None,
        extendable=False,
        exact_checks=[*twin.exact_checks, *map(untestable, broken.values())],
        checks_at_draws=lambda _draws: (),
        parts={name: replace(part, sampler=None) for name, part in twin.parts.items()},
        scope="; ".join(filter(None, [covers, twin.scope, f"of the draws, {ONLY_DRAWS}"])),
        notes=[*notes, *repetition_notes(draws)],
        facts={**twin.facts, "tested": tested},
    )


def _by_sample(
    names: Sequence[str], draws: Draws, reference: Reference, settings: Settings, notes: list[str]
) -> tuple[list[Claim], int]:
    """Return the claims that rest on exact draws, and how many entries they take together."""
    labels = {name: entry_names(name, reference.variables[name].shape) for name in names}
    entries = [label for name in names for label in labels[name]]
    inexact = [name for name in names if name not in reference.marginals and labels[name]]
    if len(entries) < 2 and not inexact:
        return [], len(entries)
    width = sum(variable.size for variable in reference.variables.values())
    wanted = min(_SAMPLE_A_DRAW * draws.shape[0] * draws.shape[1], _MOST, _MOST_NUMBERS / width)
    count, rng = _FEWEST if reference.costly else int(max(wanted, _FEWEST)), settings.rng(6)
    settings.progress("Drawing from the exact posterior", None)
    points = reference.draw(count, rng)
    sample = {name: np.reshape(points[name], (count, -1)).astype(float) for name in names}
    values = {name: draws.values[name].reshape(*draws.shape, -1) for name in names}
    claims = []
    for name in inexact:
        dist = Empirical(sample[name], Digits.of(values[name]))
        shapes = [f"shape of {label}" for label in labels[name]]
        claims += [
            replace(fixed_claim(labels[name], values[name], dist), diagnosed=True),
            fixed_claim(shapes, values[name], Shape(dist)),
        ]
    if inexact:
        notes.append(f"compared with {count:,} exact draws, for want of a CDF: {listed(inexact)}")
    if len(entries) < 2:
        return claims, len(entries)

    kept = np.sort(rng.permutation(len(entries))[:MOST_ENTRIES])
    if len(kept) < len(entries):
        notes.append(f"the dependence was tested among {len(kept)} of {len(entries):,} entries")
    given, exact = (np.concatenate([*side.values()], -1)[..., kept] for side in (values, sample))
    claims += dependence_in([entries[k] for k in kept], given, exact, rng)
    if reference.density and reference.density.cost * count < _AFFORDABLE:
        claims += _log_density(reference.density, values, sample)
    return claims, len(entries)


def _log_density(
    density: Density, values: Mapping[str, Array], sample: Mapping[str, Array]
) -> list[Claim]:
    """It is a function of all the variables at once, and shows what no pair does."""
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
    return [fixed_claim(["log density"], at(values).reshape(*shape, 1), dist)]

"""Claimed probabilities of each state of a discrete variable, against the model's density."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from analytic.numerics.tolerances import COARSE, EPSILON, rounding
from analytic.probing.independence import separates
from analytic.probing.lines import one_entry_each
from analytic.probing.points import Probes
from analytic.spec import Array, InputError
from analytic.spec.density import Density, FreeVariable
from validation.checks.finding import Finding
from validation.checks.methods.rounding import digits_right, shortfall
from validation.core.check import Verdict
from validation.mcmc.marginals import entry_names

# A probability that was worked out as 1 - p keeps nothing below this.
_COMPLEMENT = 8 * EPSILON
# Points at which the entries are tested for independence.
_PROBES = 32


@dataclass(frozen=True, eq=False)
class ClaimedTable:
    """A row for each entry of the variable, and a column for each state from `first` on."""

    name: str
    first: Array
    probabilities: Array

    @classmethod
    def of(cls, name: str, variable: FreeVariable, given: Array) -> "ClaimedTable":
        low, high = (bound.ravel() for bound in variable.bounds)
        states = np.max(high - low) + 1
        try:
            rows = np.broadcast_to(given, (*variable.shape, given.shape[-1]))
        except (IndexError, ValueError):
            rows = None
        if rows is None or (np.isfinite(states) and rows.shape[-1] != states):
            last = f"{states:.0f}" if np.isfinite(states) else "states"
            wanted = ", ".join([*map(str, variable.shape), last])
            raise InputError(
                f"the probabilities of {name!r} must have shape ({wanted}), not {given.shape}"
            )
        return cls(name, np.where(np.isfinite(low), low, 0), rows.reshape(variable.size, -1))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        below = np.cumsum(self.probabilities, axis=1)
        levels = rng.random((count, len(below), 1)) * below[:, -1:]
        return self.first + (levels > below[:, :-1]).sum(axis=-1)


@np.errstate(all="ignore")
def by_table(
    density: Density, claim: ClaimedTable, digits: int | None, rng: np.random.Generator
) -> Finding:
    """Compare every state of every entry. The density is positive at its start."""
    name, shape = claim.name, density.variables[claim.name].shape
    # One state more on either side shows whether the claim leaves some out.
    claimed = np.pad(claim.probabilities, ((0, 0), (1, 1)))
    right, noise = _right_table(density, claim)
    noise = noise * right + _COMPLEMENT
    if np.isnan(right).any():
        return Finding(
            Verdict.INCONCLUSIVE, "the model's density is undefined at some of its values"
        )
    if not _independent(density, ClaimedTable(name, claim.first - 1, right), rng):
        return Finding(Verdict.DISAGREE, DEPENDENT)
    errors, matched = np.abs(claimed - right), digits_right(claimed, right, noise)
    if np.any(errors > noise) and not (digits and matched >= digits):
        row, column = np.unravel_index(np.where(errors > noise, errors, 0).argmax(), right.shape)
        event = f"{entry_names(name, shape)[row]} = {claim.first[row] + column - 1:.0f}"
        total = claimed[row].sum()
        told = [
            f"P({event}) is {right[row, column]:.9g}, not {claimed[row, column]:.9g}",
            None if abs(total - 1) < 0.01 else f"the claimed ones add up to {total:.6g}",
            shortfall(matched, digits),
        ]
        return Finding(Verdict.DISAGREE, "; ".join(filter(None, told)))
    if noise.max() > COARSE:
        return Finding(Verdict.INCONCLUSIVE, "the model's density is too noisy to compare")
    return Finding(Verdict.AGREE, f"they equal the model's to {errors.max():.2g}")


#: Said of a claim that gives each entry a distribution of its own.
DEPENDENT = "its entries depend on each other, so it needs a multivariate distribution"


def _right_table(density: Density, claim: ClaimedTable) -> tuple[Array, Array]:
    """Return each entry's probabilities with the others held, and their relative error."""
    rows, columns = claim.probabilities.shape
    values = claim.first[:, None] + np.arange(-1, columns + 1)
    low, high = (bound.reshape(-1, 1) for bound in density.variables[claim.name].bounds)
    declared = (values >= low) & (values <= high)
    points = one_entry_each(density.start, claim.name, np.nonzero(declared)[0], values[declared])
    logs, sizes = np.full((2, rows, columns + 2), -np.inf)
    logs[declared], sizes[declared] = np.hstack([*map(density.log_density_and_size, points)])
    sizes = np.where(np.isfinite(logs), sizes, 0)
    right = special.softmax(logs, axis=1)
    return right, rounding(sizes + np.sum(right * sizes, axis=1, keepdims=True), density.epsilon)


def _independent(density: Density, right: ClaimedTable, rng: np.random.Generator) -> bool:
    name, shape = right.name, density.variables[right.name].shape
    possible = ClaimedTable(name, right.first, 1.0 * (right.probabilities > 0))
    bulk, far = ({name: t.draw(_PROBES, rng).reshape(-1, *shape)} for t in (right, possible))
    by_entry = len(right.first) > 1
    probes = Probes(density.start, bulk, far)
    return separates(density, name, probes, density.start, rng, by_entry=by_entry)

"""Compares two derived posteriors on the names that they share, where no density check applies.

Means, sds and CDFs must agree to within the derivations' errors. The dependence is tested on
independent draws of each.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from analytic.distributions.base import Distribution
from analytic.spec import Array
from analytic.spec.density import as_rows
from validation.checks.methods.by_cdf import ERRORS, FEW_SCORES
from validation.checks.methods.derived import Derived
from validation.checks.same.sides import Side
from validation.core.check import Check, Verdict
from validation.core.curves import FEWER_TERMS
from validation.core.draws import from_arrays
from validation.core.twin import inconclusive
from validation.mcmc.marginals import entry_names
from validation.mcmc.measuring import measure
from validation.mcmc.sampled_dependence import MOST_ENTRIES, dependence_in

# The least error that a derived moment is taken to have, in sds.
_FLOOR = 1e-7
# Exact draws of the second model: within these counts, and so many numbers in all.
_DRAWS, _MOST_NUMBERS = (20_000, 100_000), 2e7
# The first model has this share as many draws, which are tested as if they were so many chains.
_TESTED, _CHAINS = 0.2, 4
# The chance that equal posteriors fail the tests of dependence.
_LEVEL = 1e-5
# A comparison that could hide more sds than this settles nothing.
_COARSEST = 0.15


class _Known(NamedTuple):
    """A derived marginal, with the error of its moments in sds and the error of its CDF."""

    marginal: Distribution
    error: float
    cdf_error: float


def _known(side: Side, derived: Derived, name: str) -> _Known | None:
    own = side.names[name]
    if not (marginal := derived.marginals.get(own) or derived.function_marginals.get(own)):
        return None
    error = (derived.error_of(own) or 0) + _FLOOR
    return _Known(marginal, error, error + derived.cdf_error(own))


def _judged(name: str, excess: Array, labels: Sequence[str], told: str, error: float) -> Check:
    """Judge the worst entry. `excess` is each entry's difference over what the errors allow."""
    worst = int(np.nan_to_num(np.ravel(excess)).argmax())
    if np.ravel(excess)[worst] > 1:
        return Check(
            name=name, kind="parameter", verdict=Verdict.DISAGREE, detail=told.format(labels[worst])
        )
    if error > _COARSEST:
        return inconclusive(name, "density", f"it is derived only to {error:.1g} sd")
    return Check(
        name=name, kind="parameter", verdict=Verdict.AGREE, detail=f"equal to within {error:.1g} sd"
    )


def _marginals(name: str, first: _Known, second: _Known) -> Iterator[Check]:
    one, other = first.marginal, second.marginal
    labels, error = entry_names(name, one.shape), first.error + second.error
    # An integer's error is stated in units of at least 1.
    unit = np.maximum(np.fmax(one.std(), other.std()), one.discrete) + _FLOOR * np.abs(one.mean())
    for what, a, b in (("mean", one.mean(), other.mean()), ("sd", one.std(), other.std())):
        gaps = np.ravel(np.abs(a - b) / unit)
        k = int(np.nan_to_num(gaps).argmax())
        told = (
            f"the {what} of {{}} is {np.ravel(a)[k]:.6g} in the first model and "
            f"{np.ravel(b)[k]:.6g} in the second, {gaps[k]:.2g} sd apart"
        )
        yield _judged(f"{what} of {name}", gaps / error, labels, told, error)
    x = one.thinned(FEWER_TERMS).ppf(special.ndtr(FEW_SCORES).reshape(-1, *[1] * len(one.shape)))
    allowed = ERRORS * (one.cdf_error(x) + other.cdf_error(x))
    allowed = allowed + 4 * (first.cdf_error + second.cdf_error)
    excess = np.max(np.abs(one.cdf(x) - other.cdf(x)) / allowed, axis=0)
    yield _judged(f"quantiles of {name}", excess, labels, "the distributions of {} differ", error)


def _dependence(
    sides: Sequence[tuple[Side, Derived]], known: Mapping[str, _Known], rng: np.random.Generator
) -> Iterator[Check]:
    """Test exact draws of the first against those of the second, as a sampler's would be."""
    labels = [label for n, each in known.items() for label in entry_names(n, each.marginal.shape)]
    if len(kept := np.sort(rng.permutation(len(labels))[:MOST_ENTRIES])) < 2:
        return

    def sample(side: Side, derived: Derived, share: float) -> Array:
        width = sum(variable.size for variable in derived.target.variables.values())
        count = int(share * np.clip(_MOST_NUMBERS / width * bool(derived.complete), *_DRAWS))
        drawn = derived.draw(count // _CHAINS * _CHAINS, rng)
        return as_rows({name: drawn[side.names[name]] for name in known})[:, kept].astype(float)

    values = sample(*sides[0], _TESTED).reshape(_CHAINS, -1, len(kept))
    claims = dependence_in([labels[k] for k in kept], values, sample(*sides[1], 1), rng)
    found = measure(claims, from_arrays({"first": values}, {}, 0), lambda _share: None)
    names = [claim.names[index] for claim, index, *_ in found.failures(_LEVEL / found.tests)]
    detail = f"it is alike among {len(kept):,} of {len(labels):,} entries, by exact draws"
    if names:
        first = min(names, key=lambda name: (not name.startswith("rank"), name))
        detail = f"the entries depend on each other differently ({first})"
    verdict = Verdict.DISAGREE if names else Verdict.AGREE
    yield Check(name="dependence", kind="parameter", verdict=verdict, detail=detail)


@np.errstate(all="ignore")
def by_posteriors(
    sides: Sequence[tuple[Side, Derived]], shared: Sequence[str], rng: np.random.Generator
) -> list[Check]:
    checks, known = list[Check](), {}
    for name in shared:
        first, second = found = [_known(side, derived, name) for side, derived in sides]
        if first and second:
            checks += _marginals(name, first, second)
            known[name] = first
        else:
            side, derived = sides[found.index(None)]
            why = "".join(f": {obstacle}" for obstacle in derived.obstacles[:1])
            checks.append(
                inconclusive(name, "density", f"it is not derived in the {side.label} model{why}")
            )
    return [*checks, *_dependence(sides, known, rng)]

"""Laws for what the location and the spread leave open: the shape, the tails and the support."""

from dataclasses import dataclass

import numpy as np

from analytic.spec import Array
from validation.core.law import Law, Score
from validation.laws.averages import Frequencies
from validation.laws.base import Distribution, z_of
from validation.laws.mixing import effective_size

_EDGES = np.array([0, 0.005, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.995, 1])
# Some of SciPy's CDFs are integrals or sums, which resolve no thinner tail than this.
_THINNEST_TAIL = 1e-15


def quantiles_of(name: str) -> str:
    """Name the test of a quantity's `Shape`. "Shape" itself would read as a Gamma's parameter."""
    return f"quantiles of {name}"


@dataclass(frozen=True, eq=False)
class Shape(Law):
    """The share of draws between quantiles of `law`, and how far out the furthest draw lies.

    Its mean is the share in the two tails. It adds nothing to the resolution.
    """

    law: Distribution
    diagnosed = False
    faults = (
        ("rarer in some range", "commoner in some range"),
        ("further out in the lower tail", "further out in the upper tail"),
    )

    @property
    def mean(self) -> Array:
        return np.full(len(self.law.mean), 2 * _EDGES[1])

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        below, u, above = self.law.levels(values, rng)
        lowest, drawn, highest = (np.searchsorted(_EDGES[1:-1], end) for end in (below, u, above))
        # A range that no draw reached would otherwise count every draw as independent.
        most = np.minimum(effective_size(u), effective_size((2 * u - 1) ** 2))
        scores = []
        for index, share in enumerate(np.diff(_EDGES)):
            size = np.minimum(most, effective_size(1.0 * (drawn == index)))
            surely = ((lowest == index) & (highest == index)).mean(axis=(0, 1))
            perhaps = ((lowest <= index) & (highest >= index)).mean(axis=(0, 1))
            # Rounded draws get the benefit of the doubt.
            nearest = np.clip(share, surely, perhaps)
            scores.append(Frequencies(np.full(len(most), share)).score_share(nearest, size))
        worst = np.argmin([score.p[0] for score in scores], axis=0), np.arange(len(most))
        z = np.array([score.z[0] for score in scores])[worst]
        p = np.array([score.p[0] for score in scores])[worst]
        far_z, far_p = _furthest_draw(below, above)
        return Score(
            z=np.array([z, far_z]),
            p=np.array([np.minimum(1, p * len(scores)), far_p]),
            resolution=np.zeros(len(most)),
            sampled=scores[0].sampled + scores[-1].sampled,
            error=np.sqrt(2) * scores[0].error,
        )


def _furthest_draw(below: Array, above: Array) -> tuple[Array, Array]:
    """Test the most extreme draw by Bonferroni's bound, which holds under any autocorrelation."""
    lower, upper = above.min(axis=(0, 1)), 1 - below.max(axis=(0, 1))
    tail = np.maximum(np.minimum(lower, upper), _THINNEST_TAIL)
    p = np.minimum(1, 2 * tail * below.shape[0] * below.shape[1])
    return np.where(upper < lower, 1, -1) * z_of(p), p


@dataclass(frozen=True, eq=False)
class WithinSupport(Law):
    """No draw is impossible. The values flag those that are, of one variable."""

    diagnosed = False

    @property
    def mean(self) -> Array:
        return np.zeros(1)

    def fault(self, test: int, z: float) -> str:
        return "some draws have values that the closed form rules out"

    def score(self, values: Array, rng: np.random.Generator) -> Score:
        share = values.mean(axis=(0, 1))
        p = np.where(share > 0, 0.0, 1.0)
        return Score(z_of(p)[None], p[None], np.zeros(1), share, np.zeros(1))

"""The marginal of a variable whose conditional may be narrower than the spacing of the nodes.

A mixture over those nodes is then a staircase, so each value gets a quadrature of its own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analytic.derivation.curve import Curve
from analytic.derivation.nodes import Nodes
from analytic.derivation.panels import integrate
from analytic.derivation.part import batches
from analytic.distributions.mixture import Components, Entries, Mixed, Scalars
from analytic.distributions.parametric import ScalarLaw
from analytic.spec import Array
from analytic.spec.density import Points

# A mixture whose two rules agree this well is good to many more digits.
_SMOOTH = 1e-6
# The error allowed in each panel, and a cautious bound on that of a whole CDF.
_TOLERANCE, _ERROR = 1e-11, 1e-9
# About how many places one value's quadrature takes.
_PLACES = 4_000
# Panels beyond the outermost that have this share of the mass are left out.
_NEGLIGIBLE = 1e-15

#: From values of the number that was left, the variable's conditional at each.
type Given = Callable[[Points], Components]


@dataclass(frozen=True, eq=False)
class Refined(Mixed):
    """A mixture over one integrated number, whose marginal is `curve`."""

    curve: Curve
    given: Given

    @cached_property
    def _stepped(self) -> bool:
        return super().roughness() > _SMOOTH

    def roughness(self) -> float:
        return 0.0

    @property
    def terms(self) -> int:
        # A term here is a whole fit, not just a CDF.
        return 100 * _PLACES if self._stepped else super().terms

    @cached_property
    def _edges(self) -> Array:
        panels = self.curve.panels
        (heavy,) = np.nonzero(panels.masses[:, 0] > _NEGLIGIBLE * panels.masses[:, 0].sum())
        return np.r_[panels.left[heavy[0] : heavy[-1] + 1], panels.right[heavy[-1]]]

    def _laws(self, t: Array, entry: Array) -> ScalarLaw:
        """Return the conditional of each entry, at the place that goes with it."""
        places, row = np.unique(t, return_inverse=True)
        components = self.given(self.curve.points_at(places))
        assert isinstance(components, Scalars)
        return components.of(entry, row)

    def _integrals(self, x: Array, entry: Array, units: Array | None = None) -> Array:
        """Return the CDFs, or with `units` the densities times those."""

        def integrand(line: Array, t: Array) -> tuple[Array, Array, Array]:
            laws = self._laws(t, entry[line])
            # The CDF's step leads the splitting to a spike of density that no node has met.
            values = [laws.cdf(x[line])]
            if units is not None:
                values.append(laws.pdf(x[line]) * units[line])
            weighed = np.nan_to_num(self.curve.density_in_t(t) * np.array(values))
            logs = np.log(np.maximum([np.ones(len(t)), *weighed], 1e-300)).T
            return logs, np.full(len(t), _TOLERANCE), np.zeros(len(t), dtype=int)

        panels = integrate(integrand, np.tile(self._edges, (len(x), 1)), _TOLERANCE, least=0.0)
        return np.exp(panels.log_totals[:, -1])

    def cdf(self, x: Array, entry: Array) -> Array:
        if not self._stepped:
            return super().cdf(x, entry)
        parts = [self._integrals(x[b], entry[b]) for b in batches(len(x), 8 * _PLACES)]
        return np.clip(np.concatenate(parts), 0, 1)

    def pdf(self, x: Array, entry: Array) -> Array:
        if not self._stepped:
            return super().pdf(x, entry)
        low, high = (self.few.bracket(np.full(len(x), z), entry)[0] for z in (-1, 1))
        units = np.median(high - low, axis=0) + np.subtract(*np.quantile(high, [0.75, 0.25], 0))
        parts = [self._integrals(x[b], entry[b], units[b]) for b in batches(len(x), 8 * _PLACES)]
        return np.concatenate(parts) / units

    def cdf_error(self, x: Array, entry: Array) -> Array:
        return np.full(len(x), _ERROR) if self._stepped else super().cdf_error(x, entry)

    def thinned(self, count: int) -> Entries:
        return self if self._stepped else super().thinned(count)


def mixture(components: Components, nodes: Nodes, given: Given) -> Entries:
    """Return the marginals of a variable that has these conditionals at the nodes."""
    if nodes.curve is None or not isinstance(components, Scalars):
        return components.mixed(nodes.weights)
    return Refined(components, nodes.weights, nodes.curve, given)

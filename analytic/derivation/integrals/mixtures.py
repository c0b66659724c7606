"""The marginal of a variable whose conditional may be narrower than the spacing of the nodes.

A mixture over those nodes is then a step function, so each value gets a quadrature of its own.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from analytic.derivation.integrals.nodes import Nodes
from analytic.derivation.integrals.quadrature.marginals import QuadratureMarginal
from analytic.derivation.integrals.quadrature.panels import integrate
from analytic.distributions.base import Distribution
from analytic.distributions.categorical import Categorical
from analytic.distributions.mixture import MixtureDistribution, Weights, in_batches
from analytic.distributions.parametric import Parametric
from analytic.numerics.logspace import special
from analytic.spec import Array
from analytic.spec.density import Points

# A mixture whose two rules agree this well is good to many more digits.
_SMOOTH = 1e-6
# The error allowed in each panel, and a cautious bound on that of a whole CDF.
_TOLERANCE, _CDF_ERROR = 1e-11, 1e-9
# About how many evaluations one value's quadrature takes.
_EVALUATIONS = 4_000
# Panels beyond the outermost that have this share of the mass are left out.
_NEGLIGIBLE = 1e-15

#: From values of the one parameter that was left, the variable's conditional at each.
type Given = Callable[[Points], Distribution]


class ContinuousMixture(MixtureDistribution):
    """A mixture over one integrated parameter, whose marginal is `mixing`."""

    def __init__(
        self, components: Parametric, weights: Weights, mixing: QuadratureMarginal, given: Given
    ) -> None:
        super().__init__(components, weights)
        self._mixing, self._given = mixing, given

    @cached_property
    def _too_few_nodes(self) -> bool:
        return super().largest_cdf_error() > _SMOOTH

    def largest_cdf_error(self) -> float:
        return 0.0

    @property
    def terms(self) -> int:
        # A term here is a whole fit, not just a CDF.
        return 100 * _EVALUATIONS if self._too_few_nodes else super().terms

    @cached_property
    def _edges(self) -> Array:
        panels = self._mixing.panels
        (heavy,) = np.nonzero(panels.masses[:, 0] > _NEGLIGIBLE * panels.masses[:, 0].sum())
        return np.r_[panels.left[heavy[0] : heavy[-1] + 1], panels.right[heavy[-1]]]

    def _conditionals(self, t: Array, entry: Array) -> Distribution:
        """Return the conditional of each entry, at the value of `t` that goes with it."""
        distinct, row = np.unique(t, return_inverse=True)
        return self._given(self._mixing.points_at(distinct)).take(row * self.size + entry)

    def _integrals(self, x: Array, entry: Array, units: Array | None = None) -> Array:
        """Return the CDFs by quadrature, or the densities times `units` if those are given."""

        def integrand(line: Array, t: Array) -> tuple[Array, Array, Array]:
            conditionals = self._conditionals(t, entry[line])
            # The CDF's step leads the splitting to a spike of density that no node has met.
            values = [conditionals.cdf(x[line])]
            if units is not None:
                values.append(conditionals.pdf(x[line]) * units[line])
            weighed = np.nan_to_num(self._mixing.density_in_t(t) * np.array(values))
            logs = np.log(np.maximum([np.ones(len(t)), *weighed], 1e-300)).T
            return logs, np.full(len(t), _TOLERANCE), np.zeros(len(t), dtype=int)

        panels = integrate(integrand, np.tile(self._edges, (len(x), 1)), _TOLERANCE, least=0.0)
        return np.exp(panels.log_totals[:, -1])

    def _densities(self, x: Array, entry: Array) -> Array:
        """Integrate each density in units of the marginal's rough width, so that it is about 1."""
        low, high = (self.quantiles_across(special.ndtr(z), entry) for z in (-1, 1))
        units = np.median(high - low, axis=0) + np.subtract(*np.quantile(high, [0.75, 0.25], 0))
        return self._integrals(x, entry, units) / units

    def cdf_at(self, x: Array, entry: Array) -> Array:
        if not self._too_few_nodes:
            return super().cdf_at(x, entry)
        return np.clip(in_batches(self._integrals, x, entry, 8 * _EVALUATIONS), 0, 1)

    def pdf_at(self, x: Array, entry: Array) -> Array:
        if not self._too_few_nodes:
            return super().pdf_at(x, entry)
        return in_batches(self._densities, x, entry, 8 * _EVALUATIONS)

    def cdf_error_at(self, x: Array, entry: Array) -> Array:
        if not self._too_few_nodes:
            return super().cdf_error_at(x, entry)
        return np.full(np.shape(x), _CDF_ERROR)

    def thinned(self, count: int) -> Distribution:
        return self if self._too_few_nodes else super().thinned(count)


def mixture(components: Distribution, nodes: Nodes, given: Given) -> Distribution:
    """Return the marginals of a variable that has these conditionals at the nodes."""
    if isinstance(components, Categorical):
        return Categorical(
            components.states, np.tensordot(nodes.weights.fine, components.masses, 1)
        )
    if nodes.scalar_marginal and isinstance(components, Parametric):
        return ContinuousMixture(components, nodes.weights, nodes.scalar_marginal, given)
    return MixtureDistribution(components, nodes.weights)

"""A mixture of beliefs from one family, which is conjugate too."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, Unpack

import numpy as np

from analytic.distributions.scipy_adapter import SciPyMixture
from analytic.families.base import KNOWN, Data, Family, intervals
from analytic.numerics.mixture import Mixture
from analytic.spec import Array, Frozen, InputError
from analytic.spec.observations import Conditions


@dataclass(frozen=True, eq=False)
class FamilyMixture(Mixture[Family]):
    """Data update each component, and reweight it by its evidence.

    Examples
    --------
    >>> from analytic.families import BetaBinomial, FamilyMixture
    >>> tilts = [BetaBinomial(alpha=10, beta=20), BetaBinomial(alpha=20, beta=10)]
    >>> posterior = FamilyMixture.of(tilts, [0.5, 0.5]).update([3], trials=10)
    >>> print(posterior.weights.round(4), posterior.marginals()["p"].mean().round(4))
    [0.8915 0.1085] 0.3521
    """

    def __post_init__(self) -> None:
        if not all(isinstance(part, Family) for part in self.components):
            raise InputError("each component of a mixture must be a proper member of a family")
        first, *others = self.components
        for part in others:
            if (part.name, part.width) != (first.name, first.width):
                raise InputError("the components of a mixture must be of one family and size")
            for name in filter(lambda name: name.startswith(KNOWN), first.domains()):
                if not np.array_equal(getattr(part, name), getattr(first, name)):
                    raise InputError(f"the components of a mixture differ in their {name}")

    def parameters(self) -> dict[str, Array]:
        """Return the ``weight`` and each of the family's parameters, by component."""
        each = [part.parameters() for part in self.components]
        return {"weight": self.weights} | {key: np.array([p[key] for p in each]) for key in each[0]}

    def update(self, data: Data, **conditions: Unpack[Conditions]) -> Self:
        """Return the belief after seeing `data`."""
        # The likelihood's constant is the same for all components, and a summary may not know it.
        statistics = replace(self.components[0].statistics(data, **conditions), log_base=0.0)
        after = self.reweighted([part.log_evidence(statistics) for part in self.components])
        parts = [part.update(statistics) for part in self.components]
        return type(self)(parts, after.log_weights - after.log_total)

    def log_evidence(self, data: Data, **conditions: Unpack[Conditions]) -> float:
        """Return log p(data)."""
        statistics = self.components[0].statistics(data, **conditions)
        return float(self.log_average(part.log_evidence(statistics) for part in self.components))

    def log_density(self, point: Mapping[str, Any]) -> float:
        """Return the joint log density at ``{variable: value}``."""
        return float(self.log_average(part.log_density(point) for part in self.components))

    def marginals(self) -> dict[str, SciPyMixture]:
        """Return each variable's distribution, which has SciPy's usual methods."""
        return self._by_variable(lambda part: part.marginals())

    def interval(self, level: float = 0.95) -> dict[str, tuple[Array, Array]]:
        """Return the equal-tailed credible interval of each variable, entry by entry."""
        self._refuse_angles()
        return intervals(self.entry_marginals(), level)

    def entry_marginals(self) -> dict[str, SciPyMixture]:
        """Return univariate marginals: of each entry of a vector, or of a matrix's diagonal."""
        return self._by_variable(lambda part: part.entry_marginals())

    def predictive(self, **conditions: Unpack[Conditions]) -> SciPyMixture:
        """Return the distribution of one new observation."""
        self._refuse_angles()
        return SciPyMixture([p.predictive(**conditions) for p in self.components], self.log_weights)

    def predictive_entries(self, **conditions: Unpack[Conditions]) -> list[SciPyMixture]:
        """Return the univariate predictive of each number in one new observation."""
        self._refuse_angles()
        each = [part.predictive_entries(**conditions) for part in self.components]
        return [SciPyMixture(dists, self.log_weights) for dists in zip(*each, strict=True)]

    def _by_variable(self, read: Callable[[Family], dict[str, Frozen]]) -> dict[str, SciPyMixture]:
        each = [read(part) for part in self.components]
        return {
            name: SciPyMixture([own[name] for own in each], self.log_weights) for name in each[0]
        }

    def _refuse_angles(self) -> None:
        if self.components[0].circular:
            raise InputError(
                "a mixture of angles has no centre to measure from; ask its components"
            )

"""A user's SciPy distribution for one variable, and the tests of draws that follow from it.

A `Marginal` gives each entry a univariate distribution. A `Joint` is one multivariate distribution
for a whole vector or matrix.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from analytic.distributions.families import spread_of, usual_family
from analytic.distributions.multivariate import MultivariateStudent, entries_of, family_of
from analytic.distributions.scipy_adapter import (
    SciPyDistribution,
    full_turn,
    is_circular,
    is_discrete,
    is_newer,
)
from analytic.families.multivariate import scaled_normal
from analytic.families.predictive_summary import quantiles
from analytic.numerics.quiet import quiet
from analytic.spec import Array, Frozen, InputError
from validation.core.check import Kind
from validation.core.claim import Claim, Reader
from validation.core.draws import Draws
from validation.mcmc import multivariate
from validation.mcmc.averages import Frequencies
from validation.mcmc.dependence import Stored, dependence_claims
from validation.mcmc.digits import ARITHMETIC_SPACINGS, Digits
from validation.mcmc.discrete import Discrete, stored_reach
from validation.mcmc.from_scipy import Angle, Continuous
from validation.mcmc.shape import Shape, WithinSupport, quantiles_of

# Of a discrete variable, the probabilities of so many quantiles are tested.
_TESTED_VALUES = 12


def _full_rank(name: str, claim: Frozen) -> Frozen:
    """Undo SciPy's dropping of directions whose scale is far below the largest."""
    try:
        if family_of(claim) == "multivariate_normal":
            return scaled_normal(claim.mean, claim.cov)
        if family_of(claim) == "multivariate_t":
            np.linalg.cholesky(claim.shape)
            return MultivariateStudent(claim.loc, claim.shape, claim.df)
    except np.linalg.LinAlgError:
        raise InputError(f"the claim about {name!r} has a singular matrix") from None
    return claim


def _has_single_matrix(claim: Frozen) -> bool:
    """Whether the claim's covariance or scale matrix was computed in single precision."""
    if (matrix := spread_of(family_of(claim), claim)) is None:
        return False
    # SciPy converts it to doubles, but the entries still end after 24 bits without being round.
    bits = np.frexp(matrix)[0] * 2**24
    return bool(np.all(bits % 1 == 0) and np.any((bits % 16 != 0) & (matrix % 0.25 != 0)))


@dataclass(frozen=True, eq=False)
class Marginal:
    """The claimed distribution, `scipy`, of the variable `name`, which has the given shape."""

    name: str
    scipy: Frozen
    shape: tuple[int, ...]
    #: The draws that the claim is about, if they were given and not sampled.
    stored: Array | None = None
    #: How far its CDF may be off, if it was derived by sampling.
    error: float = 0.0

    @staticmethod
    def of(name: str, claim: Frozen, shape: tuple[int, ...]) -> "Marginal":
        """Check a user's claim, and wrap it."""
        if isinstance(claim, stats.rv_continuous | stats.rv_discrete) and not claim.numargs:
            claim = claim()
        if (family := usual_family(family_of(claim))) and family.axes:
            single = _has_single_matrix(claim)
            return Joint(name, _full_rank(name, claim), shape, single_matrix=single).checked()
        if is_newer(claim):
            claim = SciPyDistribution(claim)
        elif not isinstance(getattr(claim, "dist", None), stats.rv_continuous | stats.rv_discrete):
            raise InputError(
                f"the claim about {name!r} must be a SciPy distribution with its parameters, "
                f"such as scipy.stats.gamma(3, scale=0.5), not {type(claim).__name__}"
            )
        return Marginal(name, claim, shape).checked()

    def checked(self) -> "Marginal":
        low = np.asarray(self.scipy.support()[0], dtype=float)
        if np.isnan(low).any():
            raise InputError(f"the claim about {self.name!r} has impossible parameters")
        try:
            np.broadcast_to(low, self.shape)
        except ValueError:
            raise self._wrong_shape(low.shape) from None
        return self

    def _wrong_shape(self, claimed: tuple[int, ...]) -> InputError:
        return InputError(f"{self.name!r} has shape {self.shape}, but its claim has {claimed}")

    @property
    def family(self) -> str:
        return str(getattr(getattr(self.scipy, "dist", None), "name", "") or "")

    @property
    def written(self) -> tuple[str, ...]:
        """The names of the parameters, if the claim was given as text."""
        return getattr(self.scipy, "written", ())

    @property
    def discrete(self) -> bool:
        return is_discrete(self.scipy)

    @property
    def circular(self) -> bool:
        return is_circular(self.scipy)

    @property
    def entrywise(self) -> bool:
        """Whether the claim gives each of several entries a marginal, and no joint."""
        return prod(self.shape) > 1

    @property
    def entries(self) -> Frozen:
        """The distribution of each entry, or of each entry on a matrix's diagonal."""
        return self.scipy

    def at(self, level: Array | float) -> Array:
        """Return each entry's quantile. `level` broadcasts against the variable's shape."""
        shape = np.broadcast_shapes(np.shape(level), self.shape)
        with quiet():
            return self.wrapped(np.broadcast_to(self.scipy.ppf(level), shape).astype(float))

    def quantiles(self, levels: ArrayLike) -> Array:
        """Return each entry's quantile at each of `levels`, on a first axis."""
        return self.at(np.reshape(levels, (-1, *[1] * len(self.shape))))

    def wrapped(self, value: Array) -> Array:
        """Bring an angle onto the turn that is centred on 0. Any other value stays."""
        if not self.circular:
            return np.asarray(value)
        turn = full_turn(self.scipy)
        return np.asarray((value + turn / 2) % turn - turn / 2)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...] = ()) -> Array:
        """Return random values behind the axes `size`. None is on a bound."""
        values = self.at(rng.uniform(0.001, 0.999, size + self.shape))
        low, high = self.bounds()
        if self.discrete or self.circular:
            return values
        return np.asarray(np.clip(values, low + 1e-200, high - 1e-9 * (np.abs(high) == 1)))

    def bounds(self) -> tuple[Array, Array]:
        low, high = (-np.inf, np.inf) if self.circular else self.scipy.support()
        return np.broadcast_to(low, self.shape), np.broadcast_to(high, self.shape)

    @property
    def single_precision(self) -> bool:
        given = (*getattr(self.scipy, "args", ()), *getattr(self.scipy, "kwds", {}).values())
        return any(getattr(value, "dtype", None) == np.float32 for value in given)

    def as_stored(self, values: Array) -> "Marginal":
        """Return the claim about these very draws, with allowance for the digits they have."""
        return replace(self, stored=values.astype(float, copy=False))

    @cached_property
    def _distribution(self) -> Continuous | Discrete:
        if not self.discrete:
            return (Angle if self.circular else Continuous)(
                self.scipy, self.shape, error=self.error
            )
        reach = None if self.stored is None else stored_reach(_flattened(self.stored))
        return Discrete(self.scipy, self.shape, reach, self.error)

    def claims(self, read: Reader, kind: Kind = "parameter") -> list[Claim]:
        """Return what draws of the variable, as `read` finds them, must satisfy."""
        dist, names = self._distribution, entry_names(self.name, self.shape)
        main = Claim(names, lambda draws: _flattened(read(draws)), dist, kind)
        return [main, *self._frequencies(main, dist)] if isinstance(dist, Discrete) else [main]

    def shape_claims(self, read: Reader) -> list[Claim]:
        """Return tests of the support and the quantiles, for a claim with no density check."""
        dist, names = self._distribution, entry_names(self.name, self.shape)

        def values(draws: Draws) -> Array:
            return _flattened(read(draws))

        return [
            self._support(lambda draws: dist.outside(values(draws)).any(axis=-1)),
            Claim([quantiles_of(name) for name in names], values, Shape(dist)),
        ]

    def _support(self, outside: Reader) -> Claim:
        return Claim(
            [f"support of {self.name}"], lambda draws: outside(draws)[..., None], WithinSupport()
        )

    def _frequencies(self, main: Claim, dist: Discrete) -> list[Claim]:
        """Claim the probability of some typical values of each entry."""
        if self.stored is not None and np.less(*dist.points(_flattened(self.stored))).any():
            # Rounding has run neighbouring values together.
            return []
        levels = (np.arange(_TESTED_VALUES) + 0.5) / _TESTED_VALUES
        if self.shape or not self.family or hasattr(self.scipy.dist, "xk"):
            typical = self.quantiles(levels)
        else:
            typical = quantiles(self.scipy, levels)
        typical = typical.reshape(len(levels), -1)
        numbers = replace(dist, reach=None).points(typical)[1]
        mass = dist.mass(numbers)
        events = {
            (entry, number): (typical[row, entry], mass[row, entry])
            for (row, entry), number in np.ndenumerate(numbers)
            if np.isfinite(number)
        }
        entries, outcomes = np.array(list(events)).reshape(-1, 2).T
        names = [f"P({main.names[k]}={value:.15g})" for (k, _), (value, _) in events.items()]
        chances = np.array([chance for _, chance in events.values()])

        def drawn(draws: Draws) -> Array:
            return dist.points(main.values(draws))[1][..., entries.astype(int)]

        if main.kind == "parameter":
            return [Claim(names, drawn, Frequencies(chances, outcomes, self.error))]
        # New data are simulated afresh at every draw, so they never stick.
        return [Claim(names, lambda d: drawn(d) == outcomes, Frequencies(chances), main.kind)]


@dataclass(frozen=True, eq=False)
class Joint(Marginal):
    """A claim about a whole vector or matrix. Its draws are tested through functions of them."""

    #: Whether its matrix was given in single precision.
    single_matrix: bool = False

    @property
    def family(self) -> str:
        return family_of(self.scipy)

    @property
    def entrywise(self) -> bool:
        return False

    @property
    def single_precision(self) -> bool:
        return self.single_matrix

    @property
    def _size(self) -> int:
        return len(self.scipy.alpha) if self.family == "dirichlet" else int(self.scipy.dim)

    def checked(self) -> "Marginal":
        claimed = (self._size,) * (2 if "wishart" in self.family else 1)
        if claimed != self.shape:
            raise self._wrong_shape(claimed)
        return self

    def draw(self, rng: np.random.Generator, size: tuple[int, ...] = ()) -> Array:
        values = np.reshape(self.scipy.rvs(size=prod(size), random_state=rng), size + self.shape)
        if self.family == "dirichlet":
            values = np.maximum(values, 1e-30)
            values /= values.sum(axis=-1, keepdims=True)
        return values

    @property
    def entries(self) -> Frozen:
        return entries_of(self.scipy)

    @cached_property
    def _rounding(self) -> Stored | None:
        return None if self.stored is None else (self.stored, _reach(self.stored))

    def claims(self, read: Reader, kind: Kind = "parameter") -> list[Claim]:
        if (spread := spread_of(self.family, self.scipy)) is None:
            return Marginal(self.name, self.entries, self.shape).claims(read, kind)
        labels, along = multivariate.directions(spread)

        def project(values: Array, weights: Array) -> Array:
            if len(self.shape) == 1:
                return np.asarray(values @ weights.T)
            return _flattened(values) @ np.einsum("ki,kj->ijk", weights, weights).reshape(
                -1, len(weights)
            )

        axes = [f"{self.name}[{', '.join([str(k)] * len(self.shape))}]" for k in range(self._size)]
        names = [*axes, *(f"{self.name} along {label}" for label in labels)]
        reach = None if self._rounding is None else project(self._rounding[1], np.abs(along))
        dist = Continuous(
            multivariate.projected(self.family, self.scipy, along), (len(names),), reach
        )
        return [Claim(names, lambda draws: project(read(draws), along), dist, kind)]

    def shape_claims(self, read: Reader) -> list[Claim]:
        def axes(draws: Draws) -> Array:
            return read(draws) if len(self.shape) == 1 else np.diagonal(read(draws), 0, -2, -1)

        def outside(draws: Draws) -> Array:
            values = read(draws).astype(float)
            # Each entry is the end of a sum over the whole vector or matrix.
            summing = ARITHMETIC_SPACINGS * self._size * Digits.of(values).spacing(values)
            return multivariate.outside(self.family, values, _reach(values) + summing)

        names = [quantiles_of(name) for name in self.claims(read)[0].names[: self._size]]
        parts = multivariate.independent_parts(self.family, self.scipy)
        claims = [
            Claim(names, axes, Shape(Continuous(self.entries, (self._size,)))),
            *dependence_claims(self.name, parts, read, self._rounding),
        ]
        unbounded = self.family in ("multivariate_normal", "multivariate_t")
        return claims if unbounded else [self._support(outside), *claims]


def _reach(values: Array) -> Array:
    return Digits.of(values).reach(values)


def _flattened(values: Array) -> Array:
    return values.reshape(*values.shape[:2], -1)


def entry_names(name: str, shape: tuple[int, ...]) -> list[str]:
    if not shape:
        return [name]
    return [f"{name}[{', '.join(map(str, index))}]" for index in np.ndindex(shape)]

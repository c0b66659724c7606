"""A SciPy distribution as the claim about one variable."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from scipy import stats

from analytic.families.multivariate import scaled_normal
from analytic.families.student import MultivariateStudent
from analytic.numerics import dirichlet
from analytic.spec import Array, InputError
from validation.core.check import Kind
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.laws import Angle, Continuous, Discrete, Frequencies, Shape

_MULTIVARIATE = ("dirichlet", "multivariate_normal", "multivariate_t", "wishart", "invwishart")
_ALL_PAIRS_UP_TO = 12
_TESTED_VALUES = 12
_JUST_OUTSIDE = 1e-7
_MOST_ENUMERATED = 2000


def _kind(claim: Any) -> str:
    return str(getattr(claim, "family", type(claim).__name__.removesuffix("_frozen")))


def _full_rank(name: str, claim: Any) -> Any:
    """Undo SciPy's dropping of directions whose scale is far below the largest."""
    try:
        if _kind(claim) == "multivariate_normal":
            return scaled_normal(claim.mean, claim.cov)
        if _kind(claim) == "multivariate_t":
            np.linalg.cholesky(claim.shape)
            return MultivariateStudent(claim.loc, claim.shape, claim.df)
    except np.linalg.LinAlgError:
        raise InputError(f"the claim about {name!r} has a singular matrix") from None
    return claim


class _Frozen:
    """Gives SciPy's newer random variables, such as ``stats.Normal``, the older methods."""

    def __init__(self, variable: Any) -> None:
        self.variable = variable
        self.ppf, self.std = variable.icdf, variable.standard_deviation

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__["variable"], name)


@dataclass(frozen=True, eq=False)
class Marginal:
    """The claimed distribution of the variable `name`, which has the given shape."""

    name: str
    scipy: Any
    shape: tuple[int, ...]

    @staticmethod
    def of(name: str, claim: Any, shape: tuple[int, ...]) -> "Marginal":
        """Check a user's claim, and wrap it."""
        if isinstance(claim, stats.rv_continuous | stats.rv_discrete) and not claim.numargs:
            claim = claim()
        if _kind(claim) in _MULTIVARIATE:
            return Joint(name, _full_rank(name, claim), shape).checked()
        if hasattr(claim, "icdf") and not isinstance(claim, type):
            claim = _Frozen(claim)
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
    def discrete(self) -> bool:
        if isinstance(self.scipy, _Frozen):
            return any("Discrete" in base.__name__ for base in type(self.scipy.variable).__mro__)
        return isinstance(getattr(self.scipy, "dist", None), stats.rv_discrete)

    @property
    def circular(self) -> bool:
        return self.family in ("vonmises", "vonmises-sum")

    @property
    def entrywise(self) -> bool:
        """Whether the claim gives each of several entries a marginal, and no joint."""
        return int(np.prod(self.shape)) > 1

    def at(self, level: Any) -> Array:
        with warnings.catch_warnings(action="ignore"):
            return self.wrapped(np.broadcast_to(self.scipy.ppf(level), self.shape).astype(float))

    def wrapped(self, value: Array) -> Array:
        return np.asarray((value + np.pi) % (2 * np.pi) - np.pi if self.circular else value)

    def draw(self, rng: np.random.Generator) -> Array:
        return self._inside(rng.uniform(0.001, 0.999, self.shape))

    def _inside(self, level: Any) -> Array:
        """Return a quantile, moved off any bound that it rounds to, where no density compares."""
        value = self.at(level)
        low, high = self.bounds()
        if self.discrete or self.circular:
            return value
        return np.asarray(np.clip(value, low + 1e-200, high - 1e-9 * (np.abs(high) == 1)))

    def bounds(self) -> tuple[Array, Array]:
        low, high = (-np.inf, np.inf) if self.circular else self.scipy.support()
        return np.broadcast_to(low, self.shape), np.broadcast_to(high, self.shape)

    def edges(self) -> tuple[list[Array], list[Array]]:
        """Return values far in each tail, and values just beyond each finite bound."""
        middle, beyond = self.at(0.5), []
        width = np.abs(self.at(0.9) - self.at(0.1))
        for bound, side in zip(self.bounds(), (-1, 1), strict=True):
            for reach in (1,) if self.discrete else (_JUST_OUTSIDE, 1e-2):
                step = reach if self.discrete else np.maximum(reach * width, 1e-12 * np.abs(bound))
                # One entry at a time, since any entry outside the model's support hides the rest.
                for index in np.flatnonzero(np.isfinite(bound))[:: 1 + bound.size // 256]:
                    value = middle.copy()
                    value.flat[index] = np.ravel(bound + side * step)[index]
                    beyond.append(value)
        return [self._inside(1e-9), self._inside(1 - 1e-9), *(self.likely_values() or ())], beyond

    def likely_values(self) -> list[Array] | None:
        """Return each likely value of each entry of a discrete claim, unless there are too many."""
        if not self.discrete:
            return []
        low, middle, high = (self.at(level) for level in (1e-9, 0.5, 1 - 1e-9))
        if not np.sum(high - low) <= _MOST_ENUMERATED:
            return None
        entries = np.arange(middle.size).reshape(self.shape)
        return [
            np.where(entries == index, value, middle)
            for index in range(middle.size)
            for value in np.arange(low.flat[index], high.flat[index] + 1)
        ]

    @property
    def single_precision(self) -> bool:
        given = (*getattr(self.scipy, "args", ()), *getattr(self.scipy, "kwds", {}).values())
        return any(getattr(value, "dtype", None) == np.float32 for value in given)

    def log_density(self, value: Any) -> float:
        return float(np.sum((self.scipy.logpmf if self.discrete else self.scipy.logpdf)(value)))

    def claims(self, read: Callable[[Draws], Array], kind: Kind = "parameter") -> list[Claim]:
        """Return what draws of the variable, as `read` finds them, must satisfy."""
        names = entry_names(self.name, self.shape)

        def values(draws: Draws) -> Array:
            return read(draws).reshape(*draws.shape, -1)

        if not self.discrete:
            law = Angle if self.circular else Continuous
            return [Claim(names, values, law(self.scipy, self.shape), kind)]
        return [
            Claim(names, values, Discrete(self.scipy, self.shape), kind),
            self._frequencies(names, values, kind),
        ]

    def shape_claims(self, read: Callable[[Draws], Array]) -> list[Claim]:
        """Claim the right shape too, for where no density check has vouched for it."""
        first = self.claims(read)[0]
        if not isinstance(first.law, Continuous) or self.discrete:
            return []
        return [Claim([f"shape of {name}" for name in first.names], first.values, Shape(first.law))]

    def _frequencies(self, names: list[str], values: Callable[[Draws], Array], kind: Kind) -> Claim:
        from analytic.families.predictive_summary import quantiles

        levels = (np.arange(_TESTED_VALUES) + 0.5) / _TESTED_VALUES
        if self.shape or not self.family:
            typical = np.array([self.at(level) for level in levels])
        else:
            typical = quantiles(self.scipy, levels)
        mass = self.scipy.pmf(typical).reshape(len(levels), -1)
        events = {
            (entry, value): mass[row, entry]
            for (row, entry), value in np.ndenumerate(typical.reshape(mass.shape))
            if np.isfinite(value)
        }
        entries, outcomes = np.array(list(events)).reshape(-1, 2).T
        return Claim(
            [f"P({names[entry]}={value:.0f})" for entry, value in events],
            lambda draws: values(draws)[..., entries.astype(int)] == outcomes,
            Frequencies(np.array(list(events.values()))),
            kind,
        )


class Joint(Marginal):
    """A claim about a whole vector or matrix. Its draws are tested through projections."""

    @property
    def family(self) -> str:
        return _kind(self.scipy)

    @property
    def entrywise(self) -> bool:
        return False

    @property
    def _size(self) -> int:
        return len(self.scipy.alpha) if self.family == "dirichlet" else int(self.scipy.dim)

    def checked(self) -> "Marginal":
        own = (self._size,) * (2 if "wishart" in self.family else 1)
        if own != self.shape:
            raise self._wrong_shape(own)
        return self

    def draw(self, rng: np.random.Generator) -> Array:
        value = np.reshape(self.scipy.rvs(random_state=rng), self.shape)
        if self.family == "dirichlet":
            value = np.maximum(value, 1e-30)
            value /= value.sum()
        return value

    def edges(self) -> tuple[list[Array], list[Array]]:
        return [], []

    def log_density(self, value: Any) -> float:
        return float(self.scipy.logpdf(value))

    def claims(self, read: Callable[[Draws], Array], kind: Kind = "parameter") -> list[Claim]:
        law, size = self.scipy, self._size
        if self.family == "dirichlet":
            entries = stats.beta(law.alpha, dirichlet.rest(law.alpha))
            return Marginal(self.name, entries, self.shape).claims(read, kind)
        matrix = {"multivariate_normal": "cov", "multivariate_t": "shape"}.get(self.family, "scale")
        spread = np.asarray(getattr(law, matrix))
        labels, directions = _directions(spread)
        variances = np.einsum("ki,ij,kj->k", directions, spread, directions)
        if self.family == "invwishart":
            projected = stats.invgamma((law.df - size + 1) / 2, scale=variances / 2)
        elif self.family == "wishart":
            projected = stats.gamma(law.df / 2, scale=2 * variances)
        elif self.family == "multivariate_t":
            projected = stats.t(law.df, directions @ law.loc, np.sqrt(variances))
        else:
            projected = stats.norm(directions @ law.mean, np.sqrt(variances))

        def values(draws: Draws) -> Array:
            if len(self.shape) == 1:
                return np.asarray(read(draws) @ directions.T)
            return np.asarray(np.einsum("ki,cdij,kj->cdk", directions, read(draws), directions))

        own = [f"{self.name}[{', '.join([str(k)] * len(self.shape))}]" for k in range(size)]
        names = [*own, *(f"{self.name} along {label}" for label in labels)]
        return [Claim(names, values, Continuous(projected, (len(names),)), kind)]


def _directions(spread: Array) -> tuple[list[str], Array]:
    """Return the axes, then standardised sums and differences of pairs, which show correlation."""
    size = len(spread)
    axes = np.eye(size)
    scaled = axes / np.sqrt(np.diag(spread))
    pairs = combinations(range(size), 2) if size <= _ALL_PAIRS_UP_TO else pairwise(range(size))
    mixed = {
        f"{i} {symbol} {j}": scaled[i] + sign * scaled[j]
        for i, j in pairs
        for symbol, sign in (("+", 1), ("-", -1))
    }
    return list(mixed), np.array([*axes, *mixed.values()])


def entry_names(name: str, shape: tuple[int, ...]) -> list[str]:
    if not shape:
        return [name]
    return [f"{name}[{', '.join(map(str, index))}]" for index in np.ndindex(shape)]

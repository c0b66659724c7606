"""Data for a conjugate family."""

from dataclasses import dataclass, replace
from typing import Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from analytic.spec.arrays import Array
from analytic.spec.errors import InputError, require_known

# What rounding may leave of a computed matrix's symmetry, or of an eigenvalue of 0.
_ROUNDING = 1e-9
#: Rounding leaves a singular matrix an eigenvalue of a few 1e-16, in standard units.
SINGULAR = 1e-14


def numbers(values: ArrayLike, what: str) -> Array:
    """Return `values` as floats, all of them finite."""
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be numbers, in rows of equal length") from None
    require(np.isfinite(array), array, f"{what} must be finite")
    return array


def require(holds: Array, values: Array, rule: str) -> None:
    """Refuse the first of `values` for which `holds` is false."""
    if not np.all(holds):
        at = tuple(np.argwhere(~np.asarray(holds))[0])
        where = f" (entry {at[0] + 1})" if at else ""
        raise InputError(f"{rule}, but {values[at]:.15g} is not{where}")


class Conditions(TypedDict, total=False):
    """What may be known about each observation. Every family takes `weights`."""

    trials: ArrayLike
    exposure: ArrayLike
    predictors: ArrayLike
    sd: ArrayLike
    censored: ArrayLike
    weights: ArrayLike


def require_conditions(conditions: Conditions) -> None:
    require_known("keyword", conditions, Conditions.__annotations__)


@dataclass(frozen=True, eq=False)
class Observations:
    """Values with a row per observation, and what is known about each.

    Attributes
    ----------
    trials, exposure
        A number per observation, for binomial and for Poisson counts.
    predictors
        The design matrix of a regression.
    sd
        Each Normal observation's own known standard deviation.
    censored
        1 where the time is only known to exceed the value, else 0.
    weights
        The power to which each observation's likelihood is raised.
    """

    values: Array
    trials: Array | None = None
    exposure: Array | None = None
    predictors: Array | None = None
    sd: Array | None = None
    censored: Array | None = None
    weights: Array | None = None

    @classmethod
    def of(cls, values: ArrayLike, **conditions: Unpack[Conditions]) -> Self:
        """Convert array-likes. A condition that is one number holds for every observation."""
        require_conditions(conditions)
        data = np.atleast_1d(numbers(values, "the data"))
        arrays = {name: numbers(given, name) for name, given in conditions.items()}  # type: ignore[arg-type]
        for name, array in arrays.items():
            if array.ndim > 1 and name != "predictors":
                raise InputError(f"{name} must be one number, or one for each observation")
            if array.ndim and len(array) != len(data):
                raise InputError(f"there are {len(data)} observations but {len(array)} {name}")
        return cls(data, **{n: a if a.ndim else np.full(len(data), a) for n, a in arrays.items()})

    @property
    def conditions(self) -> dict[str, Array]:
        return {n: v for n, v in vars(self).items() if n != "values" and v is not None}

    @property
    def plain(self) -> Self:
        """The same rows as new data would come: unweighted and uncensored."""
        return replace(self, censored=None, weights=None)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, which: Array | slice) -> Self:
        return type(self)(self.values[which], **{n: v[which] for n, v in self.conditions.items()})


def least_eigenvalue(matrix: Array) -> float:
    """Return the least eigenvalue after scaling to a unit diagonal: 0 if `matrix` is singular."""
    units = np.sqrt(np.abs(np.diag(matrix)))
    units = np.where(units > 0, units, 1)
    return float(np.linalg.eigvalsh(matrix / np.outer(units, units))[0])


def require_symmetric(matrix: Array, name: str) -> None:
    square = matrix.ndim == 2 and 0 < len(matrix) == len(matrix.T)
    if not square or abs(matrix - matrix.T).max() > _ROUNDING * abs(matrix).max():
        raise InputError(f"{name} must be a symmetric matrix")


def require_semidefinite(matrix: Array, name: str) -> None:
    require_symmetric(matrix, name)
    if least_eigenvalue(matrix) < -_ROUNDING:
        raise InputError(f"{name} must be positive semidefinite")

"""Draws, whichever sampler made them."""

from collections import UserDict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from analytic.spec import Array

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

SAMPLE_DIMS = ("chain", "draw")
#: PyMC's name for each statistic of Stan, Turing, nutpie and ArviZ.
PYMC_NAMES = {
    **dict.fromkeys(("diverging", "divergent__", "numerical_error"), "diverging"),
    **dict.fromkeys(("energy__", "hamiltonian_energy"), "energy"),
    **dict.fromkeys(("tree_depth", "treedepth__"), "tree_depth"),
    **dict.fromkeys(
        ("reached_max_treedepth", "reached_max_tree_depth", "maxdepth_reached"),
        "reached_max_treedepth",
    ),
}


@dataclass(frozen=True, kw_only=True)
class Run:
    """One round of sampling."""

    seed: int
    chains: int
    draws: int
    tune: int
    target_accept: float
    progress: Callable[[float], None]


@dataclass(frozen=True, eq=False)
class Fixed[Value]:
    """A function that ignores its arguments and returns `value`. Unlike a lambda, it pickles."""

    value: Value

    def __call__(self, *_: object) -> Value:
        return self.value


@dataclass(frozen=True, eq=False)
class Draws:
    """Arrays that start with a chain axis and a draw axis.

    Attributes
    ----------
    values
        What the claims read, by name.
    stats
        The sampler's statistics, under PyMC's names.
    posterior
        Builds the labelled xarray Dataset that users get.
    repetition
        By what factor draws that recur, beyond a chain's standing still, raise a mean's variance.
    independent
        Whether the draws are known to be independent, and no Markov chain.
    memo
        Arrays that several claims read, kept so that each is computed once.
    """

    values: Mapping[str, Array]
    stats: Mapping[str, Array]
    posterior: Callable[[], "Dataset"]
    shape: tuple[int, int]
    seed: int = 0
    repetition: float = 1.0
    independent: bool = False
    memo: dict[object, Array] = field(default_factory=dict, init=False, repr=False)

    def rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])

    def pooled(self, names: Iterable[str]) -> dict[str, Array]:
        """Return some variables with their chains end to end, on one axis."""
        return {name: np.concatenate(self.values[name]) for name in names}

    def in_numbers(self) -> Self:
        """Return a copy that holds arrays only, and so pickles."""
        return replace(self, values=dict(self.values), posterior=Fixed(self.posterior()))


type Sampler = Callable[[Run], Draws]


def from_tree(tree: "DataTree", seed: int) -> Draws:
    """Read an ArviZ DataTree."""
    posterior = tree["posterior"].to_dataset().transpose("chain", "draw", ...)
    stats = {}
    if "sample_stats" in tree.children and {"chain", "draw"} <= set(tree["sample_stats"].dims):
        recorded = tree["sample_stats"].to_dataset().transpose("chain", "draw", ...)
        # Elsewhere a column that is named depth may well be a variable.
        names = PYMC_NAMES | {"depth": "tree_depth"}
        stats = {
            names.get(str(name), str(name)): values.to_numpy()
            for name, values in recorded.items()
            if values.dtype.kind in "biuf"
        }
    values = {str(name): array.to_numpy() for name, array in posterior.items()}
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    return Draws(values, stats, Fixed(posterior), shape, seed)


def from_arrays(values: Mapping[str, Array], stats: Mapping[str, Array], seed: int) -> Draws:
    """Take arrays by chain and draw, whose other axes have no labels."""

    def posterior() -> "Dataset":
        from arviz_base import dict_to_dataset

        labelled = dict_to_dataset(values, sample_dims=SAMPLE_DIMS, check_conventions=False)
        return labelled.drop_attrs()

    chains, draws = next(iter(values.values())).shape[:2]
    return Draws(values, stats, posterior, (chains, draws), seed)


class ComputedValues(UserDict[str, Any]):
    """Maps each name to a function and calls it on each use, so only the raw draws take memory."""

    def __getitem__(self, name: str) -> Array:
        return self.data[name]()


def real_array(values: object) -> Array:
    """Return a copy as floats, single if they were so, with NaN for any that are masked."""
    given = np.asanyarray(values)
    if given.dtype.kind == "c":
        raise TypeError("they are complex")
    floats = given.astype(np.float32 if given.dtype == np.float32 else float)
    return np.asarray(np.ma.filled(floats, np.nan))

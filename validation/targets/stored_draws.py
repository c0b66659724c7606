"""Draws that another sampler made, once they are in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import xarray as xr

from analytic.spec import Array, InputError, require_known
from analytic.spec.density import FreeVariable
from validation.core.draws import SAMPLE_DIMS, Draws, from_tree, real_array

_ONE_CHAIN = "there is one chain; its two halves were compared, which cannot reveal a missed mode"


def equal_parts(draws: int, count: int) -> Array:
    """Return the indices of `count` consecutive parts, by part. No draw is left out.

    A part that is one short repeats its last draw, as a chain does that rejects a proposal.
    """
    parts = np.array_split(np.arange(draws), count)
    return np.array([np.pad(part, (0, len(parts[0]) - len(part)), "edge") for part in parts])


@dataclass(frozen=True, eq=False)
class StoredDraws:
    """Numeric variables that start with the axes chain and draw.

    Attributes
    ----------
    stats
        The sampler's statistics, under PyMC's names.
    notes
        What was assumed or left out in reading them.
    lengths
        The original lengths of unequal chains, which were joined and cut into `equal_parts`.
    nested
        Whether they were resampled from a run of nested sampling.
    """

    posterior: xr.Dataset
    stats: Mapping[str, Array] = field(default_factory=dict)
    notes: Sequence[str] = ()
    lengths: Sequence[int] = ()
    nested: bool = False

    def __post_init__(self) -> None:
        if not self.posterior or not all(self.posterior.sizes[dim] for dim in SAMPLE_DIMS):
            raise InputError("there are no draws")

    @classmethod
    def of_tree(cls, tree: xr.DataTree | xr.Dataset) -> Self:
        if isinstance(tree, xr.DataTree) and "posterior" not in tree.children:
            tree = tree.to_dataset()
        if isinstance(tree, xr.Dataset):
            tree = xr.DataTree.from_dict({"posterior": tree})
        if not set(SAMPLE_DIMS) <= set(tree["posterior"].dims):
            raise InputError(
                "the draws are not in ArviZ's layout, a posterior with the dims chain and draw"
            )
        draws = from_tree(tree, 0)
        posterior = draws.posterior()
        # Weights may be kept as a coordinate.
        by_draw = [name for name, along in posterior.coords.items() if along.dims == SAMPLE_DIMS]
        posterior = posterior.reset_coords(by_draw)
        others = [
            name
            for name, values in posterior.items()
            if values.dtype.kind not in "biuf" or values.dims[:2] != SAMPLE_DIMS
        ]
        return cls(posterior.drop_vars(others), draws.stats)

    @classmethod
    def of_arrays(
        cls,
        values: Mapping[str, object],
        labels: Mapping[str, Mapping[int, Sequence[str]]] | None = None,
    ) -> Self:
        """`labels` has those of a variable's own axes, by the axis's number."""
        try:
            arrays = {
                n: np.atleast_2d(real_array(v)).astype(float, copy=False) for n, v in values.items()
            }
            if len(shapes := {array.shape[:2] for array in arrays.values()}) > 1:
                raise ValueError(f"they start with {' and '.join(map(str, sorted(shapes)))}")
        except (TypeError, ValueError) as error:
            raise InputError(
                f"draws must be numbers with the same axes (chain, draw, ...): {error}"
            ) from error
        dims = {
            name: (*SAMPLE_DIMS, *(f"{name}_dim_{axis}" for axis in range(array.ndim - 2)))
            for name, array in arrays.items()
        }
        if axes := arrays.keys() & {dim for own in dims.values() for dim in own}:
            raise InputError(f"{min(axes)!r} is the name of an axis; give the variable another")
        coords = {
            dims[name][2 + axis]: list(along)
            for name, by_axis in (labels or {}).items()
            for axis, along in by_axis.items()
        }
        return cls(xr.Dataset({name: (dims[name], arrays[name]) for name in arrays}, coords))

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.posterior]

    @property
    def variables(self) -> dict[str, FreeVariable]:
        """Each variable's shape, and the labels of its axes."""
        return {
            str(name): FreeVariable(
                values.shape[2:], coords={str(d): [*values[d].values] for d in values.dims[2:]}
            )
            for name, values in self.posterior.items()
        }

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Give some variables other names, which may be swapped but not merged."""
        require_known("variable of the draws:", names, self.names)
        variables = {names.get(name, name): self.posterior[name] for name in self.names}
        if len(variables) < len(self.names) or variables.keys() & set(self.posterior.dims):
            raise InputError("after renaming, two variables or axes of the draws have one name")
        return replace(self, posterior=xr.Dataset(variables))

    def in_two_chains(self) -> Self:
        """Split a single chain, since R-hat needs two."""
        if self.posterior.sizes["chain"] > 1:
            return self
        if self.posterior.sizes["draw"] == 1:
            raise InputError("there is only one draw")
        halves = equal_parts(self.posterior.sizes["draw"], 2)
        bare = self.posterior.drop_vars(SAMPLE_DIMS, errors="ignore")
        parts = [bare.isel(draw=rows) for rows in halves]
        posterior = xr.concat(parts, "chain", coords="minimal", compat="override", join="override")
        stats = {
            name: np.concatenate([values[:, rows] for rows in halves])
            for name, values in self.stats.items()
        }
        return replace(self, posterior=posterior, stats=stats).noting(_ONE_CHAIN)

    def thinned(self, name: str) -> Array:
        """Return the original chains, each thinned to the shortest, by chain, draw and entry."""
        ends = np.cumsum(self.lengths)
        wanted = np.linspace(ends - self.lengths, ends - 1, min(self.lengths), axis=1).round()
        held = equal_parts(ends[-1], len(ends)).ravel()
        values = self.posterior[name].to_numpy()
        return values.reshape(len(held), values[0, 0].size)[np.searchsorted(held, wanted)]

    def draws(self, seed: int) -> Draws:
        values = {str(name): array.to_numpy() for name, array in self.posterior.items()}
        stats = dict(self.stats)
        # Stan records an energy of 0 for a model without parameters.
        if "energy" in stats and np.ptp(stats["energy"]) == 0:
            del stats["energy"]
        shape = self.posterior.sizes["chain"], self.posterior.sizes["draw"]
        return Draws(values, stats, lambda: self.posterior, shape, seed)

"""Draws of a derived posterior, and its leave-one-out densities, in ArviZ's own types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from analytic.derivation.loo.observations import LeaveOneOut
from analytic.numerics.tolerances import LARGEST_SAMPLING_ERROR
from analytic.spec import Array
from analytic.spec.density import Points, count_of
from validation.checks.methods.derived import Derived
from validation.core.draws import SAMPLE_DIMS
from validation.output.netcdf import storable
from validation.targets.target import Target

_CHAINS = 4


def _coords(target: Target, name: str) -> Mapping[str, Sequence[object]]:
    if name in target.observed:
        return target.observed[name].variable.coords
    return target.variables[name].coords if name in target.variables else target.coords_of(name)


def _labelled(
    target: Target, name: str, values: Array, leading: Sequence[str] = ()
) -> xr.DataArray:
    """The axes of a multivariate observation's density are only the first of its data's."""
    shape = values.shape[len(leading) :]
    axes = [*_coords(target, name).items()][: len(shape)]
    if tuple(len(labels) for _, labels in axes) != shape or len(dict(axes)) < len(shape):
        axes = [(f"{name}_dim_{k}", range(size)) for k, size in enumerate(shape)]
    coords = {
        dim: np.fromiter(labels, object) if isinstance(labels[0], tuple) else [*labels]
        for dim, labels in axes
        if len(labels)
    }
    return xr.DataArray(values, coords, [*leading, *dict(axes)])


def _predictive(target: Target, points: Points, rng: np.random.Generator) -> Points:
    found = {}
    for name, seen in target.observed.items():
        if (values := seen.simulate(points, np.arange(seen.data.size), rng)) is not None:
            found[name] = values.reshape(len(values), *seen.data.shape).astype(
                int if seen.variable.discrete else float
            )
    return found


def tree(derived: Derived, draws: int, rng: np.random.Generator) -> xr.DataTree:
    """The draws are independent. They are put in four chains if they divide, as ArviZ expects."""
    target, drawn = derived.target, derived.draw(draws, rng)
    groups: dict[str, Points] = {"posterior": drawn}
    if not derived.core.unsolved:
        points = {name: drawn[name].astype(float) for name in target.variables}
        groups["posterior_predictive"] = _predictive(target, points, rng)
        groups["log_likelihood"] = target.log_likelihoods(points)
        groups["log_prior"] = target.log_priors(points)
    chains = 1 if count_of(drawn) % _CHAINS else _CHAINS
    numbers = {"chain": np.arange(chains), "draw": np.arange(draws // chains)}

    def by_chain(name: str, values: Array) -> xr.DataArray:
        # ArviZ cannot summarise truth values.
        values = values.astype(int) if values.dtype == bool else values
        shape = chains, draws // chains, *values.shape[1:]
        return _labelled(target, name, values.reshape(shape), SAMPLE_DIMS)

    sets = {
        group: xr.Dataset({name: by_chain(name, v) for name, v in own.items()}, numbers)
        for group, own in groups.items()
        if own
    }
    if observed := {n: _labelled(target, n, each.data) for n, each in target.observed.items()}:
        sets["observed_data"] = xr.Dataset(observed)
    attributes = {"inference_library": "twinbayes", "method": derived.method}
    return xr.DataTree.from_dict(
        {g: storable(each).assign_attrs(attributes) for g, each in sets.items()}
    )


@dataclass(kw_only=True, repr=False)
class ExactLOO(ELPDDataLOO):  # type: ignore[misc]
    """`error_i` bounds the error of each `elpd_i`. There are no draws, and so no Pareto k."""

    error_i: xr.DataArray

    def _header(self) -> str:
        error = float(self.error_i.max())
        within = f", each to within {error:.1g}" if error else ""
        return f"Exact for {self.n_data_points:,} observations{within}."

    def _footer(self) -> str:
        return (
            "\n\nSome errors are large: see error_i, and try more effort." if self.warning else ""
        )


def elpd_data(
    target: Target, found: LeaveOneOut, shapes: Mapping[str, tuple[int, ...]]
) -> ExactLOO:
    """The observations of several variables are put end to end."""

    def labelled(values: Array) -> xr.DataArray:
        if len(shapes) > 1:
            names = np.repeat([*shapes], [int(np.prod(shape)) for shape in shapes.values()])
            return xr.DataArray(values, {"variable": ("observation", names)}, "observation")
        ((name, shape),) = shapes.items()
        return _labelled(target, name, values.reshape(shape)).rename(name)

    return ExactLOO(
        elpd=float(found.elpd.sum()),
        se=float(np.sqrt(len(found.elpd) * found.elpd.var())),
        p=float(np.sum(found.within_sample - found.elpd)),
        n_samples=0,
        n_data_points=len(found.elpd),
        scale="log",
        warning=bool(found.error.max() > LARGEST_SAMPLING_ERROR),
        good_k=None,
        elpd_i=labelled(found.elpd),
        error_i=labelled(found.error),
    )

"""Exact leave-one-out densities, in ArviZ's own type."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from analytic.derivation.loo.observations import LeaveOneOut
from analytic.numerics.tolerances import LARGEST_SAMPLING_ERROR
from analytic.spec import Array
from validation.output import netcdf
from validation.targets.target import Target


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
        return netcdf.labelled(target, name, values.reshape(shape)).rename(name)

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

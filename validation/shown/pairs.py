"""The joint density of two parameters, for contours."""

import numpy as np
from scipy import ndimage, special, stats
from scipy.interpolate import RegularGridInterpolator

from analytic.spec import Array
from analytic.spec.density import Density
from validation.core.curves import DensityOf
from validation.core.subject import Pair
from validation.mcmc.marginals import Marginal

# For `smoothed`: bins on each axis, the kernel's sd in bins, and the share cut from each tail.
_BINS, _SMOOTHING, _OUTERMOST = 100, 1.5, 0.001

#: A variable's name, and one of its entries, counted flat.
type Entry = tuple[str, int]


def _from_logs(logs: Array) -> Array:
    logs = np.where(np.isfinite(logs), logs, -np.inf)
    return np.exp(logs - logs.max())


def independent(first: DensityOf, second: DensityOf) -> Pair:
    return Pair(lambda x, y: np.outer(first(x, 0), second(y, 0)))


def of_dirichlet(weights: Array, i: int, j: int) -> Pair | None:
    """Return the distribution of two cells. If they are the only ones, they have no density."""
    rest = np.delete(weights, [i, j]).sum()

    def density(x: Array, y: Array) -> Array:
        logs = np.add.outer(special.xlogy(weights[i] - 1, x), special.xlogy(weights[j] - 1, y))
        return _from_logs(logs + (rest - 1) * np.log(1 - np.add.outer(x, y)))

    return Pair(density) if rest else None


def within(joint: Marginal, i: int, j: int) -> Pair | None:
    """Return the distribution of two entries of a vector, if it is of a family that gives it."""
    dist, both = joint.scipy, [i, j]
    if joint.family == "dirichlet":
        return of_dirichlet(dist.alpha, i, j)
    if joint.family not in ("multivariate_normal", "multivariate_t"):
        return None
    is_t = joint.family == "multivariate_t"
    centre, spread = (dist.loc, dist.shape) if is_t else (dist.mean, dist.cov)
    units = np.sqrt(np.diag(spread))[both]
    correlation = spread[np.ix_(both, both)] / np.outer(units, units)
    standard = stats.multivariate_t(shape=correlation, df=dist.df if is_t else np.inf)
    return Pair(lambda x, y: standard.pdf((_grid(x, y) - centre[both]) / units))


def _grid(x: Array, y: Array) -> Array:
    return np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1)


def of_whole_model(model: Density, first: Entry, second: Entry) -> Pair | None:
    """Return the model's own density, if these two entries are its only unknowns."""
    variables = model.variables
    if [v.support for v in variables.values() for _ in range(v.size)] != ["box", "box"]:
        return None

    def density(x: Array, y: Array) -> Array:
        columns = dict(zip((first, second), _grid(x, y).reshape(-1, 2).T, strict=True))
        points = {
            name: np.transpose([columns[name, k] for k in range(v.size)]).reshape(-1, *v.shape)
            for name, v in variables.items()
        }
        return _from_logs(model.log_density(points)).reshape(len(x), len(y))

    return Pair(density)


def smoothed(first: Array, second: Array) -> Pair:
    """Estimate the density from many independent draws, by a smoothed histogram."""
    ranges = [np.quantile(each, [_OUTERMOST, 1 - _OUTERMOST]) for each in (first, second)]
    counts, *edges = np.histogram2d(first, second, _BINS, ranges)
    centres = [(each[1:] + each[:-1]) / 2 for each in edges]
    heights = ndimage.gaussian_filter(counts, _SMOOTHING)
    surface = RegularGridInterpolator(centres, heights, bounds_error=False, fill_value=0.0)
    return Pair(lambda x, y: surface(_grid(x, y)), smoothed=True)

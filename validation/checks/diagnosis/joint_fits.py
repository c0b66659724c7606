"""Reads a multivariate family's parameters off the model's density, at any size.

Each fit works in the units of the claim, so that rounding is the same in every direction.
"""

from collections.abc import Callable

import numpy as np
from scipy import stats

from analytic.distributions.families import Parameters
from analytic.distributions.multivariate import MultivariateStudent
from analytic.families.multivariate import scaled_normal
from analytic.spec import Array
from analytic.spec.density import Density, Points
from validation.checks.density.claimed import from_marginals
from validation.checks.diagnosis.entry_fits import ENDLESS_DF
from validation.mcmc.marginals import Joint, Marginal

type Function = Callable[[Array], Array]

_FITS = 1e-6
# Past this, a gradient for each entry is cheaper than a density for each pair of entries.
_MOST_PAIRED = 60


def joint_member(marginal: Marginal, parameters: Parameters) -> Joint:
    return Joint(marginal.name, _FAMILIES[marginal.family][1](**parameters), marginal.shape)


def fitted_joint(
    density: Density, marginal: Marginal, centre: Array, probes: Points
) -> Parameters | None:
    """Return the parameters of the family's member that has the model's shape, if one has."""
    fit = _FAMILIES[marginal.family][0]
    try:
        parameters = fit(density, marginal, centre)
        member = joint_member(marginal, parameters)
    except ValueError:
        return None
    heights = density.log_density(probes)
    gaps = heights - from_marginals({member.name: member}, density.variables).log_density(probes)
    positive = np.isfinite(heights)
    fits = np.ptp(gaps[positive]) <= _FITS * (1 + np.abs(heights[positive]).max())
    return parameters if fits else None


def _rise(density: Density, name: str, centre: Array) -> Function:
    """Return the log density of a batch of values, less that at the centre."""
    height = density.log_density({name: centre[None]})
    return lambda values: density.log_density({name: values}) - height


def _quadratic_form(form: Function, size: int) -> Array:
    """Return the symmetric A for which form(v) = v'Av, a row at a time."""
    axes = np.eye(size)
    diagonal = form(axes)
    matrix = np.zeros((size, size))
    for row in range(1, size):
        matrix[row, :row] = (form(axes[row] + axes[:row]) - diagonal[row] - diagonal[:row]) / 2
    return matrix + matrix.T + np.diag(diagonal)


def _parabola(rise: Function, size: int) -> tuple[Array, Array]:
    """Return b and A for which rise(v) = b'v - v'Av / 2."""
    axes = np.eye(size)
    slope = (rise(axes) - rise(-axes)) / 2
    return slope, _quadratic_form(lambda v: 2 * (v @ slope - rise(v)), size)


def _normal(density: Density, marginal: Marginal, centre: Array) -> Parameters:
    name, size = marginal.name, len(centre)
    root, rise = np.linalg.cholesky(marginal.scipy.cov), _rise(density, name, centre)
    around = {name: np.r_[centre[None], centre + root.T]}
    if size > _MOST_PAIRED and (gradient := density.gradient(around)):
        slopes = gradient[name] @ root
        slope, precision = slopes[0], slopes[0] - slopes[1:]
    else:
        slope, precision = _parabola(lambda v: rise(centre + v @ root.T), size)
    cov = root @ np.linalg.inv((precision + precision.T) / 2) @ root.T
    return {"mean": centre + root @ np.linalg.solve(precision, slope), "cov": cov}


def _student(density: Density, marginal: Marginal, centre: Array) -> Parameters:
    size = len(centre)
    root, rise = np.linalg.cholesky(marginal.scipy.shape), _rise(density, marginal.name, centre)
    # Far out, the density falls as the power df + size of the distance.
    nearer, further = rise(centre + np.outer([1e15, 1e30], root[:, 0]))
    power = (nearer - further) / np.log(1e15)
    # That power's root of the density is one over a parabola: (1 + squares / df), rescaled.
    slope, bend = _parabola(lambda v: -np.expm1(-2 * rise(centre + v @ root.T) / power), size)
    offset = np.linalg.solve(bend, slope)
    least, df = 1 - slope @ offset / 2, power - size
    if not 0 < df < ENDLESS_DF:
        raise ValueError("the tails are not those of a Student-t")
    shape = root @ np.linalg.inv(bend) @ root.T * 2 * least / df
    return {"loc": centre + root @ offset, "shape": shape, "df": df}


def _dirichlet(density: Density, marginal: Marginal, centre: Array) -> Parameters:
    rise, size = _rise(density, marginal.name, centre), len(centre)

    def rescaled(entries: Array, factor: float) -> tuple[Array, Array]:
        """The rise is (alpha - 1) log(factor) - sum(alpha - 1) log(total)."""
        values = centre * np.where(entries[:, None] == np.arange(size), factor, 1)
        totals = values.sum(axis=1)
        return rise(values / totals[:, None]), np.log(totals)

    blocks = np.array_split(np.arange(size), -(-size // 256))
    rises, totals = np.concatenate([rescaled(block, 0.5) for block in blocks], axis=1)
    middling = np.abs(centre - 0.5).argmin(keepdims=True)
    doubled_rise, doubled_total = rescaled(middling, 2.0)
    excess = -(rises[middling] + doubled_rise) / (totals[middling] + doubled_total)
    return {"alpha": 1 + (rises + excess * totals) / np.log(0.5)}


def _wishart_kernel(rise: Function, centre: Array) -> tuple[float, Array]:
    """Return a and B for which the rise from `centre` is that of a log det X - tr(BX) / 2."""
    root, size = np.linalg.cholesky(centre), len(centre)
    # Scaling by 2 and by 1/2 gives two equations for a and tr(B centre).
    doubled, halved = rise(np.array([2 * centre, centre / 2]))
    power = -(doubled + 2 * halved) / (size * np.log(2))

    def form(steps: Array) -> Array:
        moved = steps @ root.T
        rises = rise(centre + moved[:, :, None] * moved[:, None, :])
        return 2 * (power * np.log1p((steps**2).sum(axis=1)) - rises)

    inverse_root = np.linalg.inv(root)
    return float(power), inverse_root.T @ _quadratic_form(form, size) @ inverse_root


def _symmetric_inverse(matrices: Array) -> Array:
    inverses = np.linalg.inv(matrices)
    return (inverses + inverses.mT) / 2


def _wishart(density: Density, marginal: Marginal, centre: Array) -> Parameters:
    power, rate = _wishart_kernel(_rise(density, marginal.name, centre), centre)
    return {"df": 2 * power + len(centre) + 1, "scale": _symmetric_inverse(rate)}


def _inverse_wishart(density: Density, marginal: Marginal, centre: Array) -> Parameters:
    rise = _rise(density, marginal.name, centre)
    power, scale = _wishart_kernel(
        lambda x: rise(_symmetric_inverse(x)), _symmetric_inverse(centre)
    )
    return {"df": 2 * power - len(centre) - 1, "scale": scale}


_FAMILIES: dict[str, tuple[Callable[..., Parameters], Callable[..., object]]] = {
    "multivariate_normal": (_normal, scaled_normal),
    "multivariate_t": (_student, MultivariateStudent),
    "dirichlet": (_dirichlet, stats.dirichlet),
    "wishart": (_wishart, stats.wishart),
    "invwishart": (_inverse_wishart, stats.invwishart),
}

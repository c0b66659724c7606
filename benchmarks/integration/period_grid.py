"""The posterior of a period search, from a dense grid of Gauss-Legendre panels.

The linear coefficients are integrated in closed form. The first grid has ten nodes for each cycle
that a change of frequency adds over the span of the times, so no peak lies between its nodes.
Panels far below the highest are dropped, and the rest are halved until the answers stop changing.
"""

from itertools import combinations_with_replacement as pairs

import numpy as np
from scipy import special, stats

from .operations import Array
from .periods import Search
from .reference import Reference

NODES, WEIGHTS = np.polynomial.legendre.leggauss(10)
# In log density. It allows for a sharp peak that lies between two nodes.
NEGLIGIBLE = 50.0
# Between two grids. The finer one is then better by several more digits.
TOLERANCE = 3e-5
_CHUNK = 30_000


def grid_reference(search: Search, fineness: float = 1.0) -> Reference:
    axes = [np.column_stack([edges[:-1], edges[1:]]) for edges in _edges(search, fineness)]
    previous = None
    for _ in range(10):
        reference, heights = _integrate(search, axes)
        if previous is not None and reference.worst_error(previous)[0] < TOLERANCE:
            return reference
        previous = reference
        axes = [
            _halved(panels[height > height.max() - NEGLIGIBLE])
            for panels, height in zip(axes, heights, strict=True)
        ]
    raise ArithmeticError("the reference's grid did not converge")


def _edges(search: Search, fineness: float) -> list[Array]:
    def even(low: float, high: float, width: float) -> Array:
        return np.linspace(low, high, int((high - low) / width * fineness) + 2)

    edges = []
    for cycle in search.cycles:
        width = 1 / np.ptp(search.times)
        # At low frequencies the prior changes faster than the likelihood.
        joint = np.clip(3 * width, cycle.low, cycle.high)
        slow = np.exp(even(np.log(cycle.low), np.log(joint), 0.3))[:-1] if joint > cycle.low else []
        edges.append(np.r_[slow, even(joint, cycle.high, width)])
    if search.form == "phase":
        edges.append(even(0, 2 * np.pi, 0.8))
    if search.form == "noise":
        edges.append(np.exp(even(np.log(search.noise / 5), np.log(8 * search.observed.std()), 0.4)))
    return edges


def _halved(panels: Array) -> Array:
    middles = panels.mean(axis=1)
    return np.column_stack([panels[:, 0], middles, middles, panels[:, 1]]).reshape(-1, 2)


def _integrate(search: Search, axes: list[Array]) -> tuple[Reference, list[Array]]:
    """Return the answers, and for each axis the highest log density in each panel."""
    halves = [np.diff(panels) / 2 for panels in axes]
    nodes = [(p[:, :1] + h * (1 + NODES)).ravel() for p, h in zip(axes, halves, strict=True)]
    weights = [(half * WEIGHTS).ravel() for half in halves]
    second, second_weights = (nodes[1], weights[1]) if len(axes) > 1 else (np.ones(1), np.ones(1))
    waves = _waves(search, second) if search.form == "two" else None
    step = max(1, min(2000, _CHUNK // len(second)))
    masses, moments, down, across = [], [], [], []
    for start in range(0, len(nodes[0]), step):
        some = slice(start, start + step)
        logs, means, variances = _conditionals(search, nodes[0][some], second, waves)
        down.append(logs.max(axis=1))
        across.append(logs.max(axis=0))
        logs = logs + np.log(np.outer(weights[0][some], second_weights))
        masses.append(special.logsumexp(logs))
        moments.append(_mix(np.exp(logs - masses[-1]).ravel(), means, variances))
    log_evidence = special.logsumexp(masses)
    mean, variance = _mix(np.exp(masses - log_evidence), *np.transpose(moments, (1, 2, 0)))
    names = [cycle.name for cycle in search.cycles]
    names += [search.form] * (search.form in ("phase", "noise"))
    places = {name: slice(i, i + 1) for i, name in enumerate(names)}
    places |= {"amplitudes": slice(len(names), -1), "level": slice(-1, None)}
    reference = Reference(
        float(log_evidence),
        {name: mean[place] for name, place in places.items()},
        {name: np.sqrt(variance[place]) for name, place in places.items()},
    )
    heights = [np.concatenate(down), np.max(across, axis=0)][: len(axes)]
    return reference, [height.reshape(-1, len(NODES)).max(axis=1) for height in heights]


def _mix(shares: Array, means: Array, variances: Array) -> tuple[Array, Array]:
    mean = means @ shares
    return mean, (variances + (means - mean[:, None]) ** 2) @ shares


def _waves(search: Search, frequencies: Array) -> list[Array]:
    angles = 2 * np.pi * np.outer(frequencies, search.times)
    return [np.cos(angles), np.sin(angles)]


def _cross_products(
    search: Search, first: Array, second: Array, waves: list[Array] | None
) -> list[list[Array]]:
    """Return [X y]'[X y], with entries that broadcast to (first, second)."""
    fixed = [np.ones((1, len(search.times))), search.observed[None]]
    columns = [(0, wave) for wave in _waves(search, first)]
    columns += [(1, wave) for wave in waves or []] + [(1, column) for column in fixed]
    products: list[list[Array]] = [[np.empty(0)] * len(columns) for _ in columns]
    for (i, (axis, left)), (j, (other, right)) in pairs(enumerate(columns), 2):
        if axis == other:
            product = np.expand_dims(np.vecdot(left, right), 1 - axis)
        else:
            product = left @ right.T
        products[i][j] = products[j][i] = product
    if search.form == "phase":
        # cos(angle - phase) is linear in the cosine and sine. Combine the rows, then the columns.
        for _ in range(2):
            cosines, sines, *rest = products
            row = [
                np.cos(second) * c + np.sin(second) * s for c, s in zip(cosines, sines, strict=True)
            ]
            products = [list(column) for column in zip(row, *rest, strict=True)]
    return products


def _sweep(matrix: list[list[Array]], k: int) -> None:
    """Apply the symmetric sweep operator to one row and column, in place."""
    column, pivot = list(matrix[k]), matrix[k][k]
    others = [i for i in range(len(matrix)) if i != k]
    for i in others:
        matrix[i][k] = matrix[k][i] = column[i] / pivot
    for i, j in pairs(others, 2):
        matrix[i][j] = matrix[j][i] = matrix[i][j] - column[i] * matrix[k][j]
    matrix[k][k] = -1 / pivot


def _conditionals(
    search: Search, first: Array, second: Array, waves: list[Array] | None
) -> tuple[Array, Array, Array]:
    """Return the log density at each node, and each parameter's mean and variance given it."""
    logs, values = (
        search.cycles[0].log_prior(first)[:, None],
        [search.cycles[0].value(first)[:, None]],
    )
    noise = second if search.form == "noise" else search.noise
    match search.form:
        case "two":
            logs = logs + search.cycles[1].log_prior(second)
            values.append(search.cycles[1].value(second))
        case "noise":
            logs = logs + stats.halfnorm.logpdf(second, scale=search.prior_sd)
            values.append(second)
        case "phase":
            logs = logs - np.log(2 * np.pi)
            values.append(second)
    products = _cross_products(search, first, second, waves)
    matrix = [[entry / noise**2 for entry in row] for row in products]
    linear = range(len(matrix) - 1)
    # Sweeping out the coefficients leaves minus their covariance, their means and the residual.
    for k in linear:
        matrix[k][k] = matrix[k][k] + search.prior_sd**-2
        logs = logs - np.log(matrix[k][k] * search.prior_sd**2) / 2
        _sweep(matrix, k)
    logs = logs - matrix[-1][-1] / 2 - len(search.times) * np.log(2 * np.pi * noise**2) / 2
    means = np.broadcast_arrays(*values, *(matrix[k][-1] for k in linear))
    variances = np.broadcast_arrays(*[0.0] * len(values), *(-matrix[k][k] for k in linear))
    return logs, np.reshape(means, (len(means), -1)), np.reshape(variances, (len(means), -1))

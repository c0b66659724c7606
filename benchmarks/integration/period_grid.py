"""The posterior of a period search, from a dense grid of Gauss-Legendre panels.

The linear coefficients are integrated in closed form. The first grid has ten nodes for each cycle
that a change of frequency adds over the span of the times, so no peak lies between its nodes.
Panels far below the highest are dropped, and the rest are halved until the answers stop changing.
"""

import numpy as np
from scipy import special, stats

from .operations import Array
from .periods import Search
from .reference import Reference

NODES, WEIGHTS = np.polynomial.legendre.leggauss(10)
# The strongest peak is under 15 above its nearest node, in log density.
NEGLIGIBLE = 50.0
TOLERANCE = 1e-7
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
) -> Array:
    """Return [X y]'[X y] at each node, as (column, column, first, second)."""
    fixed = [np.ones((1, len(search.times))), search.observed[None]]
    columns = [(0, wave) for wave in _waves(search, first)]
    columns += [(1, wave) for wave in waves or []] + [(1, column) for column in fixed]
    products = np.empty((len(columns), len(columns), len(first), len(second)))
    for i, (axis, left) in enumerate(columns):
        for j, (other, right) in enumerate(columns[i:], i):
            if axis == other:
                product = np.expand_dims((left * right).sum(axis=1), 1 - axis)
            else:
                product = left @ right.T
            products[i, j] = products[j, i] = product
    if search.form == "phase":
        # cos(angle - phase) is a combination of the cosine and the sine.
        for _ in range(2):
            products[1] = np.cos(second) * products[0] + np.sin(second) * products[1]
            products = products[1:].swapaxes(0, 1)
    return products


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
    matrix = _cross_products(search, first, second, waves) / noise**2
    linear = np.arange(len(matrix) - 1)
    matrix[linear, linear] += search.prior_sd**-2
    # Sweeping out the coefficients leaves minus their covariance, their means and the residual.
    for k in linear:
        pivot, row = matrix[k, k].copy(), matrix[k] / matrix[k, k]
        logs = logs - np.log(pivot * search.prior_sd**2) / 2
        matrix -= matrix[:, k, None] * row
        matrix[k] = matrix[:, k] = row
        matrix[k, k] = -1 / pivot
    logs = logs - matrix[-1, -1] / 2 - len(search.times) * np.log(2 * np.pi * noise**2) / 2
    given = np.array([np.broadcast_to(value, logs.shape) for value in values])
    means = np.concatenate([given, matrix[linear, -1]])
    variances = np.concatenate([np.zeros_like(given), -matrix[linear, linear]])
    return logs, means.reshape(len(means), -1), variances.reshape(len(means), -1)

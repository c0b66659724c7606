"""One or two continuous parameters as unconstrained axes, and the density's modes on them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.probing.ascent import Peak, climb
from analytic.probing.multistart import find_modes
from analytic.probing.part import Metered, filled, noise_of
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, count_of, repeated

#: An entry of a variable.
type Entry = tuple[str, int]

# How far the axes go: on a log scale, and on the real line. Squares must not overflow.
_LOG_RANGE, _REAL_RANGE = 300.0, 1e60
#: Beyond these a posterior cannot lie, so that its tails can be seen.
LOG_LIMIT, REAL_LIMIT = 100.0, 1e40
# A ridge that is this many times longer than wide is level as far as floating point can follow it.
_FLAT_RATIO, _SLANTING_RATIO = 1e20, 1e12


class Plane:
    """The scalar parameters of `density` as `axes`, with the entry `first` on the first.

    A bounded one is on a log or logit scale, and `real` flags the others. A simplex is written by
    stick-breaking, beginning with `first` if that is one of its entries.
    """

    def __init__(self, density: Metered, first: Entry | None = None) -> None:
        self.density = density
        self.axes: list[Entry] = []
        self._last: dict[tuple[str, int], int] = {}
        for name, variable in density.variables.items():
            entries = np.arange(variable.size).reshape(len(variable.bounds[0]), -1)
            for unit, row in enumerate(entries.tolist()):
                row.sort(key=lambda entry: (name, entry) != first)
                if variable.support == "simplex":
                    self._last[name, unit] = row.pop()
                self.axes += [(name, entry) for entry in row]
        self.axes.sort(key=lambda axis: axis != first)
        self.names = ", ".join(dict.fromkeys(name for name, _ in self.axes))
        bounds = [[b.ravel()[k] for b in density.variables[n].bounds] for n, k in self.axes]
        self.low, self.high = np.array(bounds, dtype=float).T
        self._coordinates = Coordinates(
            {"x": FreeVariable(self.low.shape, "box", self.low, self.high)}
        )
        self.real = np.isinf(self.low) & np.isinf(self.high)
        self.ends = self._ends()

    def _ends(self) -> Array:
        """Return each axis's lower and upper end, just short of rounding onto a bound."""
        span = np.where(np.isfinite(self.high - self.low), self.high - self.low, 1.0)
        ends = []
        for sign, bound in ((-1, self.low), (1, self.high)):
            near = np.log(span) - np.log(2 * self.density.epsilon * np.abs(bound))
            reach = np.where(np.isfinite(bound), np.minimum(near, _LOG_RANGE), _LOG_RANGE)
            ends.append(sign * np.where(self.real, _REAL_RANGE, reach))
        return np.array(ends)

    def near_the_ends(self, free: Array) -> Array:
        """Flag each coordinate that is near the end of its axis."""
        inner = np.clip(self.ends - np.sign(self.ends) * 4, -LOG_LIMIT, LOG_LIMIT)
        inner = np.where(self.real, np.sign(self.ends) * REAL_LIMIT, inner)
        return (free < inner[0]) | (free > inner[1])

    def constrained(self, free: Array) -> Array:
        return self._coordinates.to_points(free)["x"]

    def free(self, parameters: Array) -> Array:
        return self._coordinates.to_free({"x": parameters})

    def log_jacobian(self, free: Array) -> Array:
        return self._coordinates.log_jacobian(free)

    def _stick_broken(self, parameters: Array) -> tuple[dict[str, Array], Array]:
        """Return the variables' values, and the log Jacobian of breaking the sticks."""
        variables, count = self.density.variables, len(parameters)
        flat = {name: np.ones((count, variable.size)) for name, variable in variables.items()}
        log_jacobian = np.zeros(count)
        for (name, entry), parameter in zip(self.axes, parameters.T, strict=True):
            if variables[name].support == "simplex":
                left = flat[name][:, self._last[name, entry // variables[name].shape[-1]]]
                log_jacobian += np.log(left)
                flat[name][:, entry] = left * parameter
                left *= 1 - parameter
            else:
                flat[name][:, entry] = parameter
        return {n: v.reshape(count, *variables[n].shape) for n, v in flat.items()}, log_jacobian

    def points(self, free: Array) -> dict[str, Array]:
        return self._stick_broken(self.constrained(free))[0]

    def locate(self, points: Points) -> Array:
        count, columns = count_of(points), []
        left = {row: np.ones(count) for row in self._last}
        for name, entry in self.axes:
            parameter = points[name].reshape(count, -1)[:, entry]
            row = name, entry // self.density.variables[name].shape[-1]
            if row in left:
                parameter, left[row] = parameter / left[row], left[row] - parameter
            columns.append(parameter)
        return np.clip(self.free(np.transpose(columns)), *self.ends)

    def log_density(self, free: Array, peak_log: float) -> tuple[Array, Array]:
        """Return the log density on the axes, and its noise.

        It is NaN where the noise is too large for a point so near to `peak_log`, the mode's value.
        """
        points, of_sticks = self._stick_broken(self.constrained(np.clip(free, *self.ends)))
        logs, sizes = self.density.log_density_and_size(filled(self.density, points, len(free)))
        logs = logs + of_sticks + self.log_jacobian(free)
        noise = np.where(logs == -np.inf, 0.0, noise_of(sizes, self.density))
        depth = peak_log - logs if np.isfinite(peak_log) else -logs
        trusted = (noise <= np.maximum(0.5, depth / 100)) & (logs < np.inf)
        return np.where(trusted, logs, np.nan), np.where(trusted, noise, 0.0)

    def safe_log_density(self, free: Array, peak_log: float) -> Array:
        """Return the log density, or -inf off the axes and where it is too noisy."""
        logs = np.full(len(free), -np.inf)
        inside = np.all(np.clip(free, *self.ends) == free, axis=1)
        if inside.any():
            logs[inside] = self.log_density(free[inside], peak_log)[0]
        return np.fmax(logs, -np.inf)


def peak_of(plane: Plane, position: Array, *, local: bool = False) -> Peak:
    """Climb from `position` to a mode on the axes. A `local` climb crosses no valley."""
    peak_log = -np.inf

    def log_density(free: Array) -> Array:
        nonlocal peak_log
        logs = plane.safe_log_density(free, peak_log)
        # The climb asks for a single point once in each sweep: the best so far.
        peak_log = float(logs[0]) if len(free) == 1 else peak_log
        return logs

    position, basis, _ = climb(log_density, position, np.eye(len(position)), local=local)
    root = Peak.of(position, basis, peak_log).root
    # Rounding ends a slanting ridge sooner, unless its direction happens to be exact.
    least = abs(position) / 1e6
    slanting = len(root) == 2 and abs(root[1, 0]) > _SLANTING_RATIO * max(root[1, 1], *least)
    endless = slanting or abs(root).max() > _FLAT_RATIO * np.diag(root).min()
    flat = bool(plane.real.all() and endless)
    # A plateau has no width, and on a log scale the features are about 1 wide.
    widest = np.where(plane.real, 1e20, 3.0)
    if len(position) == 2:
        root[1, 0] *= min(1, widest[0] / root[0, 0])
    np.fill_diagonal(root, np.minimum(np.diag(root), widest))
    return Peak(position, root, peak_log, flat)


def peaks_of(plane: Plane, hints: Points) -> Sequence[Peak]:
    """Return every mode that holds any mass, the heaviest first."""
    positions = np.vstack([plane.locate(repeated(plane.density.start, 1)), plane.locate(hints)])
    positions = positions[~np.isnan(positions).any(axis=1)]
    logs = plane.safe_log_density(positions, -np.inf)
    first = peak_of(plane, positions[0 if np.isfinite(logs[0]) else logs.argmax()])
    # The quadrature refuses such a peak, and says why.
    if first.flat or not np.isfinite(first.log_mass) or plane.near_the_ends(first.position).any():
        return [first]
    log_density = partial(plane.safe_log_density, peak_log=first.log_density)
    main, *others = find_modes(plane, log_density, first, positions)
    return [main if main is first else peak_of(plane, main.position, local=True), *others]

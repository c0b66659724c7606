"""Plots of what was checked, each on the axes that it is given. Most need no draws."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from analytic.spec import Array
from validation.core.check import Check, Verdict
from validation.core.escaping import printable
from validation.core.subject import DataAndPredictive, Pair
from validation.output.parameters import SIDES, UNKNOWN, Parameter
from validation.output.plotting.style import LITERAL, Palette, finish, label, line_width

# With more parameters than this, a forest has no room for their names.
_MOST_NAMED = 30
# The shares of the mass inside the contours.
_CONTOURS = (0.5, 0.8, 0.95)
_FEW_VALUES = 60
# Intervals share an axis while the narrowest is at least this share of it.
_NARROWEST = 0.03
_GRID, _MOST_DOTS = 70, 1500
_LONGEST_NAME, _END_OF_A_LEVEL = 44, 7
_LINEAR_UP_TO = 1e3


def _curve(
    ax: Axes, x: Array, y: Array, look: str, name: str, palette: Palette, dots: bool
) -> None:
    """Each `look` has its own dashes, or as `dots` its own marker, so colour is not needed."""
    colour, dashes, marker, fill = {
        "right": (palette.ink, "-", "o", "full"),
        "doubted": (palette[1], "--", "x", "full"),
        "prior": (palette[0], ":", "s", "none"),
    }[look]
    line = marker if dots and len(x) < _FEW_VALUES else dashes
    ax.plot(x, y, line, color=colour, fillstyle=fill, markersize=4, label=name)


def posterior_curve(
    ax: Axes, x: Array, y: Array, side: str, parameter: Parameter, palette: Palette
) -> None:
    # If the claim has been shown right, it is the draws that disagree.
    refuted = parameter.verdict == Verdict.DISAGREE and parameter.belief.verdict != Verdict.AGREE
    look = "doubted" if side.endswith("claimed") and (parameter.differs or refuted) else "right"
    _curve(ax, x, y, look, side, palette, parameter.belief.discrete)


def prior(ax: Axes, parameter: Parameter, palette: Palette) -> None:
    """Draw the prior with the posteriors, over twice their range."""
    belief, index = parameter.belief, parameter.index
    if len(x := belief.positions(index)) and belief.prior:
        bounds = np.array([curves.bounds(index) for curves in parameter.curves.values()])
        wider = np.linspace(x[0] - np.ptp(x) / 2, x[-1] + np.ptp(x) / 2, 120)
        wider = wider.clip(bounds.min(), bounds.max())
        x = np.union1d(x, wider.round() if belief.discrete else wider)
        _curve(ax, x, belief.prior(x, index), "prior", "prior", palette, belief.discrete)
    _posteriors(ax, x, "posterior, ", parameter, palette)


def claim(ax: Axes, parameter: Parameter, palette: Palette) -> None:
    _posteriors(ax, parameter.belief.positions(parameter.index), "", parameter, palette)


def _posteriors(ax: Axes, x: Array, prefix: str, parameter: Parameter, palette: Palette) -> None:
    for side, curves in parameter.curves.items():
        posterior_curve(ax, x, curves(x, parameter.index), prefix + side, parameter, palette)
    ax.set_ylim(0, _ceiling(ax) if len(x) else None)
    discrete = parameter.belief.discrete
    finish(ax, parameter.label, "probability" if discrete else "density", discrete=discrete)


def _ceiling(ax: Axes) -> float | None:
    """Return a height that cuts off a pole at a bound, and nothing else."""
    tops = []
    for line in ax.lines:
        heights = np.asarray(line.get_ydata(), dtype=float)
        inner = heights[3:-3] if np.isinf(heights).any() else heights
        tops.append(inner[np.isfinite(inner)].max(initial=0))
    return 1.08 * max(tops) or None


def residuals(ax: Axes, check: Check, palette: Palette) -> None:
    """Draw how far each point's log p - log q is from the constant, beside what rounding allows."""
    assert check.residuals
    depths, errors, allowed = np.array([*vars(check.residuals).values()], dtype=float)
    # Very far out, rounding allows anything, and such a point says nothing.
    placed = np.isfinite(depths) & ~((allowed > 1) & (errors <= allowed))
    shared = placed & np.isfinite(errors) & np.isfinite(allowed)
    # A log scale has no zero, so those lie along its foot.
    floor = np.min([*errors[shared & (errors > 0)], *allowed[shared & (allowed > 0)], 1e-15]) / 3
    top = 30 * np.max([*errors[shared], *allowed[shared], 1e-15])
    beyond = shared & (errors > allowed)
    infinite = placed & ~np.isfinite(errors) & (check.verdict == Verdict.DISAGREE)
    layers = {
        "rounding allows": (shared, allowed, "_", palette[2]),
        "within": (shared & ~beyond, np.maximum(errors, floor), ".", palette[0]),
        "beyond": (beyond, errors, "x", palette[1]),
        "one side is 0": (infinite, np.full(len(depths), top), "^", palette.ink),
    }
    for name, (points, heights, marker, colour) in layers.items():
        if points.any():
            ax.plot(depths[points], heights[points], marker, color=colour, markersize=4, label=name)
    ax.set_yscale("log")
    ax.yaxis.set_major_formatter("{x:.0e}")
    if (deepest := np.fmax.reduce(ax.dataLim.intervalx)) > _LINEAR_UP_TO:
        # The step from 0 to 1 is drawn as long as each of the steps between powers of ten.
        step = np.ceil(np.log10(deepest) / 4)
        ax.set_xscale("symlog", linthresh=1, linscale=0.9 * step)
        powers = 10 ** np.arange(0, np.log10(deepest), step)
        ticks = np.r_[-powers, 0, powers]
        ax.set_xticks(ticks, [f"{tick:.0e}" if tick else "0" for tick in ticks])
        ax.set_xlim(min(2 * ax.dataLim.x0, -0.2), 2 * deepest)
    ax.minorticks_off()
    finish(ax, f"fall of the log density ({check.name})", "residual of log p - log q")


def forest_rows(parameters: Sequence[Parameter]) -> list[Parameter]:
    """Of very many parameters, draws without a posterior have nothing to be compared with."""
    shown = [each for each in parameters if not each.auxiliary]
    few = len(shown) <= _MOST_NAMED
    return [each for each in shown if each.belief.posteriors or (few and each.quantity)]


def _names(parameters: Sequence[Parameter]) -> list[str]:
    return [label(each.label, 30) for each in parameters]


def forest_height(parameters: Sequence[Parameter]) -> float | None:
    """Return the inches that keep the names apart, if they are shown."""
    if len(parameters) > _MOST_NAMED:
        return None
    lines = max((len(name.splitlines()) for name in _names(parameters)), default=1)
    return 1.1 + (0.15 + 0.12 * lines) * len(parameters)


def forest(ax: Axes, parameters: Sequence[Parameter], palette: Palette) -> None:
    """Draw each parameter's mean and 95% interval, as exact or claimed, and as sampled."""
    if len(parameters) > _MOST_NAMED:
        return _forest_of_many(ax, parameters, palette)
    rows = np.arange(len(parameters))
    sides = [side for side in SIDES if any(side in each.summaries for each in parameters)]
    table = np.array([[each.summaries.get(side, UNKNOWN) for each in parameters] for side in sides])
    centres, units, axis = _scales(table)
    looks = {
        "exact": (palette.ink, "o"),
        "claimed": (palette[1], "D"),
        "sampled": (palette[0], "s"),
    }
    for number, (side, numbers) in enumerate(zip(sides, table, strict=True)):
        mean, low, high = ((numbers[:, k] - centres) / units for k in (0, 2, 3))
        (colour, marker), y = looks[side], rows + 0.22 * (number - (len(sides) - 1) / 2)
        ax.hlines(y, low, high, colour, linewidth=line_width(0.8))
        face = ax.get_facecolor() if side == "sampled" else colour
        ax.plot(mean, y, marker, color=colour, markerfacecolor=face, markersize=4, label=side)
    ax.set_yticks(rows, _names(parameters), fontsize="small", **LITERAL)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    return finish(ax, axis, "")


def _scales(sides: Array) -> tuple[Array | float, Array | float, str]:
    """Return each parameter's origin and unit. Those of unlike sizes cannot share an axis."""
    lows, highs = np.fmin.reduce(sides[..., 2]), np.fmax.reduce(sides[..., 3])
    whole = np.fmax.reduce(highs) - np.fmin.reduce(lows)
    is_probability = np.fmin.reduce(lows) >= 0 and np.fmax.reduce(highs) <= 1
    if is_probability or not np.any(highs - lows < _NARROWEST * whole):
        return 0.0, 1.0, "mean and 95% interval"
    first = sides[np.isfinite(sides[..., 2]).argmax(axis=0), np.arange(sides.shape[1])]
    usable = np.isfinite(first[:, :2]).all(axis=1) & (first[:, 1] > 0)
    centres = np.where(usable, first[:, 0], (lows + highs) / 2)
    units = np.where(usable, first[:, 1], (highs - lows) / 4)
    return centres, np.where(units > 0, units, 1.0), "95% interval, in sds from the mean"


def _forest_of_many(ax: Axes, parameters: Sequence[Parameter], palette: Palette) -> None:
    """Draw very many parameters in their order: each sampled mean's error, or each interval."""
    tested = [each for each in parameters if each.quantity and each.quantity.score]
    shown = tested or parameters
    sides = [each.tested if tested else next(iter(each.curves)) for each in shown]
    mean, sd, low, high = np.transpose([*map(Parameter.summary, shown, sides)])
    side, axis = "/".join(sorted(set(sides))), "mean and 95% interval"
    if tested:
        scores = [(each.quantity.score, each.quantity.index) for each in tested if each.quantity]
        sampled, error = np.array([(s.sampled[k], s.error[k]) for s, k in scores if s]).T
        mean, axis = (sampled - mean) / sd, f"sampled - {side} mean, in sds"
        low, high = mean - 2 * error / sd, mean + 2 * error / sd
        ax.axhline(0, color=palette.ink, linewidth=line_width(0.5), zorder=3)
    positions = np.arange(1, len(shown) + 1)
    ax.vlines(positions, low, high, palette[0], alpha=0.3, linewidth=line_width(0.4))
    name = "2 MCSE" if tested else side
    ax.plot(positions, mean, ".", color=palette[0], markersize=2.5, label=name)
    if (wrong := np.array([each.verdict == Verdict.DISAGREE for each in shown])).any():
        ax.plot(positions[wrong], mean[wrong], "x", color=palette[1], label="disagrees")
    finish(ax, f"all {len(shown):,} parameters, in order", axis)


def pair(ax: Axes, shown: tuple[Parameter, Parameter, Pair], palette: Palette) -> None:
    """Draw two parameters' draws under contours that hold given shares of the exact posterior."""
    first, second, joint = shown
    x, y = _axis(first), _axis(second)
    heights = np.nan_to_num(joint.density(x, y), posinf=0)
    order = np.argsort(-heights, axis=None)
    masses = (heights * np.outer(np.gradient(x), np.gradient(y))).ravel()[order].cumsum()
    levels = heights.ravel()[order][np.searchsorted(masses, np.multiply(_CONTOURS, masses[-1]))]
    dots = [each.draws.ravel()[:: -(-each.draws.size // _MOST_DOTS)] for each in (first, second)]
    ax.plot(*dots, ".", color=palette[0], alpha=0.3, markersize=2.5, markeredgewidth=0)
    ax.plot([], [], ".", color=palette[0], label="sampled")
    ax.contour(x, y, heights.T, np.unique(levels), colors=[palette.ink], linewidths=line_width(0.7))
    shares = ", ".join(f"{share:.0%}" for share in _CONTOURS)
    how = "exact, smoothed" if joint.smoothed else "exact"
    ax.plot([], [], color=palette.ink, linewidth=line_width(0.7), label=f"{how}: {shares}")
    ax.set(xlim=_view(first), ylim=_view(second))
    finish(ax, first.label, second.label)


def _view(parameter: Parameter) -> tuple[float, float]:
    ends = [*np.nanquantile(parameter.draws, [0.002, 0.998])]
    ends += parameter.belief.exact.window(parameter.index) if parameter.belief.exact else ()
    return np.nanmin(ends), np.nanmax(ends)


def _axis(parameter: Parameter) -> Array:
    """Return a grid that is fine in view, and reaches into the tails so that it holds the mass."""
    low, high = _view(parameter)
    tails = (high - low) * np.geomspace(0.02, 30, 12)
    x = np.concatenate([low - tails, np.linspace(low, high, _GRID), high + tails])
    x = np.union1d(x, np.nanquantile(parameter.draws, np.linspace(0.01, 0.99, _GRID // 2)))
    return (x[1:] + x[:-1]) / 2


def _shortened(level: str) -> str:
    """Keep both ends, since long names often start alike."""
    end = _END_OF_A_LEVEL
    return level if len(level) <= 2 * end + 1 else f"{level[:end]}…{level[-end:]}"


def data(ax: Axes, replicated: DataAndPredictive, palette: Palette) -> None:
    """Draw the predictive over a histogram of the data."""
    edges, x, discrete = replicated.edges, replicated.positions, replicated.discrete
    widths = np.diff(edges) * (0.85 if discrete else 1)
    centres = (edges[1:] + edges[:-1]) / 2
    ax.bar(centres, replicated.observed, widths, color=palette[0], alpha=0.3, label="data")
    for name, heights in replicated.predicted.items():
        look = "doubted" if "claimed" in name and len(replicated.predicted) > 1 else "right"
        _curve(ax, x, heights, look, name, palette, discrete)
    finish(ax, replicated.name, "share" if discrete else "density", discrete=discrete)
    if replicated.levels:
        names = [_shortened(printable(level)) for level in replicated.levels]
        crowded = len(names) * max(map(len, names)) > _LONGEST_NAME
        ax.set_xticks(x, names, rotation=90 if crowded else 0, fontsize="small", **LITERAL)

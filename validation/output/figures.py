"""Chooses what to plot, and lays plots out as figures."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analytic.spec import InputError, unknown_name
from validation.core.check import Check
from validation.core.files import Destination, replacing
from validation.core.record import Record
from validation.core.round import Quantity
from validation.output import drawing, plots
from validation.output.rank_ecdf import rank_ecdf

FORMATS = ("png", "svg", "pdf")
MOST_PARAMETERS = 8
SIZE = (4.2, 2.7)
PLOTS: dict[str, Callable[[Axes, Quantity], None]] = {
    "trace": plots.trace,
    "density": plots.density,
    "rank": plots.rank,
    "ecdf": plots.ecdf,
}
_STYLE: Any = {"font.size": 9, "text.parse_math": False, "pdf.fonttype": 42, "svg.hashsalt": "0"}


def parameters(result: Record) -> dict[str, Quantity]:
    """Return the sampled parameters by name, worst first."""

    def badness(quantity: Quantity) -> float:
        z = 0.0 if quantity.score is None else np.abs(quantity.score.z[:, quantity.index]).max()
        unmixed = 0.0 if quantity.mixing is None else 100 * np.maximum(quantity.mixing[0] - 1.01, 0)
        return float(np.nan_to_num(z + unmixed, nan=np.inf))

    sampled = (
        replace(quantity, part=trace.part)
        for trace in result.traces
        for quantity in trace.round.quantities
        if quantity.mixing is not None
    )
    return {quantity.name: quantity for quantity in sorted(sampled, key=badness, reverse=True)}


def predictive_probabilities(result: Record) -> list[Check]:
    return [check for check in result.checks if check.kind == "predictive" and check.probability]


@contextmanager
def styled() -> Iterator[None]:
    """Draw with users' text kept literal, and without warnings about glyphs that a font lacks."""
    with (
        mpl.rc_context(_STYLE),
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        yield


def draw(result: Record, kind: str, name: str | None, ax: Axes | None) -> Axes:
    """Draw one plot on `ax`, or on a new pyplot figure."""
    if kind == "predictive":
        checks = predictive_probabilities(result)
        if not checks:
            raise InputError("this result has no predictive probabilities to plot")
        ax = axes_or_new(ax)
        plots.predictive(ax, checks)
        return ax
    if kind == "calibration":
        ranked = {ranks.name: ranks for ranks in result.ranks}
        if not ranked:
            raise InputError("this result has no ranks over simulations to plot")
        if name is not None and name not in ranked:
            raise unknown_name("quantity", name, ranked)
        ax = axes_or_new(ax)
        rank_ecdf(ax, ranked[name or next(iter(ranked))])
        return ax
    known = parameters(result)
    if not known:
        raise InputError("nothing was sampled, so there are no draws to plot")
    if name is not None and name not in known:
        raise unknown_name("parameter", name, known)
    ax = axes_or_new(ax)
    with np.errstate(all="ignore"):
        PLOTS[kind](ax, known[name or next(iter(known))])
    return ax


def blank(rows: int = 1, columns: int = 1, height: float = SIZE[1]) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(SIZE[0] * columns, height * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def require_format(format: str) -> None:
    if format not in FORMATS:
        raise unknown_name("figure format", format, FORMATS)


def render(figure: Figure, target: Path | IO[bytes], format: str, dpi: int) -> None:
    figure.savefig(target, format=format, dpi=dpi)


def save_plot(
    plot: Callable[[Axes], object], path: Destination, height: float, width: float = SIZE[0]
) -> None:
    with styled():
        figure = Figure(figsize=(width, height), layout="constrained")
        plot(figure.subplots())
        save(figure, path)


def axes_or_new(ax: Axes | None, height: float = SIZE[1], width: float = SIZE[0]) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    return ax


def save(figure: Figure, path: Destination) -> None:
    """Write `figure` in the format that the path's ending names."""
    format = Path(path).suffix.lstrip(".").lower()
    require_format(format)
    with replacing(path) as scratch:
        render(figure, scratch, format, 200)


def write_all(result: Record, folder: Destination, format: str) -> list[Path]:
    """Write a figure for each of the worst parameters, and one of the predictives."""
    require_format(format)
    written = []
    with styled():
        for name, figure in _figures(result):
            written.append(Path(folder, f"{name}.{format}"))
            save(figure, written[-1])
    return written


def _figures(result: Record) -> Iterator[tuple[str, Figure]]:
    if worst := list(parameters(result).values())[:MOST_PARAMETERS]:
        for name, kinds in (("trace", ("trace", "density")), ("rank-ecdf", ("rank", "ecdf"))):
            for number, quantity in enumerate(worst, start=1):
                figure, axes = blank(1, len(kinds))
                for ax, kind in zip(axes, kinds, strict=True):
                    PLOTS[kind](ax, quantity)
                yield f"{name}-{number}", figure
    if checks := predictive_probabilities(result):
        figure, (ax,) = blank(height=3.6)
        plots.predictive(ax, checks)
        yield "predictive", figure
    for number, ranks in enumerate(result.ranks[:MOST_PARAMETERS], start=1):
        figure, (ax,) = blank()
        rank_ecdf(ax, ranks)
        yield f"calibration-{number}", figure
    if result.graph:
        figure, (ax,) = blank(height=drawing.height(result.graph))
        drawing.network(ax, result.graph)
        yield "network", figure

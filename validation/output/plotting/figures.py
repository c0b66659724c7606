"""Lays plots out as figures, and writes them."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.typing import ColorType

from analytic.numerics.quiet import quiet
from analytic.spec import unknown_name
from validation.core.files import Destination, replacing
from validation.core.record import Record
from validation.output.plotting.gallery import Gallery, Plot
from validation.output.plotting.style import (
    LITERAL,
    SIZE,
    Palette,
    checked_size,
    default_size,
    label,
    styled,
)

FORMATS = ("png", "svg", "pdf")
MOST_PARAMETERS = 8
_DPI = 200
_LONGEST_STEM = 80


def draw(
    result: Record,
    kind: str,
    ax: Axes | None,
    colours: Sequence[ColorType] | None,
    parameters: str | Sequence[str] | None,
    about: str | None,
    *,
    title: bool = False,
) -> Axes:
    """Draw one plot on `ax`, or on a new pyplot figure."""
    with quiet():
        plot = Gallery(result, Palette.of(colours), parameters).one(kind, about)
        width, height = default_size()
        ax = axes_or_new(ax, plot.height or height, width)
        plot.draw(ax)
    if title:
        # Above the legend, which takes one line of small type.
        room = 1.9 * mpl.rcParams["font.size"] if ax.get_legend() else None
        ax.set_title(label(plot.about), fontsize="medium", pad=room, **LITERAL)
    return ax


def require_format(format: str) -> None:
    if format not in FORMATS:
        raise unknown_name("figure format", format, FORMATS)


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
        dpi = mpl.rcParams["savefig.dpi"]
        figure.savefig(scratch, format=format, dpi=_DPI if dpi == "figure" else dpi)


def write_all(
    result: Record,
    folder: Destination,
    format: str,
    *,
    parameters: str | Sequence[str] | None = None,
    size: Sequence[float] | None = None,
    colours: Sequence[ColorType] | None = None,
    named: bool = False,
) -> list[Path]:
    """Write each figure that the result has. `Result.write_plots` describes the options."""
    require_format(format)
    fixed = checked_size(size)
    gallery, written = Gallery(result, Palette.of(colours), parameters), dict[str, Path]()
    with styled():
        for stem, panels in _named(gallery) if named else _numbered(gallery):
            width, height = default_size()
            natural = width * len(panels), panels[0].height or height
            figure = Figure(figsize=fixed or natural, layout="constrained")
            for ax, plot in zip(
                figure.subplots(1, len(panels), squeeze=False).flat, panels, strict=True
            ):
                plot.draw(ax)
            path = Path(folder, f"{_unused(stem, written)}.{format}")
            written[path.stem.casefold()] = path
            save(figure, path)
    return list(written.values())


def _unused(stem: str, taken: dict[str, Path]) -> str:
    """Two names may differ only in their signs, or in their case, which some disks ignore."""
    candidates = (f"{stem}-{number}" if number > 1 else stem for number in range(1, len(taken) + 2))
    return next(each for each in candidates if each.casefold() not in taken)


def _others(gallery: Gallery) -> Iterator[Plot]:
    for kind in ("predictive", "network", "forest", "pair", "data", "residuals"):
        yield from gallery.of_kind(kind, 1)[:1]


def _of_parameters(gallery: Gallery) -> Iterator[list[Plot]]:
    yield gallery.of_kind("prior", MOST_PARAMETERS)
    yield gallery.differing_claims(MOST_PARAMETERS)
    yield gallery.of_kind("calibration", MOST_PARAMETERS)


def _numbered(gallery: Gallery) -> Iterator[tuple[str, Sequence[Plot]]]:
    for stem, kinds in (("trace", ("trace", "density")), ("rank-ecdf", ("rank", "ecdf"))):
        rows = zip(*(gallery.of_kind(kind, MOST_PARAMETERS) for kind in kinds), strict=True)
        yield from ((f"{stem}-{number}", row) for number, row in enumerate(rows, start=1))
    yield from ((plot.kind, [plot]) for plot in _others(gallery))
    for series in _of_parameters(gallery):
        yield from ((f"{plot.kind}-{k}", [plot]) for k, plot in enumerate(series, start=1))


def _named(gallery: Gallery) -> Iterator[tuple[str, Sequence[Plot]]]:
    """One plot a file, under a name that any disk and LaTeX accept."""
    of_draws = [gallery.of_kind(k, MOST_PARAMETERS) for k in ("trace", "density", "rank", "ecdf")]
    for plot in (plot for series in (*of_draws, *_of_parameters(gallery)) for plot in series):
        name = re.sub(r"\W+", "-", plot.about).strip("-").encode()[:_LONGEST_STEM]
        yield f"{plot.kind}-{name.decode(errors='ignore')}".rstrip("-"), [plot]
    yield from ((plot.kind, [plot]) for plot in _others(gallery))

"""Puts plots on a user's axes, or on figures that it writes to files."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analytic.numerics.quiet import quiet
from analytic.spec import unknown_name
from validation.core.files import Destination, replacing
from validation.core.labels import Names
from validation.core.record import Record
from validation.core.subject import Subject
from validation.output.parameters import MOST_PARAMETERS
from validation.output.plotting import style
from validation.output.plotting.gallery import OF_ALL, OF_DRAWS, OF_EACH, Gallery, Plot
from validation.output.plotting.style import SIZE, Colours, Palette

_FORMATS = ("png", "svg", "pdf")
_DPI = 200
_LONGEST_STEM = 80
# Unless files are named after parameters, these plots of a parameter stand side by side.
_SIDE_BY_SIDE = {"trace": ("trace", "density"), "rank-ecdf": ("rank", "ecdf")}


def axes_or_new(ax: Axes | None, height: float = SIZE[1], width: float = SIZE[0]) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    return ax


@quiet()
def draw(
    source: Record | Subject,
    kind: str,
    names: Names,
    about: str | None,
    ax: Axes | None = None,
    colours: Colours = None,
    title: bool | None = None,
) -> Axes:
    """Draw on `ax`, or on a new pyplot figure. By default only plots of draws get a title."""
    plot = Gallery.of(source, names).one(kind, about)
    palette, (width, height) = Palette.of(colours), style.default_size()
    ax = axes_or_new(ax, plot.height or height, width)
    plot.draw(ax, palette)
    if title or (title is None and plot.kind in OF_DRAWS):
        # Above the legend, which takes one line of small type.
        room = 1.9 * mpl.rcParams["font.size"] if ax.get_legend() else None
        ax.set_title(style.label(plot.about), fontsize="medium", pad=room, **style.LITERAL)
    return ax


def _require_format(format: str) -> None:
    if format not in _FORMATS:
        raise unknown_name("figure format", format, _FORMATS)


def save(
    panels: Sequence[Callable[..., object]], path: Path, height: float, width: float = SIZE[0]
) -> None:
    """Call each panel with its `ax`, and write the format that the path's ending names."""
    _require_format(format := path.suffix.lstrip(".").lower())
    with style.styled(), replacing(path) as scratch:
        figure = Figure(figsize=(width, height), layout="constrained")
        for number, panel in enumerate(panels, start=1):
            panel(ax=figure.add_subplot(1, len(panels), number))
        dpi = mpl.rcParams["savefig.dpi"]
        figure.savefig(scratch, format=format, dpi=_DPI if dpi == "figure" else dpi)


@quiet()
def write_plots(
    source: Record | Subject,
    names: Names,
    folder: Destination,
    format: str,
    size: Sequence[float] | None = None,
    colours: Colours = None,
    named: bool = False,
) -> list[Path]:
    """Write each figure. `Result.write_plots` describes the options."""
    _require_format(format)
    fixed, palette, written = style.checked_size(size), Palette.of(colours), dict[str, Path]()
    for stem, plots in _files(Gallery.of(source, names), named=named):
        width, height = style.default_size()
        width, height = fixed or (width * len(plots), plots[0].height or height)
        # Two names may differ only in their signs, or in their case, which some disks ignore.
        stems = [stem, *(f"{stem}-{number + 2}" for number in range(len(written)))]
        unused = next(each for each in stems if each.casefold() not in written)
        path = written[unused.casefold()] = Path(folder, f"{unused}.{format}")
        save([partial(plot.draw, palette=palette) for plot in plots], path, height, width)
    return list(written.values())


def _files(gallery: Gallery, *, named: bool) -> Iterator[tuple[str, Sequence[Plot]]]:
    """Yield each file's plots, under a name that any disk and LaTeX accept."""
    series = {kind: gallery.first(kind, MOST_PARAMETERS) for kind in OF_EACH}
    single = [(kind, plots) for kind in OF_ALL if (plots := gallery.first(kind))]
    if named:
        for plot in (plot for plots in series.values() for plot in plots):
            name = re.sub(r"\W+", "-", plot.about).strip("-").encode()[:_LONGEST_STEM]
            yield f"{plot.kind}-{name.decode(errors='ignore')}".rstrip("-"), [plot]
        yield from single
        return
    for stem, kinds in _SIDE_BY_SIDE.items():
        rows = zip(*map(series.pop, kinds), strict=True)
        yield from ((f"{stem}-{number}", row) for number, row in enumerate(rows, start=1))
    yield from single
    for kind, plots in series.items():
        yield from ((f"{kind}-{number}", [plot]) for number, plot in enumerate(plots, start=1))

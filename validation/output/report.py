"""The self-contained HTML report."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import jinja2
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from validation.core.files import Destination, write_text
from validation.core.record import Record
from validation.output import notation, opening, parameters, summary, table
from validation.output.gallery import Gallery, Plot, has_ecdf
from validation.output.style import SIZE, Palette, styled

#: The worst parameters get plots of their chains, and the very worst of their laws too.
MOST_PARAMETERS, _MOST_LAWS = 4, 2
ROWS_LISTED = 25
_DPI = 130
# In inches, at the report's font size: a line of text, and a character of a tick's label.
_LINE, _CHARACTER = 0.15, 0.064


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("validation.output"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: summary.printable(value) if type(value) is str else value,
    )
    environment.filters["number"] = lambda value, form: "" if value is None else format(value, form)
    environment.filters["mathml"] = notation.mathml
    return environment


@dataclass(frozen=True)
class Image:
    kind: str
    about: str
    source: str
    #: How many plots of the usual height fit beside it.
    rows: int


def _image(plot: Plot) -> Image:
    figure = Figure(figsize=(SIZE[0], plot.height or SIZE[1]))
    plot.draw(ax := figure.add_subplot())
    _leave_margins(figure, ax)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_DPI)
    source = "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
    return Image(plot.kind, plot.about, source, round(figure.get_figheight() / SIZE[1]) or 1)


def _leave_margins(figure: Figure, ax: Axes) -> None:
    """Estimate the room for the labels. Matplotlib's own layout would draw each figure twice."""
    width, height = figure.get_size_inches()
    left = bottom = 0.05
    if ax.axison:
        ticks = [line for text in ax.get_yticklabels() for line in text.get_text().splitlines()]
        left = 0.22 + _CHARACTER * min(max(map(len, ticks), default=0), 32)
        left += _LINE * len(ax.get_ylabel().splitlines()) + 0.06
        bottom = 0.32 + _LINE * len(ax.get_xlabel().splitlines())
        upright = [text.get_text() for text in ax.get_xticklabels() if text.get_rotation()]
        bottom += _CHARACTER * max(map(len, upright), default=0)
    entries = len(legend.get_texts()) if (legend := ax.get_legend()) else 0
    top = 0.3 + _LINE * (entries > 4)
    figure.subplots_adjust(left / width, bottom / height, 1 - 0.2 / width, 1 - top / height)


def _plots(gallery: Gallery, most: int) -> dict[str, list[Plot]]:
    """Return the plots by the part of the page that shows them."""
    laws = min(most, _MOST_LAWS)
    chains = zip(
        *(gallery.of_kind(kind, most) for kind in ("trace", "density", "rank", "ecdf")),
        gallery.sampled,
        strict=False,
    )
    return {
        "claims": gallery.differing_claims(laws),
        "posterior": [
            *gallery.of_kind("prior", laws),
            *gallery.of_kind("data", 1),
            *gallery.of_kind("pair", 1),
        ],
        "forest": gallery.of_kind("forest") if len(gallery.parameters) > 1 else [],
        "chains": [plot for *row, each in chains for plot in row[: 4 if has_ecdf(each) else 3]],
        "residuals": gallery.of_kind("residuals", 1)[:1],
        "predictive": gallery.of_kind("predictive"),
        "calibration": gallery.of_kind("calibration", 2 * most),
        "network": gallery.of_kind("network"),
    }


def section(
    result: Record,
    most_parameters: int = MOST_PARAMETERS,
    name: str = "",
    picked: str | Sequence[str] | None = None,
) -> str:
    """Return one result's part of a page. The page is white, whatever Matplotlib's style is."""
    with matplotlib.style.context("default"), styled():
        gallery = Gallery(result, Palette.of(), picked)
        plots = _plots(gallery, most_parameters)
        images = {part: [*map(_image, shown)] for part, shown in plots.items()}
    return (
        templates()
        .get_template("section.html")
        .render(
            result=result,
            heading=name,
            opening=opening.of(result),
            table=table.printed(gallery.parameters, None if picked else ROWS_LISTED),
            overview=summary.overview(result),
            side=summary.tested_side(result),
            checks=summary.worst_first(result),
            tabled={each.name for each in gallery.parameters if not each.auxiliary},
            rows_listed=ROWS_LISTED,
            images=images,
            sampled_count=len(gallery.sampled),
        )
    )


def fragment(result: Record) -> str:
    """Return what Jupyter shows: the report's opening and its table."""
    return (
        templates()
        .get_template("notebook.html")
        .render(
            result=result,
            opening=opening.of(result),
            table=table.printed(parameters.all_of(result), ROWS_LISTED),
            overview=summary.overview(result),
        )
    )


def write(result: Record, path: Destination, picked: str | Sequence[str] | None = None) -> None:
    write_page(f"{result.verdict}: {result.title}", [section(result, picked=picked)], path)


def write_page(
    title: str, sections: Sequence[str], path: Destination, index: Sequence[Sequence[str]] = ()
) -> None:
    """Write sections made by `section`. `index` lists (name, outcome, reason) above them."""
    page = templates().get_template("page.html").render(title=title, sections=sections, index=index)
    write_text(page, path)

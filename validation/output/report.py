"""The self-contained HTML report."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import jinja2
import matplotlib.style

from validation.core.files import Destination, write_text
from validation.core.record import Record
from validation.output import notation, opening, parameters, summary, table
from validation.output.plotting.gallery import Gallery, Plot, has_ecdf
from validation.output.plotting.rendering import Easel
from validation.output.plotting.style import SIZE, Palette, styled

#: The worst parameters get plots of their chains, and the very worst of their distributions too.
MOST_PARAMETERS, _MOST_DISTRIBUTIONS = 8, 2
ROWS_LISTED = 25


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


def _image(plot: Plot, easel: Easel) -> Image:
    rows = round((plot.height or SIZE[1]) / SIZE[1]) or 1
    return Image(plot.kind, plot.about, easel.image(plot), rows)


def _plots(gallery: Gallery, most: int) -> dict[str, list[Plot]]:
    """Return the plots by the part of the page that shows them."""
    dists = min(most, _MOST_DISTRIBUTIONS)
    chains = zip(
        *(gallery.of_kind(kind, most) for kind in ("trace", "density", "rank", "ecdf")),
        gallery.sampled,
        strict=False,
    )
    return {
        "claims": gallery.differing_claims(dists),
        "posterior": [
            *gallery.of_kind("prior", dists),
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
        plots, easel = _plots(gallery, most_parameters), Easel()
        images = {part: [_image(plot, easel) for plot in shown] for part, shown in plots.items()}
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

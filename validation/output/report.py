"""The self-contained HTML report."""

import base64
import io
from collections.abc import Callable, Sequence
from functools import cache

import jinja2
from matplotlib.axes import Axes

from validation.core.files import Destination, write_text
from validation.core.record import Record
from validation.output import drawing, figures, plots, summary
from validation.output.rank_ecdf import rank_ecdf

_ROWS_LISTED = 25
_DPI = 130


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
    return environment


def _image[Subject](
    plot: Callable[[Axes, Subject], None], subject: Subject, height: float = figures.SIZE[1]
) -> str:
    figure, (ax,) = figures.blank(height=height)
    plot(ax, subject)
    buffer = io.BytesIO()
    figures.render(figure, buffer, "png", _DPI)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def section(result: Record, most_parameters: int = figures.MOST_PARAMETERS, name: str = "") -> str:
    """Return one result's part of a page."""
    parameters = figures.parameters(result)
    predictives = figures.predictive_probabilities(result)
    with figures.styled():
        panels = [
            (name, {kind: _image(plot, quantity) for kind, plot in figures.PLOTS.items()})
            for name, quantity in list(parameters.items())[:most_parameters]
        ]
        predictive = _image(plots.predictive, predictives, 3.6) if predictives else None
        ranked = [
            (ranks.name, _image(rank_ecdf, ranks)) for ranks in result.ranks[:most_parameters]
        ]
        graph = result.graph and _image(drawing.network, result.graph, drawing.height(result.graph))
    return (
        templates()
        .get_template("section.html")
        .render(
            result=result,
            heading=name,
            overview=summary.overview(result),
            checks=summary.worst_first(result),
            rows_listed=_ROWS_LISTED,
            panels=panels,
            parameter_count=len(parameters),
            predictive=predictive,
            graph=graph,
            ranked=ranked,
        )
    )


def fragment(result: Record) -> str:
    """Return the summary that Jupyter shows."""
    template = templates().get_template("notebook.html")
    return template.render(result=result, overview=summary.overview(result))


def write(result: Record, path: Destination) -> None:
    write_page(f"{result.verdict}: {result.title}", [section(result)], path)


def write_page(
    title: str, sections: Sequence[str], path: Destination, index: Sequence[Sequence[str]] = ()
) -> None:
    """Write sections made by `section`. `index` lists (name, outcome, reason) above them."""
    page = templates().get_template("page.html").render(title=title, sections=sections, index=index)
    write_text(page, path)

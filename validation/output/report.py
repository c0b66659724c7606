"""The self-contained HTML report, and what Jupyter shows. The templates lay out the parts."""

from collections.abc import Sequence

import jinja2

from validation.core.escaping import printable
from validation.core.files import Destination, write_text
from validation.core.record import Record
from validation.output import summary, table
from validation.output.parameters import MOST_PARAMETERS, Names, all_of
from validation.shown import notation

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("validation.output"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: printable(value) if type(value) is str else value,
)
_TEMPLATES.filters["number"] = lambda value, form: "" if value is None else format(value, form)
_TEMPLATES.filters["mathml"] = notation.mathml
_TEMPLATES.globals |= {"summary": summary, "rows_listed": table.ROWS_LISTED}


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def section(
    result: Record, most: int = MOST_PARAMETERS, name: str = "", picked: Names = None
) -> str:
    """Return one result's part of a page, with plots of `most` parameters or of those `picked`."""
    from validation.output.plotting import gallery, rendering

    plots = gallery.Gallery.of(result, picked)
    printed = table.printed(plots.parameters, None if picked else table.ROWS_LISTED)
    values = {"heading": name, "gallery": plots, "most": most}
    with rendering.easel() as easel:
        return render("section.html", result=result, table=printed, easel=easel, **values)


def fragment(result: Record) -> str:
    """Return what Jupyter shows: the report's opening and its table."""
    return render("notebook.html", result=result, table=table.printed(all_of(result)))


def write_page(
    title: str, sections: Sequence[str], path: Destination, index: Sequence[Sequence[str]] = ()
) -> None:
    """Write sections made by `section`. `index` lists (name, outcome, reason) above them."""
    write_text(render("page.html", title=title, sections=sections, index=index), path)

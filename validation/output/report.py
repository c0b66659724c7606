"""The self-contained HTML report, and what Jupyter shows. The templates lay out the parts."""

from collections.abc import Sequence

import jinja2

from validation.core.escaping import printable
from validation.core.files import Destination, write_text
from validation.core.labels import Names
from validation.core.record import Record
from validation.core.subject import Subject
from validation.output import summary, table
from validation.output.parameters import MOST_PARAMETERS, chosen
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
_TEMPLATES.globals |= {
    "summary": summary,
    "printed": table.printed,
    "rows_listed": table.ROWS_LISTED,
}


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def illustrated(
    template: str, source: Record | Subject, picked: Names, most: int, **values: object
) -> str:
    """Return a part of a page, with plots of `most` parameters or of those `picked`."""
    from validation.output.plotting import gallery, rendering

    with rendering.image_maker() as image_of:
        return render(
            template,
            gallery=gallery.Gallery.of(source, picked),
            image_of=image_of,
            most=most,
            **values,
        )


def section(
    result: Record, most: int = MOST_PARAMETERS, name: str = "", picked: Names = None
) -> str:
    return illustrated("section.html", result, picked, most, result=result, heading=name)


def fragment(result: Record) -> str:
    """Return what Jupyter shows: the report's opening and its table."""
    return render("notebook.html", result=result, table=table.printed(chosen(result)))


def write_page(
    title: str, sections: Sequence[str], path: Destination, index: Sequence[Sequence[str]] = ()
) -> None:
    """Write sections made by `section`. `index` lists (name, outcome, reason) above them."""
    write_text(render("page.html", title=title, sections=sections, index=index), path)

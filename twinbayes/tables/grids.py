"""Small tables, for a terminal and for a notebook."""

from collections.abc import Sequence
from html import escape

from validation.core.escaping import printable

type Grid = Sequence[Sequence[str]]


def as_text(grid: Grid, indent: str = "") -> str:
    cells = [[printable(cell).replace("\n", "\\n") for cell in row] for row in grid]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in cells)
    return "\n".join(indent + line.rstrip() for line in lines)


def as_html(caption: str, grid: Grid) -> str:
    rows = (
        "".join(f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in row)
        for tag, row in zip(["th", *["td"] * len(grid)], grid, strict=False)
    )
    table = f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>" if grid else ""
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(caption)}</p>{table}</div>'

"""A table of words and numbers as text, Markdown and LaTeX, and the files of any table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

from analytic.spec import InputError
from validation.core import escaping
from validation.core.files import Destination, write_text

if TYPE_CHECKING:
    from pandas import DataFrame

# A tabular cannot break across pages, so a long table is several.
_NAMES_A_PAGE = 16
# If a name is longer than this, each name gets a line of its own.
_LONGEST_NAME = 24
_LATEX_START = r"""% Needs no package. With booktabs, it uses those rules.
\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}%
\providecommand{\bottomrule}{\hline}\providecommand{\addlinespace}{}%
{\small\setlength{\tabcolsep}{4pt}%
"""


@dataclass(frozen=True)
class Grid:
    """`align` has an ``l`` for each column of text, and an ``r`` for each of numbers.

    A row starts with its name, and one without a name continues the row before.
    """

    heads: Sequence[str]
    align: str
    rows: Sequence[Sequence[str]]

    def _escaped(
        self, text: Callable[[str], str], number: Callable[[str], str]
    ) -> Iterator[list[str]]:
        writers = [text if side == "l" else number for side in self.align]
        for row in self.rows:
            yield [cell and write(cell) for write, cell in zip(writers, row, strict=False)]

    def text(self) -> list[str]:
        """Return the lines for a terminal. A row of one cell is a heading, of any width."""
        rows = [self.heads, *self._escaped(escaping.one_line, str)]
        columns = zip(*(row for row in rows if len(row) > 1), strict=True)
        pads = [
            f"{'<' if side == 'l' else '>'}{max(map(len, column))}"
            for side, column in zip(self.align, columns, strict=True)
        ]
        return ["  ".join(map(format, row, pads)).rstrip() for row in rows]

    def markdown(self) -> str:
        rule = [":--" if side == "l" else "--:" for side in self.align]
        rows = [self.heads, rule, *self._escaped(escaping.markdown_text, str)]
        return "".join(f"| {' | '.join(row)} |\n" for row in rows)

    def latex(self) -> str:
        apart, blocks = any(len(row[0]) > _LONGEST_NAME for row in self.rows), list[str]()
        rows = self._escaped(escaping.latex_text, lambda n: f"${escaping.latex_numbers(n)}$")
        for name, *cells in rows:
            if name or not blocks:
                blocks.append(
                    f"\\multicolumn{{{len(self.heads)}}}{{@{{}}l}}{{{name}}} \\\\\n" * apart
                )
            blocks[-1] += " & ".join(["" if apart else name, *cells]) + " \\\\\n"
        heads = " & ".join(self.heads).replace("%", r"\%").replace("R-hat", r"$\hat{R}$")
        pages = (
            f"\\begin{{tabular}}{{@{{}}{self.align}@{{}}}}\n\\toprule\n{heads} \\\\\n\\midrule\n"
            f"{'\\addlinespace\n'.join(page)}\\bottomrule\n\\end{{tabular}}"
            for page in batched(blocks or [""], _NAMES_A_PAGE)
        )
        return _LATEX_START + "\n\n".join(pages) + "}\n"


def write(path: Destination, frame: Callable[[], "DataFrame"], grid: Callable[[], Grid]) -> None:
    """Write the format that the path's ending names: the frame as CSV, or the grid for a reader."""
    match Path(path).suffix.lower():
        case ".csv":
            safe = frame().rename(escaping.spreadsheet_text)
            write_text(safe.to_csv(float_format="%.12g", lineterminator="\n"), path)
        case ".tex":
            write_text(grid().latex(), path)
        case ".md":
            write_text(grid().markdown(), path)
        case _:
            raise InputError(f"{path} must end in .tex, .md or .csv")

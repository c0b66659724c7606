"""The table of parameters as LaTeX, Markdown and CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path

import numpy as np

from analytic.spec import InputError
from validation.core.escaping import latex_numbers, latex_text, markdown_text, spreadsheet_text
from validation.core.files import Destination, write_text
from validation.output import table
from validation.output.parameters import Parameter
from validation.output.table import Printed, Row

# A tabular cannot break across pages, so a long table is several.
_PARAMETERS_A_PAGE = 16
# A longer name than this is wrapped.
_LONGEST_NAME = 24
_LATEX_START = r"""% Needs no package. With booktabs, it uses those rules.
\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}%
\providecommand{\bottomrule}{\hline}\providecommand{\addlinespace}{}%
"""


def write(parameters: Sequence[Parameter], path: Destination) -> None:
    """Write the format that the path's ending names."""
    if Path(path).suffix.lower() == ".csv":
        write_text(csv(parameters), path)
    else:
        write_printed(table.printed(parameters, None), path)


def write_printed(printed: Printed, path: Destination) -> None:
    match Path(path).suffix.lower():
        case ".tex":
            write_text(latex(printed), path)
        case ".md":
            write_text(markdown(printed), path)
        case _:
            raise InputError(f"{path} must end in .tex, .md or .csv")


def csv(parameters: Sequence[Parameter]) -> str:
    """The frame's own columns. Only those with a Monte Carlo error are rounded to suit it."""
    frame, columns = table.frame(parameters), table.columns_of("sampled") + table.ERRORS
    rows = []
    for *values, mcse, ess, rhat in frame[columns].to_numpy():
        place = table.last_place({"sampled": np.array(values)}, mcse)
        errors = table.rounded_errors(mcse, ess, rhat)
        rows.append([*(table.rounded(value, place) for value in values), *errors])
    frame[columns] = np.array(rows, dtype=object).reshape(-1, len(columns))
    return frame.rename(spreadsheet_text).to_csv(float_format="%.12g", lineterminator="\n")


def markdown(printed: Printed) -> str:
    numbers = [
        f"{side.capitalize()} {what}" for side in printed.sides for what in ("mean", "sd", "95%")
    ]
    numbers += ["MCSE", "ESS", "R-hat"] if printed.sampled else []
    lines = [["Parameter", *numbers, "Verdict"], [":--", *["--:"] * len(numbers), ":--"]]
    for row in printed.rows:
        cells = [text for side in printed.sides for text in row.sides.get(side, ("",) * 3)]
        cells += row.errors if printed.sampled else ()
        lines.append([markdown_text(row.name), *cells, row.verdict])
    return markdown_lines([line if printed.judged else line[:-1] for line in lines])


def markdown_lines(lines: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def latex(printed: Printed) -> str:
    """A paper's page is narrow, so exact, claimed and sampled numbers stand one above another."""
    errors = ["MCSE", "ESS", r"$\hat{R}$"] if printed.sampled else []
    heads = ["Parameter", "", "Mean", "SD", r"95\% interval", *errors, "Verdict" * printed.judged]
    if not printed.judged:
        plain = (
            replace(row, sides={"": row.sides["exact"]}, verdict="")
            for row in printed.rows
            if row.sides
        )
        printed = replace(printed, rows=[*plain])
    wrapped = any(len(row.name) > _LONGEST_NAME for row in printed.rows)
    pages = []
    for rows in list(batched(printed.rows, _PARAMETERS_A_PAGE)) or [()]:
        body = ["".join(_latex_lines(row, len(heads), own_line=wrapped)) for row in rows]
        pages.append(tabular(f"ll{'r' * (len(heads) - 3)}l", heads, "\\addlinespace\n".join(body)))
    return latex_pages(pages)


def tabular(columns: str, heads: Sequence[str], body: str) -> str:
    return (
        f"\\begin{{tabular}}{{@{{}}{columns}@{{}}}}\n\\toprule\n"
        f"{' & '.join(heads)} \\\\\n\\midrule\n{body}\\bottomrule\n\\end{{tabular}}"
    )


def latex_pages(pages: Sequence[str]) -> str:
    return f"{_LATEX_START}{{\\small\\setlength{{\\tabcolsep}}{{4pt}}%\n{'\n\n'.join(pages)}}}\n"


def _latex_lines(row: Row, width: int, *, own_line: bool) -> Iterator[str]:
    name, verdict = latex_text(row.name), row.verdict
    if own_line:
        yield f"\\multicolumn{{{width}}}{{@{{}}l}}{{{name}}} \\\\\n"
        name = ""
    for side, numbers in (row.sides or {"": ("",) * 3}).items():
        errors = row.errors if side == "sampled" else ("",) * 3
        cells = [text and f"${latex_numbers(text)}$" for text in (*numbers, *errors)][: width - 3]
        yield " & ".join([name, side, *cells, verdict]) + " \\\\\n"
        name = verdict = ""

"""A comparison of models as text, LaTeX, Markdown and CSV."""

from pathlib import Path

import numpy as np
import pandas as pd

from validation.core.escaping import (
    latex_numbers,
    latex_text,
    markdown_text,
    one_line,
    spreadsheet_text,
)
from validation.core.files import Destination, write_text
from validation.output import summary, table_files
from validation.output.table import rounded

_HEADS = ("Model", "Log evidence", "Log Bayes factor", "Probability", "ELPD (LOO)", "SE")
_FINEST = -4


def _cells(frame: pd.DataFrame) -> list[list[str]]:
    """The evidences get the digits that the largest error leaves."""
    place = int(np.floor(np.log10(np.fmax(frame["error"].max(), 10.0**_FINEST))))
    return [
        [
            str(name),
            *(rounded(row[column], place) for column in ("log_evidence", "log_bayes_factor")),
            "" if np.isnan(row["probability"]) else f"{row['probability']:.3g}",
            *(rounded(row[column], -2) for column in ("elpd_loo", "elpd_se")),
        ]
        for name, row in frame.iterrows()
    ]


def text(frame: pd.DataFrame) -> str:
    rows = [[*map(one_line, row)] for row in (_HEADS, *_cells(frame))]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([r[0].ljust(first), *map(str.rjust, r[1:], widths)]).rstrip() for r in rows]
    notes = [("Note", f"{name}: {note}") for name, note in frame["note"].items() if note]
    if frame["probability"].isna().all() and frame["log_evidence"].notna().all():
        notes.append(
            ("Note", "if the densities all lack the same constant, or none, add --normalised")
        )
    return summary.paragraphs(lines, summary.aligned(notes) if notes else [])


def write(frame: pd.DataFrame, path: Destination) -> None:
    cells = _cells(frame)
    match Path(path).suffix.lower():
        case ".tex":
            rows = [
                [latex_text(r[0]), *(t and f"${latex_numbers(t)}$" for t in r[1:])] for r in cells
            ]
            body = "".join(f"{' & '.join(row)} \\\\\n" for row in rows)
            content = table_files.latex_pages([table_files.tabular("lrrrrr", _HEADS, body)])
        case ".md":
            rows = [[markdown_text(name), *numbers] for name, *numbers in cells]
            content = table_files.markdown_lines([_HEADS, [":--", *["--:"] * 5], *rows])
        case _:
            safe = frame.rename(spreadsheet_text).assign(
                note=[*map(spreadsheet_text, frame["note"])]
            )
            content = safe.to_csv(float_format="%.12g", lineterminator="\n")
    write_text(content, path)

"""A comparison of models, for a terminal and as a table's file."""

import numpy as np
import pandas as pd

from validation.core.escaping import spreadsheet_text
from validation.core.files import Destination
from validation.output import grid, summary
from validation.output.table import rounded

_HEADS = ("Model", "Log evidence", "Log Bayes factor", "Probability", "ELPD (LOO)", "SE")
_FINEST = -4
_NORMALISE = "if the densities all lack the same constant, or none, add --normalised"


def _grid(frame: pd.DataFrame) -> grid.Grid:
    """The evidences get the digits that the largest error leaves."""
    place = int(np.floor(np.log10(np.fmax(frame["error"].max(), 10.0**_FINEST))))
    rows = [
        [
            str(name),
            *(rounded(row[column], place) for column in ("log_evidence", "log_bayes_factor")),
            "" if np.isnan(row["probability"]) else f"{row['probability']:.3g}",
            *(rounded(row[column], -2) for column in ("elpd_loo", "elpd_se")),
        ]
        for name, row in frame.iterrows()
    ]
    return grid.Grid(_HEADS, "lrrrrr", rows)


def text(frame: pd.DataFrame) -> str:
    notes = [("Note", f"{name}: {note}") for name, note in frame["note"].items() if note]
    if frame["probability"].isna().all() and frame["log_evidence"].notna().all():
        notes.append(("Note", _NORMALISE))
    return summary.paragraphs(_grid(frame).text(), summary.aligned(notes))


def write(frame: pd.DataFrame, path: Destination) -> None:
    notes = frame["note"].map(spreadsheet_text)
    grid.write(path, lambda: frame.assign(note=notes), lambda: _grid(frame))

"""Stan's CSV: a table with comments above, within and below it, which say what its rows are."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from analytic.spec import InputError
from twinbayes.draws.headers import COMMENT, lone_column, options_for, with_commented_header
from twinbayes.draws.sheet import ROW_NAMES, numbers
from twinbayes.tables.layout import SAMPLE_ROWS
from twinbayes.tables.text_files import TableFile

_SETTING = re.compile(r'\W*(\w+) ?= ?([^\s",;]*)')
_CELL = re.compile(r'[^\s,;"]')
_BARE_ENTRY = re.compile(r"[\w.]+\[\d+(?:, ?\d+)+\]")
_WARMED_UP = "Adaptation terminated"
_DENSITY = "lp__"
_NO_DRAWS = {"optimize": "a mode", "diagnose": "gradients", "log_prob": "densities"}
_APPROXIMATE = ("variational", "pathfinder", "laplace")


@dataclass
class Comments:
    """What a file's comments say.

    Attributes
    ----------
    warm_up
        The number of rows above the comment that ends the warm-up, if there is one.
    tables
        How often the header occurs.
    """

    count: int = 0
    settings: dict[str, str] = field(default_factory=dict)
    warm_up: int | None = None
    tables: int = 0

    @property
    def by_stan(self) -> bool:
        stans = ("stan_version_major", "num_samples", "max_depth")
        method = self.settings.get("method") in (*_NO_DRAWS, *_APPROXIMATE, "sample")
        return method or self.warm_up is not None or not self.settings.keys().isdisjoint(stans)

    def number(self, *keys: str) -> int | None:
        texts = (self.settings.get(key, "") for key in keys)
        return next((int(text) for text in texts if re.fullmatch("[0-9]{1,18}", text)), None)

    def saved(self, *keys: str) -> int | None:
        """Return how many of some iterations are left after thinning."""
        iterations = self.number(*keys)
        return None if iterations is None else -(-iterations // (self.number("thin") or 1))


@contextmanager
def uncommented(file: TableFile) -> Iterator[tuple[TableFile, Comments]]:
    """Yield a copy with blank lines for comments, so that a message names the right line."""
    comments, header, last, rows = Comments(), "", "", 0
    with TemporaryDirectory(prefix="twinbayes-") as folder:
        path = Path(folder, "draws.csv")
        with file.open_text() as (text, _), path.open("w", encoding="utf-8") as copy:
            top = with_commented_header([*islice(text, SAMPLE_ROWS)])
            # An empty cell alone in its row would be skipped as an empty row.
            missing = {'""\n': "NA\n"} if lone_column(top) else {}
            for written in chain(top, text):
                line = missing.get(written, written)
                if not COMMENT.match(line):
                    if not header and '"' not in line:
                        line = _BARE_ENTRY.sub(r'"\g<0>"', line)
                    copy.write(line)
                    if not _CELL.search(line):
                        continue
                    # A title, or Excel's sep= line, may stand above Stan's header.
                    if not header or (_DENSITY in line and _DENSITY not in header):
                        header, rows, comments.tables = line, 0, 0
                    rows += 1
                    last = line
                    comments.tables += line == header
                    continue
                copy.write("\n")
                comments.count += 1
                if _WARMED_UP in line:
                    comments.warm_up = max(rows - 1, 0)
                elif setting := _SETTING.match(line):
                    comments.settings.setdefault(setting[1], setting[2])
        method = comments.settings.get("method", "")
        if method in _NO_DRAWS:
            raise InputError(
                f"{file.source} is the output of Stan's {method}, which gives "
                f"{_NO_DRAWS[method]} and no draws; run sample"
            )
        options = replace(options_for(file.options, header, last, top), encoding="utf-8")
        yield replace(file, path=path, options=options), comments


def chain_of(sheet: pd.DataFrame, comments: Comments, notes: list[str]) -> pd.DataFrame:
    """Return the rows that are draws."""
    source, method = sheet.index.name, comments.settings.get("method", "sample")
    if comments.tables > 1:
        raise InputError(f"{source} is several of Stan's files joined; give each on its own")
    sheet = sheet.drop(columns=ROW_NAMES, errors="ignore")
    names = [name for name in sheet if not name.endswith("__")]
    if names and all(f"{mark}_{names[0]}" in names for mark in "pg") and len(names) % 3 == 0:
        raise InputError(
            f"{source} is Stan's diagnostic file, whose values are unconstrained; "
            "give the output file"
        )
    if method in _APPROXIMATE:
        notes.append(f"these draws are from Stan's {method}, which only approximates a posterior")
    if method == "variational":
        # The first row is the approximation's mean.
        sheet = sheet.iloc[1:]
    elif skipped := _warm_up_rows(comments):
        sheet = sheet.iloc[skipped:]
        notes.append(f"the {skipped:,} saved warm-up draws of each chain were left out")
    if not len(sheet):
        raise InputError(f"there are no draws in {source}, apart from any warm-up")
    promised = comments.saved("num_samples") if method == "sample" else None
    if promised and len(sheet) != promised:
        notes.append(f"{source} has {len(sheet):,} draws, but its comments say {promised:,}")
    columns = {name: numbers(cells) for name, cells in sheet.items()}
    if "treedepth__" in columns and (limit := comments.number("max_depth", "max_treedepth")):
        columns["reached_max_treedepth"] = columns["treedepth__"] >= limit
    return pd.DataFrame(columns)


def _warm_up_rows(comments: Comments) -> int:
    if comments.warm_up is not None:
        return comments.warm_up
    # Without adaptation, no comment marks the end of the warm-up.
    settings = comments.settings
    if settings.get("save_warmup") in ("1", "true") and settings.get("algorithm") != "fixed_param":
        return comments.saved("num_warmup", "warmup") or 0
    return 0


def without_a_mean(sheet: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Know the output of `variational` by its first row, where its comments are lost."""
    if not all(name in sheet and sheet[name].iloc[0] == 0 for name in ("log_p__", "log_g__")):
        return sheet
    notes.append(
        f"{sheet.index.name}: the first row is the mean of Stan's variational, and no draw"
    )
    return sheet.iloc[1:] if len(sheet) > 1 else sheet

"""The options of every command that tests another sampler's draws."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from analytic.spec import InputError
from twinbayes.draws.files import DrawsFiles, matching
from twinbayes.tables.columns import ReadOptions

_FILE = (
    "Test these draws, and sample nothing: a table, CmdStan's CSV, CODA, netCDF or zarr. "
    "Repeat it, or quote a pattern."
)
_RENAME = "Give a variable of the draws the name that the check has for it; repeat it."


@dataclass(frozen=True, kw_only=True)
class DrawsFlags:
    draws_file: Annotated[list[Path] | None, Option(metavar="FILE", help=_FILE)] = None
    rename: Annotated[list[str] | None, Option(metavar="OLD=NEW", help=_RENAME)] = None

    def files(self, reading: ReadOptions) -> DrawsFiles:
        names: dict[str, str] = {}
        for text in self.rename or ():
            old, _, new = map(str.strip, text.partition("="))
            if not (old and new) or old in names:
                raise InputError(f"--rename {text!r} should read OLD=NEW, once for each variable")
            names[old] = new
        return DrawsFiles(self.draws_file or (), names, reading)

    def inputs(self) -> list[Path]:
        """Return the files that no output may replace."""
        return matching(self.draws_file or ())

"""The draws that a command line or a suite names. Nothing heavy is loaded until they are read."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from analytic.spec import InputError
from twinbayes.arguments import FilePath
from twinbayes.tables.columns import ReadOptions

if TYPE_CHECKING:
    from twinbayes.draws.spellings import Sought
    from validation.targets.stored_draws import StoredDraws

#: The check options that say how to sample.
SAMPLING = ("draws", "chains", "sampler", "form", "density_only")


def refuse_sampling(options: Mapping[str, object]) -> None:
    if given := [name for name in SAMPLING if options.get(name) not in (None, False)]:
        raise InputError(f"{given[0]} cannot apply, since the draws are given and none are sampled")


def matching(paths: Sequence[FilePath]) -> list[Path]:
    """Return the paths, and the files that they match as patterns."""
    patterns = [str(path) for path in paths if "\0" not in str(path)]
    matches = (match for pattern in patterns for match in glob.glob(pattern))  # noqa: PTH207
    return [*map(Path, paths), *map(Path, matches)]


@dataclass(frozen=True)
class DrawsFiles:
    """`rename` goes from a variable's name in the files to its name in the check."""

    paths: Sequence[FilePath] = ()
    rename: Mapping[str, str] = field(default_factory=dict)
    reading: ReadOptions = field(default_factory=ReadOptions)

    def given(self) -> bool:
        if self.rename and not self.paths:
            raise InputError("--rename is about draws, and there is no --draws-file")
        return bool(self.paths)

    def read(self, sought: "Sought") -> "StoredDraws":
        from twinbayes.draws.reading import read_draws

        return read_draws(self.paths, self.reading, sought, self.rename)

"""One or many tables, read as often as a fit needs."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any

from analytic.spec import InputError
from twinbayes.tables.columns import Chunk, Table
from twinbayes.tables.opening import DataPart
from validation.core.files import without_folders
from validation.core.settings import Progress, silent

# A table of up to this many chunks is parsed once and kept.
_KEPT_CHUNKS = 2

type Mapper = Callable[[Callable[[DataPart], Any], Sequence[DataPart]], Iterator[Any]]
type Adder[Total] = Callable[[Total, Total], Total]


def _total[Total](
    function: Callable[[Chunk], Total], add: Adder[Total], chunks: Iterable[Chunk]
) -> Total | None:
    """Add up `function` over the chunks, without their blank rows."""
    terms = (function(filled) for filled in map(Chunk.without_blanks, chunks) if filled.size)
    first = next(terms, None)
    return None if first is None else reduce(add, terms, first)


def _of_part(over: Callable[[Iterable[Chunk]], object], part: DataPart) -> tuple[object, Table]:
    """Return the total, and the table without its rows, which is small enough to send back."""
    return over(part.table.read()), replace(part.table, read=partial(iter, ()))


@dataclass(eq=False)
class Dataset:
    """The `parts` of a table, over whose chunks a function can be added up.

    A `mapper`, if given, runs a function on each part elsewhere, and yields the results in order.
    """

    parts: Sequence[DataPart]
    progress: Progress = silent
    mapper: Mapper | None = None
    notes: list[str] = field(default_factory=list)
    #: The columns of the parts that have been read, each with the first source that has it.
    sources: dict[str, str] = field(default_factory=dict)
    _kept: list[Chunk] | None = None

    @cached_property
    def first(self) -> Table:
        return self.parts[0].table

    def chunks(self, stage: str) -> Iterator[Chunk]:
        """Yield every chunk in order, in this process."""
        if self._kept is not None:
            yield from self._kept
            return
        kept, count = list[Chunk](), 0
        for number, part in enumerate(self.parts):
            for chunk in part.table.read():
                self.progress(stage, (number + chunk.done) / len(self.parts))
                count += 1
                kept = [*kept, chunk] if count <= _KEPT_CHUNKS else []
                yield chunk
            self._record(part.table)
        self._kept = kept if count <= _KEPT_CHUNKS else None

    def reduce[Total](
        self, stage: str, function: Callable[[Chunk], Total], add: Adder[Total] = operator.add
    ) -> Total:
        """Return the sum of `function` over all chunks, in their order."""
        over, total = partial(_total, function, add), None
        if self.mapper is None:
            total = over(self.chunks(stage))
        else:
            by_part = self.mapper(partial(_of_part, over), self.parts)
            for number, (more, table) in enumerate(by_part, start=1):
                self.progress(stage, number / len(self.parts))
                self._record(table)
                if more is not None:
                    total = more if total is None else add(total, more)
        if total is None:
            raise InputError(f"{self.first.source} has no rows")
        return total

    def _record(self, table: Table) -> None:
        self.sources = dict.fromkeys(table.names, table.source) | self.sources
        shared = [without_folders(note, [table.source]) for note in table.notes]
        self.notes += [note for note in shared if note not in self.notes]

"""One check of a suite, as plain data that can cross between processes."""

import re
from dataclasses import dataclass
from pathlib import Path

from twinbayes.draws.files import matching
from twinbayes.suite import user_function
from twinbayes.suite.entries import SuiteEntry, built_in
from twinbayes.suite.outcomes import Outcome, Wanted, outcome_of
from validation.result import Result


@dataclass(frozen=True)
class Job:
    """`time_limit` is in seconds. A check that has none runs in the process that is given it."""

    number: int
    name: str
    entry: SuiteEntry
    wanted: Wanted
    time_limit: float | None

    @property
    def inputs(self) -> list[Path]:
        """The files that the entry names."""
        names = [self.entry.get(key) for key in ("table", "network")]
        names.append(re.sub(r"(?<=\.py):\w+$", "", self.entry.get("model", "")))
        names.append(self.entry.get("function", "").rpartition(":")[0])
        if "family" not in self.entry:
            names.append(self.entry.get("data"))
        draws = matching(self.entry.get("draws_file", ()))
        return [*(Path(name) for name in names if name), *draws]

    def run(self) -> Outcome:
        return outcome_of(self.number, self.name, self._check, self.wanted, self.inputs)

    def _check(self) -> Result:
        if "function" in self.entry:
            return user_function.check(self.entry)
        return built_in(self.entry)()

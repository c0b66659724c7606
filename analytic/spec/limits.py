"""Sizes past which twinbayes refuses at once instead of exhausting the machine."""

from dataclasses import dataclass

from analytic.spec.errors import InputError


class TooManyCompletionsError(InputError):
    """Enumeration would pass its limit, so a caller may go on to an approximation."""


@dataclass(frozen=True)
class Limit:
    """At most `most` of `what`.

    `remedy` speaks of the model alone. Advice that names an option is the front's, by `code`.
    """

    code: str
    what: str
    most: int
    remedy: str = ""

    def enforce(self, size: float, where: str, error: type[InputError] = InputError) -> None:
        if size > self.most:
            shown = f"{size:,.0f}" if size < 10**15 else "more than 1e15"
            message = f"{where}: {shown} {self.what}, past the limit of {self.most:,}."
            raise error(f"{message} {self.remedy}".rstrip(), code=self.code)


TABLE_CELLS = Limit("table-cells", "table cells", 20_000_000, "Use fewer parents or fewer levels.")
_FEWER_NODES = "Ask about fewer nodes or observe more of them."
QUERY_CELLS = Limit("query-cells", "cells in one step of the query", 50_000_000, _FEWER_NODES)
SAMPLED_PARAMETERS = Limit("sampled-parameters", "parameters to sample", 25_000)
STORED_DRAWS = Limit("stored-draws", "sampled numbers (chains x draws x parameters)", 200_000_000)
COLUMNS = Limit("columns", "columns", 100_000)
LINE_LENGTH = Limit("line-length", "characters in one line", 10_000_000)
LEVELS = Limit("levels", "levels", 100_000)
WORDS = Limit("words", "distinct words", 2_000_000)
WHOLE_FILE_BYTES = Limit("whole-file-bytes", "bytes of a format that is read whole", 1_000_000_000)
PAIR_CELLS = Limit("pair-cells", "pair counts", 100_000_000)
AODE_FEATURES = Limit("aode-features", "features", 500)
SEARCHED_FEATURES = Limit("searched-features", "features", 300)
MERGED_ROWS = Limit("merged-rows", "table rows to merge", 3_000)
COMPLETED_TABLES = Limit("completed-tables", "tables (distinct completions x nodes)", 20_000)
HELD_CELLS = Limit("held-cells", "cells in distinct rows", 50_000_000)
ANSWER_CELLS = Limit("answer-cells", "probabilities in the answer", 1_000_000)
SUMMED_TERMS = Limit("summed-terms", "terms", 2_000_000)
_USE_FIT = "Use Baum-Welch or MCMC."
COMPLETED_PATHS = Limit("completed-paths", "distinct state paths", 5_000, _USE_FIT)
ENUMERATED_STEPS = Limit("enumerated-steps", "steps in sequences with hidden states", 200, _USE_FIT)
HYPOTHESES = Limit("hypotheses", "hypotheses", 200_000)

"""Sizes past which twinbayes refuses at once instead of exhausting the machine."""

from dataclasses import dataclass

from analytic.spec.errors import InputError


@dataclass(frozen=True)
class Limit:
    what: str
    most: int
    advice: str

    def enforce(self, size: float, where: str) -> None:
        if size > self.most:
            found = f"{size:,.0f}" if size < 10**15 else "more than 1e15"
            raise InputError(
                f"{where}: {found} {self.what}, past the limit of {self.most:,}. {self.advice}"
            )


TABLE_CELLS = Limit("table cells", 20_000_000, "Use fewer parents or fewer levels.")
QUERY_CELLS = Limit(
    "cells in one step of the query", 50_000_000, "Ask about fewer nodes or observe more of them."
)
SAMPLED_PARAMETERS = Limit(
    "parameters to sample", 25_000, "Use --density-only, which needs no sampling."
)
STORED_DRAWS = Limit(
    "sampled numbers (chains x draws x parameters)", 200_000_000, "Use fewer draws or chains."
)
COLUMNS = Limit("columns", 100_000, "Is the table transposed?")
LINE_LENGTH = Limit("characters in one line", 10_000_000, "Is this a table?")
LEVELS = Limit("levels", 100_000, "Leave the column out with --ignore.")
WORDS = Limit("distinct words", 2_000_000, "Leave the column out with --ignore.")
WHOLE_FILE_BYTES = Limit(
    "bytes of a format that is read whole", 1_000_000_000, "Save it as CSV or Parquet."
)
PAIR_CELLS = Limit("pair counts", 100_000_000, "Use fewer features, or naive or averaged.")
AODE_FEATURES = Limit("features", 500, "Use tan or averaged.")
SEARCHED_FEATURES = Limit("features", 300, "Use tan or kdb.")
MERGED_ROWS = Limit("table rows to merge", 3_000, "Use tan.")
COMPLETED_TABLES = Limit(
    "tables (distinct completions x nodes)", 20_000, "Use --method em or --method mcmc."
)
HELD_CELLS = Limit(
    "cells in distinct rows", 50_000_000, "Use --method counts and a structure such as tan."
)
ANSWER_CELLS = Limit("probabilities in the answer", 1_000_000, "Ask about fewer nodes.")
SUMMED_TERMS = Limit("terms", 2_000_000, "Use --method em to fit, or --method counts to validate.")
COMPLETED_PATHS = Limit("distinct state paths", 5_000, "Use Baum-Welch or MCMC.")
ENUMERATED_STEPS = Limit("steps in sequences with hidden states", 200, "Use Baum-Welch or MCMC.")
HYPOTHESES = Limit("hypotheses", 200_000, "Leave some columns out with --ignore.")

"""The answers that a derivation is judged by, and its true error against them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .operations import Array


@dataclass(frozen=True)
class Reference:
    log_evidence: float
    means: dict[str, Array]
    sds: dict[str, Array]

    @classmethod
    def of_result(cls, result: Any, names: list[str]) -> "Reference":
        """Read the same quantities from what `derive` returned."""
        means = {name: np.ravel(result.marginals[name].mean()) for name in names}
        sds = {name: np.ravel(result.marginals[name].std()) for name in names}
        return cls(float(result.log_evidence), means, sds)

    def worst_error(self, other: "Reference") -> tuple[float, str]:
        """Return the largest error of `other`, for moments in posterior sds, and what has it."""
        errors = {"log evidence": other.log_evidence - self.log_evidence}
        for name, sd in self.sds.items():
            for moment, found, true in (
                ("mean", other.means[name], self.means[name]),
                ("sd", other.sds[name], sd),
            ):
                for entry, error in enumerate((found - true) / sd):
                    errors[f"{moment} of {name}[{entry}]"] = error
        sizes = {what: np.inf if np.isnan(error) else abs(error) for what, error in errors.items()}
        worst = max(sizes, key=sizes.__getitem__)
        return float(sizes[worst]), worst

"""The answers that a derivation is judged by, and its true error against them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .operations import Array


@dataclass(frozen=True)
class Reference:
    """`entries` says which of a variable's it has, from their number."""

    log_evidence: float
    means: dict[str, Array]
    sds: dict[str, Array]
    entries: Callable[[int], Array] = np.arange

    def read(self, result: Any) -> "Reference":
        """Return the same quantities from what `derive` returned."""
        found = {name: result.marginals[name] for name in self.sds}
        means = {n: np.ravel(each.mean())[self.entries(each.size)] for n, each in found.items()}
        sds = {n: np.ravel(each.std())[self.entries(each.size)] for n, each in found.items()}
        return Reference(float(result.log_evidence), means, sds)

    def worst_error(self, other: "Reference", missing: float = np.inf) -> tuple[float, str]:
        """Return the largest error of `other`, for moments in posterior sds, and what has it."""
        errors = {"log evidence": other.log_evidence - self.log_evidence}
        for name, sd in self.sds.items():
            for moment, found, true in (
                ("mean", other.means[name], self.means[name]),
                ("sd", other.sds[name], sd),
            ):
                # An integer's error is stated in units of at least 1.
                for entry, error in enumerate((found - true) / (1 if name == "state" else sd)):
                    errors[f"{moment} of {name}[{entry}]"] = error
        sizes = {what: missing if np.isnan(error) else abs(error) for what, error in errors.items()}
        worst = max(sizes, key=sizes.__getitem__)
        return float(sizes[worst]), worst

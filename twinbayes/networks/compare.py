"""Compares structures by their evidence and by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from analytic.numerics.logspace import log_sum
from analytic.spec import MISSING, Array, InputError, Network, Rows
from twinbayes.networks import fit as fitting
from twinbayes.networks.design import numeric_prior
from twinbayes.networks.options import ModelOptions
from twinbayes.networks.record import learn
from twinbayes.networks.tally import HeldRows, all_rows
from twinbayes.tables.grids import Grid, as_html, as_text
from validation.core.settings import Progress, silent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DEFAULT_STRUCTURES = ("naive", "averaged", "tan")
_CALIBRATION_EDGES = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99])


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """A row for each structure. Scores are pooled over all held-out rows."""

    rows: list[dict[str, Any]]
    folds: int
    notes: Sequence[str]

    def _grid(self) -> Grid:
        best = max(
            (row["log_evidence"] for row in self.rows if row["log_evidence"] is not None), default=0
        )
        grid = [["structure", "accuracy", "log loss", "log evidence", "log Bayes factor", "method"]]
        for row in self.rows:
            evidence = row["log_evidence"]
            evidences = (
                ["-", "-"] if evidence is None else [f"{evidence:.2f}", f"{evidence - best:.2f}"]
            )
            grid.append(
                [
                    row["structure"],
                    f"{row['accuracy']:.4f}",
                    f"{row['log_loss']:.4f}",
                    *evidences,
                    row["method"],
                ]
            )
        return grid

    def __repr__(self) -> str:
        return as_text(self._grid())

    def _repr_html_(self) -> str:
        return as_html(f"{self.folds}-fold cross-validation", self._grid())

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Plot how often each structure was right against how sure it was."""
        from validation.output import figures, plots

        ax = figures.axes_or_new(ax, 3.8)
        ax.axline((0.5, 0.5), (1, 1), color="k", linewidth=0.6)
        for number, row in enumerate(self.rows):
            sure, right, size = np.array([list(point.values()) for point in row["calibration"]]).T
            colour = plots.COLOURS[number % len(plots.COLOURS)]
            ax.plot(sure, right, color=colour, linewidth=1, label=row["structure"])
            ax.scatter(sure, right, 6 + 120 * size / size.sum(), color=colour)
        ax.legend(frameon=False, loc="lower right")
        plots.finish(
            ax, "Calibration on held-out rows", "probability of the predicted class", "share right"
        )
        return ax


def compare(
    data: Any,
    *,
    structures: Sequence[str] = DEFAULT_STRUCTURES,
    folds: int = 10,
    shuffle: bool = True,
    progress: Progress = silent,
    **options: Any,
) -> Comparison:
    """Cross-validate each structure, learning it again in each fold.

    Without `shuffle`, a row's fold is its number modulo `folds`. With a ``network`` file, the
    structure ``"network"`` stands for it. `options` are the model options of `fit`.
    """
    if "structure" in options:
        raise InputError("compare takes --structures, a list")
    common = fitting.resolved(ModelOptions.of(options))
    names = list(
        dict.fromkeys(structures.split(",") if isinstance(structures, str) else structures)
    )
    names += ["network"] * (bool(common.network) and "network" not in names)
    each = {name: _options_for(name.strip(), common) for name in names}
    for name in set.intersection(*(set(own.unused()) for own in each.values())):
        raise InputError(f"none of these structures uses --{name.replace('_', '-')}")
    with fitting.open_data(data, common.reading, None, progress) as dataset:
        found = fitting.design(dataset, common)
        rows = all_rows(fitting.CodedSource(found.schema, dataset))
    if not 2 <= folds <= rows.size:
        raise InputError(f"folds must be from 2 to the number of rows, {rows.size}")
    order = (
        np.random.default_rng(common.seed).permutation(rows.size)
        if shuffle
        else np.arange(rows.size)
    )
    notes, table = [*dataset.notes, *found.notes], []
    for name, own in each.items():
        network = found.naive if own.network else _naive(found.naive)
        progress(f"Fitting {name}", None)
        own_notes: list[str] = []
        whole = learn(network, HeldRows(rows), own, own_notes)
        notes += [f"{name}: {note}" for note in own_notes]
        joints = np.empty((rows.size, len(network.classes)))
        for fold in range(folds):
            progress(f"Cross-validating {name}", fold / folds)
            held = order % folds == fold
            trained, (train, test) = _for_fold(network, rows.take(~held), rows.take(held), own)
            joints[held] = learn(trained, HeldRows(train), own, []).posterior.log_joint(test)
        evidence: dict[str, Any] = {"log_evidence": whole.log_evidence()}
        why = (
            {"log_evidence_reason": "this model has no exact evidence"}
            if evidence["log_evidence"] is None
            else {}
        )
        table.append(
            {
                "structure": name,
                **_scores(joints, rows, network.target),
                **evidence,
                **why,
                "method": whole.quality,
            }
        )
    if any(name.partition(":")[0] in ("tan", "kdb", "augmented", "context") for name in names):
        notes.append("a learned structure's evidence is optimistic, since the same rows chose it")
    return Comparison(table, folds, notes)


def _options_for(name: str, common: ModelOptions) -> ModelOptions:
    if name != "network":
        return replace(common, structure=name, network=None)
    if not common.network:
        raise InputError("the structure 'network' needs a --network file")
    return common


def _naive(network: Network) -> Network:
    states = {node.name: node.states for node in network.nodes if not node.hidden}
    leaves = tuple(replace(leaf, by_class=True) for leaf in network.leaves)
    return replace(Network.naive(states, network.target, network.prior), leaves=leaves)


def _for_fold(
    network: Network, train: Rows, test: Rows, options: ModelOptions
) -> tuple[Network, list[Rows]]:
    """Take the vocabulary and the numeric priors from the training rows alone."""
    leaves, parts = [], [dict(train.columns), dict(test.columns)]
    for leaf in network.leaves:
        column, seen = train.columns[leaf.name], train.shows(leaf.name)
        weights = None if train.weights is None else train.weights[seen]
        if not seen.any() or (weights is not None and not weights.any()):
            continue
        if leaf.kind == "text":
            used = np.unique(column.indices)
            leaf = replace(leaf, words=tuple(leaf.words[word] for word in used))
            for part in parts:
                part[leaf.name] = part[leaf.name][:, used]
        elif leaf.kind == "numeric" and leaf.name not in options.numeric_prior:
            mean = float(np.average(column[seen], weights=weights))
            leaf = replace(
                leaf,
                prior=numeric_prior(
                    mean, float(np.average((column[seen] - mean) ** 2, weights=weights))
                ),
            )
        leaves.append(leaf)
    rows = [replace(own, columns=part) for own, part in zip((train, test), parts, strict=True)]
    return replace(network, leaves=tuple(leaves)), rows


def _scores(joints: Array, rows: Rows, target: str) -> dict[str, Any]:
    weights = np.ones(rows.size) if rows.weights is None else rows.weights
    scored = (rows.codes(target) != MISSING) & (weights > 0)
    if not scored.any():
        raise InputError("no row has a label to score")
    labels, joints, weights = rows.codes(target)[scored], joints[scored], weights[scored]
    with np.errstate(invalid="ignore"):
        logs = np.nan_to_num(joints - log_sum(joints)[:, None], nan=-np.inf, neginf=-np.inf)
    right, sure = (
        (logs.argmax(axis=1) == labels) & np.isfinite(logs.max(axis=1)),
        np.exp(logs.max(axis=1)),
    )
    bins = np.searchsorted(_CALIBRATION_EDGES, sure)
    size, *sums = (np.bincount(bins, weights * values) for values in (1, sure, right))
    return {
        "accuracy": float(np.average(right, weights=weights)),
        "log_loss": float(-np.average(logs[np.arange(len(labels)), labels], weights=weights)),
        "calibration": [
            {
                "probability": sums[0][k] / size[k],
                "share_right": sums[1][k] / size[k],
                "rows": size[k],
            }
            for k in np.flatnonzero(size)
        ],
    }

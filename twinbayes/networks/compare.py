"""Compares structures by their evidence and by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from analytic.families.statistics import Scatter
from analytic.networks.structures import AS_WRITTEN, COMPARED_BY_DEFAULT
from analytic.numerics.logspace import log_sum
from analytic.spec import MISSING, Array, InputError, Network, Rows
from twinbayes._public import public
from twinbayes.arguments import TableData
from twinbayes.networks.design import numeric_prior
from twinbayes.networks.fit import fit_rows, read_all
from twinbayes.networks.options import FitKeywords, ModelOptions, flag
from twinbayes.tables.grids import Grid, as_html, as_text
from validation.core.settings import Progress, silent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CALIBRATION_EDGES = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99])


@dataclass(frozen=True, eq=False, repr=False)
class StructureComparison:
    """A row for each structure. Scores are pooled over all held-out rows."""

    rows: list[dict[str, Any]]
    folds: int
    notes: Sequence[str]

    def _grid(self) -> Grid:
        evidences = [row["log_evidence"] for row in self.rows]
        best = max((evidence for evidence in evidences if evidence is not None), default=0)
        grid = [["structure", "accuracy", "log loss", "log evidence", "log Bayes factor", "method"]]
        for row, evidence in zip(self.rows, evidences, strict=True):
            scores = [f"{row[key]:.4f}" for key in ("accuracy", "log_loss")]
            logs = ["-", "-"] if evidence is None else [f"{evidence:.2f}", f"{evidence - best:.2f}"]
            grid.append([row["structure"], *scores, *logs, row["method"]])
        return grid

    def __repr__(self) -> str:
        return as_text(self._grid())

    def _repr_html_(self) -> str:
        return as_html(f"{self.folds}-fold cross-validation", self._grid())

    @public
    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Plot how often each structure was right against how sure it was."""
        from validation.output.plotting import figures, style

        ax = figures.axes_or_new(ax, 3.8)
        ax.axline((0.5, 0.5), (1, 1), color="k", linewidth=0.6)
        for number, row in enumerate(self.rows):
            sure, right, size = np.array([list(point.values()) for point in row["calibration"]]).T
            colour = style.OKABE_ITO[number % len(style.OKABE_ITO)]
            ax.plot(sure, right, color=colour, linewidth=1, label=row["structure"])
            ax.scatter(sure, right, 6 + 120 * size / size.sum(), color=colour)
        title = "Calibration on held-out rows"
        style.finish(ax, "probability of the predicted class", "share right", title)
        ax.legend(frameon=False, loc="lower right")
        return ax


@public
def compare(
    data: TableData,
    *,
    structures: Sequence[str] = COMPARED_BY_DEFAULT,
    folds: int = 10,
    shuffle: bool = True,
    progress: Progress = silent,
    **options: Unpack[FitKeywords],
) -> StructureComparison:
    """Cross-validate each structure, learning it again in each fold.

    Parameters
    ----------
    data
        A DataFrame or a table file.
    structures
        Their names. With a ``network`` file, ``"network"`` stands for it, and is always compared.
    folds, shuffle
        Without `shuffle`, a row's fold is its number modulo `folds`.
    progress
        Called with the current stage and, if known, the fraction of it that is done.
    **options
        The model options of `fit`. ``structure`` applies only to a ``network`` file.

    Returns
    -------
    StructureComparison
        Its ``rows`` hold each structure's accuracy, log loss, calibration and log evidence.

    Examples
    --------
    >>> import pandas as pd, twinbayes
    >>> table = pd.DataFrame({"sky": ["sun", "rain"] * 6, "play": ["yes", "no"] * 6})
    >>> compared = twinbayes.compare(table, target="play", structures=["naive"], folds=3)
    >>> compared.rows[0]["accuracy"]
    1.0
    """
    common = ModelOptions.of(options)
    candidates = _candidates(structures, common)
    design, rows = read_all(data, common, progress)
    if not 2 <= folds <= rows.size:
        raise InputError(f"folds must be from 2 to the number of rows, {rows.size}")
    rng = np.random.default_rng(common.seed)
    order = rng.permutation(rows.size) if shuffle else np.arange(rows.size)
    notes, table, optimistic = design.notes, [], False
    if options.get("structure") and not common.network:
        notes.append("structure was not used; name the ones to compare in structures")
    for name, candidate in candidates.items():
        network = design.network if candidate.network else _naive(design.network)
        progress(f"Fitting {name}", None)
        whole, fit_notes = fit_rows(network, rows, candidate)
        notes += [f"{name}: {note}" for note in fit_notes]
        joints = np.empty((rows.size, len(network.classes)))
        for fold in range(folds):
            progress(f"Cross-validating {name}", fold / folds)
            held = order % folds == fold
            joints[held] = _held_out_joints(network, rows, held, candidate)
        row = {"structure": name, **_scores(joints, rows, network.target)}
        row["log_evidence"] = whole.log_evidence()
        if row["log_evidence"] is None:
            row["log_evidence_reason"] = "this model has no exact evidence"
        elif whole.traits.chosen_from_data:
            optimistic = True
        table.append(row | {"method": whole.quality})
    if optimistic:
        notes.append("a learned structure's evidence is optimistic, since the same rows chose it")
    return StructureComparison(table, folds, notes)


def _candidates(structures: Sequence[str], common: ModelOptions) -> dict[str, ModelOptions]:
    """Return the options for each structure."""
    names = structures.split(",") if isinstance(structures, str) else structures
    candidates = {}
    for name in [*names, AS_WRITTEN] if common.network else names:
        if name.strip() != AS_WRITTEN:
            candidates[name] = replace(common, structure=name.strip(), network=None)
        elif common.network:
            candidates[name] = common
        else:
            raise InputError(f"the structure {AS_WRITTEN!r} needs a --network file")
    if unused := set.intersection(*(set(options.unused()) for options in candidates.values())):
        raise InputError(f"none of these structures uses {flag(min(unused))}")
    return candidates


def _naive(network: Network) -> Network:
    states = {node.name: node.states for node in network.nodes if not node.hidden}
    leaves = tuple(replace(leaf, by_class=True) for leaf in network.leaves)
    return replace(Network.naive(states, network.target, network.prior), leaves=leaves)


def _held_out_joints(network: Network, rows: Rows, held: Array, options: ModelOptions) -> Array:
    """Predict the rows `held`. The others alone give the fit, its vocabulary and numeric priors."""
    leaves, columns = [], dict(rows.columns)
    for leaf in network.leaves:
        seen = rows.shows(leaf.name) & ~held
        values, weights = columns[leaf.name][seen], rows.frequencies[seen]
        if not weights.any():
            continue
        if leaf.kind == "numeric":
            moments = Scatter.of(values[:, None], weights)
            leaf = replace(leaf, prior=numeric_prior(leaf.name, moments, options))
        elif leaf.kind == "text":
            used = np.unique(values.indices)
            leaf = replace(leaf, words=tuple(leaf.words[word] for word in used))
            columns[leaf.name] = columns[leaf.name][:, used]
        leaves.append(leaf)
    rows = replace(rows, columns=columns)
    fit, _ = fit_rows(replace(network, leaves=tuple(leaves)), rows.take(~held), options)
    return fit.posterior.log_joint(rows.take(held))


def _scores(joints: Array, rows: Rows, target: str) -> dict[str, object]:
    scored = (rows.codes(target) != MISSING) & (rows.frequencies > 0)
    if not scored.any():
        raise InputError("no row has a label to score")
    labels, joints, weights = rows.codes(target)[scored], joints[scored], rows.frequencies[scored]
    with np.errstate(invalid="ignore"):
        logs = np.nan_to_num(joints - log_sum(joints)[:, None], nan=-np.inf, neginf=-np.inf)
    right = (logs.argmax(axis=1) == labels) & np.isfinite(logs.max(axis=1))
    sure = np.exp(logs.max(axis=1))
    bins = np.searchsorted(_CALIBRATION_EDGES, sure)
    totals = (np.bincount(bins, weights * values) for values in (1, sure, right))
    return {
        "accuracy": float(np.average(right, weights=weights)),
        "log_loss": float(-np.average(logs[np.arange(len(labels)), labels], weights=weights)),
        "calibration": [
            {"probability": expected / size, "share_right": hits / size, "rows": size}
            for size, expected, hits in zip(*totals, strict=True)
            if size
        ],
    }

"""A model's tables and odds ratios with their intervals, as data and as text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import islice, product, repeat
from typing import Any

import numpy as np

from analytic.distributions.dirichlet import mean_and_interval
from analytic.networks import intervals
from analytic.networks.averaged import AveragedPosterior
from analytic.networks.classifier import Posterior, SingleNetwork
from analytic.numerics.intervals import tails
from analytic.spec import Leaf, Node
from twinbayes.networks.record import ModelRecord
from twinbayes.tables.grids import Grid, as_html, as_text

FORMAT = 1
_MOST_ODDS_RATIOS = 500
_MOST_ROWS_PRINTED, _MOST_PRINTED = 40, 30

# A condition, a state or parameter, and its centre with any low and high end.
type Line = tuple[str, str, Iterable[float]]
# One line of a table, as the JSON holds it.
type Entry = dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Description:
    """What ``twinbayes show`` prints. Intervals are equal-tailed, at `level`."""

    model: ModelRecord
    level: float = 0.95

    def __post_init__(self) -> None:
        tails(self.level)

    @cached_property
    def _posterior(self) -> Posterior:
        """An ensemble has no tables of its own, so it shows a summary of its members'."""
        fit = self.model.fit
        return fit.summary if fit.traits.is_ensemble else fit.posterior

    @property
    def _has_intervals(self) -> bool:
        return self.model.network.prior.rule != "ml" and self.model.fit.solver != "em"

    def _table(self, node: Node) -> Iterator[Line]:
        if node.fixed is not None:
            summary = np.array([node.fixed])
        elif self._has_intervals:
            cells = intervals.cell_posteriors(self._posterior, node.name)
            summary = mean_and_interval(cells, self.level)
        else:
            assert isinstance(self._posterior, SingleNetwork)
            summary = self._posterior.tables.probabilities[node.name][None]
        for row, given in enumerate(self.model.network.row_labels(node)):
            yield from zip(repeat(given), node.states, summary[:, row].T, strict=False)

    def _leaf(self, leaf: Leaf) -> Iterator[Line]:
        """Yield the parameters of numbers and counts, and a text's most distinctive words."""
        conditions = self.model.network.row_labels(self.model.network.leaf_as_node(leaf))
        if leaf.words:
            words, cells = intervals.distinctive_words(self._posterior, leaf.name)
            summary = mean_and_interval(cells, self.level)
            for row, given in enumerate(conditions if len(words) > 1 else [""]):
                spelled = (leaf.words[word] for word in words[row])
                yield from zip(repeat(given), spelled, summary[:, row].T, strict=False)
            return
        for row, given in enumerate(conditions):
            quantiles = intervals.leaf_quantiles(self._posterior, leaf.name, row, self.level)
            for name, (low, median, high) in quantiles.items():
                yield given, name, (median, low, high)

    def _entries(self, variable: Node | Leaf) -> list[Entry]:
        lines = self._table(variable) if isinstance(variable, Node) else self._leaf(variable)
        centre = "mean" if isinstance(variable, Node) or variable.words else "median"
        keys = ("given", "state", centre, *(("low", "high") if self._has_intervals else ()))
        return [dict(zip(keys, (given, state, *x), strict=False)) for given, state, x in lines]

    def _odds_ratios(self, variables: Sequence[Node | Leaf]) -> Iterator[Entry]:
        """Compare each class with the first, for each state against the other states."""
        classes, posterior = self.model.classes, self._posterior
        for node in variables if self._has_intervals else ():
            if not (isinstance(node, Node) and intervals.has_odds_ratios(posterior, node)):
                continue
            # Of two states, the first one's ratio is only the inverse of the second's.
            states = [1] if len(node.states) == 2 else range(len(node.states))
            for state, row in product(states, range(1, len(classes))):
                ratio = intervals.odds_ratio(posterior, node.name, state, row, self.level)
                names = {"feature": node.name, "state": node.states[state], "class": classes[row]}
                yield names | {"against": classes[0]} | asdict(ratio)

    @property
    def warnings(self) -> list[str]:
        model, fit = self.model, self.model.fit
        if fit.traits.is_ensemble:
            shared = "these are the arcs and tables that its members share"
            lines = [f"{fit.structure.upper()} has no single graph: {shared}"]
        else:
            lines = [
                f"{first!r} and {second!r} share {share:.0%} of their information given the class, "
                "so it is counted twice; try --structure tan, or --ignore one"
                for first, second, share in model.counted_twice
            ]
        if fit.solver == "em":
            lines.append("EM gives estimates without intervals; for those, see --method")
        elif any(node.hidden for node in model.network.nodes):
            lines.append("hidden states can swap labels, so tables that involve them are blurred")
        return lines

    def to_dict(self) -> dict[str, Any]:
        model, rows = self.model, self.model.fit.tally.rows
        content = {
            "format": FORMAT,
            "target": model.schema.target,
            "classes": model.classes,
            "structure": model.fit.structure,
            "prior": str(model.network.prior),
            "method": model.method,
            "solver": model.fit.solver,
            "rows": int(rows) if rows % 1 == 0 else rows,
            "log_evidence": model.log_evidence,
            "arcs": [list(arc) for arc in model.network.arcs],
            "kinds": {name: model.schema.variable(name).kind for name in model.schema.features},
        }
        if content["log_evidence"] is None:
            content["log_evidence_reason"] = self._why_no_evidence()
        if isinstance(posterior := model.posterior, AveragedPosterior):
            content["arc_posterior"] = posterior.arc_posterior
            content["map_features"] = posterior.map_features
        return content | {
            "level": self.level,
            "tables": {v.name: self._entries(v) for v in model.network.variables},
            "odds_ratios": [*islice(self._odds_ratios(model.network.features), _MOST_ODDS_RATIOS)],
            "counted_twice": model.counted_twice,
            "warnings": self.warnings,
        }

    def _why_no_evidence(self) -> str:
        if self.model.method == "approximate":
            return "the fit is approximate"
        if not self._has_intervals:
            return "maximum likelihood has no prior"
        return f"{self.model.fit.structure.upper()} has none"

    def _sections(self, only: tuple[str, ...]) -> Iterator[tuple[str, Grid]]:
        model, evidence = self.model, self.model.log_evidence
        spelled = f"none; {self._why_no_evidence()}" if evidence is None else f"{evidence:.6f}"
        yield f"{model} ({model.method})", []
        yield f"Log evidence: {spelled}", []
        yield from ((f"Warning: {warning}", []) for warning in self.warnings)
        named = [model.network.variable(name) for name in only]
        variables = named or model.network.variables[:_MOST_PRINTED]
        yield "Network", self._drawing({variable.name for variable in variables})
        interval = f"{self.level:.4g}" if self.level * 100 % 1 else f"{self.level:.0%}"
        for variable in variables:
            entries = self._entries(variable)
            shown = entries if only else entries[:_MOST_ROWS_PRINTED]
            centre = "mean" if "mean" in entries[0] else "median"
            grid = [["given", variable.name, centre, f"{interval} credible interval"]]
            grid += [[e["given"], e["state"], f"{e[centre]:.4g}", _ends(e)] for e in shown]
            cut = f" (the first {len(shown)} of {len(entries):,}; see --node)"
            yield variable.name + (cut if len(shown) < len(entries) else ""), grid
        most = None if only else _MOST_ROWS_PRINTED
        if ratios := list(islice(self._odds_ratios(named or model.network.features), most)):
            grid = [["state", "class", "median", f"{interval} credible interval"]]
            for e in ratios:
                state = f"{e['feature']}={e['state']}"
                grid.append([state, e["class"], f"{e['median']:.3g}", _ends(e, 3)])
            cut = " (the first ones; see --node)" if len(ratios) == most else ""
            yield f"Odds ratios against the class {model.classes[0]}{cut}", grid
        if not only and (rest := len(model.network.variables) - len(variables)):
            yield f"... and {rest:,} more variables; see --node and --json", []

    def _drawing(self, names: set[str]) -> Grid:
        graph, grid = self.model.graph, [["node", "parents", ""]]
        for name in filter(names.__contains__, graph.nodes):
            parents = {parent: p for (parent, child), p in graph.arcs.items() if child == name}
            shade = ""
            if self.model.fit.arc_priors is not None and parents:
                p = parents[graph.target]
                shade = f"{'#' * round(10 * p):.<10} {p:.3f}"
                grid[0][2] = "arc posterior"
            grid.append([name, f"<- {', '.join(parents)}" if parents else "", shade])
        return grid

    def text(self, *only: str) -> str:
        """Return the description; of the nodes in `only`, in full, if any are named."""
        blocks = ([as_text([[title]]), as_text(grid, "  ")] for title, grid in self._sections(only))
        return "\n\n".join("\n".join(filter(None, block)) for block in blocks)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return "".join(as_html(*section) for section in self._sections(()))


def _ends(entry: Entry, digits: int = 4) -> str:
    return f"{entry['low']:.{digits}g} to {entry['high']:.{digits}g}" if "low" in entry else ""

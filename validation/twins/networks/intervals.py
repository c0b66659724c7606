"""Checks what ``show`` prints: the intervals of tables and leaves, and the odds ratios."""

from itertools import chain

import numpy as np
from scipy import stats

from analytic.networks import intervals
from analytic.networks.classifier import Posterior
from analytic.spec import Array, Node
from validation.core.check import Check
from validation.twins import answers
from validation.twins.answers import INVERSION, LEVEL, ROUNDING, TAILS, Coverage, spaced
from validation.twins.networks.proven import Proven
from validation.twins.networks.variables import MeasurePair, TextPair
from validation.twins.tables import LOG_UNDERFLOW, draw_log_dirichlet

_MOST_TABLES, _MOST_LEAVES, _MOST_ROWS, _MOST_RATIOS = 8, 2, 2, 4
# A mixture of more parts than this is slow to invert, and fewer of its tables are checked.
_MANY_PARTS, _TABLES_OF_MANY_PARTS = 500, 2
# The closed form stands 300 points for each of two Betas, and each CDF is then off by 1/600.
_GRID_ERROR = 1 / 300 + 1 / 300**2
# Past this a float no longer counts by ones, and SciPy's Beta functions fail.
_MOST_COUNT = 2**53
_STRIPS = 1000
# Stands for the log of an end that has overflowed, and can be added to an infinite edge.
_FAR = 1e300


def add_intervals(
    coverage: Coverage, shown: Posterior, proven: Proven, rng: np.random.Generator
) -> None:
    """Check a sample of the numbers that ``show`` prints for the posterior `shown`."""
    largest = {n: weights.max() for n, weights in proven.parts[0].weights.items()}
    nodes, checks = [n for n in proven.network.uncertain if largest[n.name] <= _MOST_COUNT], []
    if len(nodes) < len(proven.network.uncertain):
        coverage.unchecked.append("the intervals of tables with counts past 2**53")
    most = _MOST_TABLES if len(proven.parts) <= _MANY_PARTS else _TABLES_OF_MANY_PARTS
    for node in (nodes[k] for k in spaced(len(nodes), most)):
        shares, weights = proven.shares(node.name), proven.weights(node.name)
        cells = answers.sampled_cells(shares, weights)
        claimed = intervals.cell_posteriors(shown, node.name).take(cells)
        checks += answers.cell_checks(node.name, claimed, cells, shares, weights, proven.noise)
    by_kind: dict[type, list[str]] = {}
    for leaf in proven.network.leaves:
        by_kind.setdefault(type(proven.pairs[leaf.name]), []).append(leaf.name)
    for name in chain.from_iterable(names[:_MOST_LEAVES] for names in by_kind.values()):
        pair = proven.pairs[name]
        if isinstance(pair, TextPair):
            checks += _word_checks(shown, proven, pair)
        elif isinstance(pair, MeasurePair):
            checks += _measure_checks(shown, proven, pair)
    if checks:
        coverage.add("intervals", checks)
    compared = [node for node in nodes if intervals.has_odds_ratios(shown, node)]
    if compared:
        nodes_checked = [compared[k] for k in spaced(len(compared), _MOST_RATIOS)]
        checks = [c for node in nodes_checked for c in _odds_checks(shown, proven, node, rng)]
        coverage.add("odds ratios", checks)


def _word_checks(shown: Posterior, proven: Proven, text: TextPair) -> list[Check]:
    """Words are shown for the likeliest part alone; in a tie, for either."""
    if text.model.is_constant:
        return []
    words, claimed = intervals.telling_words(shown, text.name)
    tables = [text.weights(part) for part in proven.parts]
    fits = np.array([len(table) == len(words) for table in tables])
    weights = tables[np.argmax(proven.shares(text.name) + fits * (proven.noise + ROUNDING))]
    if len(weights) != len(words):
        detail = "the words are shown for the less likely of the structures"
        return [answers.outcome(f"intervals of {text.name}", "density", False, detail)]
    chosen = answers.sampled_cells(np.ones(1), words[None])
    cells = (words + weights.shape[1] * np.arange(len(words))[:, None]).ravel()[chosen]
    return answers.cell_checks(text.name, claimed.take(chosen), cells, np.ones(1), weights[None])


def _measure_checks(shown: Posterior, proven: Proven, pair: MeasurePair) -> list[Check]:
    checks, shares = [], proven.shares(pair.name)
    for row in spaced(pair.model.shape[0], _MOST_ROWS):
        claimed = intervals.leaf_quantiles(shown, pair.name, row, LEVEL)
        by_part = [pair.marginals(part, row) for part in proven.parts]
        for role in pair.model.roles:
            dists = [marginals[role] for marginals in by_part]

            def below(ends: Array, dists: list[stats.rv_continuous] = dists) -> tuple[Array, Array]:
                step = 4 * np.spacing(abs(ends))
                least, most = (
                    np.tensordot(shares, [dist.cdf(x) for dist in dists], 1)
                    for x in (ends - step, ends + step)
                )
                return least, most

            label, allowed = f"{role}({pair.label(row)})", INVERSION + proven.noise
            name, ends = f"interval of {label}", claimed[role][:, None]
            checks.append(answers.quantile_check(name, [label], ends, TAILS, below, allowed))
    return checks


def _odds_checks(
    shown: Posterior, proven: Proven, node: Node, rng: np.random.Generator
) -> list[Check]:
    """Check one state's odds under one class against its odds under the first.

    Only the first part has a row for each class; under the other, the ratio is 1.
    """
    share, weights = proven.shares(node.name)[0], proven.parts[0].weights[node.name]
    row, state = int(rng.integers(1, len(weights))), int(rng.integers(len(node.states)))
    (a, b), (c, d) = ((w[state], np.delete(w, state).sum()) for w in weights[[row, 0]])
    ratio = intervals.odds_ratio(shown, node.name, state, row, LEVEL)
    # Any strips of the second logit bound the integral of the first's CDF from both sides.
    logs = draw_log_dirichlet(np.tile([c, d], (_STRIPS, 1)), rng)
    edges = np.r_[-np.inf, np.sort(logs[:, 0] - logs[:, 1]), np.inf]
    strips = np.diff(answers.logit_cdf(c, d, edges))

    def below(ends: Array) -> tuple[Array, Array]:
        logs = answers.clipped_log(ends)
        low = np.where(logs > LOG_UNDERFLOW, logs - answers.LOGIT_ERROR, -_FAR)
        high = np.where(logs < -LOG_UNDERFLOW, logs + answers.LOGIT_ERROR, _FAR)
        least = answers.logit_cdf(a, b, low[..., None] + edges[:-1]) @ strips
        most = answers.logit_cdf(a, b, high[..., None] + edges[1:]) @ strips
        return share * least + (1 - share) * (low > 0), share * most + (1 - share) * (high >= 0)

    label = f"{node.name}={node.states[state]} in {proven.network.classes[row]}"
    ends, allowed = (
        np.array([[ratio.low], [ratio.median], [ratio.high]]),
        _GRID_ERROR + 2 * INVERSION + proven.noise,
    )
    # A logit of a Beta is the difference of the logs of two Gammas.
    means, variances = stats.loggamma.stats([a, b, c, d])
    mean, variance = means @ [1, -1, -1, 1], variances.sum()
    moments = np.array([share * mean, share * (variance + (1 - share) * mean**2)])
    sizes = np.array([abs(means).sum(), variance + abs(mean) * abs(means).sum()])
    return [
        answers.quantile_check(
            f"odds ratio of {label}", ["the ratio"], ends, TAILS, below, allowed
        ),
        answers.equal_check(
            f"mean and variance of the log odds ratio of {label}",
            [ratio.log_mean, ratio.log_sd**2],
            moments,
            (ROUNDING + 2 * proven.noise) * sizes,
            "density",
        ),
    ]

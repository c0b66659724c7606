"""Checks what ``show`` prints: the intervals of tables and leaves, and the odds ratios.

The closed form inverts a CDF. PyMC's side only evaluates one, at the ends that are claimed.
"""

from collections import Counter

import numpy as np
from scipy import stats

from analytic.networks import intervals
from analytic.networks.classifier import Posterior
from analytic.spec import Node
from models.networks.variables import MeasureModel
from models.tables import draw_log_dirichlet
from validation.core.check import Check
from validation.twins import answers
from validation.twins.answers import INVERSION, LEVEL, LOG_UNDERFLOW, ROUNDING, TAILS, spaced
from validation.twins.networks.proven import ProvenPosterior
from validation.twins.tables import DirichletMixture, logit_cdf

# How many tables, leaves of each kind, rows of a leaf and odds ratios are checked.
_MOST_TABLES, _MOST_LEAVES, _MOST_ROWS, _MOST_RATIOS = 8, 2, 2, 4
# A mixture of more parts than this is slow to invert, and fewer of its tables are checked.
_MANY_PARTS, _TABLES_OF_MANY_PARTS = 500, 2
# The closed form replaces each of two Betas by 300 points, so each CDF is off by up to 1/600.
_GRID_ERROR = 1 / 300 + 1 / 300**2
# Past this a float no longer counts by ones, and SciPy's Beta functions fail.
_MOST_COUNT = 2**53
# The intervals of a Riemann sum that bounds an odds ratio's CDF.
_STRIPS = 1000
# Stands for the log of an end that has overflowed, and can be added to an infinite edge.
_FAR = 1e300


def interval_checks(
    shown: Posterior, proven: ProvenPosterior, rng: np.random.Generator
) -> answers.Coverage:
    """Check a sample of the numbers that ``show`` prints for the posterior `shown`."""
    largest = {n: weights.max() for n, weights in proven.parts[0].weights.items()}
    nodes, checks = [n for n in proven.network.uncertain if largest[n.name] <= _MOST_COUNT], []
    most = _MOST_TABLES if len(proven.parts) <= _MANY_PARTS else _TABLES_OF_MANY_PARTS
    for name in (nodes[k].name for k in spaced(len(nodes), most)):
        table = DirichletMixture(proven.shares(name), proven.stacked(name))
        cells = table.sampled_cells()
        claimed = intervals.cell_posteriors(shown, name).take(cells)
        checks += table.interval_checks(name, cells, claimed, proven.noise)
    so_far = Counter[type]()
    for name, leaf in proven.leaves.items():
        so_far[type(leaf)] += 1
        if so_far[type(leaf)] > _MOST_LEAVES:
            continue
        if isinstance(leaf, MeasureModel):
            checks += _measure_checks(shown, proven, leaf)
        elif len(leaf.node.states) > 1:
            checks += _word_checks(shown, proven, name)
    coverage = {"intervals": checks} if checks else {}
    if len(nodes) < len(proven.network.uncertain):
        coverage["the intervals of tables with counts past 2**53"] = []
    compared = [node for node in nodes if intervals.has_odds_ratios(shown, node)]
    for k in spaced(len(compared), _MOST_RATIOS):
        coverage.setdefault("odds ratios", []).extend(_odds_checks(shown, proven, compared[k], rng))
    return coverage


def _word_checks(shown: Posterior, proven: ProvenPosterior, name: str) -> list[Check]:
    """Check a text's intervals, which are shown for the likeliest part, or in a tie for either."""
    (words, claimed), tables = intervals.distinctive_words(shown, name), proven.by_part(name)
    fits = np.array([len(table) == len(words) for table in tables])
    weights = tables[np.argmax(proven.shares(name) + fits * (proven.noise + ROUNDING))]
    if len(weights) != len(words):
        detail = "the words are shown for the less likely of the structures"
        return [answers.outcome(f"intervals of {name}", "density", False, detail)]
    chosen = DirichletMixture.of(words).sampled_cells()
    cells = (words + weights.shape[1] * np.arange(len(words))[:, None]).ravel()[chosen]
    return DirichletMixture.of(weights).interval_checks(name, cells, claimed.take(chosen))


def _measure_checks(shown: Posterior, proven: ProvenPosterior, leaf: MeasureModel) -> list[Check]:
    """Check the median and the interval of a numeric or count leaf's parameters, in a few rows."""
    name, allowed, checks = leaf.node.name, INVERSION + proven.noise, []
    for row in spaced(len(leaf.prior), _MOST_ROWS):
        claimed = intervals.leaf_quantiles(shown, name, row, LEVEL)
        for role, by_part in leaf.marginals(proven.stacked(name)[:, row]).items():
            label, ends = f"{role}({leaf.label(row)})", claimed[role][:, None]
            below = by_part.cdf(answers.rounding_bounds(ends)) @ proven.shares(name)[:, None]
            checks.append(
                answers.quantile_check(f"interval of {label}", [label], ends, TAILS, below, allowed)
            )
    return checks


def _odds_checks(
    shown: Posterior, proven: ProvenPosterior, node: Node, rng: np.random.Generator
) -> list[Check]:
    """Check one state's odds under one class against its odds under the first.

    Only the first part has a row for each class; under the other, the ratio is 1.
    """
    share, weights = proven.shares(node.name)[0], proven.parts[0].weights[node.name]
    row, state = int(rng.integers(1, len(weights))), int(rng.integers(len(node.states)))
    (a, b), (c, d) = ((w[state], np.delete(w, state).sum()) for w in weights[[row, 0]])
    ratio = intervals.odds_ratio(shown, node.name, state, row, LEVEL)
    # The log ratio is the difference of two Betas' logits. Its CDF is an integral over the second
    # logit, which lower and upper Riemann sums on any strips bound from both sides.
    logs = draw_log_dirichlet(np.tile([c, d], (_STRIPS, 1)), rng)
    edges = np.r_[-np.inf, np.sort(logs[:, 0] - logs[:, 1]), np.inf]
    strips = np.diff(logit_cdf(c, d, edges))
    ends = np.array([[ratio.low], [ratio.median], [ratio.high]])
    logs = answers.clipped_log(ends)
    low = np.where(logs > LOG_UNDERFLOW, logs - answers.LOGIT_ERROR, -_FAR)
    high = np.where(logs < -LOG_UNDERFLOW, logs + answers.LOGIT_ERROR, _FAR)
    below = (
        share * logit_cdf(a, b, low[..., None] + edges[:-1]) @ strips + (1 - share) * (low > 0),
        share * logit_cdf(a, b, high[..., None] + edges[1:]) @ strips + (1 - share) * (high >= 0),
    )
    name = f"odds ratio of {node.name}={node.states[state]} in {proven.network.classes[row]}"
    allowed = _GRID_ERROR + 2 * INVERSION + proven.noise
    # A logit of a Beta is the difference of the logs of two Gammas.
    means, variances = stats.loggamma.stats([a, b, c, d])
    mean, variance = means @ [1, -1, -1, 1], variances.sum()
    moments = np.array([share * mean, share * (variance + (1 - share) * mean**2)])
    sizes = np.array([abs(means).sum(), variance + abs(mean) * abs(means).sum()])
    claimed, rounding = [ratio.log_mean, ratio.log_sd**2], (ROUNDING + 2 * proven.noise) * sizes
    of_moments = f"mean and variance of the log {name}"
    return [
        answers.quantile_check(name, ["the ratio"], ends, TAILS, below, allowed),
        answers.equal_check(of_moments, claimed, moments, rounding, "density"),
    ]

"""Claims that some quantities depend on each other as they do in an independent sample.

Half of the sample fixes some functions of a draw. Those are then compared between the chains and
the other half, which makes each a two-sample test whatever the functions are. Both sides are
rounded alike and turned into ranks, so neither stored digits, ties nor heavy tails matter.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from analytic.spec import Array
from validation.core.claim import Claim, NullHypothesis
from validation.core.draws import Fixed
from validation.mcmc.averages import SelectedMeans
from validation.mcmc.digits import Digits
from validation.mcmc.empirical import Empirical, sample_slack

# Of each kind of pair, so many of those that differ most are tested in full.
_PAIRS_TESTED = 30
# The sd of noise that is added to Normal scores, so that their covariance is invertible even if
# one quantity is a function of others. It changes a correlation in the fifth digit.
_JITTER = 0.01
#: The dependence of more entries is tested on a random choice of them.
MOST_ENTRIES = 500
DISTANCE = "distance from the joint centre"


def dependence_in(
    names: Sequence[str], values: Array, sample: Array, rng: np.random.Generator
) -> list[Claim]:
    """`values` has the axes chain, draw and quantity, and `sample` the last two."""
    fitted, compared = np.array_split(sample, 2)
    margins = Empirical(fitted, Digits.of(values))
    given, compared, fitted = (margins.ranks(each, rng) for each in (values, compared, fitted))
    return [*_pairs(names, given, compared), *_residuals(names, given, compared, fitted, rng)]


def fixed_claim(names: Sequence[str], values: Array, null: NullHypothesis) -> Claim:
    """Claim something of `values`, which are functions of draws that are diagnosed already."""
    return Claim(names, Fixed(values), null, diagnosed=False)


def _position(levels: Array) -> Array:
    """Standardise uniform levels, so that the mean of a product is a correlation."""
    return np.asarray(np.sqrt(3) * (2 * levels - 1))


def _spread(levels: Array) -> Array:
    """Return the squared `_position`, standardised in turn."""
    return np.asarray((_position(levels) ** 2 - 1) / np.sqrt(4 / 5))


def _pairs(names: Sequence[str], drawn: Array, sample: Array) -> list[Claim]:
    """Compare rank correlations, and correlations with squared ranks, which reveal a funnel."""
    upper = np.triu(np.ones((len(names), len(names)), dtype=bool), 1)
    kinds = (
        ("rank correlation of {} and {}", _position, _position, upper),
        ("correlation of {} with the spread of {}", _position, _spread, upper | upper.T),
        ("correlation of the spreads of {} and {}", _spread, _spread, upper),
    )
    flat, claims = drawn.reshape(-1, len(names)), []
    for label, first, second, wanted in kinds:
        left, right = first(sample), second(sample)
        expected = left.T @ right / len(sample)
        sd = np.sqrt((left**2).T @ right**2 / len(sample) - expected**2)
        gaps = np.abs(first(flat).T @ second(flat) / len(flat) - expected) / sd
        picked = np.argsort(-gaps[wanted])[:_PAIRS_TESTED]
        i, j = np.argwhere(wanted)[picked].T
        slack = sd[i, j] * sample_slack(len(flat), len(sample))
        dist = SelectedMeans(expected[i, j], sd[i, j], slack, wanted.sum() / len(picked))
        labels = [label.format(names[a], names[b]) for a, b in zip(i, j, strict=True)]
        claims.append(fixed_claim(labels, first(drawn[..., i]) * second(drawn[..., j]), dist))
    return claims


def _residuals(
    names: Sequence[str], drawn: Array, compared: Array, fitted: Array, rng: np.random.Generator
) -> list[Claim]:
    """Compare the residual of each Normal score's regression on the rest, and two totals.

    A residual's spread tells a correlation of 0.99 from one of 0.98. The totals are the scores' sum
    and their squared Mahalanobis distance.
    """
    drawn, compared, fitted = (
        special.ndtri(levels) + _JITTER * rng.standard_normal(levels.shape)
        for levels in (drawn, compared, fitted)
    )
    precision = np.linalg.inv(fitted.T @ fitted / len(fitted))

    def parts(scores: Array) -> Array:
        pulls = scores @ precision
        totals = [scores.sum(axis=-1), np.sum(pulls * scores, axis=-1)]
        return np.concatenate([pulls / np.sqrt(np.diag(precision)), np.stack(totals, -1)], -1)

    labels = [*(f"{name}, given the rest" for name in names), "sum of all entries' scores"]
    values, sample = parts(drawn), parts(compared)
    return [
        fixed_claim(own, values[..., which], Empirical(sample[:, which]))
        for own, which in ((labels, slice(-1)), ([DISTANCE], slice(-1, None)))
    ]

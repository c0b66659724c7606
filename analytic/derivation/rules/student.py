"""Recognises a Normal whose variance is a multiple of an inverse gamma: its marginal is a t.

The Normal is in an inner level of collapsing, and the variances (`scales`) are in an outer one. The
variances are moved at random a few times. An entry is linked to one of them if its mean stays put
and its variance stays proportional to that one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from analytic.derivation.rules.base import Conditional
from analytic.derivation.rules.collapse import Collapsed
from analytic.derivation.rules.entrywise import Entrywise
from analytic.derivation.rules.normal import LARGEST_BLOCK, JointNormal, is_diagonal
from analytic.derivation.rules.search import is_normal
from analytic.derivation.rules.wishart import Wishart
from analytic.distributions.closed_form import ClosedForm, snapped
from analytic.distributions.multivariate import MultivariateStudent
from analytic.distributions.normal import Student
from analytic.distributions.parametric import Parametric
from analytic.distributions.positive import Gamma
from analytic.numerics.matrices import correlation
from analytic.spec import Array, Frozen
from analytic.spec.density import Points, count_of

#: For each entry of a Normal variable, which of the variances its own is a multiple of.
type Links = Mapping[str, Array]

_TRIES = 5
# The variances move by factors of about e, so any other dependence is far larger than this.
_CONSTANT = 1e-8


def is_scale(conditional: Conditional) -> bool:
    """Whether it is a gamma, a Wishart or a relative, which a variance can be made from."""
    gamma = (
        isinstance(conditional, Entrywise)
        and issubclass(conditional.kind, Gamma)
        and not conditional.dist.truncated
    )
    return gamma or isinstance(conditional, Wishart)


def _covariances(conditional: Wishart, points: Points) -> Array:
    return (
        points[conditional.name]
        if conditional.inverted
        else np.linalg.inv(points[conditional.name])
    )


def _variances(scales: Sequence[Conditional], points: Points) -> tuple[Array, ...]:
    """Return the values that are inverse gamma under `scales`, and their shapes and scales."""
    columns = []
    for conditional in scales:
        if isinstance(conditional, Wishart):
            own = np.diagonal(_covariances(conditional, points), axis1=-2, axis2=-1)
            scale = conditional.scale if conditional.inverted else np.linalg.inv(conditional.scale)
            order = conditional.order
            shape = (conditional.df[..., None] - order + 1) / 2 + np.zeros(order)
            parts = own, shape, np.diagonal(scale, axis1=-2, axis2=-1) / 2
            columns.append([part.reshape(len(conditional), -1) for part in parts])
        elif isinstance(conditional, Entrywise) and issubclass(conditional.kind, Gamma):
            kind = conditional.kind
            own = kind.base(points[conditional.name]) ** -float(kind.exponent)
            columns.append([own, conditional.first, conditional.second])
    return tuple(np.hstack(parts) for parts in zip(*columns, strict=True))


def _mean_and_sd(conditional: Conditional, name: str) -> tuple[Array, Array]:
    components = conditional.components(name)
    assert isinstance(components, Parametric)
    return components.parameters[0], components.parameters[1]


@dataclass(frozen=True, eq=False)
class _Try:
    """One random move of the variances, and the inner level's conditionals there."""

    points: Points
    variances: Array
    conditionals: Sequence[Conditional]


def _tries(
    inner: Collapsed, scales: Sequence[Conditional], points: Points, rng: np.random.Generator
) -> list[_Try]:
    tries = []
    for _ in range(_TRIES):
        moved = dict(points)
        for conditional in scales:
            moved |= conditional.away(rng.normal(size=(len(conditional), conditional.scores)))
        tries.append(_Try(moved, _variances(scales, moved)[0], inner.given(moved)[0]))
    return tries


def _unmoved(conditionals: Sequence[Conditional]) -> bool:
    """Whether a block's conditional is the same in all tries."""
    first = conditionals[0]
    positions = [first.at(np.full((len(first), first.scores), score)) for score in (-1.5, 0, 2)]
    logs = np.array(
        [
            [conditional.log_density_and_size(at)[0] for at in positions]
            for conditional in conditionals
        ]
    )
    return bool(np.all(np.ptp(logs, axis=0) < _CONSTANT * first.scores))


def _link(
    conditionals: Sequence[Conditional], name: str, variances: Array, epsilon: float
) -> Array | None:
    """Return the variance that each entry's is proportional to, or None if some entry has none.

    `variances` has the axes try, row and variance.
    """
    means, sds = map(
        np.array,
        zip(*(_mean_and_sd(conditional, name) for conditional in conditionals), strict=True),
    )
    own, offered = 2 * np.log(sds), np.log(variances)
    changes = [(logs[1] - logs[0])[0] for logs in (own, offered)]
    link = np.abs(np.subtract.outer(*changes)).argmin(axis=1)
    sensitivity = 16 * epsilon * np.abs(means[0]) / sds.min(axis=0)
    tolerance = max(_CONSTANT, 1e3 * epsilon) + sensitivity
    proportional = np.ptp(own - offered[..., link], axis=0) <= tolerance
    centred = np.ptp(means, axis=0) <= tolerance * sds.max(axis=0)
    return link if np.all(proportional & centred) else None


def find_links(outer: Collapsed, points: Points, rng: np.random.Generator) -> Links | None:
    """Return how the inner blocks depend on the outer, or None if some marginal is not closed."""
    inner = outer.source
    assert isinstance(inner, Collapsed)
    tries = _tries(inner, *outer.given(points), rng)
    links = {}
    for conditionals in zip(*(attempt.conditionals for attempt in tries), strict=True):
        if not all(conditional.proper.all() for conditional in conditionals):
            return None
        if _unmoved(conditionals):
            continue
        for name in conditionals[0].variables:
            variances = np.array([attempt.variances for attempt in tries])
            link = (
                _link(conditionals, name, variances, outer.epsilon)
                if is_normal(conditionals[0])
                else None
            )
            if link is None:
                return None
            links[name] = link
    return links


def student(
    conditional: Conditional, name: str, link: Array, scales: Sequence[Conditional], points: Points
) -> Student:
    """Return each entry's marginal, given `conditional` and `scales` at the same points."""
    variance, shape, scale = (values[:, link] for values in _variances(scales, points))
    mean, sd = _mean_and_sd(conditional, name)
    return Student((2 * shape, mean, sd * np.sqrt(scale / shape / variance)))


def student_form(
    outer: Collapsed, name: str, link: Array, points: Points, shape: tuple[int, ...]
) -> ClosedForm | None:
    """Return the variable's whole conditional, if it is a t in each entry or a multivariate t."""
    inner = outer.source
    assert isinstance(inner, Collapsed)
    assert count_of(points) == 1
    scales, centred = outer.given(points)
    (position,) = (k for k, block in enumerate(inner.blocks) if name in block.variables)
    conditional = inner.given(centred)[0][position]
    marginals = student(conditional, name, link, scales, centred).rows(0)
    if len(link) == 1:
        return marginals.form(shape)

    def correlation_of(conditional: Conditional) -> Array:
        if not isinstance(conditional, JointNormal):
            return np.eye(len(link))
        root = conditional.first_root(name)
        return correlation(root @ root.T)

    # The t's are independent if each entry has its own variance and they are uncorrelated.
    matrices = [conditional for conditional in scales if isinstance(conditional, Wishart)]
    if not matrices and len(set(link)) == len(link) and not isinstance(conditional, JointNormal):
        return marginals.form(shape)
    if conditional.scores > LARGEST_BLOCK:
        return None
    tries = _tries(inner, scales, centred, np.random.default_rng(0))
    correlations = np.array([correlation_of(attempt.conditionals[position]) for attempt in tries])
    if not matrices and len(set(link)) == len(link) and all(map(is_diagonal, correlations)):
        return marginals.form(shape)
    # They are a multivariate t if all share one variance and the correlations stay put, or if their
    # covariance is a multiple of one inverse Wishart matrix.
    expected = [correlation_of(conditional)] if len(set(link)) == 1 else []
    if len(scales) == len(matrices) == 1 and np.array_equal(link, range(matrices[0].order)):
        expected = [correlation(_covariances(matrices[0], t.points)[0, 0]) for t in tries]
    if not expected or np.abs(correlations - expected).max() > _CONSTANT:
        return None
    df, loc, scale = marginals.parameters
    matrix = correlation_of(conditional) * np.outer(scale, scale)
    parameters = {"df": snapped(df[0]), "loc": loc, "shape": matrix}
    return ClosedForm("multivariate_t", parameters, lambda: _frozen(**parameters), joint=True)


def _frozen(df: Array, loc: Array, shape: Array) -> Frozen:
    try:
        return stats.multivariate_t(loc, shape, float(df))
    except np.linalg.LinAlgError:
        return MultivariateStudent(loc, shape, float(df))

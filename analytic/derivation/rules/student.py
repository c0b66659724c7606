"""Recognises a Normal whose variance is a multiple of an inverse gamma: its marginal is a t."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from analytic.derivation.rules.base import Conditional
from analytic.derivation.rules.collapse import Collapsed
from analytic.derivation.rules.entrywise import Entrywise
from analytic.derivation.rules.normal import NormalBlock, is_diagonal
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


def is_scale(law: Conditional) -> bool:
    gamma = isinstance(law, Entrywise) and issubclass(law.kind, Gamma) and not law.law.truncated
    return gamma or isinstance(law, Wishart)


def _covariances(law: Wishart, points: Points) -> Array:
    return points[law.name] if law.inverted else np.linalg.inv(points[law.name])


def _variances(scales: Sequence[Conditional], points: Points) -> tuple[Array, ...]:
    """Return the values that are inverse gamma under `scales`, and their shapes and scales."""
    columns = []
    for law in scales:
        if isinstance(law, Wishart):
            own = np.diagonal(_covariances(law, points), axis1=-2, axis2=-1)
            scale = law.scale if law.inverted else np.linalg.inv(law.scale)
            shape = (law.df[..., None] - law.order + 1) / 2 + np.zeros(law.order)
            parts = own, shape, np.diagonal(scale, axis1=-2, axis2=-1) / 2
            columns.append([part.reshape(len(law), -1) for part in parts])
        elif isinstance(law, Entrywise) and issubclass(law.kind, Gamma):
            columns.append([points[law.name] ** -float(law.kind.exponent), law.first, law.second])
    return tuple(np.hstack(parts) for parts in zip(*columns, strict=True))


def _mean_and_sd(law: Conditional, name: str) -> tuple[Array, Array]:
    components = law.components(name)
    assert isinstance(components, Parametric)
    return components.parameters[0], components.parameters[1]


@dataclass(frozen=True, eq=False)
class _Try:
    points: Points
    variances: Array
    laws: Sequence[Conditional]


def _tries(
    inner: Collapsed, scales: Sequence[Conditional], points: Points, rng: np.random.Generator
) -> list[_Try]:
    tries = []
    for _ in range(_TRIES):
        moved = dict(points)
        for law in scales:
            moved |= law.away(rng.normal(size=(len(law), law.scores)))
        tries.append(_Try(moved, _variances(scales, moved)[0], inner.given(moved)[0]))
    return tries


def _unmoved(laws: Sequence[Conditional]) -> bool:
    first = laws[0]
    places = [first.at(np.full((len(first), first.scores), score)) for score in (-1.5, 0, 2)]
    logs = np.array([[law.log_density_and_size(at)[0] for at in places] for law in laws])
    return bool(np.all(np.ptp(logs, axis=0) < _CONSTANT * first.scores))


def _link(laws: Sequence[Conditional], name: str, variances: Array, epsilon: float) -> Array | None:
    """`variances` has the axes try, row and variance."""
    means, sds = map(np.array, zip(*(_mean_and_sd(law, name) for law in laws), strict=True))
    own, offered = 2 * np.log(sds), np.log(variances)
    changes = [(logs[1] - logs[0])[0] for logs in (own, offered)]
    link = np.abs(np.subtract.outer(*changes)).argmin(axis=1)
    blur = 16 * epsilon * np.abs(means[0]) / sds.min(axis=0)
    tolerance = max(_CONSTANT, 1e3 * epsilon) + blur
    proportional = np.ptp(own - offered[..., link], axis=0) <= tolerance
    centred = np.ptp(means, axis=0) <= tolerance * sds.max(axis=0)
    return link if np.all(proportional & centred) else None


def find_links(outer: Collapsed, points: Points, rng: np.random.Generator) -> Links | None:
    """Return how the inner blocks depend on the outer, or None if some marginal is not closed."""
    inner = outer.density
    assert isinstance(inner, Collapsed)
    tries = _tries(inner, *outer.given(points), rng)
    links = {}
    for laws in zip(*(attempt.laws for attempt in tries), strict=True):
        if not all(law.proper.all() for law in laws):
            return None
        if _unmoved(laws):
            continue
        for name in laws[0].variables:
            variances = np.array([attempt.variances for attempt in tries])
            link = _link(laws, name, variances, outer.epsilon) if is_normal(laws[0]) else None
            if link is None:
                return None
            links[name] = link
    return links


def student(
    law: Conditional, name: str, link: Array, scales: Sequence[Conditional], points: Points
) -> Student:
    """Return each entry's marginal, given `law` and `scales` at the same points."""
    variance, shape, scale = (values[:, link] for values in _variances(scales, points))
    mean, sd = _mean_and_sd(law, name)
    return Student((2 * shape, mean, sd * np.sqrt(scale / shape / variance)))


def student_form(
    outer: Collapsed, name: str, link: Array, points: Points, shape: tuple[int, ...]
) -> ClosedForm | None:
    """Return the variable's whole law, if it is a t in each entry or a multivariate t."""
    inner = outer.density
    assert isinstance(inner, Collapsed)
    assert count_of(points) == 1
    scales, centred = outer.given(points)
    (position,) = (k for k, block in enumerate(inner.blocks) if name in block.variables)
    law = inner.given(centred)[0][position]
    marginals = student(law, name, link, scales, centred).rows(0)
    if len(link) == 1:
        return marginals.form(shape)

    def correlation_of(law: Conditional) -> Array:
        dense = isinstance(law, NormalBlock)
        return correlation(law.covariance(name)[0]) if dense else np.eye(len(link))  # type: ignore[attr-defined]

    matrices = [law for law in scales if isinstance(law, Wishart)]
    if not matrices and len(set(link)) == len(link) and not isinstance(law, NormalBlock):
        return marginals.form(shape)
    tries = _tries(inner, scales, centred, np.random.default_rng(0))
    seen = np.array([correlation_of(attempt.laws[position]) for attempt in tries])
    if not matrices and len(set(link)) == len(link) and all(map(is_diagonal, seen)):
        return marginals.form(shape)
    wanted = [correlation_of(law)] if len(set(link)) == 1 else []
    if len(scales) == len(matrices) == 1 and np.array_equal(link, range(matrices[0].order)):
        wanted = [correlation(_covariances(matrices[0], t.points)[0, 0]) for t in tries]
    if not wanted or np.abs(seen - wanted).max() > _CONSTANT:
        return None
    df, loc, scale = marginals.parameters
    matrix = correlation_of(law) * np.outer(scale, scale)
    parameters = {"df": snapped(df[0]), "loc": loc, "shape": matrix}
    return ClosedForm("multivariate_t", parameters, lambda: _frozen(**parameters), joint=True)


def _frozen(df: Array, loc: Array, shape: Array) -> Frozen:
    try:
        return stats.multivariate_t(loc, shape, float(df))
    except np.linalg.LinAlgError:
        return MultivariateStudent(loc, shape, float(df))

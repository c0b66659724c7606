"""The claim's side of the density check: a log density, and how far to trust its digits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from analytic.distributions.families import spread_of
from analytic.distributions.scipy_adapter import direction, full_turn
from analytic.numerics import dirichlet
from analytic.numerics.matrices import correlation
from analytic.numerics.quiet import quiet
from analytic.numerics.tolerances import EPSILON
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Point, Points, count_of, take
from validation.mcmc.marginals import Joint, Marginal

#: A user's log density of one point.
type LogDensity = Callable[[Point], float]

#: How SciPy, `math` and an index refuse a point outside their domain.
REFUSALS = (ValueError, ArithmeticError, IndexError)
_SINGLE_EPSILON = float(np.finfo(np.float32).eps)
# An angle's density holds for one turn, which a model may end at 6.29.
_ROUNDED_TURN = 0.002


@dataclass(frozen=True, eq=False)
class Claimed:
    """A claimed log density over batches of points.

    Attributes
    ----------
    evaluate
        Returns the log density at each point, and any rounding error beyond the usual.
    epsilon
        The precision that its parameters were worked out in.
    condition
        The largest condition number of its correlation matrices, which magnifies rounding.
    is_kernel
        Whether it is known only up to a constant, and states no bounds.
    """

    evaluate: Callable[[Points], tuple[Array, Array | float]]
    epsilon: float = EPSILON
    condition: float = 1.0
    is_kernel: bool = False

    def log_density(self, points: Points) -> Array:
        return self.evaluate(points)[0]


def from_marginals(
    marginals: Mapping[str, Marginal], variables: Mapping[str, FreeVariable]
) -> Claimed:
    """Return the claim that the variables are independent, with these marginals."""

    # A probability such as 1 - 1e-12 keeps few digits of its complement.
    tables = [name for name, m in marginals.items() if m.family == "bernoulli" or _is_table(m)]

    @quiet()
    def evaluate(points: Points) -> tuple[Array, Array | float]:
        terms = {n: _log_terms(m, variables[n], points[n]) for n, m in marginals.items()}
        doubt = sum(8 * EPSILON * np.exp(-terms[name]).sum(axis=1) for name in tables)
        return np.sum([each.sum(axis=1) for each in terms.values()], axis=0), doubt

    single = any(marginal.single_precision for marginal in marginals.values())
    return Claimed(evaluate, _SINGLE_EPSILON if single else EPSILON, condition_of(marginals))


def condition_of(marginals: Mapping[str, Marginal]) -> float:
    matrices = [spread_of(each.family, each.scipy) for each in marginals.values()]
    return float(
        max((np.linalg.cond(correlation(m)) for m in matrices if m is not None), default=1)
    )


def _is_table(marginal: Marginal) -> bool:
    return hasattr(getattr(marginal.scipy, "dist", None), "pk")


def _log_terms(marginal: Marginal, variable: FreeVariable, values: Array) -> Array:
    """Return a row for each point: the log density of each entry, or of them all."""
    dist = marginal.scipy
    if not len(values):
        return np.zeros((0, 1))
    if marginal.family == "dirichlet":
        logs = special.xlogy(dist.alpha - 1, values).sum(axis=1) - dirichlet.log_beta(dist.alpha)
        adds_up = np.abs(values.sum(axis=1) - 1) <= np.finfo(variable.dtype).eps ** 0.5
        return np.where(adds_up & (values >= 0).all(axis=1), logs, -np.inf)[:, None]
    if isinstance(marginal, Joint) and len(marginal.shape) == 2:
        return np.array([[_of_matrix(dist.logpdf, matrix)] for matrix in values])
    logs = (dist.logpmf if marginal.discrete else dist.logpdf)(values)
    if marginal.circular:
        start, turn = start_of_turn(marginal, variable), full_turn(dist)
        nearly_one_turn = np.abs(variable.high - start - turn) <= _ROUNDED_TURN * turn
        end = np.maximum(start + turn, np.where(nearly_one_turn, variable.high, -np.inf))
        logs = np.where((values >= start) & (values <= end), logs, -np.inf)
    return np.reshape(logs, (len(values), -1))


def start_of_turn(marginal: Marginal, variable: FreeVariable) -> Array:
    """Return where an angle's range begins: at the model's bound, or opposite the claim's mode."""
    centred = direction(marginal.scipy) - full_turn(marginal.scipy) / 2
    return np.where(np.isfinite(variable.low), variable.low, centred)


def _of_matrix(logpdf: Callable[[Array], float], matrix: Array) -> float:
    # SciPy reads one triangle, and would not notice that the other differs.
    if not np.allclose(correlation(matrix), correlation(matrix).T, rtol=0, atol=1e-6):
        return -np.inf
    return _unless_refused(lambda: logpdf(matrix))


def _unless_refused(call: Callable[[], float]) -> float:
    try:
        return float(np.sum(call()))
    except REFUSALS:
        return -np.inf


def typed(point: Point, variables: Mapping[str, FreeVariable]) -> Point:
    """Return copies, with integers as integers, so that a function can index with them."""
    return {n: np.array(v, int if variables[n].discrete else float)[()] for n, v in point.items()}


def point_by_point(
    function: LogDensity, variables: Mapping[str, FreeVariable]
) -> Callable[[Points], Array]:
    """Return a function of one point as a function of a batch."""

    def at(point: Point) -> float:
        return _unless_refused(lambda: function(typed(point, variables)))

    def log_density(points: Points) -> Array:
        with quiet():
            return np.array([at(take(points, index)) for index in range(count_of(points))])

    return log_density

"""Tests formulas against the model's density, on its own values and on generated cases.

By the chain rule, the log density less the conditionals' logs is the same at every point, and it
is then the log evidence.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import special

from analytic.distributions.families import FAMILIES
from analytic.spec import Array, InputError
from analytic.symbolic.axes import REFUSALS, Values
from analytic.symbolic.cases import at_full_length
from analytic.symbolic.forms import SymbolicForm
from analytic.symbolic.functions import Expr
from analytic.symbolic.model import SymbolicFactor, SymbolicModel

_POINTS, _SHORT_CASES, _FULL_CASES = 4, 10, 2
_RELATIVE_TOLERANCE = 1e-7
# A point stays this share inside a bound, and an unbounded support is tried out to `_FAR`.
_INSIDE, _FAR = 1e-6, 1e8


def _drawn_point(
    model: SymbolicModel, form: SymbolicForm, values: Values, rng: np.random.Generator
) -> tuple[Array, float, Sequence[Array]]:
    """Return a value of the variable, its log density, and the ends of its support."""
    member, shape = form.member(model, values), values[form.variable].shape
    if form.family == "dirichlet":
        alpha = form.numbers(model, values)["alpha"]
        x = rng.gamma(alpha + 1)
        x /= x.sum(axis=-1, keepdims=True)
        logs = np.sum((alpha - 1) * np.log(x) - special.gammaln(alpha))
        return x, logs + special.gammaln(alpha.sum(axis=-1)).sum(), ()
    if FAMILIES[form.family].axes:
        x = np.reshape(member.rvs(random_state=rng), shape)
        return x, member.logpdf(x), ()
    x = np.broadcast_to(member.ppf(rng.uniform(0.1, 0.9, shape)), shape).astype(float)
    if model.variables[form.variable].discrete:
        return x, np.sum(member.logpmf(x)), ()
    if form.family == "vonmises":
        return model.variables[form.variable].wrapped(x), np.sum(member.logpdf(x)), ()
    far = np.log(_FAR) if form.of_exp else _FAR
    low, high = np.clip(np.broadcast_arrays(*member.support(), x)[:2], -far, far)
    # SciPy works a bound out from the location, so that 0 may come back as a rounding error.
    least = _INSIDE * np.minimum(abs(x), 1)
    low, high = low + _INSIDE * (abs(low) + least), high - _INSIDE * (abs(high) + least)
    x = np.clip(x, low, high)
    return x, np.sum(member.logpdf(x)), (low, high)


def _log_ratio(
    model: SymbolicModel,
    chain: Sequence[SymbolicForm],
    conditions: Sequence[Expr],
    log_density: Callable[[Values], float],
    case: Values,
) -> tuple[float, float] | None:
    """Return log p - log q and its tolerance, where q is the product of the `chain`.

    The ratio is NaN if it is not constant. The result is None if a form is improper in this case.
    """
    rng, gaps, size = np.random.default_rng(0), list[float](), 1.0
    for _ in range(_POINTS):
        values, claimed = dict(case), 0.0
        for form in chain:
            try:
                values[form.variable], log, ends = _drawn_point(model, form, values, rng)
            except (InputError, *REFUSALS):
                return None
            claimed += log
            # A condition that was not read as a bound must hold all over the support.
            own = [each for each in conditions if ends and each.has(form.variable)]
            last = form is chain[-1] and not gaps
            tried = ({**values, form.variable: end} for end in ends if last)
            if not all(model.holds(each, at) for at in tried for each in own):
                return np.nan, 0.0
        if not np.isfinite(claimed):
            return None
        gaps.append((own_log := log_density(values)) - claimed)
        size = max(size, abs(own_log), abs(claimed))
    constant = np.isfinite(gaps).all() and np.ptp(gaps) <= _RELATIVE_TOLERANCE * size
    return (gaps[0] if constant else np.nan), _RELATIVE_TOLERANCE * size


@np.errstate(all="ignore")
def confirmed(
    model: SymbolicModel,
    factors: Sequence[SymbolicFactor],
    chain: Sequence[SymbolicForm],
    conditions: Sequence[Expr],
    cases: Sequence[Values],
    log_evidence: Expr = None,
) -> bool:
    """Whether the product of the `chain` is the posterior of the `factors`, with `log_evidence`.

    Each form of the chain may depend on the variables of those before it. Cases of the model's own
    shapes are tested against the language's density, and shorter ones against the symbolic terms.
    """

    def original(values: Values) -> float:
        return sum(factor.original(values) for factor in factors)

    spread = cases[:: max(len(cases) // _SHORT_CASES, 1)]
    full = [at_full_length(model, case, model.free_axes) for case in cases[-_FULL_CASES:]]
    trials = [(case, original) for case in (model.values, *full)]
    trials += [(case, partial(model.log_density, factors)) for case in spread]
    proper = 0
    for case, log_density in trials:
        if (found := _log_ratio(model, chain, conditions, log_density, case)) is None:
            if case is model.values:
                return False
            continue
        constant, rounding = found
        stated = (
            constant if log_evidence is None else float(model.arrays.evaluated(log_evidence, case))
        )
        # An evidence may have 0 log 0 where a generated exposure is 0, and then says nothing.
        if np.isnan(constant) or abs(stated - constant) > rounding:
            return False
        proper += bool(np.isfinite(stated))
    return proper > len(trials) / 3

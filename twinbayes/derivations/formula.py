"""Checks a formula that the user has derived, over many priors and data sets."""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

from twinbayes._public import public
from validation.core.settings import CheckOptions, Settings
from validation.result import Result, judge


@public
def verify_formula(
    build: Callable[..., Any],
    formula: Callable[..., Mapping[str, Any]],
    example: Mapping[str, Any],
    *,
    cases: int = 100,
    digits: int | None = None,
    **check: Unpack[CheckOptions],
) -> Result:
    """Say whether a formula gives the posterior for all priors and data like an example.

    It samples nothing.

    Parameters
    ----------
    build
        Returns a model, given a case as keywords.
    formula
        Returns that model's claims, given the same keywords. The dict may also hold
        ``conditionals``, ``predictive``, ``log_evidence`` and ``log_density``, as for `verify`.
    example
        One case. Each value is varied within its kind, or may be a Hypothesis strategy.
    cases
        How many cases to check, not counting those that the model rules out.
    digits
        As for `verify`.
    **check
        The check options, of which ``seed`` chooses the cases.

    Returns
    -------
    Result
        Its ``counterexample`` is the smallest failing case, as keywords, or None.

    Examples
    --------
    >>> import pymc as pm
    >>> from scipy import stats
    >>> def build(y, a, b):
    ...     with pm.Model() as model:
    ...         pm.Poisson("y", pm.Gamma("rate", a, b), observed=y)
    ...     return model
    >>> def formula(y, a, b):
    ...     return {"rate": stats.gamma(a + sum(y), scale=1 / (1 / b + len(y)))}
    >>> verify_formula(build, formula, {"y": [3, 0, 5], "a": 2.0, "b": 1.0}).counterexample
    {'y': [0], 'a': 1.0, 'b': 2.0}
    """
    from validation.studies.formula import formula_twin

    settings = Settings.of(check)
    return judge(formula_twin(build, formula, example, cases, digits, settings), settings)

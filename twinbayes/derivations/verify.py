"""Checks of a posterior that the user has derived."""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

from twinbayes._public import public
from validation.core.settings import CheckOptions, Settings
from validation.result import Result, judge


@public
def verify(
    model: Any,
    claims: Mapping[str, Any] | None = None,
    *,
    log_density: Callable[[Mapping[str, Any]], float] | None = None,
    conditionals: Mapping[str, Callable[[Mapping[str, Any]], Any]] | None = None,
    predictive: Mapping[str, Any] | None = None,
    log_evidence: float | None = None,
    digits: int | None = None,
    **check: Unpack[CheckOptions],
) -> Result:
    """Say whether what you derived about a PyMC model is right. The statements combine.

    With no claim at all, derive the posterior and check PyMC's sampler against it.

    Parameters
    ----------
    model
        A ``pymc.Model`` with its data.
    claims
        A SciPy distribution for the marginal posterior of each named variable or Deterministic.
    log_density
        The claimed joint log posterior, as a function of ``{name: value}`` for all free variables.
        Without it, a dependent variable is checked against its derived marginal, or by its draws.
    conditionals
        For each named variable, a function from the other free variables' values to its full
        conditional: a SciPy distribution, or probabilities with the states on the last axis.
    predictive
        A SciPy distribution for a replicate of each named observed variable, entry by entry.
    log_evidence
        The claimed log marginal likelihood, with all its constants.
    digits
        Accept each claimed parameter, and the evidence, within a relative ``5 * 10**-digits``.
    **check
        ``seed``, ``draws``, ``chains``, ``sampler``, ``margin`` and ``density_only``.

    Returns
    -------
    Result
        The verdict. A wrong claim's reason gives the right posterior, where it can be derived.

    Examples
    --------
    >>> import pymc as pm
    >>> from scipy import stats
    >>> with pm.Model() as model:
    ...     calls = pm.Poisson("calls", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
    >>> verify(model, {"rate": stats.gamma(10, scale=1 / 3.5)}, density_only=True).verdict
    'agree'
    """
    from validation.statements.posterior import Statements, model_twin
    from validation.statements.sampler import sampler_twin

    settings = Settings.of(check)
    stated = Statements(claims, log_density, conditionals, predictive, log_evidence, digits)
    if stated.empty:
        return judge(sampler_twin(model, settings), settings)
    return judge(model_twin(model, stated, settings), settings)


@public
def verify_draws(
    draws: Any,
    claims: Mapping[str, Any],
    *,
    margin: float = Settings.margin,
    seed: int = Settings.seed,
) -> Result:
    """Say whether draws from any sampler follow `claims`, in one test at a level of 1e-4.

    Parameters
    ----------
    draws
        An ArviZ DataTree, a netCDF path, one CmdStan CSV path per chain, or
        ``{name: array of (chain, draw, ...)}``.
    claims
        A SciPy distribution for the marginal posterior of each named variable.

    Returns
    -------
    Result
        The verdict on the claimed marginals.

    Examples
    --------
    >>> from scipy import stats
    >>> draws = {"rate": stats.gamma(10).rvs((4, 1000), random_state=0)}
    >>> verify_draws(draws, {"rate": stats.gamma(9)}).verdict
    'disagree'
    """
    from twinbayes.draws.reading import read_draws
    from validation.statements.given_draws import draws_twin

    settings = Settings(margin=margin, seed=seed)
    return judge(draws_twin(read_draws(draws), claims, seed), settings)

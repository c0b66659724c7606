"""Checks of a posterior that the user has derived, or has sampled."""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

from analytic.probing.effort import Effort
from analytic.spec import InputError
from twinbayes._public import public
from twinbayes.arguments import FileKeywords
from twinbayes.tables.columns import ReadOptions
from validation.core.check import Verdict
from validation.core.keywords import split
from validation.core.settings import CheckOptions, Progress, Settings, refuse_sampling
from validation.result import Result, judge, judge_claims


@public
def verify(
    model: Any,
    claims: Mapping[str, Any] | None = None,
    *,
    log_density: Callable[[Mapping[str, Any]], float] | None = None,
    conditionals: Mapping[str, Callable[[Mapping[str, Any]], Any]] | None = None,
    predictive: Mapping[str, Any] | None = None,
    log_evidence: float | None = None,
    log_evidence_error: float | None = None,
    digits: int | None = None,
    **check: Unpack[CheckOptions],
) -> Result:
    """Say whether what you derived about a PyMC model is right. The statements combine.

    With no claim at all, derive the posterior and check PyMC's sampler against it.

    Parameters
    ----------
    model
        A ``pymc.Model`` with its data, or a ``bambi.Model``.
    claims
        A SciPy distribution for the marginal posterior of each named variable or Deterministic.
        Or text, such as ``"gamma(shape=a + sum(y), rate=b + n)"``: a claim in the model's symbols
        is about all their values.
    log_density
        The claimed joint log posterior, as a function of ``{name: value}`` for all free variables.
        Without it, a dependent variable is checked against its derived marginal, or by its draws.
    conditionals
        For each named variable, a function from the other free variables' values to its full
        conditional: a SciPy distribution, or probabilities with the states on the last axis. Or
        text, as for `claims`.
    predictive
        A SciPy distribution for a replicate of each named observed variable, entry by entry.
    log_evidence
        The claimed log marginal likelihood, with all its constants.
    log_evidence_error
        The standard error of that claim, if it is an estimate. It may then be 3.89 of those off.
        One over 0.5 gives at best ``inconclusive``.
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
    from twinbayes.derivations.statements import with_texts_read
    from validation.checks.posterior import Statements, model_twin
    from validation.targets.recognising import as_target

    settings = Settings.of(check)
    stated = Statements(
        claims, log_density, conditionals, predictive, log_evidence, digits, log_evidence_error
    )
    if stated.empty:
        return _verify_own_sampler(model, settings)
    target = as_target(model)
    return judge_claims(model_twin(target, with_texts_read(target, stated), settings), settings)


def _verify_own_sampler(model: Any, settings: Settings) -> Result:
    """A sampler that fails is judged again if it has found a mode that the derivation missed."""
    from validation.checks.methods.derived import Derived
    from validation.checks.sampler import sampler_twin
    from validation.targets.recognising import as_target

    derived = Derived.of(as_target(model), Effort(progress=settings.progress))
    result = judge(sampler_twin(derived, settings), settings)
    if result.verdict == Verdict.AGREE or not result.traces:
        return result
    again = derived.witnessed(result.traces[0].draws, settings.progress)
    return result if again is derived else judge(sampler_twin(again, settings), settings)


class DrawsKeywords(FileKeywords, total=False):
    """How to read a file of draws, and the check options. Those of sampling are refused."""

    progress: Progress | None
    chains: int | None
    sampler: str | None
    form: str | None
    density_only: bool | None


@public
def verify_draws(
    draws: Any,
    claims: Mapping[str, Any] | None = None,
    *,
    model: Any = None,
    digits: int | None = None,
    rename: Mapping[str, str] | None = None,
    tolerance: float | None = None,
    margin: float = Settings.margin,
    seed: int = Settings.seed,
    **options: Unpack[DrawsKeywords],
) -> Result:
    """Say whether draws from any sampler follow `claims`, or the posterior of `model`.

    They get one test, which right draws fail with a probability of 1e-4.

    Parameters
    ----------
    draws
        A DataFrame, an ArviZ DataTree, ``{name: array of (chain, draw, ...)}``, or the path of a
        table, of CmdStan's CSV, of CODA, netCDF or zarr; or a list of paths or DataFrames.
        A variable such as ``weight`` or ``log_weight`` weighs them.
    claims
        A SciPy distribution for the marginal posterior of each named variable.
    model
        A model with its data, or what `derive` made of it. The draws are tested against its derived
        posterior, their dependence included, and any claims against its density.
    digits
        Accept each claimed parameter within a relative ``5 * 10**-digits``.
    rename
        New names for some variables of the draws, such as ``{"lambda": "rate"}``.
    tolerance
        For an approximation: accept errors of each entry's location and spread up to so many
        posterior sds, and test nothing else of the draws.
    **options
        ``progress``; and ``sheet``, ``delimiter``, ``decimal`` or ``encoding`` for a file.

    Returns
    -------
    Result
        The verdict. Its ``scope`` says which variables it covers, and its ``notes`` what was
        assumed in reading them.

    Examples
    --------
    >>> from scipy import stats
    >>> draws = {"rate": stats.gamma(10).rvs((4, 1000), random_state=0)}
    >>> verify_draws(draws, {"rate": stats.gamma(9)}).verdict
    'disagree'
    """
    from twinbayes.derivations.posterior import ExactPosterior
    from twinbayes.draws.reading import read_draws
    from validation.checks.draws.against_claims import draws_twin
    from validation.checks.draws.against_model import model_draws_twin, named_in
    from validation.checks.methods.rounding import checked_digits
    from validation.checks.posterior import Statements
    from validation.targets.recognising import as_target

    refuse_sampling(options)
    own = {"margin": margin, "tolerance": tolerance, "seed": seed}
    check, files = split({**options, **own}, Settings, ReadOptions)
    settings, reading, digits = Settings(**check), ReadOptions(**files), checked_digits(digits)
    if not isinstance(claims, Mapping | None):
        raise InputError("claims must be a dict of SciPy distributions; give a model as model=")
    if not claims and (model is None or digits):
        raise InputError("there is no claim to verify" + ("" if digits else ", and no model"))
    settings.progress("Reading the draws", None)
    if model is None:
        stored = read_draws(draws, reading, dict.fromkeys(claims or ()), rename)
        return judge(draws_twin(stored, claims, settings, digits), settings)
    derived = model._derived if isinstance(model, ExactPosterior) else None
    target = derived.target if derived else as_target(model)
    shapes = {name: variable.shape for name, variable in named_in(target).items()}
    stored = read_draws(draws, reading, shapes, rename)
    stated = Statements(claims or None, digits=digits)
    return judge(model_draws_twin(stored, target, stated, settings, derived), settings)

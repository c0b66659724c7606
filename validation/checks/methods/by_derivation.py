"""What the derived posterior settles about claims that the plain density check could not."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np

from analytic.derivation.posterior import JointPosterior
from analytic.distributions.closed_form import ClosedForm
from analytic.numerics.tolerances import TOLERANCE
from analytic.probing.effort import Effort, OutOfEffort, Stopped
from analytic.spec import Array, InputError
from analytic.spec.density import FreeVariable, Points, repeated, take
from validation.checks.density.claimed import from_marginals
from validation.checks.finding import Finding
from validation.checks.methods.by_cdf import ERRORS, FEW_SCORES, SCORES, by_cdf
from validation.checks.methods.by_density import Examination
from validation.checks.methods.derived import BOUNDED_EFFORT, posterior_of
from validation.core.check import Check, Verdict
from validation.core.settings import Progress, silent
from validation.mcmc.marginals import Joint, Marginal
from validation.mcmc.parameters import same_family
from validation.targets.target import Target

# Derived parameters are good to about this, or to so many times the model's own rounding.
_FIT_ERROR, _ROUNDINGS = 1e-11, 16
# The error of quasi-Monte Carlo is four standard errors already, and holds to within this factor.
_SAMPLED_ERRORS = 3
_WITNESSES = 32
# Entries times nodes, up to which a CDF is compared at all the scores, and at the few.
_CHEAP, _AFFORDABLE = 1e5, 2e6
# A costlier model is not derived just to repeat what the diagnosis has said.
_QUICKLY_DERIVED = 1_000
# So many wrong claims are answered from their own group alone. Then all are derived at once.
_MOST_ALONE = 3
# A longer table of masses says less than its mean and sd.
_FEW_STATES = 8
# An sd keeps one digit, however large the quadrature's error.
_COARSEST_TOLD = 0.01


class _ClosedForms(Target):
    """Independent closed forms times exp(`log_evidence`), standing in for a model.

    Attributes
    ----------
    size
        That of the model's terms, whose rounding the forms inherit.
    error
        The relative error in their parameters.
    """

    language = "the derivation"

    def __init__(
        self,
        forms: Mapping[str, Marginal],
        variables: Mapping[str, FreeVariable],
        log_evidence: float = 0.0,
        size: float = 0.0,
        error: float = 0.0,
    ) -> None:
        self._forms, self.variables, self._log_evidence = forms, variables, log_evidence
        self._size, self._error = size, error
        self._product = from_marginals(forms, variables).log_density
        self.start = take(self.scatter(1, np.random.default_rng(0)), 0)
        self.cost = sum(variable.size for variable in variables.values())
        self._usual = self.log_density(repeated(self.start, 1))[0]

    def log_density(self, points: Points) -> Array:
        logs = self._product(points) + self._log_evidence
        return np.where(np.isnan(logs), -np.inf, logs)

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        """An error in the parameters counts for more, the further the density has fallen."""
        logs = self.log_density(points)
        depth = np.nan_to_num(np.abs(logs - self._usual))
        of_parameters = self._error * (10 * self.cost + depth) / (8 * self.epsilon)
        return logs, np.abs(logs) + self._size + of_parameters

    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        return {
            n: np.array([d.draw(rng) for _ in range(count)], float) for n, d in self._forms.items()
        }


class Derivation:
    """A derivation of bounded effort, made when first needed. If it fails, `notes` says so."""

    def __init__(
        self,
        target: Target,
        rng: np.random.Generator,
        progress: Progress = silent,
        effort: float = BOUNDED_EFFORT,
        tolerance: float = TOLERANCE,
    ) -> None:
        self._tolerance = tolerance
        self.target, self._rng, self._progress, self._effort = target, rng, progress, effort
        self._outcomes: dict[tuple[str, ...], JointPosterior | InputError | None] = {}
        self.notes: list[str] = []

    @contextmanager
    def _noting(self, failure: str) -> Iterator[None]:
        """Nobody asked for the derivation, so a fault in it must not cost the verdict."""
        try:
            yield
        except (Stopped, OutOfEffort, InputError) as stop:
            self.notes.append(f"{failure}: {stop}")
        except Exception as error:
            self.notes.append(f"{failure}, by a fault in twinbayes: {error!r}")

    def _derive(
        self, wanted: tuple[str, ...], witnesses: Points | None = None
    ) -> JointPosterior | InputError | None:
        with self._noting("the posterior could not be derived"):
            try:
                effort = Effort(self._effort, self._progress, self._tolerance)
                return posterior_of(self.target, effort, wanted, witnesses)
            except InputError as error:
                if error.code == "improper":
                    return error
                raise
        return None

    def _outcome_for(self, *wanted: str) -> JointPosterior | InputError | None:
        """Without names, derive every group."""
        if wanted not in self._outcomes:
            self._outcomes[wanted] = self._derive(wanted)
        return self._outcomes[wanted]

    @property
    def _outcome(self) -> JointPosterior | InputError | None:
        return self._outcome_for()

    @property
    def posterior(self) -> JointPosterior | None:
        return self._outcome if isinstance(self._outcome, JointPosterior) else None

    @property
    def impropriety(self) -> list[Check]:
        if not isinstance(self._outcome, InputError):
            return []
        return [Finding(Verdict.DISAGREE, str(self._outcome), "posterior").check]

    @cached_property
    def _noise(self) -> float:
        """The rounding of the model's log density where the posterior has its mass."""
        assert self.posterior
        point = self.posterior.draw(1, self._rng)
        there = {**repeated(self.posterior.whole.base, 1), **point}
        return float(self.target.log_density_and_size(there)[1][0]) * self.target.epsilon

    @property
    def error(self) -> float:
        """How far a derived probability, or the log evidence, may be off."""
        assert self.posterior
        errors = _SAMPLED_ERRORS if any(g.sampled for g in self.posterior.solved) else ERRORS
        return _ROUNDINGS * self._noise + errors * (self.posterior.error or 0)

    @cached_property
    def quickest(self) -> Target:
        """The model, or if its data are large and closed forms say the same, those."""
        posterior, variables = self.posterior, self.target.variables
        if not posterior or self.target.cost <= _QUICKLY_DERIVED:
            return self.target
        forms = {
            name: as_claim(name, form, variables[name].shape)
            for name, form in posterior.forms.items()
        }
        known = {name: form for name, form in forms.items() if form}
        # A group whose entries depend on each other has no form that says all of it.
        independent = all(
            len(group.part.variables) == 1 and not group.nodes.points for group in posterior.solved
        )
        if not independent or known.keys() != variables.keys() or posterior.log_evidence is None:
            return self.target
        size = self._noise / self.target.epsilon
        return _ClosedForms(known, variables, posterior.log_evidence, size)

    def _asking[Answer](self, name: str, ask: Callable[[JointPosterior], Answer]) -> Answer | None:
        """Ask about a refuted variable, if it can be solved."""
        fresh = () not in self._outcomes and len(self._outcomes) < _MOST_ALONE
        posterior = self._outcome_for(name) if fresh or (name,) in self._outcomes else self._outcome
        with self._noting(f"the derived posterior of {name} could not be stated"):
            if isinstance(posterior, JointPosterior) and name in posterior.homes:
                return ask(posterior)
        return None

    def explained(self, finding: Finding, *, precisely: bool) -> Finding:
        """Add the right posterior to a finding that refutes the claim about one variable.

        `precisely` is for when a verdict will rest on it.
        """
        claim, *others = finding.claims.values()
        if others or not finding.refutes:
            return finding
        quick = self.target.cost * self.target.variables[claim.name].size <= _QUICKLY_DERIVED
        if finding.same_family and not (quick or precisely):
            return finding

        def member() -> Marginal | None:
            dist = self._asking(claim.name, lambda posterior: _closed_form(posterior, claim))
            return dist if dist and same_family(dist, claim) else finding.member()

        answer = self._asking(claim.name, lambda posterior: _answer(posterior, claim.name))
        return replace(finding, member=member).adding(answer)

    def judge(self, claim: Marginal) -> Finding | None:
        finding = self._judge(claim)
        if finding and finding.refutes and self.posterior and self.posterior.error is not None:
            # The claim may have its mass at a mode that the derivation missed.
            rng = np.random.default_rng(0)
            values = np.array([claim.draw(rng) for _ in range(_WITNESSES)])
            if missed := self.posterior.missed({claim.name: values}):
                self._outcomes = {(): self._derive((), missed)}
                return self._judge(claim)
        return finding

    def _judge(self, claim: Marginal) -> Finding | None:
        posterior = self.posterior
        # The draws can still decide, as they would without a derivation.
        with self._noting(f"the claim about {claim.name} was not compared with the derivation"):
            if posterior and claim.name in posterior.homes:
                return self._by_closed_form(posterior, claim) or self._by_cdf(posterior, claim)
        return None

    def _by_closed_form(self, posterior: JointPosterior, claim: Marginal) -> Finding | None:
        if claim.discrete or (dist := _closed_form(posterior, claim)) is None:
            return None
        variable = self.target.variables[claim.name]
        return by_closed_form(claim, dist, variable, self._noise, self._rng)

    def _by_cdf(self, posterior: JointPosterior, claim: Marginal) -> Finding | None:
        name = claim.name
        work = sum(len(g.nodes) * g.part.variables[name].size for g in posterior.homes[name])
        if work > _AFFORDABLE:
            return None
        scores = SCORES if work < _CHEAP else FEW_SCORES
        return by_cdf(claim, posterior.marginals[name], self.error, scores)


def by_closed_form(
    claim: Marginal, dist: Marginal, variable: FreeVariable, noise: float, rng: np.random.Generator
) -> Finding | None:
    """Compare a claim with `dist`, whose parameters have this `noise`, if that decides."""
    if not isinstance(claim, Joint) and not dist.circular:
        variable = replace(variable, support="box")
    error = _FIT_ERROR + _ROUNDINGS * noise
    stand_in = _ClosedForms({dist.name: dist}, {dist.name: variable}, error=error)
    found = Examination(stand_in, {claim.name: claim}, rng).of_marginals()
    if not found or found[0].verdict == Verdict.INCONCLUSIVE:
        return None
    return replace(found[0], name=f"marginal density of {claim.name}", constant=None)


def as_claim(name: str, form: ClosedForm | None, shape: tuple[int, ...]) -> Marginal | None:
    """Return a closed form as if it had been claimed, if it is one distribution of SciPy's."""
    frozen = form and form.freeze()
    return None if frozen is None or isinstance(frozen, list) else Marginal.of(name, frozen, shape)


def _closed_form(posterior: JointPosterior, claim: Marginal) -> Marginal | None:
    """Return the closed form that the claim is about: of the whole variable, or of each entry."""
    name = claim.name
    form = posterior.forms.get(name)
    is_angle = form is not None and posterior.model.variables[name].support == "circle"
    if not isinstance(claim, Joint) and not is_angle:
        form = posterior.entry_form(name) or (None if form is None or form.joint else form)
    return as_claim(name, form, claim.shape)


def _answer(posterior: JointPosterior, name: str) -> str | None:
    marginal = posterior.marginals[name]
    form = posterior.forms.get(name)
    if form and np.size(form.parameters.get("values", ())) <= _FEW_STATES:
        return f"the posterior is {form.text(name)}"
    if marginal.shape:
        return None
    moments = _known_moments(float(marginal.mean()), float(marginal.std()), posterior.error)
    return f"the posterior of {name} has {moments}"


def _known_moments(mean: float, sd: float, error: float | None) -> str:
    """A share `error` of the mass, misplaced in a tail, can move them by its root in sds."""
    if error and 0 < sd < np.inf:
        decimals = int(-np.log10(sd * np.sqrt(min(error, _COARSEST_TOLD))) // 1)
        mean, sd = round(mean, decimals) + 0.0, round(sd, decimals)
    return f"mean {mean:.7g} and sd {sd:.7g}"

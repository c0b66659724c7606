"""Decides a claim about a marginal by deriving the posterior, where the density check cannot.

If the marginal has a closed form, that takes the model's place in the density check. Otherwise the
two CDFs are compared. The derivation also supplies the right answer to a refuted claim.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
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
# Draws from a refuted claim, at which to look for a mode that the derivation missed.
_WITNESSES = 32
# Entries times nodes, up to which a CDF is compared at all the scores, and at the few.
_CHEAP, _AFFORDABLE = 1e5, 2e6
# A costlier model is not derived just to repeat what the diagnosis has said.
_QUICKLY_DERIVED = 1_000
# A longer table of masses says less than its mean and sd.
_FEW_STATES = 8
# An sd keeps one digit, however large the quadrature's error.
_COARSEST_TOLD = 0.01


class _ClosedForms(Target):
    """Independent closed forms times exp(`log_evidence`), standing in for a model.

    Attributes
    ----------
    size
        The size of the model's terms, whose rounding the forms inherit.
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
        """The size is raised until its rounding covers `error`, which grows with the depth."""
        logs = self.log_density(points)
        depth = np.nan_to_num(np.abs(logs - self._usual))
        of_parameters = self._error * (10 * self.cost + depth) / (8 * self.epsilon)
        return logs, np.abs(logs) + self._size + of_parameters

    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        return {name: form.draw(rng, (count,)) for name, form in self._forms.items()}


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
        self, wanted: Collection[str] = (), witnesses: Points | None = None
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

    @cached_property
    def _outcome(self) -> JointPosterior | InputError | None:
        return self._derive()

    @property
    def posterior(self) -> JointPosterior | None:
        return self._outcome if isinstance(self._outcome, JointPosterior) else None

    @property
    def complete(self) -> JointPosterior | None:
        """The posterior, if it solves every variable."""
        return None if self.posterior is None or self.posterior.unsolved else self.posterior

    @property
    def impropriety(self) -> list[Check]:
        """A failed check if the derivation found the posterior improper, and else none."""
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

    def explained(self, findings: Sequence[Finding], *, precisely: bool) -> list[Finding]:
        """Add the right posterior to each finding that refutes the claim about one variable.

        A costly model is derived only if the diagnosis has not found the right member of the
        family, or if that member is needed `precisely`, as a rounded claim's verdict needs it.
        """

        def is_worth_it(finding: Finding) -> bool:
            claim, *others = finding.claims.values()
            quick = self.target.cost * self.target.variables[claim.name].size <= _QUICKLY_DERIVED
            return (
                finding.refutes and not others and (quick or precisely or not finding.same_family)
            )

        wanted = {each: next(iter(each.claims)) for each in filter(is_worth_it, findings)}
        if not wanted:
            return [*findings]
        # Unless all is derived already, only the groups of those variables are.
        posterior = self._outcome if "_outcome" in vars(self) else self._derive([*wanted.values()])
        answered = {}
        for finding, name in wanted.items():
            with self._noting(f"the derived posterior of {name} could not be stated"):
                if isinstance(posterior, JointPosterior) and name in posterior.groups_of:
                    answered[finding] = _answered(finding, finding.claims[name], posterior)
        return [answered.get(finding, finding) for finding in findings]

    def judge(self, claim: Marginal) -> Finding | None:
        """Compare a claim with its derived marginal. Return None if that cannot decide."""
        finding = self._judge(claim)
        if finding and finding.refutes and self.posterior and self.posterior.error is not None:
            # The claim may have its mass at a mode that the derivation missed.
            values = claim.draw(np.random.default_rng(0), (_WITNESSES,))
            if missed := self.posterior.missed({claim.name: values}):
                self._outcome = self._derive(witnesses=missed)
                return self._judge(claim)
        return finding

    def _judge(self, claim: Marginal) -> Finding | None:
        posterior = self.posterior
        # The draws can still decide, as they would without a derivation.
        with self._noting(f"the claim about {claim.name} was not compared with the derivation"):
            if posterior and claim.name in posterior.groups_of:
                return self._by_closed_form(posterior, claim) or self._by_cdf(posterior, claim)
        return None

    def _by_closed_form(self, posterior: JointPosterior, claim: Marginal) -> Finding | None:
        if claim.discrete or (dist := _closed_form(posterior, claim)) is None:
            return None
        variable = self.target.variables[claim.name]
        return by_closed_form(claim, dist, variable, self._noise, self._rng)

    def _by_cdf(self, posterior: JointPosterior, claim: Marginal) -> Finding | None:
        name = claim.name
        work = sum(len(g.nodes) * g.part.variables[name].size for g in posterior.groups_of[name])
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


def exact_draws(
    posterior: JointPosterior | None, count: int, rng: np.random.Generator
) -> Points | None:
    """Return independent draws of every variable, if they can be had."""
    try:
        return None if posterior is None or posterior.unsolved else posterior.draw(count, rng)
    except (Stopped, OutOfEffort):
        return None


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


def _answered(finding: Finding, claim: Marginal, posterior: JointPosterior) -> Finding:
    """Add the right posterior to a refutation: as a closed form, or by its mean and sd."""
    name, right = claim.name, _closed_form(posterior, claim)
    if right and same_family(right, claim):
        finding = replace(finding, member=lambda: right)
    form, marginal = posterior.forms.get(name), posterior.marginals[name]
    if form and np.size(form.parameters.get("values", ())) <= _FEW_STATES:
        return finding.adding(f"the posterior is {form.text(name)}")
    if marginal.shape:
        return finding
    moments = _known_moments(float(marginal.mean()), float(marginal.std()), posterior.error)
    return finding.adding(f"the posterior of {name} has {moments}")


def _known_moments(mean: float, sd: float, error: float | None) -> str:
    """Give the digits that are sure. Misplacing a mass `error` can cost its square root in sds."""
    if error and 0 < sd < np.inf:
        decimals = int(-np.log10(sd * np.sqrt(min(error, _COARSEST_TOLD))) // 1)
        mean, sd = round(mean, decimals) + 0.0, round(sd, decimals)
    return f"mean {mean:.7g} and sd {sd:.7g}"

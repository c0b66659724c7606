"""What the derived posterior settles about claims that the plain density check could not."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from analytic.derivation.effort import OutOfEffort, Stopped
from analytic.derivation.forms import ClosedForm
from analytic.derivation.marginal import Marginal as DerivedMarginal
from analytic.derivation.posterior import Posterior
from analytic.spec import Array, InputError
from analytic.spec.density import FreeVariable, Points, repeated
from validation.core.check import Check, Verdict
from validation.core.settings import Progress
from validation.exact.claimed import from_marginals
from validation.exact.derived import BOUNDED_EFFORT, posterior_of
from validation.laws.marginals import Joint, Marginal, entry_names
from validation.statements.by_density import Compared, Examination
from validation.targets.target import Target

# Derived parameters are good to about this, or to so many times the model's own rounding.
_FIT_ERROR, _ROUNDINGS = 1e-11, 16
# A CDF may differ by this much more than the quadrature's estimated error, and by this at least.
_ERRORS, _FLOOR = 10, 1e-8
# A match that is coarser than this leaves the claim to the draws.
_COARSEST = 1e-3
_SCORES, _FEW_SCORES = np.linspace(-5, 5, 41), np.linspace(-3, 3, 7)
# Entries times nodes, up to which a CDF is compared at all the scores, and at the few.
_CHEAP, _AFFORDABLE = 1e5, 2e6
_MOST_VALUES = 20_000
# A costlier model is not derived just to repeat what the diagnosis has said.
_QUICKLY_DERIVED = 1_000
# So many wrong claims are answered from their own group alone. Then all are derived at once.
_MOST_ALONE = 3


class _ClosedMarginal(Target):
    """A derived closed form, standing in for the model in the density check."""

    language = "the derivation"

    def __init__(self, law: Marginal, variable: FreeVariable, start: Array, noise: float) -> None:
        self._law, self.variables, self.start = law, {law.name: variable}, {law.name: start}
        self.cost = variable.size
        self._log_density = from_marginals({law.name: law}, self.variables).log_density
        self._usual = self._log_density(repeated(self.start, 1))[0]
        self._error = _FIT_ERROR + _ROUNDINGS * noise

    def log_density(self, points: Points) -> Array:
        return self._log_density(points)

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        """An error in the parameters counts for more, the further the density has fallen."""
        values = self._log_density(points)
        error = self._error * (10 * self.cost + np.abs(values - self._usual))
        return values, np.abs(values) + error / (8 * self.epsilon)

    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        return {self._law.name: np.array([self._law.draw(rng) for _ in range(count)])}


@dataclass(frozen=True)
class Settled:
    """Comparisons with closed forms, and other checks by the variable that each is about."""

    compared: list[Compared] = field(default_factory=list)
    checks: dict[str, Check] = field(default_factory=dict)


class Derivation:
    """A derivation of bounded effort, made when first needed. If it fails, `notes` says so."""

    def __init__(self, target: Target, rng: np.random.Generator, progress: Progress) -> None:
        self.target, self._rng, self._progress = target, rng, progress
        self._outcomes: dict[tuple[str, ...], Posterior | InputError | None] = {}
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

    def _derive(self, wanted: tuple[str, ...]) -> Posterior | InputError | None:
        with self._noting("the posterior could not be derived"):
            try:
                posterior = posterior_of(self.target, BOUNDED_EFFORT, self._progress, wanted)
            except InputError as error:
                if error.code == "improper":
                    return error
                raise
            # A marginal may take a quadrature of its own, which must be bounded too.
            effort = posterior.derivation.whole.effort
            effort.most = effort.spent + BOUNDED_EFFORT
            return posterior
        return None

    def _outcome_for(self, *wanted: str) -> Posterior | InputError | None:
        """Without names, derive every group."""
        if wanted not in self._outcomes:
            self._outcomes[wanted] = self._derive(wanted)
        return self._outcomes[wanted]

    @property
    def _outcome(self) -> Posterior | InputError | None:
        return self._outcome_for()

    @property
    def impropriety(self) -> list[Check]:
        if not isinstance(self._outcome, InputError):
            return []
        detail = str(self._outcome)
        return [Check(name="posterior", kind="density", verdict=Verdict.DISAGREE, detail=detail)]

    def _solving(self, name: str) -> Posterior | None:
        posterior = self._outcome
        return posterior if isinstance(posterior, Posterior) and name in posterior.homes else None

    def answer(self, name: str) -> str | None:
        """Say what the variable's posterior is, if that is known and short."""
        alone = () not in self._outcomes and len(self._outcomes) < _MOST_ALONE
        posterior = self._outcome_for(name) if alone else self._outcome
        with self._noting(f"the derived posterior of {name} could not be stated"):
            if isinstance(posterior, Posterior) and name in posterior.homes:
                return _answer(posterior, name)
        return None

    def answered(self, compared: Compared) -> Compared:
        """Add the right posterior to a comparison that refutes the claim about one variable."""
        name, *others = compared.density.variables
        if others or compared.finding.verdict != Verdict.DISAGREE:
            return compared
        quick = self.target.cost * self.target.variables[name].size <= _QUICKLY_DERIVED
        if compared.diagnosis.same_family and not quick:
            return compared
        return replace(compared, answer=self.answer(name))

    def settle(self, claims: Mapping[str, Marginal]) -> Settled:
        settled = Settled()
        for name, claim in claims.items():
            if (posterior := self._solving(name)) is None:
                continue
            # The draws can still decide, as they would without a derivation.
            with self._noting(f"the claim about {name} was not compared with the derivation"):
                if compared := self._by_closed_form(posterior, claim):
                    settled.compared.append(compared)
                elif check := _by_cdf(posterior, claim):
                    settled.checks[name] = check
        return settled

    def _by_closed_form(self, posterior: Posterior, claim: Marginal) -> Compared | None:
        name, variable = claim.name, self.target.variables[claim.name]
        form: ClosedForm | None = posterior.forms.get(name)
        if not isinstance(claim, Joint) and (form is None or variable.support != "circle"):
            form = posterior.entry_form(name) or (None if form is None or form.joint else form)
            variable = replace(variable, support="box")
        frozen = form and form.freeze()
        if claim.discrete or frozen is None or isinstance(frozen, list):
            return None
        law = Marginal.of(name, frozen, claim.shape)
        point = posterior.draw(1, self._rng)
        there = {**repeated(posterior.derivation.whole.base, 1), **point}
        noise = float(self.target.log_density_and_size(there)[1][0]) * self.target.epsilon
        stand_in = _ClosedMarginal(law, variable, law.draw(self._rng), noise)
        found = Examination(stand_in, {name: claim}, self._rng).of_marginals()
        decided = [each for each in found if each.finding.verdict != Verdict.INCONCLUSIVE]
        return replace(decided[0], name=f"marginal density of {name}") if decided else None


def _answer(posterior: Posterior, name: str) -> str | None:
    marginal = posterior.marginals[name]
    if form := posterior.forms.get(name):
        return f"the posterior is {form.text(name)}"
    if marginal.shape:
        return None
    moments = f"mean {marginal.mean():.7g} and sd {marginal.std():.7g}"
    return f"the posterior of {name} has {moments}; no closed form was found for it"


def _places(claim: Marginal, derived: DerivedMarginal, scores: Array) -> Array | None:
    """Return the claim's quantiles; for whole numbers, every likely value."""
    if not claim.discrete:
        return np.array([claim.at(level) for level in special.ndtr(scores)])
    ends = [side(level) for side in (claim.at, derived.ppf) for level in (1e-12, 1 - 1e-12)]
    low, high = np.min(ends, axis=0), np.max(ends, axis=0)
    if not np.max(high - low) * low.size < _MOST_VALUES:
        return None
    return np.add.outer(np.arange(np.max(high - low) + 1), low)


def _by_cdf(posterior: Posterior, claim: Marginal) -> Check | None:
    """Compare with a marginal that is a sum or an integral, entry by entry."""
    name, derived = claim.name, posterior.marginals[claim.name]
    if isinstance(claim, Joint) or claim.circular:
        return None
    work = sum(len(g.nodes) * g.part.variables[name].size for g in posterior.homes[name])
    x = _places(claim, derived, _SCORES if work < _CHEAP else _FEW_SCORES)
    if x is None or work > _AFFORDABLE:
        return None
    right, claimed = derived.cdf(x), claim.scipy.cdf(x)
    whole = posterior.derivation.whole
    noise = whole.log_density_and_size(repeated(whole.start, 1))[1][0] * whole.epsilon
    floor = (1e-5 if claim.single_precision else _FLOOR) + _ROUNDINGS * noise
    allowed = floor + _ERRORS * ((posterior.error or 0) + derived.cdf_error(x))
    gaps = np.abs(right - claimed)
    label = f"marginal distribution of {name}"
    if np.any(gaps > allowed):
        at = np.unravel_index(np.where(gaps > allowed, gaps, 0).argmax(), gaps.shape)
        entry = np.reshape(entry_names(name, claim.shape), claim.shape)[at[1:]]
        detail = f"P({entry} <= {x[at]:.6g}) is {right[at]:.8g}, not {claimed[at]:.8g}"
        detail = "; ".join(filter(None, [detail, _answer(posterior, name)]))
        return Check(name=label, kind="density", verdict=Verdict.DISAGREE, detail=detail)
    if not (np.all(gaps <= allowed) and allowed.max() < _COARSEST):
        return None
    detail = (
        f"the CDF equals the derived one at {len(x)} points, to {gaps.max():.2g} "
        f"(the derivation's error allows {allowed.max():.2g})"
    )
    return Check(name=label, kind="density", verdict=Verdict.AGREE, detail=detail)

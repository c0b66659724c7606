"""One model under examination: what the statements about it share, and what they have found."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from validation.checks.assertions import Assertion
from validation.checks.claims import proven, reader, unproven
from validation.checks.finding import Finding
from validation.checks.methods.by_derivation import Derivation
from validation.checks.methods.derived import BOUNDED_EFFORT
from validation.checks.methods.rounding import (
    Judge,
    Rounding,
    allowing_digits,
    require_named_parameters,
)
from validation.core.check import Check
from validation.core.claim import Claim
from validation.core.settings import Settings
from validation.core.subject import Answer
from validation.mcmc.marginals import Marginal
from validation.targets.target import Target


@dataclass(eq=False)
class Inquiry:
    """Each statement's `examine` adds to the attributes that follow `explains`.

    Attributes
    ----------
    digits
        To how many digits the claimed numbers were rounded, if they were.
    effort
        What a derivation may cost.
    explains
        Whether a refutation is worth the work of finding the right answer.
    subjects
        What each statement is about, and what the title calls that.
    scopes
        For each that is not about the posterior itself: what it covers, and what that rests on.
    findings, checks
        Exact checks of the posterior, which may be repeated at the draws; and all the others.
    variables
        The variables that a claim was made about.
    claims, by_draws
        What the sampler's draws must satisfy, by name; and the names for which that alone decides.
    joint
        Whether a statement is about the joint posterior, up to barren variables.
    presumes_proper
        Whether the checks could pass though the posterior is improper.
    evidences
        The log evidence that is claimed, and the derived one.
    roundings, harms
        For each name, the costliest rounding that was accepted; and errors that `digits` has let
        pass though they matter.
    assertions, answers, predictives
        What the report shows: claimed distributions, other claims, and whole predictives.
    """

    target: Target
    settings: Settings
    digits: int | None = None
    effort: float = BOUNDED_EFFORT
    explains: bool = True
    subjects: dict[str, str] = field(default_factory=dict)
    scopes: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    variables: set[str] = field(default_factory=set)
    claims: dict[str, Sequence[Claim]] = field(default_factory=dict)
    by_draws: list[str] = field(default_factory=list)
    joint: bool = False
    presumes_proper: bool = False
    evidences: tuple[float | None, float | None] = (None, None)
    roundings: dict[str, Rounding] = field(default_factory=dict)
    harms: list[str] = field(default_factory=list)
    assertions: list[Assertion] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    predictives: list[Marginal] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    facts: dict[str, object] = field(default_factory=dict)
    counterexample: dict[str, object] | None = None

    def __post_init__(self) -> None:
        self.rng = self.settings.rng(0)
        self._derivations: dict[frozenset[str], Derivation] = {}

    def covers(self, subject: str, scope: str = "", grounds: str = "") -> None:
        """Record what a statement is about, with `grounds` unless that is the posterior itself."""
        self.subjects[subject] = subject
        self.scopes |= {subject + scope: grounds} if grounds else {}

    def derivation(self, kept: Collection[str] = ()) -> Derivation:
        """Of the model without its barren variables, except `kept`."""
        model, settings = self.target.without_barren(kept), self.settings
        derivation = Derivation(model, settings.rng(5), settings.progress, self.effort)
        return self._derivations.setdefault(frozenset(model.variables), derivation)

    @property
    def fullest_derivation(self) -> Derivation:
        """One that the statements have asked for, or else one of the whole model, not yet run."""
        asked = max(self._derivations, key=len, default=None)
        return self._derivations[asked] if asked else Derivation(self.target, self.settings.rng(5))

    @property
    def failures(self) -> list[str]:
        """What went wrong in the derivations."""
        return [note for derivation in self._derivations.values() for note in derivation.notes]

    def judged(
        self, judge: Judge, claims: Mapping[str, Marginal], derivation: Derivation | None = None
    ) -> list[Finding]:
        """Judge claims to the digits that they have. `derivation` knows the right answers."""
        if not (self.explains or self.digits):
            return judge(claims)
        for claim in claims.values() if self.digits else ():
            require_named_parameters(claim)
        findings = judge(claims)
        if derivation:
            findings = derivation.explained(findings, precisely=bool(self.digits))
        findings, roundings = allowing_digits(findings, judge, claims, self.digits)
        for rounding in roundings:
            name = rounding.exact.name
            if name not in self.roundings or rounding.cost > self.roundings[name].cost:
                self.roundings[name] = rounding
        return findings

    def add_marginal(self, shown: Assertion, finding: Finding | None) -> None:
        """Record a claimed marginal. Unless an exact check has upheld it, the draws decide."""
        assert shown.claim
        if finding and finding.holds:
            self.claims[shown.name] = proven(finding.claims[shown.name])
        else:
            self.claims[shown.name] = unproven(shown.claim, reader(shown.name), self.digits)
            self.by_draws.append(shown.name)
        self.assertions.append(shown.after(finding) if finding else shown)

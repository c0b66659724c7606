"""The state of one call of `verify`: the inputs that its checks share, and their results.

A statement is one thing that the user asserts, such as marginals or the log evidence. The module
for each kind has an `examine`, and `posterior.py` turns the filled `Inquiry` into a `Twin`.
A barren variable is unobserved and has nothing that depends on it, so it integrates to 1.
"""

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
    """The attributes up to `explains` are inputs. Each statement's `examine` adds to the rest.

    Attributes
    ----------
    digits
        To how many digits the claimed numbers were rounded, if they were.
    effort
        What a derivation may cost.
    explains
        Whether to derive the right answer when a claim is refuted.
    subjects
        Maps what each statement is about to its name in the report's title.
    scopes
        For statements about something other than the posterior, such as a predictive: maps the
        verdict's words for what was checked to its words for why that agrees.
    findings
        Exact checks of the posterior, which may be repeated at the sampler's draws.
    checks
        All other checks that need no MCMC.
    variables
        The variables that a claim was made about.
    claims
        What the sampler's draws must satisfy, by name.
    by_draws
        The names whose claims no exact check has upheld, so that only the draws test them.
    joint
        Whether a statement is about the joint posterior, up to barren variables.
    presumes_proper
        Whether the checks could pass though the posterior is improper.
    evidences
        The log evidence that is claimed, and the derived one.
    roundings
        For each name, the accepted rounding that moves the distribution most, in sds.
    harms
        Warnings of errors that are within `digits` but still matter, as in a log evidence.
    assertions, answers, predictives
        What the report shows: claimed distributions, other claims, and whole predictives.
    facts
        Further entries of the result's JSON.
    counterexample
        A prior and data for which a claimed formula is wrong.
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
        """Record what a statement is about.

        Unless that is the posterior itself, give `grounds`: the reason shown if it agrees. `scope`
        then qualifies the subject, as in ", entry by entry".
        """
        self.subjects[subject] = subject
        self.scopes |= {subject + scope: grounds} if grounds else {}

    def derivation(self, kept: Collection[str] = ()) -> Derivation:
        """Return the cached derivation of the model without its barren variables, except `kept`."""
        model, settings = self.target.without_barren(kept), self.settings
        derivation = Derivation(model, settings.rng(5), settings.progress, self.effort)
        return self._derivations.setdefault(frozenset(model.variables), derivation)

    @property
    def fullest_derivation(self) -> Derivation:
        """The cached derivation with most variables, or else a new one of the whole model."""
        asked = max(self._derivations, key=len, default=None)
        return self._derivations[asked] if asked else Derivation(self.target, self.settings.rng(5))

    @property
    def failures(self) -> list[str]:
        """What went wrong in the derivations."""
        return [note for derivation in self._derivations.values() for note in derivation.notes]

    def judged(
        self, judge: Judge, claims: Mapping[str, Marginal], derivation: Derivation | None = None
    ) -> list[Finding]:
        """Run `judge`, allowing for rounding to `digits`. `derivation` gives the right answers."""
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

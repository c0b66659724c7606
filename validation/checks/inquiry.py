"""What every statement about a model is given, and what it gives back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from validation.checks.assertions import Assertion
from validation.checks.methods.by_density import Compared
from validation.checks.methods.by_derivation import Derivation
from validation.checks.methods.derived import BOUNDED_EFFORT
from validation.checks.methods.rounding import Rounding, require_named_parameters
from validation.checks.methods.rulings import Judge, Ruling, allowing_digits
from validation.core.check import Check
from validation.core.claim import Claim
from validation.core.settings import Settings
from validation.core.subject import Answer
from validation.mcmc.marginals import Marginal
from validation.targets.target import Target


class Inquiry:
    """One model under examination. The statements about it share its derivations.

    Attributes
    ----------
    digits
        To how many digits the claimed numbers were rounded, if they were.
    effort
        What a derivation may cost.
    explains
        Whether a refutation is worth the work of finding the right answer.
    roundings
        For each name, the costliest rounding that has been accepted.
    """

    def __init__(
        self,
        target: Target,
        settings: Settings,
        digits: int | None = None,
        effort: float = BOUNDED_EFFORT,
        *,
        explains: bool = True,
    ) -> None:
        self.target, self.settings, self.rng = target, settings, settings.rng(0)
        self.digits, self.effort, self.explains = digits, effort, explains
        self.roundings: dict[str, Rounding] = {}
        self._derivations: dict[frozenset[str], Derivation] = {}

    def derivation(self, kept: Collection[str] = ()) -> Derivation:
        """Of the model without the variables that nothing depends on, except `kept`."""
        busy, settings = self.target.without_barren(kept), self.settings
        derivation = Derivation(busy, settings.rng(5), settings.progress, self.effort)
        return self._derivations.setdefault(frozenset(busy.variables), derivation)

    @property
    def fullest_derivation(self) -> Derivation:
        """One that the statements have asked for, or else one of the whole model, not yet run."""
        asked = max(self._derivations, key=len, default=None)
        return self._derivations[asked] if asked else Derivation(self.target, self.settings.rng(5))

    @property
    def notes(self) -> list[str]:
        """What went wrong in the derivations."""
        return [note for derivation in self._derivations.values() for note in derivation.notes]

    def rulings(
        self, judge: Judge, claims: Mapping[str, Marginal], derivation: Derivation | None = None
    ) -> list[Ruling]:
        """Judge claims to the digits that they have. `derivation` knows the right answers."""
        if not (self.explains or self.digits):
            return judge(claims)
        for claim in claims.values() if self.digits else ():
            require_named_parameters(claim)

        def explaining(some: Mapping[str, Marginal]) -> list[Ruling]:
            if derivation is None:
                return judge(some)
            return [derivation.explained(each, precisely=bool(self.digits)) for each in judge(some)]

        rulings = allowing_digits(explaining, claims, self.digits)
        for rounding in (rounding for ruling in rulings for rounding in ruling.roundings):
            name = rounding.exact.name
            if name not in self.roundings or rounding.cost > self.roundings[name].cost:
                self.roundings[name] = rounding
        return rulings


@dataclass(frozen=True, kw_only=True, eq=False)
class Findings:
    """What one statement adds to the twin.

    Attributes
    ----------
    subject, covers
        What it is about, for the title; and for the scope, unless that is the posterior itself.
    variables
        The variables that it makes a claim about.
    compared
        Its density checks, to be run again where the sampler goes.
    claims
        What the sampler's draws must satisfy, by the name of what they are about.
    by_draws
        The names for which those alone decide.
    whole
        Whether it is about the joint posterior, up to variables that nothing depends on.
    constant
        The log evidence, if a density check found it.
    evidences
        The log evidence that it claims, and the derived one.
    presumes_proper
        Whether its checks could pass though the posterior is improper.
    grounds
        What its agreement rests on, unless it is about the posterior itself.
    harms
        Errors that `digits` has let pass though they matter, each as "the subject: the error".
    assertions, answers, predictives
        What the report shows of it: claimed distributions, other claims, and whole predictives.
    """

    subject: str
    checks: Sequence[Check]
    variables: Collection[str] = ()
    compared: Sequence[Compared] = ()
    claims: Mapping[str, Sequence[Claim]] = field(default_factory=dict)
    by_draws: Sequence[str] = ()
    whole: bool = False
    constant: float | None = None
    evidences: tuple[float, float | None] | None = None
    presumes_proper: bool = False
    grounds: str = ""
    harms: Sequence[str] = ()
    covers: str = ""
    assertions: Sequence[Assertion] = ()
    answers: Sequence[Answer] = ()
    predictives: Sequence[Marginal] = ()
    notes: Sequence[str] = ()
    facts: Mapping[str, object] = field(default_factory=dict)

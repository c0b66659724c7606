"""What every statement about a model is given, and what it gives back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from validation.core.check import Check
from validation.core.claim import Claim
from validation.core.settings import Settings
from validation.statements.by_density import Compared
from validation.statements.by_derivation import Derivation
from validation.targets.target import Target


class Inquiry:
    """One model under examination. The statements about it share its derivations."""

    def __init__(self, target: Target, settings: Settings) -> None:
        self.target, self.settings = target, settings
        self.rng = settings.rng(0)
        self._derivations: dict[frozenset[str], Derivation] = {}

    def derivation(self, kept: Collection[str] = ()) -> Derivation:
        """Of the model without the variables that nothing depends on, except `kept`."""
        busy, settings = self.target.without_idle(kept), self.settings
        return self._derivations.setdefault(
            frozenset(busy.variables), Derivation(busy, settings.rng(5), settings.progress)
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Findings:
    """What one statement adds to the twin.

    Attributes
    ----------
    subject
        What it is about, for the title.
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
    presumes_proper
        Whether its checks could pass though the posterior is improper.
    """

    subject: str
    checks: Sequence[Check]
    variables: Collection[str] = ()
    compared: Sequence[Compared] = ()
    claims: Mapping[str, Sequence[Claim]] = field(default_factory=dict)
    by_draws: Sequence[str] = ()
    whole: bool = False
    constant: float | None = None
    presumes_proper: bool = False

"""A claimed distribution beside the right one, as the report shows them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analytic.derivation.posterior import JointPosterior
from analytic.distributions.base import Distribution
from analytic.distributions.interpolated import Interpolated
from analytic.spec import Array
from validation.checks.finding import Finding
from validation.checks.methods.by_derivation import Derivation, as_claim
from validation.core.check import Verdict
from validation.core.curves import Belief, Curves, DensityOf
from validation.core.formula import Applied, Formula, Term, Words
from validation.core.subject import Answer
from validation.mcmc.marginals import Marginal, entry_names
from validation.shown.curves import curves_of, shown_entries
from validation.shown.formulas import formula_of, formula_of_form

type Coords = Mapping[str, Sequence[object]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Assertion:
    """The distribution of one variable: as claimed, if it was, and where to find the right one.

    Attributes
    ----------
    about
        Which distribution of the variable: the posterior, a conditional or a predictive.
    given
        The state that a conditional is shown at.
    claim, in_words
        The claimed distribution, or what was claimed in place of one.
    verdict
        What the checks without draws found, if they reached it.
    accepted
        The distribution that those checks found right: the claim, or what it is a rounding of.
    source
        Without `accepted`, where the right distribution comes from. It is computed only for output.
    """

    name: str
    shape: tuple[int, ...]
    about: str = "posterior"
    given: str = ""
    claim: Marginal | None = None
    in_words: Term | None = None
    verdict: Verdict | None = None
    accepted: Marginal | None = None
    source: Derivation | JointPosterior | Distribution | None = None

    def after(self, finding: Finding) -> "Assertion":
        """Add what an exact check of the claim has found."""
        accepted = finding.claims[self.name] if finding.holds else None
        return replace(self, verdict=finding.verdict, accepted=accepted)

    @cached_property
    def _posterior(self) -> JointPosterior | None:
        found = self.source.posterior if isinstance(self.source, Derivation) else self.source
        return found if isinstance(found, JointPosterior) and self.name in found.groups_of else None

    @cached_property
    def right(self) -> Marginal | None:
        """The right distribution, if SciPy has it."""
        if self.accepted or not self._posterior:
            return self.accepted
        return as_claim(self.name, self._posterior.forms.get(self.name), self.shape)

    @cached_property
    def entries(self) -> Array:
        """The entries that are shown, counted flat."""
        dist = self.claim or self.right
        return shown_entries(dist) if dist else np.arange(int(np.prod(self.shape)))

    @cached_property
    def _claimed(self) -> Curves | None:
        return curves_of(self.claim) if self.claim else None

    @cached_property
    def _exact(self) -> Curves | None:
        if self.accepted and self.accepted is self.claim:
            return self._claimed
        if self.right and len(shown_entries(self.right)) == len(self.entries):
            return curves_of(self.right)
        exact = self.source
        if self._posterior:
            variable = self._posterior.model.variables[self.name]
            exact = Interpolated(self._posterior.marginals[self.name], variable)
        if not isinstance(exact, Distribution):
            return None
        return Curves(exact.take(self.entries))

    def belief(self, coords: Coords, prior: DensityOf | None = None) -> Belief:
        given = f" | {self.given}" if self.given else ""
        names, labels = (
            [each[k] + given for k in self.entries]
            for each in (
                entry_names(self.name, self.shape),
                labels_of(self.name, self.shape, coords),
            )
        )
        return Belief(names, labels, prior, self._exact, self._claimed, self.verdict)

    @cached_property
    def answer(self) -> Answer:
        left: Term = Applied("|", (self.name, Words(self.given or "data")))
        claimed = [formula_of(left, self.claim)] if self.claim else []
        claimed += [] if self.in_words is None else [Formula(left, "~", self.in_words)]
        exact = self._right_formulas(left)
        unknown = "" if exact or self.source is None else "it could not be derived"
        alike = self.claim is not None and self.accepted is self.claim
        return Answer(f"{self.about} of {self.name}", claimed, exact, unknown, alike)

    def _right_formulas(self, left: Term) -> list[Formula]:
        if self.accepted:
            return [formula_of(left, self.accepted)]
        if self._posterior and (form := self._posterior.forms.get(self.name)):
            return [formula_of_form(self.name, Words(self.given or "data"), form)]
        if self._exact is None:
            return []
        mean, sd, low, high = self._exact.summary
        known = {"mean": mean, "sd": sd} if np.isfinite(sd).all() else {"2.5%": low, "97.5%": high}
        if self._posterior and self._posterior.method == "qmc":
            unit = 10 ** np.floor(np.log10(self._posterior.error * (high - low) / 4 + 1e-300))
            known = {key: np.round(values / unit) * unit + 0 for key, values in known.items()}
        numbers = Applied("", keywords={key: _to_five_digits(v) for key, v in known.items()})
        return [Formula(left, "~", numbers, "found numerically")]


def _to_five_digits(values: Array) -> Array:
    """Round to the digits that a quadrature can be trusted with."""
    return np.array([float(f"{value:.5g}") for value in values]).squeeze()


def labels_of(name: str, shape: tuple[int, ...], coords: Coords) -> list[str]:
    """Name each entry by its coords, unless those would give two entries one name."""
    axes = [[*map(str, labels)] for labels in coords.values()]
    if not shape or tuple(len({*labels}) for labels in axes) != shape:
        return entry_names(name, shape)
    return [
        f"{name}[{', '.join(labels[k] for labels, k in zip(axes, index, strict=True))}]"
        for index in np.ndindex(shape)
    ]

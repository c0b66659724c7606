"""What a report shows of a user's model, or of given draws: formulas, curves and predictives."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from analytic.derivation.posterior import JointPosterior
from analytic.spec.density import Points, count_of, take
from validation.checks.assertions import Assertion
from validation.checks.methods.by_derivation import Derivation, exact_draws
from validation.core.check import Verdict
from validation.core.curves import Belief
from validation.core.draws import Draws
from validation.core.formula import Formula
from validation.core.subject import Answer, DataAndPredictive, DeferredSubject, Pair, Subject
from validation.core.twin import Twin
from validation.mcmc.marginals import Marginal, entry_names
from validation.shown import pairs
from validation.shown.replicates import Predicted, beside_data
from validation.targets.target import Observed, Target
from validation.targets.written import Written

_REPLICATED_VARIABLES = 2
_LONGEST_CASE = 300
# For a plot of the predictive: simulated values in all, entries of the data, and replicates.
_REPLICATED, _MOST_ENTRIES, _FEWEST_REPLICATES, _MOST_REPLICATES = 30_000, 1_000, 30, 3_000
# Numbers drawn from the exact posterior for smoothed contours, and the fewest draws that will do.
_DRAWN, _FEWEST_DRAWN, _MOST_DRAWN = 4e6, 10_000, 200_000


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelSubject(Subject):
    """A user's model.

    Attributes
    ----------
    written
        Taken when the check is made, since the model may be changed afterwards.
    source
        The model's posterior, or what will derive it.
    assertions, further
        The claimed distributions, and the other claims.
    predictives
        The claimed predictive of each observed variable that has one.
    draws
        Those of the model's sampler.
    """

    target: Target
    written: Written
    source: Derivation | JointPosterior
    assertions: Sequence[Assertion] = ()
    further: Sequence[Answer] = ()
    predictives: Sequence[Marginal] = ()
    draws: Draws | None = None

    def with_draws(self, draws: Draws) -> Self:
        return replace(self, draws=draws)

    @property
    def likelihood(self) -> Sequence[Formula]:
        return self.written.likelihood

    @property
    def prior(self) -> Sequence[Formula]:
        return self.written.prior

    @property
    def data(self) -> str:
        return sizes_of_data(self.written)

    @property
    def program(self) -> str:
        return self.written.program

    @cached_property
    def _all(self) -> list[Assertion]:
        """Add the variables whose posterior nobody has claimed."""
        claimed = {each.name for each in self.assertions if each.about == "posterior"}
        return [*self.assertions] + [
            Assertion(name=name, shape=variable.shape, source=self.source)
            for name, variable in self.target.variables.items()
            if name not in claimed
        ]

    @cached_property
    def answers(self) -> Sequence[Answer]:
        answers = [each.answer for each in self._all]
        stated = len(self.assertions)
        return [*answers[:stated], *self.further, *answers[stated:]]

    @cached_property
    def beliefs(self) -> Sequence[Belief]:
        return [*map(self._belief, self._all)]

    def _belief(self, assertion: Assertion) -> Belief:
        name, target = assertion.name, self.target
        if name not in target.variables:
            is_function = assertion.about == "posterior" and name in target.derived_shapes
            return assertion.belief(target.coords_of(name) if is_function else {})
        prior = self.written.prior_density(name) if assertion.about == "posterior" else None
        return assertion.belief(target.variables[name].coords, prior)

    def pair(self, first: str, second: str) -> Pair | None:
        dists = [each for each in self._all if each.about == "posterior"]
        return pair_of(first, second, dists, self.source)

    @cached_property
    def replicated(self) -> Sequence[DataAndPredictive]:
        model, claimed = _model_of(self.source), {each.name: each for each in self.predictives}
        observed = {name: each for name, each in model.observed.items() if each.data.size}
        names = sorted(observed, key=lambda name: name not in claimed)[:_REPLICATED_VARIABLES]
        found = (self._replicated(name, observed[name], claimed.get(name)) for name in names)
        return [each for each in found if each]

    def _replicated(
        self, name: str, seen: Observed, claim: Marginal | None
    ) -> DataAndPredictive | None:
        rng, size, discrete = np.random.default_rng(0), seen.data.size, seen.variable.discrete
        entries = rng.permutation(size)[:_MOST_ENTRIES]
        count = int(np.clip(_REPLICATED / size, _FEWEST_REPLICATES, _MOST_REPLICATES))
        points, predicted = _exact_draws(self.source, count) or self._sampled(count), {}
        if points and (values := seen.simulate(points, entries, rng)) is not None:
            simulated = Predicted.of_simulations(values.ravel(), discrete=discrete)
            predicted["predictive, simulated"] = simulated
        if claim:
            predicted["claimed"] = Predicted.of_distributions([claim.entries], discrete=discrete)
        data = seen.data.astype(float).ravel()
        return beside_data(name, data, predicted, discrete=discrete) if predicted else None

    def _sampled(self, count: int) -> Points | None:
        if self.draws is None:
            return None
        points = self.draws.pooled(_model_of(self.source).variables)
        return take(points, slice(None, None, max(1, count_of(points) // count)))


class ModelOfDrawsSubject(ModelSubject):
    """A model of which only the `assertions` were checked, since given draws may hold only some."""

    def with_draws(self, draws: Draws) -> Self:
        return self

    @cached_property
    def _all(self) -> list[Assertion]:
        return [*self.assertions]


def sizes_of_data(written: Written) -> str:
    return "; ".join(
        f"{' x '.join(f'{size:,}' for size in shape or (1,))} "
        f"observation{'' if np.prod(shape) == 1 else 's'} of {name}"
        for name, shape in written.data_shapes.items()
    )


def _model_of(source: Derivation | JointPosterior) -> Target:
    model = source.target if isinstance(source, Derivation) else source.model
    assert isinstance(model, Target)
    return model


def _exact_draws(source: Derivation | JointPosterior, count: int) -> Points | None:
    posterior = source.posterior if isinstance(source, Derivation) else source
    return exact_draws(posterior, count, np.random.default_rng(0))


def pair_of(
    first: str, second: str, dists: Sequence[Assertion], source: Derivation | JointPosterior
) -> Pair | None:
    """Return the joint posterior of two entries of the model that `source` is about."""
    model = _model_of(source)
    entries = {
        entry: (name, index)
        for name, variable in model.variables.items()
        for index, entry in enumerate(entry_names(name, variable.shape))
        if entry in (first, second) and variable.support not in ("discrete", "circle")
    }
    if len(entries) < 2:
        return None
    (name, i), (other, j) = entries[first], entries[second]
    if discrete := pairs.of_whole_model(model, entries[first], entries[second]):
        return discrete
    right = next(each.right for each in dists if each.name == name) if name == other else None
    if right and not right.entrywise and len(right.shape) == 1:
        return pairs.within(right, i, j)
    size = sum(each.size for each in model.variables.values())
    count = int(min(_DRAWN / (size + model.overhead), _MOST_DRAWN))
    if count < _FEWEST_DRAWN or not (points := _exact_draws(source, count)):
        return None
    return pairs.smoothed(*(points[n].reshape(count, -1)[:, k] for n, k in ((name, i), (other, j))))


def showing_case(study: Twin, case: Twin | None, which: str) -> Twin:
    """Let the report of a study over many cases show one of them, and say `which`."""
    if case is None:
        return replace(study, claimed=True)
    failed_first = sorted(case.exact_checks, key=lambda check: check.verdict == Verdict.AGREE)
    residuals = next((check.residuals for check in failed_first), None)
    checks = [replace(check, residuals=residuals) for check in study.exact_checks]
    data = textwrap.shorten(f"shown for {which}", _LONGEST_CASE, placeholder=" ...")
    subject = DeferredSubject(lambda: replace(case.subject.stated(), data=data))
    return replace(study, exact_checks=checks, subject=subject, claimed=True)


@dataclass(frozen=True, eq=False)
class DrawsSubject(Subject):
    """Claims about given draws, whose model is not known."""

    draws: Draws
    claims: Mapping[str, Marginal]

    @property
    def data(self) -> str:
        chains, length = self.draws.shape
        return f"{chains:,} chain{'s' if chains > 1 else ''} of {length:,} given draws"

    @cached_property
    def _assertions(self) -> list[Assertion]:
        return [
            Assertion(name=n, shape=claim.shape, claim=claim) for n, claim in self.claims.items()
        ]

    @property
    def answers(self) -> Sequence[Answer]:
        return [each.answer for each in self._assertions]

    @cached_property
    def beliefs(self) -> Sequence[Belief]:
        labelled = self.draws.posterior()
        return [
            each.belief(
                {str(d): labelled[d].to_numpy().tolist() for d in labelled[each.name].dims[2:]}
            )
            for each in self._assertions
        ]

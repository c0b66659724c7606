"""A claim whose parameters were rounded, as draws test it.

Continuous draws are blurred by as much as the rounding could move a quantile. Integers cannot be,
so they are held to the member that the rounding allows and whose mean is nearest to theirs.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from analytic.spec import Array, Frozen
from validation.checks.methods.rounding import ONE_SD, allowance
from validation.core.claim import Claim, Score
from validation.mcmc import Continuous, Discrete, Frequencies
from validation.mcmc.base import Levels
from validation.mcmc.digits import Digits
from validation.mcmc.marginals import Joint, Marginal
from validation.mcmc.parameters import parameters_of, with_parameters

# Bisections that find the nearest member, and members over which a probability's range is taken.
_HALVINGS, _MEMBERS_TRIED = 30, 17


def _moved(family: Frozen, given: dict[str, Array], key: str, factor: float) -> Array:
    """Scale one parameter. A probability stops at 1, and a count of trials was never rounded."""

    def possible(values: Array) -> Array:
        return ~np.isnan(family.support(**given | {key: values})[0])

    value, scaled = given[key], given[key] * factor
    adjustable = possible(value * (1 - np.pi * 1e-10))
    return np.where(adjustable, np.where(possible(scaled), scaled, 1.0), value)


@dataclass(frozen=True, eq=False)
class _Span:
    """The members of a family, from the `least` mean to the `most`."""

    family: Frozen
    least: dict[str, Array]
    most: dict[str, Array]

    @classmethod
    def around(cls, claim: Marginal, allowance: float) -> "_Span":
        family, given = claim.scipy.dist, parameters_of(claim)
        least, most = dict(given), dict(given)
        for key in given.keys() - {"loc"}:
            ends = [_moved(family, given, key, 1 / (1 + sign * allowance)) for sign in (1, -1)]
            rises = np.less(*(family.mean(**given | {key: end}) for end in ends))
            least[key], most[key] = np.where(rises, *ends), np.where(rises, *ends[::-1])
        return cls(family, least, most)

    def at(self, share: Array | float) -> dict[str, Array]:
        return {key: low + share * (self.most[key] - low) for key, low in self.least.items()}

    def nearest(self, mean: Array) -> Frozen:
        share = np.full(mean.shape, 0.5)
        for step in 0.25 / 2 ** np.arange(_HALVINGS):
            share = share + np.where(self.family.mean(**self.at(share)) < mean, step, -step)
        return self.family(**self.at(share))


@dataclass(frozen=True, eq=False)
class _Nearest(Discrete):
    """Tests draws against the member of `span` whose mean is nearest to theirs."""

    span: _Span = field(kw_only=True)

    def _member(self, values: Array) -> Discrete:
        mean = values.mean(axis=(0, 1)).reshape(self.shape)
        return Discrete(self.span.nearest(mean), self.shape)

    def levels(self, values: Array, rng: np.random.Generator) -> Levels:
        return self._member(values).levels(values, rng)

    def outside(self, values: Array) -> Array:
        return self._member(values).outside(values)


@dataclass(frozen=True, eq=False)
class _FrequenciesWithin(Frequencies):
    """Each event's probability may be any between the two rows of `ends`."""

    ends: Array = field(kw_only=True)

    def score_share(self, sampled: Array, size: Array) -> Score:
        score = Frequencies(np.clip(sampled, *self.ends)).score_share(sampled, size)
        return replace(score, exact=self.probabilities)


@dataclass(frozen=True, eq=False)
class _RoundedCounts(Marginal):
    """A discrete claim whose parameters may each be off by the relative `allowance`."""

    allowance: float = field(kw_only=True)

    @cached_property
    def _span(self) -> _Span:
        return _Span.around(self, self.allowance)

    @cached_property
    def _distribution(self) -> Discrete:
        return _Nearest(self.scipy, self.shape, span=self._span)

    def _frequencies(self, main: Claim, dist: Discrete) -> list[Claim]:
        shares = np.linspace(0, 1, _MEMBERS_TRIED)
        members = (self.scipy.dist(**self._span.at(share)) for share in shares)
        dists = [dist, *(Discrete(member, self.shape) for member in members)]
        claims = [Marginal._frequencies(self, main, each)[0] for each in dists]
        nulls = [claim.null for claim in claims if isinstance(claim.null, Frequencies)]
        chances = np.array([null.probabilities for null in nulls]).clip(0, 1)
        ends = np.array([chances.min(axis=0), chances.max(axis=0)])
        within = _FrequenciesWithin(chances[0], nulls[0].outcomes, ends=ends)
        return [replace(claims[0], null=within)]


@dataclass(frozen=True, eq=False)
class _Blurred(Marginal):
    """A claim whose quantiles may each be off by `reach`, which draws are then not held to."""

    reach: Array = field(default_factory=lambda: np.zeros(()))

    @cached_property
    def _distribution(self) -> Continuous:
        if self.stored is None:
            return Continuous(self.scipy, self.shape, self.reach)
        stored = self.stored.reshape(*self.stored.shape[:2], -1)
        return Continuous(self.scipy, self.shape, self.reach + Digits.of(stored).reach(stored))


def for_draws(claim: Marginal, digits: int | None) -> Marginal:
    """Return the claim with an allowance for its rounding, if it is univariate and has one."""
    if not digits or isinstance(claim, Joint) or claim.circular:
        return claim
    given, levels = parameters_of(claim), ONE_SD.reshape(-1, *[1] * len(claim.shape))
    if not given:
        return claim
    if claim.discrete:
        return _RoundedCounts(claim.name, claim.scipy, claim.shape, allowance=allowance(digits))
    # A scale of 1, such as a Beta's, was never written, and a bound at 0 stays there.
    written = [key for key in given if key != "scale" or np.any(given[key] != 1)]
    members = (
        with_parameters(claim, given | {key: given[key] * (1 + allowance(digits))})
        for key in written
    )
    moves = [np.abs(member.scipy.ppf(levels) - claim.scipy.ppf(levels)) for member in members]
    reach = np.nansum(moves, axis=0).max(axis=0).reshape(1, 1, -1)
    return _Blurred(claim.name, claim.scipy, claim.shape, reach=reach)

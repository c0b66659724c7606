"""Checks a network's answers about a case: queries, soft evidence, explanations, class intervals.

PyMC's side lists every combination of the states of a few nodes, and adds the log likelihood of
each observation in turn. The closed form gets there by variable elimination.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np
from scipy import special

from analytic.networks import evidence
from analytic.networks.averaged import AveragedPosterior
from analytic.networks.classifier import Posterior
from analytic.networks.intervals import class_intervals
from analytic.networks.model_average import ModelAverage
from analytic.networks.posterior import NetworkPosterior
from analytic.numerics.elimination import Factor
from analytic.spec import Array, Rows
from validation.core.check import Check
from validation.core.settings import Settings
from validation.twins.answers import (
    ROUNDING,
    Coverage,
    clipped,
    clipped_log,
    equal_check,
    quantile_check,
)
from validation.twins.networks.cases import Case, completions
from validation.twins.networks.exact import EvidenceRatios
from validation.twins.networks.intervals import interval_checks
from validation.twins.networks.proven import ProvenPosterior, part_of

# The features of a query are chosen among so many of the first.
_FEATURES_TRIED = 20
# For a query: its features, and the combinations of states in all parts of a mixture.
_MOST_FEATURES, _MOST_TERMS = 4, 100_000
# For class intervals each draw costs every table that it covers, so these keep the model small.
_DRAWN_FEATURES, _DRAWN_COMBINATIONS, _DRAWN_MEMBERS, _DRAWN_WORDS = 2, 128, 2, 2000
# A narrow interval has ends that few draws can place.
_LEVEL, _TAILS = 0.6, np.array([0.2, 0.8])
_CLAIMED_DRAWS, _EXACT_DRAWS = 400, 4000
# Both sides are Monte Carlo. A right end is this far off less than once in a million times.
_MONTE_CARLO_ERROR = 5.5 * np.sqrt(_TAILS.prod() * (1 / _CLAIMED_DRAWS + 1 / _EXACT_DRAWS))


def network_answers(
    posterior: Posterior,
    members: Sequence[ProvenPosterior],
    log_ratios: Callable[[Case], EvidenceRatios] | None,
    settings: Settings,
    shown: tuple[Posterior, ProvenPosterior] | None = None,
) -> Coverage:
    """Check the answers of `posterior`, whose joint is the mean of those of the proven `members`.

    `log_ratios` gives the predictive of any leaves. `shown` gives the tables that ``show``
    prints, where they are not the posterior's own.
    """
    rng = settings.rng(4)
    coverage = interval_checks(*(shown or (posterior, members[0])), rng)
    coverage |= {"queries": [], "soft evidence": [], "explanations": [], "class intervals": []}
    features = _few_features(members, _MOST_FEATURES, _MOST_TERMS // len(members[0].parts))
    if features is not None:
        half = (len(features) + 1) // 2
        query = _Query.choose(members, features[:half], features[half:], rng)
        terms, noise = {}, ROUNDING + len(query.names) * members[0].noise
        if log_ratios and query.leaves:
            ratios = log_ratios(Case("", Rows(1, query.leaves)))
            terms = {name: local[0, :, 0] for name, local in ratios.local.items()}
            noise += ratios.noise
        coverage |= _query_checks(posterior, query, terms, 4 * noise)
    if len(posterior.network.classes) == 1:
        del coverage["explanations"], coverage["class intervals"]
    elif not settings.density_only:
        coverage["class intervals"] = _class_interval_checks(posterior, members, settings.rng(5))
    return coverage | {"decisions under a loss": []}


def _few_features(members: Sequence[ProvenPosterior], count: int, most: int) -> list[str] | None:
    """Return up to `count` features that leave at most `most` combinations, if the class does."""

    def fits(names: list[str]) -> bool:
        return all(member.only(names).combinations <= most for member in members)

    network, chosen = members[0].network, list[str]()
    features = [node for node in network.order if node.name != network.target and not node.hidden]
    for node in sorted(features[:_FEATURES_TRIED], key=lambda node: len(node.states) == 1):
        if len(chosen) < count and fits([*chosen, node.name]):
            chosen.append(node.name)
    return chosen if chosen or fits([]) else None


@dataclass(frozen=True, eq=False)
class _Query:
    """One case, and the `joint` log predictive of the nodes in `names`.

    These are the class, then the nodes with `soft` evidence (a likelihood for each state), then
    those with `hard` evidence (one state). `leaves` holds the case's numbers and texts.
    """

    names: Sequence[str]
    joint: Array
    soft: Mapping[str, Array]
    hard: Mapping[str, Array]
    leaves: Mapping[str, Array]

    @classmethod
    def choose(
        cls,
        members: Sequence[ProvenPosterior],
        soft: list[str],
        hard: list[str],
        rng: np.random.Generator,
    ) -> Self:
        """Give the `hard` features their likeliest states, and add a leaf of each kind."""
        names = [members[0].network.target, *soft, *hard]
        joints = [member.only(names).log_predictive(names) for member in members]
        joint = special.logsumexp(joints, axis=0) - np.log(len(joints))
        sizes = dict(zip(names, joint.shape, strict=True))
        likeliest = dict(zip(names, np.unravel_index([joint.argmax()], joint.shape), strict=True))
        one_of_each = {type(leaf): leaf for leaf in members[0].leaves.values()}.values()
        return cls(
            names,
            joint,
            {name: np.exp(rng.uniform(-3, 1, sizes[name])) for name in soft},
            {name: likeliest[name] for name in reversed(hard)},
            {leaf.node.name: leaf.new_column(rng, far=False) for leaf in one_of_each},
        )

    @property
    def rows(self) -> Rows:
        return Rows(1, {**self.hard, **self.leaves})

    @property
    def factors(self) -> list[Factor]:
        return [evidence.soft_factor(name, values) for name, values in self.soft.items()]

    def log_likelihoods(self, leaf_terms: Mapping[str, Array]) -> list[Array]:
        """Return each observation's log likelihood, hard then soft, shaped to add to `joint`."""
        sizes = dict(zip(self.names, self.joint.shape, strict=True))
        terms = [(n, np.where(np.arange(sizes[n]) == k, 0, -np.inf)) for n, k in self.hard.items()]
        terms += [(self.names[0], leaf_terms.get(name, np.zeros(1))) for name in self.leaves]
        terms += [(name, np.log(likelihoods)) for name, likelihoods in self.soft.items()]
        return [t.reshape([-1 if n == name else 1 for n in self.names]) for name, t in terms]

    def class_probabilities(self, joints: Array) -> Array:
        """Return the class probabilities by draw, from the log joint of `names` by draw."""
        joints = joints + sum(self.log_likelihoods({}))
        return special.softmax(special.logsumexp(joints.reshape(*joints.shape[:2], -1), 2), axis=1)


def _query_checks(
    posterior: Posterior, query: _Query, leaf_terms: Mapping[str, Array], noise: float
) -> Coverage:
    """Check a query, a prediction and an explanation, by adding the evidence step by step."""
    stages = [*accumulate([query.joint, *query.log_likelihoods(leaf_terms)])]
    by_class = np.array([special.logsumexp(s.reshape(len(s), -1), axis=1) for s in stages])
    final = special.log_softmax(by_class[-1])

    def check(name: str, claimed: Array, right: Array) -> Check:
        return equal_check(f"{name}, in logs", clipped_log(claimed), clipped(right), noise)

    # The nodes are asked for in reverse, which a mix-up of axes cannot survive.
    asked = [*query.names[: len(query.soft) + 1]][::-1]
    summed = special.logsumexp(stages[-1].reshape(*query.joint.shape[: len(asked)], -1), axis=-1)
    answer = evidence.conditional(posterior, asked, query.rows, query.factors)
    name = f"query of {', '.join(asked)}"
    checks = {"queries": [check(name, answer, special.log_softmax(summed).T)]}
    if query.soft:
        softened = evidence.WithSoftEvidence(posterior.network, posterior, query.factors)
        name = f"prediction with soft evidence on {', '.join(query.soft)}"
        checks["soft evidence"] = [check(name, softened.predict(query.rows)[0], final)]
    if len(final) > 1:
        running = evidence.RunningJoints.of(posterior, query.rows, query.factors)
        odds = running.odds(len(final) - 1, 0)
        with np.errstate(invalid="ignore", over="ignore"):
            right = by_class[:, -1] - by_class[:, 0]
            claimed = np.r_[odds.prior, odds.ratios, odds.posterior]
            right = np.r_[right[0], np.diff(right), right[-1]]
        checks["explanations"] = [
            check("explanation's odds and likelihood ratios", claimed, right),
            check("explanation's class probabilities", running.probabilities, final),
        ]
    return checks


def _class_interval_checks(
    posterior: Posterior, members: Sequence[ProvenPosterior], rng: np.random.Generator
) -> list[Check]:
    """Compare the intervals for one case, which come from random draws, with exact draws."""
    members = members[:_DRAWN_MEMBERS]
    features = _few_features(members, _DRAWN_FEATURES, _DRAWN_COMBINATIONS)
    if features is None:
        return []
    query, models = _Query.choose(members, [], features, rng), members[0].leaves
    leaves = {n: x for n, x in query.leaves.items() if models[n].prior.size <= _DRAWN_WORDS}
    query, names = replace(query, leaves=leaves), [*features, *leaves]
    small, members = _restricted(posterior, names), [member.only(names) for member in members]
    joints = [m.draw_log_joints(query.names, query.rows, _EXACT_DRAWS, rng) for m in members]
    chances = query.class_probabilities(special.logsumexp(joints, axis=0))[:, None]
    seed = int(rng.integers(2**31))
    ends = class_intervals(small, query.rows, _LEVEL, seed, _CLAIMED_DRAWS)[:, 0]
    below = np.mean([chances < ends - ROUNDING, chances <= ends + ROUNDING], axis=1)
    labels = [f"P({small.network.target}={label})" for label in small.network.classes]
    check = quantile_check("class intervals", labels, ends, _TAILS, below, _MONTE_CARLO_ERROR)
    soft = replace(_Query.choose(members, features, [], rng), leaves={})
    return [replace(check, kind="predictive"), _soft_draw_check(small, soft, rng)]


def _soft_draw_check(posterior: Posterior, query: _Query, rng: np.random.Generator) -> Check:
    """Require a draw under soft evidence to predict as the same draw does, state by state."""
    network, seed = posterior.network, rng.integers(2**31)
    softened = evidence.WithSoftEvidence(network, posterior, query.factors)
    drawn, same = (model.draw(np.random.default_rng(seed)) for model in (softened, posterior))
    cases = completions(network, query.rows, query.names)
    joint = same.log_joint(cases)[np.arange(cases.size), cases.codes(network.target)]
    right = query.class_probabilities(joint.reshape(1, *query.joint.shape))
    name = "a draw for class intervals under soft evidence"
    return equal_check(name, drawn.predict(query.rows), right, ROUNDING)


def _restricted[Model: Posterior](posterior: Model, names: Sequence[str]) -> Model:
    """Return the posterior of some variables alone, so that a draw does not cost every table."""
    network = part_of(posterior.network, names)
    kept = [variable.name for variable in network.variables]
    if isinstance(posterior, AveragedPosterior):
        priors = {name: p for name, p in posterior.arc_priors.items() if name in kept}
        with_arcs = _restricted(posterior.with_arcs, names)
        return replace(posterior, network=network, with_arcs=with_arcs, arc_priors=priors)
    if isinstance(posterior, ModelAverage):
        mixture, count = posterior.mixture, None if posterior.one_is_true else _DRAWN_MEMBERS
        parts = [_restricted(part, names) for part in mixture.components[:count]]
        mixture = replace(mixture, components=parts, log_weights=mixture.log_weights[:count])
        return replace(posterior, network=network, mixture=mixture)
    assert isinstance(posterior, NetworkPosterior)
    return replace(posterior, network=network, counts={n: posterior.counts[n] for n in kept})

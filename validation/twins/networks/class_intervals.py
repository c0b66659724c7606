"""Checks the credible intervals of class probabilities, which come from random draws."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from analytic.networks.averaged import AveragedPosterior
from analytic.networks.classifier import Posterior, SingleNetwork
from analytic.networks.evidence import WithSoftEvidence
from analytic.networks.intervals import class_intervals
from analytic.networks.model_average import ModelAverage
from analytic.networks.posterior import NetworkPosterior
from analytic.numerics.logspace import log
from analytic.spec import Array, Rows
from validation.core.check import Check
from validation.twins.answers import ROUNDING, equal_check, quantile_check
from validation.twins.networks.evidence import choose_evidence, few_features
from validation.twins.networks.proven import Proven, part_of

# Each draw costs every table that it covers, so these keep the model small.
_MOST_FEATURES, _MOST_COMBINATIONS, _MOST_MEMBERS, _MOST_WORDS = 2, 128, 2, 2000
# A narrow interval has ends that few draws can place.
_LEVEL, _TAILS = 0.6, np.array([0.2, 0.8])
_CLAIMED_DRAWS, _EXACT_DRAWS = 400, 4000
# Both sides are Monte Carlo. A right end is this far off less than once in a million times.
_MONTE_CARLO_ERROR = 5.5 * np.sqrt(_TAILS.prod() * (1 / _CLAIMED_DRAWS + 1 / _EXACT_DRAWS))


def class_interval_checks(
    posterior: Posterior, members: Sequence[Proven], rng: np.random.Generator
) -> list[Check]:
    """Compare the intervals for one case with exact draws from the proven posterior."""
    members = members[:_MOST_MEMBERS]
    features = few_features(members, _MOST_FEATURES, _MOST_COMBINATIONS)
    if features is None:
        return []
    case, pairs = choose_evidence(members, [], features, rng), members[0].pairs
    leaves = {
        n: x for n, x in case.measures.items() if np.prod(pairs[n].model.shape) <= _MOST_WORDS
    }
    case, names = replace(case, measures=leaves), [*features, *leaves]
    small, members = _restricted(posterior, names), [member.only(names) for member in members]
    chances = case.class_probabilities(
        [m.draw_log_joints(case.names, Rows(1, leaves), _EXACT_DRAWS, rng) for m in members]
    )

    def below(ends: Array) -> tuple[Array, Array]:
        least, most = chances[:, None] < ends - ROUNDING, chances[:, None] <= ends + ROUNDING
        return least.mean(axis=0), most.mean(axis=0)

    ends = class_intervals(small, case.rows, _LEVEL, int(rng.integers(2**31)), _CLAIMED_DRAWS)
    labels = [f"P({small.network.target}={label})" for label in small.network.classes]
    check = quantile_check("class intervals", labels, ends[:, 0], _TAILS, below, _MONTE_CARLO_ERROR)
    return [replace(check, kind="predictive"), _soft_draw_check(small, members, features, rng)]


def _soft_draw_check(
    posterior: Posterior, members: Sequence[Proven], features: list[str], rng: np.random.Generator
) -> Check:
    """Require a draw under soft evidence to predict as PyMC's likelihood at its tables does."""
    case = replace(choose_evidence(members, features, [], rng), measures={})
    softened, seed = (
        WithSoftEvidence(posterior.network, posterior, case.factors),
        rng.integers(2**31),
    )
    drawn, same = (model.draw(np.random.default_rng(seed)) for model in (softened, posterior))
    joints = []
    parts = same.mixture.components if isinstance(same, ModelAverage) else [same]
    for member, part in zip(members, parts, strict=True):
        assert isinstance(part, SingleNetwork)
        logs = {name: log(table)[None] for name, table in part.tables.probabilities.items()}
        joints.append(member.log_marginal(case.names, logs, 1))
    name = "a draw for class intervals under soft evidence"
    return equal_check(name, drawn.predict(case.rows), case.class_probabilities(joints), ROUNDING)


def _restricted[Model: Posterior](posterior: Model, names: Sequence[str]) -> Model:
    """Return the posterior of some variables alone, so that a draw does not cost every table."""
    network = part_of(posterior.network, names)
    kept = [variable.name for variable in network.variables]
    if isinstance(posterior, AveragedPosterior):
        priors = {name: p for name, p in posterior.arc_priors.items() if name in kept}
        with_arcs = _restricted(posterior.with_arcs, names)
        return replace(posterior, network=network, with_arcs=with_arcs, arc_priors=priors)
    if isinstance(posterior, ModelAverage):
        mixture, count = posterior.mixture, None if posterior.one_is_true else _MOST_MEMBERS
        parts = [_restricted(part, names) for part in mixture.components[:count]]
        mixture = replace(mixture, components=parts, log_weights=mixture.log_weights[:count])
        return replace(posterior, network=network, mixture=mixture)
    assert isinstance(posterior, NetworkPosterior)
    return replace(posterior, network=network, counts={n: posterior.counts[n] for n in kept})

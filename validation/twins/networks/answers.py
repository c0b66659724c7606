"""Checks a network's answers: queries, soft evidence, explanations and class intervals."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy import special

from analytic.networks import evidence
from analytic.networks.classifier import Posterior
from analytic.spec import Array
from validation.core.check import Check
from validation.core.settings import Settings
from validation.twins.answers import (
    ROUNDING,
    Coverage,
    clipped,
    clipped_log,
    equal_check,
)
from validation.twins.networks.cases import Case
from validation.twins.networks.class_intervals import class_interval_checks
from validation.twins.networks.evidence import Evidence, choose_evidence, few_features
from validation.twins.networks.exact import Ratios
from validation.twins.networks.intervals import add_intervals
from validation.twins.networks.proven import Proven

# PyMC's side lists every combination of states, for each part of a mixture.
_MOST_FEATURES, _MOST_TERMS = 4, 100_000


def network_answers(
    posterior: Posterior,
    members: Sequence[Proven],
    log_ratios: Callable[[Case], Ratios] | None,
    settings: Settings,
    shown: tuple[Posterior, Proven] | None = None,
) -> Coverage:
    """Check the answers of `posterior`, whose joint is the mean of those of the proven `members`.

    `log_ratios` gives the predictive of any leaves. `shown` gives the tables that ``show``
    prints, where they are not the posterior's own.
    """
    coverage, rng = Coverage(), settings.rng(4)
    add_intervals(coverage, *(shown or (posterior, members[0])), rng)
    features = few_features(members, _MOST_FEATURES, _MOST_TERMS // len(members[0].parts))
    subjects: dict[str, list[Check]] = {"queries": [], "soft evidence": [], "explanations": []}
    if features is not None:
        half = (len(features) + 1) // 2
        case = choose_evidence(members, features[:half], features[half:], rng)
        terms, noise = {}, ROUNDING + len(case.names) * members[0].noise
        if log_ratios and case.measures:
            ratios = log_ratios(Case("", {}, None, case.measures))
            terms = {name: local[0, :, 0] for name, local in ratios.local.items()}
            noise += ratios.noise
        subjects |= _exact_checks(posterior, case, terms, 4 * noise)
    if len(posterior.network.classes) == 1:
        del subjects["explanations"]
    elif settings.density_only:
        subjects["class intervals"] = []
    else:
        subjects["class intervals"] = class_interval_checks(posterior, members, settings.rng(5))
    for subject, checks in subjects.items():
        coverage.add(subject, checks)
    coverage.unchecked.append("decisions under a loss")
    return coverage


def _exact_checks(
    posterior: Posterior, case: Evidence, leaf_terms: Mapping[str, Array], noise: float
) -> dict[str, list[Check]]:
    stages = [case.joint]
    for logs in case.log_likelihoods(leaf_terms):
        stages.append(stages[-1] + logs)
    by_class = np.array([special.logsumexp(s.reshape(len(s), -1), axis=1) for s in stages])
    final = clipped(special.log_softmax(by_class[-1]))

    def check(name: str, claimed: Array, right: Array) -> Check:
        return equal_check(f"{name}, in logs", clipped_log(claimed), clipped(right), noise)

    # The nodes are asked for in reverse, which a mix-up of axes cannot survive.
    asked = [*case.names[: len(case.soft) + 1]][::-1]
    summed = special.logsumexp(stages[-1].reshape(*case.joint.shape[: len(asked)], -1), axis=-1)
    answer = evidence.conditional(posterior, asked, case.rows, case.factors)
    checks = {
        "queries": [check(f"query of {', '.join(asked)}", answer, special.log_softmax(summed).T)]
    }
    if case.soft:
        softened = evidence.WithSoftEvidence(posterior.network, posterior, case.factors)
        name = f"prediction with soft evidence on {', '.join(case.soft)}"
        checks["soft evidence"] = [check(name, softened.predict(case.rows)[0], final)]
    if len(final) > 1:
        running = evidence.RunningJoints.of(posterior, case.rows, case.factors)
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

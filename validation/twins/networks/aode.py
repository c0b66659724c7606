"""The twin of AODE, an equal average of conjugate networks."""

from collections.abc import Sequence
from functools import partial

from scipy import special

from analytic.networks.model_average import ModelAverage
from analytic.networks.posterior import NetworkPosterior
from analytic.spec import Network
from models.networks.variables import NetworkData
from validation.core.check import Check
from validation.core.formula import Words, formula
from validation.core.graph import Graph
from validation.core.settings import Settings
from validation.core.subject import DeferredSubject, StatedSubject
from validation.core.twin import Twin
from validation.twins.answers import Coverage, with_answers
from validation.twins.networks.answers import network_answers
from validation.twins.networks.cases import choose_cases
from validation.twins.networks.exact import ExactChecks, predictive_checks
from validation.twins.networks.proven import Proven
from validation.twins.networks.subject import NetworkSubject
from validation.twins.networks.twin import conjugate_twin, require_sampleable


def aode_twin(
    title: str,
    networks: Sequence[Network],
    data: Sequence[NetworkData],
    ensemble: ModelAverage,
    summary: NetworkPosterior,
    settings: Settings,
) -> Twin:
    """Pair every member with PyMC, and require the ensemble to predict with their mean joint.

    `summary` holds the tables that ``show`` prints.
    """
    require_sampleable(title, networks, settings)
    sides = zip(networks, data, ensemble.mixture.components, strict=True)
    members = [ExactChecks(*member, settings) for member in sides]
    passed = all(member.passed for member in members)
    twin = Twin(
        title=title,
        parts={f"member {k}": conjugate_twin(title, m, settings) for k, m in enumerate(members, 1)},
        exact_checks=_average_checks(ensemble, members, settings) if passed else (),
        scope="each member's posterior, evidence and predictive, and the average of their "
        "predictives",
        graph=Graph.of(ensemble.network),
        subject=DeferredSubject(partial(_subject, members)),
    )
    return with_answers(twin, partial(_answers, ensemble, summary, members, settings))


def _subject(members: Sequence[ExactChecks]) -> StatedSubject:
    """Show the first member, unless another has failed."""
    number = next((k for k, member in enumerate(members) if not member.passed), 0)
    shown, remark = NetworkSubject(members[number]), f"of which member {number + 1} is"
    words = {"case": Words("case"), "members": Words(f"the {len(members)} members' predictives")}
    average = formula("p(case) = mean(members)", words, remark)
    lines = [average, *shown.likelihood]
    return StatedSubject(lines, shown.prior, shown.data, shown.answers, (), shown.replicated)


def _answers(
    ensemble: ModelAverage,
    summary: NetworkPosterior,
    members: Sequence[ExactChecks],
    settings: Settings,
) -> Coverage:
    # A feature is shown as in the member where its only parent is the class.
    network, first = ensemble.network, members[0]
    counts = dict(first.posterior.counts)
    for member in members:
        leaders = [node.name for node in member.network.features if len(node.parents) == 1]
        counts |= {name: member.posterior.counts[name] for name in leaders}
    shown = Proven.of(network, NetworkPosterior(network, counts))
    proven = [Proven.of(member.network, member.posterior) for member in members]
    return network_answers(ensemble, proven, first.log_ratios, settings, (summary, shown))


def _average_checks(
    ensemble: ModelAverage, members: Sequence[ExactChecks], settings: Settings
) -> list[Check]:
    first, checks = members[0], []
    for case in choose_cases(first.network, first.posterior.tables.probabilities, settings.rng(2)):
        # Only a full case keeps every member conjugate.
        if len(case.evidence) == len(first.network.features) and not case.gap:
            ratios = [member.log_ratios(case) for member in members]
            mean = special.logsumexp([ratio.total for ratio in ratios], 0, b=1 / len(ratios))
            checks += predictive_checks(ensemble, case, mean, max(ratio.noise for ratio in ratios))
    return checks

"""The twin of AODE, an equal average of conjugate networks."""

from collections.abc import Sequence

from scipy import special

from analytic.networks.model_average import ModelAverage
from analytic.spec import Network
from models.networks.variables import NetworkData
from validation.core.check import Check
from validation.core.graph import Graph
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.twins.networks.cases import choose_cases
from validation.twins.networks.exact import ExactChecks, predictive_checks
from validation.twins.networks.twin import conjugate_twin, require_sampleable


def aode_twin(
    title: str,
    networks: Sequence[Network],
    data: Sequence[NetworkData],
    ensemble: ModelAverage,
    settings: Settings,
) -> Twin:
    """Pair every member with PyMC, and require the ensemble to predict with their mean joint."""
    require_sampleable(title, networks, settings)
    sides = zip(networks, data, ensemble.mixture.components, strict=True)
    members = [ExactChecks(*member, settings) for member in sides]
    passed = all(member.passed for member in members)
    return Twin(
        title=title,
        parts={f"member {k}": conjugate_twin(title, m, settings) for k, m in enumerate(members, 1)},
        exact_checks=_average_checks(ensemble, members, settings) if passed else (),
        scope="each member's posterior, evidence and predictive, and the average of their "
        "predictives",
        graph=Graph.of(ensemble.network),
    )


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

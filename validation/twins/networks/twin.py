"""The twin of a network with a conjugate posterior."""

from collections.abc import Sequence
from dataclasses import replace

from analytic.networks.posterior import NetworkPosterior
from analytic.spec import Network, limits
from models.networks.model import NetworkData
from validation.core.graph import Graph
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.twins.answers import with_answers
from validation.twins.density import exact_twin
from validation.twins.networks.claims import PredictiveClaims, parameter_claims
from validation.twins.networks.exact import ExactChecks, predictive_checks
from validation.twins.networks.proven import ProvenPosterior
from validation.twins.networks.queries import network_answers
from validation.twins.networks.subject import NetworkSubject
from validation.twins.sampler import sampler_of
from validation.twins.tables import tested_cells

#: A text's other words are pooled for sampling, and for the report.
MOST_SAMPLED_WORDS = 200


def network_twin(
    title: str, network: Network, data: NetworkData, posterior: NetworkPosterior, settings: Settings
) -> Twin:
    """Pair `posterior` with the PyMC model of `network` and `data`: rows, or stored counts."""
    require_sampleable(title, [network], settings)
    exact, members = (
        ExactChecks(network, data, posterior, settings),
        [ProvenPosterior(network, [posterior])],
    )
    twin = conjugate_twin(title, exact, settings)
    return with_answers(
        twin, lambda: network_answers(posterior, members, exact.log_ratios, settings)
    )


def require_sampleable(title: str, networks: Sequence[Network], settings: Settings) -> None:
    """Refuse an improper prior and, if there is to be sampling, too many parameters."""
    count = 0
    for network in networks:
        network.require_proper_prior()
        count += sum(len(tested_cells(network.shape(node))) for node in network.uncertain)
        for leaf in network.leaves:
            count += network.leaf_shape(leaf)[0] * min(len(leaf.words) or 2, MOST_SAMPLED_WORDS)
    if not settings.density_only:
        limits.SAMPLED_PARAMETERS.enforce(count, title)


def conjugate_twin(title: str, exact: ExactChecks, settings: Settings) -> Twin:
    """Return the twin of one conjugate network, which may be a part of a larger model."""
    posterior, pooled = exact.posterior, exact.model.pooled(MOST_SAMPLED_WORDS)
    # A posterior that has failed the density check gives no evidences to divide.
    cases = exact.cases if exact.density.holds else ()
    checks = predictive_checks(posterior, cases, exact.log_ratios)
    twin = exact_twin(title, exact.density, posterior.log_evidence(), checks, exact.diagnose)
    twin = replace(twin, graph=Graph.of(exact.network), subject=NetworkSubject(exact, pooled))
    if settings.density_only or not pooled.learned:
        return twin
    predictive, notes = PredictiveClaims(exact), []
    for name, kept in pooled.kept.items():
        if (words := len(exact.model.variables[name].node.states)) > len(kept):
            notes.append(
                f"{name}: the {words - len(kept):,} rarest of {words:,} words were pooled for "
                "sampling; the density check covers every word"
            )
    if predictive.skipped:
        notes.append(
            f"{len(predictive.skipped)} of the predictive probabilities are too heavy-tailed to "
            "average over draws, and were checked exactly only (the JSON output lists them)"
        )
    return replace(
        twin,
        claims=[*parameter_claims(posterior, pooled, settings), *predictive.claims],
        sampler=sampler_of(pooled, settings),
        notes=notes,
        facts={"monte_carlo_skipped": predictive.skipped},
    )

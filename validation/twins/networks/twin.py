"""The twin of a network with a conjugate posterior."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from analytic.networks.posterior import NetworkPosterior
from analytic.spec import Array, Network, Rows, limits
from models.networks.flat import flat_network
from models.networks.names import Names
from models.networks.observed import observe
from models.networks.readable import ReadableNetwork
from validation.core.draws import Sampler
from validation.core.graph import Graph
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.exact.comparison import COARSE
from validation.targets.samplers import model_sampler
from validation.twins import tables
from validation.twins.networks.cases import choose_cases
from validation.twins.networks.exact import ExactChecks, predictive_checks
from validation.twins.networks.leaves import MOST_SAMPLED_WORDS, Pooled, leaf_claims
from validation.twins.networks.predictive import PredictiveClaims

type Data = Rows | Mapping[str, Array]


def network_twin(
    title: str, network: Network, data: Data, posterior: NetworkPosterior, settings: Settings
) -> Twin:
    """Pair `posterior` with the PyMC model of `network` and `data`: rows, or stored counts."""
    return twin_and_exact_checks(title, network, data, posterior, settings)[0]


def require_sampleable(title: str, networks: list[Network], settings: Settings) -> None:
    count = 0
    for network in networks:
        network.require_proper_prior()
        count += sum(len(tables.tested_cells(network.shape(node))) for node in network.uncertain)
        count += sum(
            network.leaf_shape(f)[0] * min(len(f.words) or 2, MOST_SAMPLED_WORDS)
            for f in network.leaves
        )
    if not settings.density_only:
        limits.SAMPLED_PARAMETERS.enforce(count, title)


def twin_and_exact_checks(
    title: str, network: Network, data: Data, posterior: NetworkPosterior, settings: Settings
) -> tuple[Twin, ExactChecks]:
    require_sampleable(title, [network], settings)
    settings.progress("Checking the density", None)
    observed, rng = observe(network, data), settings.rng(0)
    exact = ExactChecks(network, observed, posterior, rng)
    evidence = posterior.log_evidence()
    checks = exact.comparison.checks(evidence)
    cases = choose_cases(network, posterior.tables.probabilities, rng)
    # A posterior that has failed the density check gives no evidences to divide.
    for case in cases if exact.comparison.constant is not None else ():
        ratios = exact.log_ratios(case)
        checks += predictive_checks(posterior, case, ratios.total, ratios.noise)
    twin = Twin(
        title=title,
        claims=(),
        sampler=None,
        exact_checks=checks,
        joint_checked=exact.comparison.noise < COARSE,
        log_evidence=evidence,
        log_evidence_pymc=exact.comparison.constant,
        graph=Graph.of(network),
    )
    pooled = Pooled.of(network, observed, posterior)
    if settings.density_only or not (pooled.network.uncertain or pooled.network.leaves):
        return twin, exact
    claims = [
        tables.table_claim(
            node.name,
            pooled.network.cell_labels(node),
            pooled.weights[node.name],
            settings.form == "readable",
        )
        for node in pooled.network.uncertain
    ]
    predictive = PredictiveClaims(network, posterior, cases)
    skipped = [
        f"{len(predictive.skipped)} of the predictive probabilities are "
        "too heavy-tailed to average "
        "over draws, and were checked exactly only (the JSON output lists them)"
    ]
    return replace(
        twin,
        claims=[*claims, *leaf_claims(pooled.network, posterior), *predictive.claims],
        sampler=_sampler(pooled, settings),
        notes=pooled.notes + skipped * bool(predictive.skipped),
        facts={"monte_carlo_skipped": predictive.skipped},
    ), exact


def _sampler(pooled: Pooled, settings: Settings) -> Sampler:
    label = partial(tables.labelled_network, pooled.network)
    if settings.form == "flat":
        return tables.flat_sampler(
            *flat_network(pooled.network, pooled.observed), label, settings.sampler
        )
    readable = ReadableNetwork(pooled.network, pooled.observed, Names(pooled.network))
    return tables.reading(model_sampler(readable.model, settings.sampler), readable.read, label)

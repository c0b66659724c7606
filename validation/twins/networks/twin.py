"""The twin of a network with a conjugate posterior."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import xarray as xr

from analytic.networks.posterior import NetworkPosterior
from analytic.numerics.tolerances import COARSE
from analytic.spec import Array, Network, limits
from models.networks.flat import flat_network
from models.networks.readable import model_of
from models.networks.variables import NetworkData, VariableModel, variable_models
from validation.core.claim import Claim
from validation.core.draws import Sampler
from validation.core.graph import Graph
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.targets.pymc.sampler import model_sampler
from validation.twins import tables
from validation.twins.answers import with_answers
from validation.twins.diagnosis import diagnosed
from validation.twins.networks.answers import network_answers
from validation.twins.networks.exact import ExactChecks, predictive_checks
from validation.twins.networks.pooled import MOST_SAMPLED_WORDS, Pooled
from validation.twins.networks.predictive import PredictiveClaims
from validation.twins.networks.proven import Proven
from validation.twins.networks.subject import NetworkSubject
from validation.twins.networks.variables import MeasurePair


def network_twin(
    title: str, network: Network, data: NetworkData, posterior: NetworkPosterior, settings: Settings
) -> Twin:
    """Pair `posterior` with the PyMC model of `network` and `data`: rows, or stored counts."""
    require_sampleable(title, [network], settings)
    exact = ExactChecks(network, data, posterior, settings)
    twin, members = conjugate_twin(title, exact, settings), [Proven.of(network, posterior)]
    return with_answers(
        twin, partial(network_answers, posterior, members, exact.log_ratios, settings)
    )


def require_sampleable(title: str, networks: Sequence[Network], settings: Settings) -> None:
    count = 0
    for network in networks:
        network.require_proper_prior()
        count += sum(len(tables.tested_cells(network.shape(node))) for node in network.uncertain)
        for leaf in network.leaves:
            count += network.leaf_shape(leaf)[0] * min(len(leaf.words) or 2, MOST_SAMPLED_WORDS)
    if not settings.density_only:
        limits.SAMPLED_PARAMETERS.enforce(count, title)


def conjugate_twin(title: str, exact: ExactChecks, settings: Settings) -> Twin:
    """Return the twin of one conjugate network, which may be a part of a larger model."""
    posterior, evidence = exact.posterior, exact.posterior.log_evidence()
    checks = diagnosed(exact.comparison.checks(evidence), exact.diagnose)
    if exact.passed:
        for case in exact.cases:
            ratios = exact.log_ratios(case)
            checks += predictive_checks(posterior, case, ratios.total, ratios.noise)
    twin = Twin(
        title=title,
        exact_checks=checks,
        joint_checked=exact.comparison.noise < COARSE,
        log_evidence=evidence,
        log_evidence_pymc=exact.comparison.constant,
        graph=Graph.of(exact.network),
        subject=NetworkSubject(exact),
        claimed=not exact.passed,
    )
    pooled = Pooled.of(exact)
    if settings.density_only or not (pooled.network.uncertain or pooled.network.leaves):
        return twin
    labels, rounded = pooled.network.cell_labels, settings.form == "readable"
    cells = [
        tables.table_claim(node.name, labels(node), pooled.weights[node.name], rounded)
        for node in pooled.network.uncertain
    ]
    measures: list[Claim] = []
    for pair in exact.pairs.values():
        if isinstance(pair, MeasurePair):
            measures += pair.claims(posterior, first_stream=len(measures))
    predictive, notes = PredictiveClaims(exact.network, posterior, exact.cases), pooled.notes
    if predictive.skipped:
        notes.append(
            f"{len(predictive.skipped)} of the predictive probabilities are too heavy-tailed to "
            "average over draws, and were checked exactly only (the JSON output lists them)"
        )
    return replace(
        twin,
        claims=[*cells, *measures, *predictive.claims],
        sampler=_sampler(pooled, settings),
        notes=notes,
        facts={"monte_carlo_skipped": predictive.skipped},
    )


def _sampler(pooled: Pooled, settings: Settings) -> Sampler:
    network, variables = pooled.network, variable_models(pooled.network)
    sampled = {n: v for n, v in variables.items() if not (v.is_constant or v.node.fixed)}
    label = partial(_labelled, sampled)
    if settings.form == "flat":
        return tables.flat_sampler(*flat_network(network, pooled.observed), label, settings.sampler)
    raw = model_sampler(model_of(variables.values(), pooled.observed), settings.sampler)
    return tables.reading(raw, lambda draws: {n: v.read(draws) for n, v in sampled.items()}, label)


def _labelled(variables: Mapping[str, VariableModel], values: Mapping[str, Array]) -> xr.Dataset:
    """Return named parameters. ``long_name`` holds each column's name as it was typed."""
    arrays = {}
    for name, variable in variables.items():
        draws = values[name] if variable.node.parents else values[name][:, :, 0]
        parameters, coords = variable.labelled(draws)
        for label, array in parameters.items():
            dims = "chain", "draw", *coords
            arrays[label] = xr.DataArray(array, coords, dims, attrs={"long_name": name})
    return xr.Dataset(arrays)

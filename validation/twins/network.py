"""The twin of a network with a conjugate posterior."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from analytic.posterior import NetworkPosterior
from analytic.spec import Network, Rows, limits
from models.flat import Sticks
from models.observed import Observed, observe
from models.readable import ReadableNetwork
from validation.claims import Twin
from validation.density import COARSE
from validation.draws import Draws, Run, Sampler
from validation.samplers import model_sampler
from validation.settings import Settings
from validation.twins import tables
from validation.twins.network_cases import choose_cases
from validation.twins.network_exact import ExactChecks, predictive_checks
from validation.twins.network_predictive import PredictiveClaims


def network_twin(
    title: str, network: Network, rows: Rows, posterior: NetworkPosterior, settings: Settings
) -> Twin:
    """Pair `posterior` with the PyMC model that `network` and `rows` define."""
    network.require_proper_prior()
    sampled = network.uncertain
    if not settings.density_only:
        cells = sum(len(tables.tested_cells(network.shape(node))) for node in sampled)
        limits.SAMPLED_PARAMETERS.enforce(cells, title)
    settings.progress("Checking the density", None)
    observed = observe(network, rows)
    readable = ReadableNetwork(network, observed)
    rng = settings.rng(0)
    exact = ExactChecks(posterior, readable, rng)
    evidence = posterior.log_evidence()
    checks = exact.comparison.checks(evidence)
    cases = choose_cases(network, posterior.tables.probabilities, rng)
    # A posterior that has failed the density check gives no evidences to divide.
    for case in cases if exact.comparison.constant is not None else ():
        ratios = exact.log_ratios(case)
        checks += predictive_checks(network, posterior, case, ratios, exact.ratio_noise)
    predictive = PredictiveClaims(network, posterior, cases)
    rounded = settings.form == "readable"
    claims = [
        tables.table_claim(
            node.name, network.cell_labels(node), posterior.weights[node.name], rounded
        )
        for node in sampled
    ]
    skipped = [] if settings.density_only else predictive.skipped
    notes = []
    if skipped:
        notes.append(
            f"{len(skipped)} of the predictive probabilities are too heavy-tailed to average over "
            "draws, and were checked exactly only (the JSON output lists them)"
        )
    return Twin(
        title=title,
        claims=[*claims, *predictive.claims],
        sampler=_sampler(readable, observed, settings) if sampled else None,
        exact_checks=checks,
        joint_checked=exact.comparison.noise < COARSE,
        log_evidence=evidence,
        log_evidence_pymc=exact.comparison.constant,
        notes=notes,
        facts={"monte_carlo_skipped": skipped},
    )


def _sampler(
    readable: ReadableNetwork, observed: Mapping[str, Observed], settings: Settings
) -> Sampler:
    network = readable.network
    label = partial(tables.labelled_tables, network)
    if settings.form == "flat":
        nodes = network.uncertain
        sticks = Sticks(
            {node.name: network.prior_weights(node) for node in nodes},
            {node.name: observed[node.name].counts(network.shape(node)) for node in nodes},
        )
        readers = tables.table_readers(sticks)
        return tables.flat_sampler(sticks.model(), readers, label, settings.sampler)
    raw = model_sampler(readable.model, settings.sampler)

    def sample(run: Run) -> Draws:
        draws = raw(run)
        values = readable.log_tables(draws.values)
        return replace(draws, values=values, posterior=partial(label, values))

    return sample

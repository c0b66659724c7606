"""Twins of models that combine several conjugate networks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from analytic.networks.averaged import AveragedPosterior
from analytic.networks.model_average import ModelAverage
from analytic.networks.posterior import NetworkPosterior
from analytic.numerics import dirichlet
from analytic.spec import MISSING, Array, Network, Rows
from models.networks.observed import observe
from models.summed import Alternatives, Cells, SummedModel, sum_alternatives
from validation.core.check import Check
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.graph import Graph
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.exact.comparison import check_evidence_ratio, evidence_check
from validation.laws import Frequencies, LogitBetaMixture
from validation.result import Result, judge
from validation.twins import tables
from validation.twins.networks.cases import choose_cases
from validation.twins.networks.exact import ExactChecks, predictive_checks
from validation.twins.networks.twin import Data, require_sampleable, twin_and_exact_checks

# With more data, NUTS cannot cross between the modes that keep and drop an arc.
_MIXTURE_ROWS, _MIXTURE_FEATURES, _MIXTURE_WEIGHT = 20, 12, 0.5


def _judge_parts(
    title: str, parts: dict[str, tuple[Network, Data, NetworkPosterior]], settings: Settings
) -> tuple[dict[str, Twin], list[ExactChecks] | None]:
    """Return each part's result, and their exact checks if all passed the density check."""
    require_sampleable(title, [network for network, _, _ in parts.values()], settings)
    results, exact = {}, []
    for name, part in parts.items():
        twin, checks = twin_and_exact_checks(title, *part, settings)
        results[name] = twin
        exact.append(checks)
    return results, exact if all(own.comparison.constant is not None for own in exact) else None


def judge_ensemble(
    title: str,
    networks: Sequence[Network],
    data: Sequence[Data],
    ensemble: ModelAverage,
    settings: Settings,
) -> Result:
    """Check every member of AODE, and that the ensemble predicts with the mean of their joints."""
    members = zip(networks, data, ensemble.mixture.components, strict=True)
    results, exact = _judge_parts(
        title, {f"member {k + 1}": part for k, part in enumerate(members)}, settings
    )
    checks: list[Check] = []
    cases = choose_cases(
        networks[0], ensemble.mixture.components[0].tables.probabilities, settings.rng(2)
    )
    # Only a full case keeps every member conjugate.
    full = [
        case for case in cases if len(case.evidence) == len(networks[0].features) and not case.gap
    ]
    for case in full if exact else ():
        ratios = [own.log_ratios(case) for own in exact or ()]
        mean = special.logsumexp([own.total for own in ratios], axis=0) - np.log(len(ratios))
        checks += predictive_checks(ensemble, case, mean, max(own.noise for own in ratios))
    scope = "each member's posterior, evidence and predictive, and the average of their predictives"
    return judge(
        Twin(
            title=title,
            parts=results,
            exact_checks=checks,
            scope=scope,
            graph=Graph.of(ensemble.network),
        ),
        settings,
    )


def judge_averaged(
    title: str, naive: Network, data: Data, averaged: AveragedPosterior, settings: Settings
) -> Result:
    """Check both components, rebuild the average from PyMC's evidences, and sample it if small."""
    if isinstance(data, Rows):
        data = pooled = data.take(data.codes(naive.target) != MISSING)
    else:
        pooled = NetworkPosterior(naive, data).pooled().counts  # type: ignore[assignment]
    parts = {
        "with arcs": (naive, data, averaged.with_arcs),
        "without arcs": (naive.without_arcs(), pooled, averaged.without_arcs),
    }
    results, exact = _judge_parts(title, parts, settings)
    checks, evidence = _rebuild(averaged, exact[0], exact[1], settings) if exact else ([], None)
    notes = []
    if _small(averaged) and not settings.density_only:
        results["mixture"] = mixture_twin(naive, data, averaged, settings)
    elif not settings.density_only:
        notes.append(
            "the mixture itself was not sampled, since NUTS cannot cross between its modes here; "
            "its weights were rebuilt from PyMC's evidences"
        )
    whole = Twin(
        title=title,
        parts=results,
        exact_checks=checks,
        log_evidence=averaged.log_evidence(),
        log_evidence_pymc=evidence,
        scope="both components' posteriors, each arc's posterior, the evidence and the predictive",
        notes=notes,
        graph=Graph.of(naive, averaged.arc_posterior),
    )
    return judge(whole, settings)


def _rebuild(
    averaged: AveragedPosterior, kept: ExactChecks, dropped: ExactChecks, settings: Settings
) -> tuple[list[Check], float]:
    target, noise = averaged.network.target, 2 * (kept.comparison.noise + dropped.comparison.noise)
    evidence, log_shares, checks = kept.local_log_evidence.get(target, 0.0), {}, []
    claimed = averaged.arc_posterior
    for name, prior in averaged.arc_priors.items():
        local = [side.local_log_evidence.get(name, 0.0) for side in (kept, dropped)]
        with np.errstate(divide="ignore"):
            terms = np.log([prior, 1 - prior]) + local
            log_shares[name] = terms - special.logsumexp(terms)
            ends = np.maximum([np.log(claimed[name]), log_shares[name][0]], -700)
        evidence += special.logsumexp(terms)
        check = check_evidence_ratio(f"arc posterior of {name}", ends[0], ends[1:], noise)
        checks.append(replace(check, kind="density"))
    checks.append(evidence_check(averaged.log_evidence(), evidence, noise))
    for case in choose_cases(averaged.network, averaged.tables.probabilities, settings.rng(2)):
        one, other = kept.log_ratios(case), dropped.log_ratios(case)
        joint = one.local[target].copy()
        for name in one.local.keys() - {target}:
            keep, drop = log_shares[name]
            joint += np.logaddexp(keep + one.local[name], drop + other.local[name])
        checks += predictive_checks(
            averaged, case, joint[..., 0], one.noise + other.noise + noise * len(one.local)
        )
    return checks, float(evidence)


def _small(averaged: AveragedPosterior) -> bool:
    network = averaged.network
    nodes = [node for node in network.uncertain if node.name != network.target]
    return (
        not network.leaves
        and 0 < len(nodes) <= _MIXTURE_FEATURES
        and averaged.with_arcs.counts[network.target].sum() <= _MIXTURE_ROWS
        and all(network.prior_weights(node).min() >= _MIXTURE_WEIGHT for node in nodes)
        and all(np.all(counts % 1 == 0) for counts in averaged.with_arcs.counts.values())
    )


def mixture_twin(
    naive: Network, data: Data, averaged: AveragedPosterior, settings: Settings
) -> Twin:
    """Sample each feature's two tables, with the choice between them summed out."""
    nodes = [node for node in naive.uncertain if node.name != naive.target]
    plain, observed = naive.without_arcs(), observe(naive, data)
    priors = {f"with {node.name}": naive.prior_weights(node) for node in nodes}
    priors |= {f"without {node.name}": plain.prior_weights(plain.node(node.name)) for node in nodes}
    cells, choices, claims = Cells(priors), Alternatives(), []
    for node in nodes:
        seen, prior = observed[node.name], averaged.arc_priors[node.name]
        row, state = (
            np.repeat(values, seen.weights.astype(int)) for values in (seen.row, seen.value)
        )
        used = (
            cells.index[f"with {node.name}"][row, state],
            cells.index[f"without {node.name}"][0, state],
        )
        with np.errstate(divide="ignore"):
            choices.add_group(zip(used, np.log([prior, 1 - prior]), strict=True))
        # Without its arc, a feature's own table learns nothing and keeps its prior.
        kept = averaged.arc_posterior[node.name]
        both = np.array([averaged.with_arcs.weights[node.name], priors[f"with {node.name}"]])
        law = LogitBetaMixture.of(
            np.array([kept, 1 - kept]),
            both,
            dirichlet.rest(both),
            tables.tested_cells(both.shape[1:]),
        )
        claims.append(
            tables.cells_claim(f"with {node.name}", naive.cell_labels(node), both.shape[1:], law)
        )
    claims.append(
        Claim(
            [f"P(arc to {node.name})" for node in nodes],
            partial(_arcs_drawn, cells, choices),
            Frequencies(np.array([averaged.arc_posterior[node.name] for node in nodes])),
        )
    )
    no_counts = {name: np.zeros(prior.shape) for name, prior in priors.items()}
    model = SummedModel(cells, no_counts, sum_alternatives, choices.data())
    return Twin(title="mixture", claims=claims, sampler=tables.summed_sampler(model, settings))


def _arcs_drawn(cells: Cells, choices: Alternatives, draws: Draws) -> Array:
    logs = cells.flatten(draws.values)
    terms = np.stack(
        [choices.log_terms(group, logs) for group in range(len(choices.weights))], axis=-2
    )
    return np.asarray(
        draws.rng(2**31).random(terms.shape[:-1]) < special.softmax(terms, axis=-1)[..., 0]
    )

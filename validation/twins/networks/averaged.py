"""The twin of the average over all naive structures."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import special

from analytic.networks.averaged import AveragedPosterior
from analytic.networks.posterior import NetworkPosterior
from analytic.spec import MISSING, Array, Network, Rows
from models.networks.variables import NetworkData, observe
from models.summed import Alternatives, Cells, SummedModel, sum_alternatives
from validation.checks.density.evidence import check_evidence_ratio, evidence_check
from validation.core.check import Check
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.formula import Words, compact, formula
from validation.core.graph import Graph
from validation.core.settings import Settings
from validation.core.subject import Answer, DeferredSubject, StatedSubject
from validation.core.twin import Twin
from validation.mcmc import Frequencies
from validation.twins import tables
from validation.twins.answers import clipped, clipped_log, outcome, with_answers
from validation.twins.networks.answers import network_answers
from validation.twins.networks.cases import Case, choose_cases
from validation.twins.networks.exact import ExactChecks, Ratios, predictive_checks
from validation.twins.networks.proven import Proven
from validation.twins.networks.subject import NetworkSubject
from validation.twins.networks.twin import conjugate_twin, require_sampleable
from validation.twins.summed import summed_sampler

# With more data, NUTS cannot cross between the modes that keep and drop an arc.
_MIXTURE_ROWS, _MIXTURE_FEATURES, _MIXTURE_WEIGHT = 20, 12, 0.5


def averaged_twin(
    title: str, naive: Network, data: NetworkData, averaged: AveragedPosterior, settings: Settings
) -> Twin:
    """Pair both components, rebuild the average from PyMC's evidences, and sample it if small."""
    require_sampleable(title, [naive, naive.without_arcs()], settings)
    if isinstance(data, Rows):
        data = data.take(data.codes(naive.target) != MISSING)
    pooled = data if isinstance(data, Rows) else NetworkPosterior(naive, data).pooled().counts
    kept = ExactChecks(naive, data, averaged.with_arcs, settings)
    dropped = ExactChecks(naive.without_arcs(), pooled, averaged.without_arcs, settings)
    parts = {
        "with arcs": conjugate_twin(title, kept, settings),
        "without arcs": conjugate_twin(title, dropped, settings),
    }
    rebuilt, passed, notes = (
        _Rebuilt(kept, dropped, averaged.arc_priors),
        kept.passed and dropped.passed,
        [],
    )
    if _small(averaged) and not settings.density_only:
        parts["mixture"] = mixture_twin(naive, data, averaged, settings)
    elif not settings.density_only:
        notes.append(
            "the mixture itself was not sampled, since NUTS cannot cross between its modes here; "
            "its weights were rebuilt from PyMC's evidences"
        )
    twin = Twin(
        title=title,
        parts=parts,
        exact_checks=_average_checks(averaged, rebuilt, settings) if passed else (),
        log_evidence=averaged.log_evidence(),
        log_evidence_pymc=rebuilt.log_evidence if passed else None,
        scope="both components' posteriors, each arc's posterior, the MAP features, the evidence "
        "and the predictive",
        notes=notes,
        graph=Graph.of(naive, averaged.arc_posterior),
        subject=DeferredSubject(partial(_subject, averaged, NetworkSubject(kept), passed=passed)),
    )
    return with_answers(
        twin, lambda: network_answers(averaged, [rebuilt.proven], rebuilt.log_ratios, settings)
    )


def _subject(averaged: AveragedPosterior, naive: NetworkSubject, *, passed: bool) -> StatedSubject:
    chances = np.array([*averaged.arc_priors.values()])
    remark = "for each feature; without its arc, its table has one row for all classes"
    arc = formula("arc ~ Bernoulli(p=chances)", {"chances": compact(chances)}, remark)
    arcs = [
        formula("arc[name] ~ Bernoulli(p=chance)", {"name": Words(name), "chance": chance})
        for name, chance in averaged.arc_posterior.items()
    ]
    answers = [Answer("posterior of the arcs", exact=arcs)] if passed else naive.answers
    return StatedSubject(
        naive.likelihood, [arc, *naive.prior], naive.data, answers, (), naive.replicated
    )


@dataclass(frozen=True, eq=False)
class _Rebuilt:
    """The average, rebuilt from PyMC's evidences for each feature with and without its arc."""

    kept: ExactChecks
    dropped: ExactChecks
    arc_priors: Mapping[str, float]

    @cached_property
    def noise(self) -> float:
        return 2 * (self.kept.comparison.noise + self.dropped.comparison.noise)

    @cached_property
    def _log_terms(self) -> dict[str, Array]:
        """For each variable, log(prior x evidence) with its arc and without."""
        terms = {}
        for name, prior in {self.kept.network.target: 1.0, **self.arc_priors}.items():
            local = [side.local_log_evidence.get(name, 0.0) for side in (self.kept, self.dropped)]
            with np.errstate(divide="ignore"):
                terms[name] = np.log([prior, 1 - prior]) + local
        return terms

    @cached_property
    def log_shares(self) -> dict[str, Array]:
        return {name: terms - np.logaddexp(*terms) for name, terms in self._log_terms.items()}

    @property
    def log_evidence(self) -> float:
        return float(sum(np.logaddexp(*terms) for terms in self._log_terms.values()))

    @property
    def proven(self) -> Proven:
        parts = self.kept.posterior, self.dropped.posterior
        return Proven(self.kept.network, parts, self.log_shares, self.noise)

    def log_ratios(self, case: Case) -> Ratios:
        one, other, local = self.kept.log_ratios(case), self.dropped.log_ratios(case), {}
        for name in one.local:
            keep, drop = self.log_shares[name]
            local[name] = np.logaddexp(keep + one.local[name], drop + other.local[name])
        return Ratios(local, one.noise + other.noise + self.noise * len(local))


def _average_checks(
    averaged: AveragedPosterior, rebuilt: _Rebuilt, settings: Settings
) -> list[Check]:
    checks, misplaced, chosen = [], [], set(averaged.map_features)
    for name, claimed in averaged.arc_posterior.items():
        keep, drop = rebuilt.log_shares[name]
        ends = clipped_log(claimed), clipped([keep])
        check = check_evidence_ratio(f"arc posterior of {name}", *ends, rebuilt.noise)
        checks.append(replace(check, kind="density"))
        # In a tie, either structure is a most probable one.
        if (name in chosen) != (keep > drop) and abs(keep - drop) > rebuilt.noise:
            misplaced.append(name)
    detail = f"PyMC's evidences decide otherwise for {len(misplaced)} of {len(checks)} features"
    detail += f", such as {misplaced[0]}" if misplaced else ""
    checks.append(outcome("MAP features", "density", not misplaced, detail))
    checks.append(evidence_check(averaged.log_evidence(), rebuilt.log_evidence, rebuilt.noise))
    for case in choose_cases(averaged.network, averaged.tables.probabilities, settings.rng(2)):
        ratios = rebuilt.log_ratios(case)
        checks += predictive_checks(averaged, case, ratios.total, ratios.noise)
    return checks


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
    naive: Network, data: NetworkData, averaged: AveragedPosterior, settings: Settings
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
        shares, labels = np.array([kept, 1 - kept]), naive.cell_labels(node)
        claims.append(tables.mixture_claim(f"with {node.name}", labels, shares, both))
    claims.append(
        Claim(
            [f"P(arc to {node.name})" for node in nodes],
            partial(_arcs_drawn, cells, choices),
            Frequencies(np.array([averaged.arc_posterior[node.name] for node in nodes])),
        )
    )
    no_counts = {name: np.zeros(prior.shape) for name, prior in priors.items()}
    model = SummedModel(cells, no_counts, sum_alternatives, choices.data())
    return Twin(title="mixture", claims=claims, sampler=summed_sampler(model, settings))


def _arcs_drawn(cells: Cells, choices: Alternatives, draws: Draws) -> Array:
    logs = cells.flatten(draws.values)
    groups = range(len(choices.weights))
    terms = np.stack([choices.log_terms(group, logs) for group in groups], axis=-2)
    chances = special.softmax(terms, axis=-1)[..., 0]
    return draws.rng(tables.SIMULATION).random(chances.shape) < chances

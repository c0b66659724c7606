"""The twins of averages of conjugate networks.

There are two: averaged one-dependence estimators (AODE), and the average over naive structures.
Each network is a part with a twin of its own. Once all have passed, the average is rebuilt from
PyMC's evidences, and the closed form's must be the same.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from analytic.networks.averaged import AveragedPosterior
from analytic.networks.model_average import ModelAverage
from analytic.networks.posterior import NetworkPosterior
from analytic.numerics.logspace import log
from analytic.spec import MISSING, Array, Network, Rows
from models.networks.model import NetworkData, NetworkModel
from models.summed import Alternatives, Cells, SummedModel, data_of_sums
from validation.checks.density.evidence import check_evidence_ratio, evidence_check
from validation.core.check import Check
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.formula import Words, compact, formula
from validation.core.graph import Graph
from validation.core.settings import Settings
from validation.core.subject import Answer, DeferredSubject, StatedSubject, Subject
from validation.core.twin import Twin
from validation.mcmc import Frequencies
from validation.twins.answers import Coverage, clipped, clipped_log, outcome, with_answers
from validation.twins.networks.cases import Case
from validation.twins.networks.exact import EvidenceRatios, ExactChecks, predictive_checks
from validation.twins.networks.proven import ProvenPosterior
from validation.twins.networks.queries import network_answers
from validation.twins.networks.twin import conjugate_twin, require_sampleable
from validation.twins.sampler import SIMULATION, sampler_of
from validation.twins.tables import DirichletMixture

# With more rows or features, or a smaller prior weight, NUTS cannot cross between the modes that
# keep and drop an arc.
_MOST_ROWS, _MOST_FEATURES, _LEAST_WEIGHT = 20, 12, 0.5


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
    parts = {f"member {k}": conjugate_twin(title, m, settings) for k, m in enumerate(members, 1)}
    failed, first = [name for name, part in parts.items() if part.claimed], members[0]

    def mean_ratios(case: Case) -> EvidenceRatios:
        ratios = [member.log_ratios(case) for member in members]
        mean = special.logsumexp([each.total for each in ratios], axis=0, b=1 / len(ratios))
        return EvidenceRatios({"all": mean[..., None]}, max(each.noise for each in ratios))

    def check_answers() -> Coverage:
        # A feature is shown as in the member where its only parent is the class.
        counts = dict(first.posterior.counts)
        for member in members:
            super_parents = [
                node.name for node in member.network.features if len(node.parents) == 1
            ]
            counts |= {name: member.posterior.counts[name] for name in super_parents}
        shown = ProvenPosterior(ensemble.network, [NetworkPosterior(ensemble.network, counts)])
        proven = [ProvenPosterior(member.network, [member.posterior]) for member in members]
        return network_answers(ensemble, proven, first.log_ratios, settings, (summary, shown))

    # Only a full case keeps every member conjugate.
    full = [c for c in first.cases if all(f.name in c.rows.columns for f in networks[0].features)]
    twin = Twin(
        title=title,
        parts=parts,
        exact_checks=predictive_checks(ensemble, () if failed else full, mean_ratios),
        scope="each member's posterior, evidence and predictive, and the average of their "
        "predictives",
        graph=Graph.of(ensemble.network),
        subject=DeferredSubject(partial(_aode_subject, parts, (failed or [*parts])[0])),
    )
    return with_answers(twin, check_answers)


def _aode_subject(parts: Mapping[str, Twin], shown: str) -> StatedSubject:
    words = {"case": Words("case"), "members": Words(f"the {len(parts)} members' predictives")}
    average = formula("p(case) = mean(members)", words, f"of which {shown} is")
    member = parts[shown].subject
    lines = [average, *member.likelihood]
    return StatedSubject(lines, member.prior, member.data, member.answers, (), member.replicated)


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
    passed, notes = kept.density.holds and dropped.density.holds, []
    if _can_sample_mixture(averaged) and not settings.density_only:
        parts["mixture"] = mixture_twin(naive, data, averaged, settings)
    elif not settings.density_only:
        notes.append(
            "the mixture itself was not sampled, since NUTS cannot cross between its modes here; "
            "its weights were rebuilt from PyMC's evidences"
        )
    twin = Twin(
        title=title,
        parts=parts,
        log_evidence=averaged.log_evidence(),
        scope="both components' posteriors, each arc's posterior, the MAP features, the evidence "
        "and the predictive",
        notes=notes,
        graph=Graph.of(naive, averaged.arc_posterior),
        subject=DeferredSubject(partial(_subject, averaged, parts["with arcs"].subject, passed)),
    )
    rebuilt = _AverageByPyMC(kept, dropped, averaged.arc_priors)
    if passed:
        checks = rebuilt.checks(averaged) + predictive_checks(averaged, kept.cases, rebuilt.ratios)
        twin = replace(twin, exact_checks=checks, log_evidence_pymc=rebuilt.log_evidence)
    proven = ProvenPosterior(
        naive, [kept.posterior, dropped.posterior], rebuilt.log_shares, rebuilt.noise
    )
    return with_answers(twin, lambda: network_answers(averaged, [proven], rebuilt.ratios, settings))


def _subject(averaged: AveragedPosterior, naive: Subject, passed: bool) -> StatedSubject:
    chances = np.array([*averaged.arc_priors.values()])
    remark = "for each feature; without its arc, its table has one row for all classes"
    arc = formula("arc ~ Bernoulli(p=chances)", {"chances": compact(chances)}, remark)
    arcs = [
        formula("arc[name] ~ Bernoulli(p=chance)", {"name": Words(name), "chance": chance})
        for name, chance in averaged.arc_posterior.items()
    ]
    answers = [Answer("posterior of the arcs", exact=arcs)] if passed else naive.answers
    prior = [arc, *naive.prior]
    return StatedSubject(naive.likelihood, prior, naive.data, answers, (), naive.replicated)


class _AverageByPyMC:
    """The average, from PyMC's evidences for each variable with its arc and without."""

    @np.errstate(invalid="ignore")
    def __init__(
        self, kept: ExactChecks, dropped: ExactChecks, priors: Mapping[str, float]
    ) -> None:
        self._sides, self.noise = (kept, dropped), 2 * (kept.density.noise + dropped.density.noise)
        self.log_shares, self.log_evidence = dict[str, Array](), 0.0
        for name, prior in {kept.network.target: 1.0, **priors}.items():
            evidences = [side.local_log_evidence(name) for side in self._sides]
            terms = log(np.array([prior, 1 - prior])) + evidences
            self.log_shares[name] = terms - np.logaddexp(*terms)
            self.log_evidence += float(np.logaddexp(*terms))

    def ratios(self, case: Case) -> EvidenceRatios:
        (one, other), local = (side.log_ratios(case) for side in self._sides), {}
        for name in one.local:
            keep, drop = self.log_shares[name]
            local[name] = np.logaddexp(keep + one.local[name], drop + other.local[name])
        return EvidenceRatios(local, one.noise + other.noise + self.noise * len(local))

    def checks(self, averaged: AveragedPosterior) -> list[Check]:
        """Check each arc's posterior, the most probable structure and the evidence."""
        checks, misplaced, chosen = [], [], set(averaged.map_features)
        for name, claimed in averaged.arc_posterior.items():
            keep, drop = self.log_shares[name]
            logs = clipped_log(claimed), clipped([keep])
            check = check_evidence_ratio(f"arc posterior of {name}", *logs, self.noise)
            checks.append(replace(check, kind="density"))
            # In a tie, either structure is a most probable one.
            if (name in chosen) != (keep > drop) and abs(keep - drop) > self.noise:
                misplaced.append(name)
        detail = f"PyMC's evidences decide otherwise for {len(misplaced)} of {len(checks)} features"
        detail += f", such as {misplaced[0]}" if misplaced else ""
        checks.append(outcome("MAP features", "density", not misplaced, detail))
        return [*checks, evidence_check(averaged.log_evidence(), self.log_evidence, self.noise)]


def _can_sample_mixture(averaged: AveragedPosterior) -> bool:
    network = averaged.network
    nodes = [node for node in network.uncertain if node.name != network.target]
    return (
        not network.leaves
        and 0 < len(nodes) <= _MOST_FEATURES
        and averaged.with_arcs.counts[network.target].sum() <= _MOST_ROWS
        and all(network.prior_weights(node).min() >= _LEAST_WEIGHT for node in nodes)
        and all(np.all(counts % 1 == 0) for counts in averaged.with_arcs.counts.values())
    )


def mixture_twin(
    naive: Network, data: NetworkData, averaged: AveragedPosterior, settings: Settings
) -> Twin:
    """Sample each feature's two tables, with the choice between them summed out."""
    model, plain = NetworkModel.of(naive, data), naive.without_arcs()
    features = {name: v for name, v in model.learned.items() if name != naive.target}
    priors = {f"with {name}": variable.prior for name, variable in features.items()}
    priors |= {f"without {name}": plain.prior_weights(plain.node(name)) for name in features}
    cells, choices, claims = Cells(priors), [], []
    for name, variable in features.items():
        seen, prior = model.observed[name], averaged.arc_priors[name]
        row, state = np.repeat([seen.row, seen.value], seen.weights.astype(int), axis=1)
        used = cells.index[f"with {name}"][row, state], cells.index[f"without {name}"][0, state]
        choices.append(Alternatives(used, log(np.array([prior, 1 - prior]))))
        # Without its arc, a feature's own table learns nothing and keeps its prior.
        kept = averaged.arc_posterior[name]
        both = np.array([averaged.with_arcs.weights[name], variable.prior])
        table = DirichletMixture(np.array([kept, 1 - kept]), both)
        claims.append(table.claim(f"with {name}", variable.labels))

    def arcs_drawn(draws: Draws) -> Array:
        logs = cells.flatten(draws.values)
        terms = np.stack([choice.log_terms(logs) for choice in choices], axis=-2)
        chances = special.softmax(terms, axis=-1)[..., 0]
        return draws.rng(SIMULATION).random(chances.shape) < chances

    chances = Frequencies(np.array([averaged.arc_posterior[name] for name in features]))
    claims.append(Claim([f"P(arc to {name})" for name in features], arcs_drawn, chances))
    no_counts = {name: np.zeros(prior.shape) for name, prior in priors.items()}
    sampler = sampler_of(SummedModel(cells, no_counts, data_of_sums(choices)), settings)
    return Twin(title="mixture", claims=claims, sampler=sampler)

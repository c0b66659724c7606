"""The twin of a network with missing labels, missing parents or hidden nodes."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations, islice, product

import numpy as np
from scipy import special

from analytic.networks.model_average import ModelAverage
from analytic.networks.posterior import NetworkPosterior
from analytic.numerics.mixture import Mixture
from analytic.spec import Array, InputError, Network, Rows
from models.networks.incomplete import IncompleteNetwork
from validation.core.graph import Graph
from validation.core.settings import Settings
from validation.core.subject import StatedSubject
from validation.core.twin import Twin
from validation.twins.answers import with_answers
from validation.twins.networks.proven import ProvenPosterior
from validation.twins.networks.queries import network_answers
from validation.twins.networks.subject import likelihood_of, prior_of, size_of
from validation.twins.networks.twin import require_sampleable
from validation.twins.summed import Enumerated, SummedChecks

# How many new cases are predicted, and how many completions each may have.
_MOST_EVENTS, _MOST_WAYS = 48, 256


def incomplete_twin(
    title: str,
    complete: NetworkPosterior,
    rows: Rows,
    enumerated: ModelAverage | None,
    settings: Settings,
) -> Twin:
    """Pair the `enumerated` posterior, if there is one, with PyMC's model of the same data.

    `complete` gives the network and the counts of the complete cases, and nothing else.
    """
    network = complete.network
    if network.leaves:
        raise InputError(
            "PyMC sums out missing cells only in networks of categorical features;",
            code="summed-leaves",
        )
    if not network.uncertain:
        raise InputError("every table is fixed, so there is no posterior")
    require_sampleable(title, [network], settings)
    incomplete = IncompleteNetwork(network)
    cases = _new_cases(network, incomplete)
    new = network.code(cases)

    def log_likelihood(point: Mapping[str, Array]) -> float:
        certain = {name: np.ones(weights.shape) for name, weights in complete.weights.items()}
        known = complete.with_fixed({**certain, **point})
        tables = known.probabilities.items()
        counted = sum(special.xlogy(complete.counts[name], table).sum() for name, table in tables)
        weights = 1 if rows.weights is None else rows.weights
        return float(counted + np.sum(known.log_marginal([], rows) * weights))

    hidden = {node.name for node in network.nodes if node.hidden}
    plain = [node for node in network.uncertain if not hidden & {node.name, *node.parents}]
    labels = {node.name: network.cell_labels(node) for node in plain}
    names = [f"P({', '.join(f'{n}={s}' for n, s in case.items())})" for case in cases]
    events = dict(zip(names, incomplete.events(new), strict=True))
    checks = SummedChecks(incomplete.model(complete.counts, rows), labels, events, settings)
    size = size_of(network, complete.counts[network.target].sum() + rows.total)
    data = f"{size}; what is missing is summed out"
    subject, exact = StatedSubject(likelihood_of(network), prior_of(network), data), None
    if enumerated is not None:
        mixture, joints = enumerated.mixture, enumerated.log_joint(new)
        exact = Enumerated(
            Mixture([part.weights for part in mixture.components], mixture.log_weights),
            dict(zip(names, joints[np.arange(new.size), new.codes(network.target)], strict=True)),
        )
    twin = replace(checks.twin(title, subject, log_likelihood, exact), graph=Graph.of(network))
    if enumerated is None:
        return replace(twin, scope=f"{twin.scope}; not checked: the fit, and every answer from it")
    proven = ProvenPosterior(network, mixture.components, mixture.log_weights)
    return with_answers(twin, lambda: network_answers(enumerated, [proven], None, settings))


def _new_cases(network: Network, incomplete: IncompleteNetwork) -> list[dict[str, str]]:
    """Return each class with no, one or two features observed; related pairs come first."""
    features = [node for node in network.features if not node.hidden and len(node.states) > 1]
    related = [
        (first, second)
        for first, second in combinations(features[:200], 2)
        if any(network.node(p).hidden for p in set(first.parents) & set(second.parents))
        or first.name in second.parents
        or second.name in first.parents
    ]
    alone = [(node,) for node in features[:6]]
    groups = dict.fromkeys([(), *related[:4], *alone, tuple(features[:2]), *related[4:]])
    cases = (
        dict(zip(names, (label, *states), strict=True))
        for group in groups
        if incomplete.ways(names := [network.target, *(node.name for node in group)]) <= _MOST_WAYS
        for states in islice(product(*(node.states for node in group)), max(1, len(group)))
        for label in network.classes[:4]
    )
    return list(islice(cases, _MOST_EVENTS))

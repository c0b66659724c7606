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
from validation.core.twin import Twin
from validation.twins.networks.twin import require_sampleable
from validation.twins.summed import Summed

_MOST_EVENTS = 48
_MOST_WAYS = 256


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
            "PyMC sums out missing cells only in networks of categorical features; "
            "use --bins, --ignore or --method counts"
        )
    if not network.uncertain:
        raise InputError("every table is fixed, so there is no posterior")
    require_sampleable(title, [network], settings)
    writer = IncompleteNetwork(network)
    cases = _events(network, writer)
    events = network.code(cases)

    def log_likelihood(point: Mapping[str, Array]) -> float:
        certain = {name: np.ones(weights.shape) for name, weights in complete.weights.items()}
        known = complete.with_fixed({**certain, **point})
        own = sum(
            special.xlogy(complete.counts[n], table).sum()
            for n, table in known.probabilities.items()
        )
        return float(
            own
            + np.sum(known.log_marginal([], rows) * (1 if rows.weights is None else rows.weights))
        )

    hidden = {node.name for node in network.nodes if node.hidden}
    summed = Summed(
        title=title,
        model=writer.model(complete.counts, rows),
        labels={
            n.name: network.cell_labels(n)
            for n in network.uncertain
            if not hidden & {n.name, *n.parents}
        },
        events=writer.events(events),
        event_names=[f"P({', '.join(f'{n}={s}' for n, s in case.items())})" for case in cases],
        log_likelihood=log_likelihood,
    )
    if enumerated is not None:
        mixture = enumerated.mixture
        summed = replace(
            summed,
            exact=Mixture([part.weights for part in mixture.components], mixture.log_weights),
            log_predictive=enumerated.log_joint(events)[
                np.arange(events.size), events.codes(network.target)
            ],
        )
    return replace(summed.twin(settings), graph=Graph.of(network))


def _events(network: Network, writer: IncompleteNetwork) -> list[dict[str, str]]:
    """Return each class with no, one or two features observed; related pairs come first."""
    features = [node for node in network.features if not node.hidden and len(node.states) > 1]
    siblings = [
        (first, second)
        for first, second in combinations(features[:200], 2)
        if any(network.node(p).hidden for p in set(first.parents) & set(second.parents))
        or first.name in second.parents
        or second.name in first.parents
    ]
    groups = [
        (),
        *siblings[:4],
        *((node,) for node in features[:6]),
        tuple(features[:2]),
        *siblings[4:],
    ]
    cases = (
        {
            network.target: label,
            **{node.name: state for node, state in zip(group, states, strict=True)},
        }
        for group in dict.fromkeys(groups)
        if writer.ways(dict.fromkeys([network.target, *(node.name for node in group)], 0))
        <= _MOST_WAYS
        for states in islice(product(*(node.states for node in group)), max(1, len(group)))
        for label in network.classes[:4]
    )
    return list(islice(cases, _MOST_EVENTS))

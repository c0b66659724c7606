"""New cases under sampled tables, given as log probabilities by chain, draw, row and state."""

from collections.abc import Iterable, Mapping

import numpy as np

from analytic.spec import Array, Network, Node, Rows
from models.networks.variables import VariableModel


def _log_table(
    network: Network, node: Node, tables: Mapping[str, Array], shape: tuple[int, ...]
) -> Array:
    if node.name in tables:
        return tables[node.name]
    with np.errstate(divide="ignore"):
        known = np.log(node.fixed or np.ones(network.shape(node)))
    return np.broadcast_to(known, (*shape, *known.shape))


def case_log_probabilities(
    nodes: Iterable[VariableModel], tables: Mapping[str, Array], cases: Rows, shape: tuple[int, ...]
) -> Array:
    """Return log P(case | draw), for cases in which every observed node's parents are observed."""
    total = np.zeros((*shape, cases.size))
    for variable in nodes:
        if len((seen := variable.observe(cases)).value):
            logs = _log_table(variable.network, variable.node, tables, shape)
            total[..., seen.case] += logs[..., seen.row, seen.value]
    return total


def simulate(
    network: Network,
    tables: Mapping[str, Array],
    names: Iterable[str],
    shape: tuple[int, ...],
    rng: np.random.Generator,
) -> dict[str, Array]:
    """Draw one new case per draw, as far as `names` and their ancestors."""
    needed = network.with_ancestors(names)
    new: dict[str, Array] = {}
    for node in network.order:
        if node.name in needed:
            row = network.row_of_combination(node)[tuple(new[parent] for parent in node.parents)]
            logs = _log_table(network, node, tables, shape)[(*np.indices(shape), row)]
            new[node.name] = (logs + rng.gumbel(size=logs.shape)).argmax(axis=-1)
    return new

"""Any probability, given any evidence, from a model or from a network file."""

import os
from collections.abc import Sequence
from itertools import product

import numpy as np

from analytic.networks.posterior import NetworkPosterior
from analytic.numerics.logspace import normalise
from analytic.numerics.probability import ProbabilityTable
from analytic.spec import InputError, Rows, limits
from twinbayes.networks.answers.evidence import case_chunk, soft_factors, with_hidden
from twinbayes.networks.model import Given, Model, Soft
from twinbayes.networks.record import Fit
from twinbayes.networks.tally import Tally
from twinbayes.tables.grids import as_text
from twinbayes.tables.schema import Schema, Variable


def open_model(path: str | os.PathLike[str]) -> Model:
    """Open a model file, or a network file as a model that has seen no data."""
    if not os.fspath(path).lower().endswith(".toml"):
        from twinbayes.networks.model_file import load

        return load(path)
    from twinbayes.networks.network_file import NetworkFile

    network = NetworkFile.read(path).standalone()
    variables = (
        Variable(n.name, "categorical", n.states, declared=True, closed=True)
        for n in network.nodes
        if not n.hidden
    )
    tally = Tally((NetworkPosterior.fit(network, Rows(0, {})),), 0.0)
    unknown = [node.name for node in network.uncertain if node.prior is None]
    notes = [
        f"{name!r} has no probabilities or prior, so its states are equally likely"
        for name in unknown
    ]
    return Model(
        Schema(tuple(variables), network.target),
        Fit(structure="network", tally=tally),
        (),
        tuple(notes),
    )


def query(
    source: Model | str | os.PathLike[str],
    nodes: str | Sequence[str],
    given: Given | None = None,
    *,
    soft: Soft | None = None,
) -> ProbabilityTable:
    """Return the joint distribution of `nodes` under a model, a model file or a network file."""
    return (source if isinstance(source, Model) else open_model(source)).query(
        nodes, given, soft=soft
    )


def answer(
    model: Model, nodes: str | Sequence[str], given: Given, soft: Soft | None
) -> ProbabilityTable:
    schema = with_hidden(model)
    asked = [
        schema.variable(name)
        for name in dict.fromkeys([nodes] if isinstance(nodes, str) else nodes)
    ]
    for variable in (variable for variable in asked if not variable.is_node):
        raise InputError(
            f"{variable.name!r} is {variable.kind}, so it can be evidence but "
            "not asked about; see --bins"
        )
    limits.ANSWER_CELLS.enforce(
        float(np.prod([len(v.levels) for v in asked], dtype=float)), "this query is too large"
    )
    chunk = case_chunk(schema, given)
    case = schema.code(chunk, chunk.columns, None)
    logs = model.posterior.log_marginal([v.name for v in asked], case, soft_factors(schema, soft))
    if not np.isfinite(logs).any():
        raise InputError("this evidence is impossible: its probability is 0")
    return ProbabilityTable(
        {v.name: v.levels for v in asked}, normalise(logs.ravel()).reshape(logs.shape)
    )


def entries(table: ProbabilityTable) -> list[tuple[tuple[str, ...], float]]:
    return list(zip(product(*table.states.values()), table.joint.ravel().tolist(), strict=True))


def table_text(table: ProbabilityTable) -> str:
    rows = [[*states, f"{p:.6f}" if p >= 1e-3 else f"{p:.6g}"] for states, p in entries(table)]
    return as_text([[*table.states, "probability"], *rows])

"""Any probability, given any evidence, from a model or from a network file."""

import math
from collections.abc import Sequence

from analytic.networks.evidence import conditional
from analytic.numerics.probability import ProbabilityTable
from analytic.spec import InputError, limits
from twinbayes._public import public
from twinbayes.arguments import FilePath, Given, Soft
from twinbayes.networks.answers.evidence import case_chunk, soft_factors, with_hidden
from twinbayes.networks.model_file import open_model
from twinbayes.networks.record import ModelRecord


@public
def query(
    source: ModelRecord | FilePath,
    nodes: str | Sequence[str],
    given: Given | None = None,
    *,
    soft: Soft | None = None,
) -> ProbabilityTable:
    """Ask about any nodes of a network, given any evidence.

    Parameters
    ----------
    source
        A model, a model file, or a network file, which is read as a model that has seen no data.
    nodes
        One or more nodes with states. They may be hidden.
    given, soft
        Values by column, and likelihoods by column and state. Either may name the target.

    Returns
    -------
    analytic.ProbabilityTable
        The predictive joint distribution of `nodes`.

    Examples
    --------
    >>> import pandas as pd, twinbayes
    >>> table = pd.DataFrame({"sky": ["sun", "sun", "rain"], "play": ["yes", "yes", "no"]})
    >>> twinbayes.query(twinbayes.fit(table, target="play"), "play").joint.round(2).tolist()
    [0.4, 0.6]
    """
    model = source if isinstance(source, ModelRecord) else open_model(source)
    schema = with_hidden(model)
    asked = [schema.variable(name) for name in ([nodes] if isinstance(nodes, str) else nodes)]
    if leaves := [variable for variable in asked if not variable.is_node]:
        kind = f"{leaves[0].name!r} is {leaves[0].kind}"
        raise InputError(f"{kind}, so it can be evidence but not asked about; see --bins")
    states = {variable.name: variable.levels for variable in asked}
    limits.ANSWER_CELLS.enforce(math.prod(map(len, states.values())), "this query is too large")
    chunk = case_chunk(schema, given or {})
    case = schema.code(chunk, chunk.columns, None)
    joint = conditional(model.posterior, [*states], case, soft_factors(schema, soft))
    return ProbabilityTable(states, joint)

"""The ``query`` command."""

from itertools import product
from pathlib import Path
from typing import Annotated

from typer import Argument

from twinbayes.cli.console import write_json
from twinbayes.cli.flags.evidence import GivenFlag, SoftFlag, evidence
from twinbayes.cli.flags.paths import JsonFile, opened, require_outputs
from twinbayes.outputs import Outputs
from twinbayes.tables.grids import as_text

_SMALLEST_IN_DECIMALS = 1e-3

Asked = Annotated[Path, Argument(metavar="MODEL.json|NETWORK.toml")]
Nodes = Annotated[list[str], Argument(metavar="NODE...")]


def query(
    model: Asked,
    nodes: Nodes,
    given: GivenFlag = None,
    soft: SoftFlag = None,
    json: JsonFile = None,
) -> int:
    """Show the joint probabilities of some nodes, given any evidence."""
    from twinbayes.networks.answers.query import query

    require_outputs([json], [model])
    fitted = opened(model)
    case, uncertain = evidence(fitted.schema.by_name, given, soft)
    table = query(fitted, nodes, case, soft=uncertain)
    rows, grid = [], [[*table.states, "probability"]]
    combinations = product(*table.states.values())
    for states, p in zip(combinations, table.joint.ravel().tolist(), strict=True):
        rows.append({"states": dict(zip(table.states, states, strict=True)), "probability": p})
        grid.append([*states, f"{p:.6f}" if p >= _SMALLEST_IN_DECIMALS else f"{p:.6g}"])
    with Outputs() as outputs:
        outputs.write(lambda path: write_json(rows, path), json)
        print(as_text(grid))
    return 0

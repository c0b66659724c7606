"""The ``export`` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from twinbayes.cli.console import notes
from twinbayes.cli.flags.paths import ModelIn, opened, require_outputs

Output = Annotated[
    Path, Option("--output", "-o", metavar="F.bif|F.dot", help="Its ending picks the format.")
]


def export(model: ModelIn, output: Output) -> int:
    """Write the network as BIF, with its predictive tables, or its graph as DOT."""
    from twinbayes.networks.answers.export import export

    require_outputs([output], [model])
    notes(export(opened(model), output))
    return 0

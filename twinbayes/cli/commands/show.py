"""The ``show`` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from twinbayes.cli.console import write_json, write_plot
from twinbayes.cli.flags.model import Level, Repeated
from twinbayes.cli.flags.paths import JsonFile, ModelIn, PlotFile, opened, require_outputs
from twinbayes.outputs import Outputs


def show(
    model: ModelIn,
    node: Annotated[Repeated, Option(help="Show only this node, in full; repeat it.")] = None,
    interval: Level = 0.95,
    json: JsonFile = None,
    plot: PlotFile = None,
) -> int:
    """Show a model's network, tables and odds ratios, with credible intervals."""
    from twinbayes.networks.model import as_model

    require_outputs([json, plot], [model], figure=plot)
    fitted = as_model(opened(model))
    description = fitted.describe(interval)
    shown = description.text(*node or ())

    def draw(path: Path) -> None:
        from validation.output.plotting import drawing

        write_plot(fitted.plot, path, drawing.height(fitted.graph))

    with Outputs() as outputs:
        outputs.write(lambda path: write_json(description.to_dict(), path), json)
        outputs.write(draw, plot)
        print(shown)
    return 0

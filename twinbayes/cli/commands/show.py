"""The ``show`` command."""

from typing import Annotated

from typer import Option

from twinbayes.cli.console import write_json, write_plot
from twinbayes.cli.flags.model import Level, Repeated
from twinbayes.cli.flags.paths import JsonFile, ModelIn, PlotFile, opened, require_outputs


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
    if json:
        write_json(description.to_dict(), json)
    if plot:
        from validation.output import drawing

        write_plot(fitted.plot, plot, drawing.height(fitted.graph))
    print(shown)
    return 0

"""The ``explain`` command."""

from typing import Annotated

from typer import Option

from twinbayes.cli.console import notes, write_json, write_plot
from twinbayes.cli.flags.evidence import GivenFlag, SoftFlag, Strict, evidence
from twinbayes.cli.flags.paths import JsonFile, ModelIn, PlotFile, opened, require_outputs
from twinbayes.outputs import Outputs

Of = Annotated[str | None, Option(metavar="CLASS", help="[default: the likeliest class]")]
Against = Annotated[str | None, Option(metavar="CLASS", help="[default: the next likeliest]")]


def explain(
    model: ModelIn,
    given: GivenFlag = None,
    soft: SoftFlag = None,
    of: Of = None,
    against: Against = None,
    strict: Strict = False,
    json: JsonFile = None,
    plot: PlotFile = None,
) -> int:
    """Show the prior odds, each observation's likelihood ratio, and the posterior odds."""
    from twinbayes.networks.answers.explain import explain

    require_outputs([json, plot], [model], figure=plot)
    fitted = opened(model)
    case, uncertain = evidence(fitted.schema.by_name, given, soft)
    explanation = explain(fitted, case, uncertain, of, against, strict)
    with Outputs() as outputs:
        outputs.write(lambda path: write_json(explanation.to_dict(), path), json)
        outputs.write(lambda path: write_plot(explanation.plot, path, *explanation.plot_size), plot)
        notes(explanation.notes)
        print(explanation)
    return 0

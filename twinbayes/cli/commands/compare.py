"""The ``compare`` command."""

from typing import Annotated

from typer import Option

from analytic.networks.structures import COMPARED_BY_DEFAULT
from twinbayes.cli.console import notes, progress_bar, write_json, write_plot
from twinbayes.cli.flags.groups import with_groups
from twinbayes.cli.flags.model import ModelFlags, Seed
from twinbayes.cli.flags.paths import JsonFile, PlotFile, TableIn, require_outputs
from twinbayes.cli.flags.table import FileFlags, SpellingFlags
from twinbayes.outputs import Outputs


@with_groups
def compare(
    table: TableIn,
    *,
    structures: Annotated[str, Option(help="Separated by commas.")] = ",".join(COMPARED_BY_DEFAULT),
    folds: Annotated[int, Option(help="The number of folds.")] = 10,
    shuffle: Annotated[
        bool, Option(help="Without, a row's fold is its number modulo the folds.")
    ] = True,
    json: JsonFile = None,
    plot: PlotFile = None,
    model: ModelFlags,
    seed: Seed = 1,
    files: FileFlags,
    spelling: SpellingFlags,
) -> int:
    """Compare structures by evidence, cross-validated accuracy, log loss and calibration."""
    from twinbayes.networks.compare import compare

    require_outputs([json, plot], [table, model.network], figure=plot)
    options = model.options() | files.options() | spelling.options()
    options |= {"structures": structures, "folds": folds, "shuffle": shuffle, "seed": seed}
    with progress_bar() as progress:
        result = compare(table, progress=progress, **options)
    with Outputs() as outputs:
        outputs.write(lambda path: write_json(result.rows, path), json)
        outputs.write(lambda path: write_plot(result.plot, path, 3.8), plot)
        notes(result.notes)
        print(result)
    return 0

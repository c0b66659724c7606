"""The commands that learn from tables."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from twinbayes.cli.console import notes, progress_bar, say, write_json, write_plot
from twinbayes.cli.flags.check import require_outputs
from twinbayes.cli.flags.groups import with_groups
from twinbayes.cli.flags.model import JsonFile, ModelFlags, PlotFile, Scheduler, Seed, Structure
from twinbayes.cli.flags.table import FileOptions, SpellingOptions

Tables = Annotated[
    list[Path],
    Argument(metavar="TABLE...", help="Files, a Parquet folder, or - for standard input."),
]
ModelOut = Annotated[
    Path, Option("--output", "-o", metavar="MODEL.json", help="Where to write the model.")
]
ModelIn = Annotated[Path, Argument(metavar="MODEL.json")]


@with_groups
def fit(
    tables: Tables,
    *,
    output: ModelOut,
    structure: Structure = None,
    model: ModelFlags,
    seed: Seed = 1,
    scheduler: Scheduler = None,
    files: FileOptions,
    spelling: SpellingOptions,
) -> int:
    """Fit a classifier and write its model file."""
    from twinbayes.networks import fit as fitting

    require_outputs([output], [*tables, model.network])
    options = model.options() | files.options() | spelling.options()
    with progress_bar() as progress:
        fitted = fitting.fit(
            tables,
            structure=structure,
            seed=seed,
            scheduler=scheduler,
            progress=progress,
            **options,
        )
    fitted.save(output)
    notes(fitted.notes)
    say(f"Fitted the {fitted} ({fitted.method}): {output}")
    return 0


@with_groups
def update(
    model: ModelIn,
    tables: Tables,
    *,
    output: ModelOut,
    scheduler: Scheduler = None,
    files: FileOptions,
    spelling: SpellingOptions,
) -> int:
    """Add rows to a model. Its column kinds, bins and structure stay as they are."""
    from twinbayes.networks.model_file import load

    require_outputs([output], tables)
    with progress_bar() as progress:
        updated = load(model).update(
            tables, scheduler=scheduler, progress=progress, **files.options(), **spelling.options()
        )
    updated.save(output)
    notes(updated.notes)
    say(f"Updated the {updated} ({updated.method}): {output}")
    return 0


@with_groups
def compare(
    table: Annotated[Path, Argument(metavar="TABLE")],
    *,
    structures: Annotated[str, Option(help="Separated by commas.")] = "naive,averaged,tan",
    folds: Annotated[int, Option(help="The number of folds.")] = 10,
    shuffle: Annotated[
        bool, Option(help="Without, a row's fold is its number modulo the folds.")
    ] = True,
    json: JsonFile = None,
    plot: PlotFile = None,
    model: ModelFlags,
    seed: Seed = 1,
    files: FileOptions,
    spelling: SpellingOptions,
) -> int:
    """Compare structures by evidence, cross-validated accuracy, log loss and calibration."""
    from twinbayes.networks import compare as comparing

    require_outputs([json, plot], [table, model.network], figure=plot)
    options = model.options() | files.options() | spelling.options()
    with progress_bar() as progress:
        result = comparing.compare(
            table,
            structures=structures,
            folds=folds,
            shuffle=shuffle,
            seed=seed,
            progress=progress,
            **options,
        )
    write_json(result.rows, json)
    write_plot(result.plot, plot, 3.8)
    notes(result.notes)
    print(result)
    return 0

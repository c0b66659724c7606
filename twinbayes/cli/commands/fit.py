"""The ``fit`` command."""

from twinbayes.cli.console import notes, progress_bar, say
from twinbayes.cli.flags.groups import with_groups
from twinbayes.cli.flags.model import KeepRows, ModelFlags, SchedulerFlag, Seed, StructureFlag
from twinbayes.cli.flags.paths import ModelOut, TablesIn, require_outputs
from twinbayes.cli.flags.table import FileFlags, SpellingFlags


@with_groups
def fit(
    tables: TablesIn,
    *,
    output: ModelOut,
    structure: StructureFlag = None,
    model: ModelFlags,
    seed: Seed = 1,
    keep_rows: KeepRows = None,
    scheduler: SchedulerFlag = None,
    files: FileFlags,
    spelling: SpellingFlags,
) -> int:
    """Fit a classifier and write its model file."""
    from twinbayes.networks.model import fit
    from twinbayes.networks.model_file import saving_notes

    require_outputs([output], [*tables, model.network])
    options = model.options() | files.options() | spelling.options()
    options |= {"structure": structure, "seed": seed}
    with progress_bar() as progress:
        fitted = fit(tables, scheduler=scheduler, progress=progress, **options)
    fitted.save(output, keep_rows=keep_rows)
    notes([*fitted.notes, *saving_notes(fitted, keep_rows)])
    say(f"Fitted the {fitted} ({fitted.method}): {output}")
    return 0

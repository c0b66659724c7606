"""The ``update`` command."""

from twinbayes.cli.console import notes, progress_bar, say
from twinbayes.cli.flags.groups import with_groups
from twinbayes.cli.flags.model import KeepRows, SchedulerFlag
from twinbayes.cli.flags.paths import ModelIn, ModelOut, TablesIn, require_outputs
from twinbayes.cli.flags.table import FileFlags, SpellingFlags


@with_groups
def update(
    model: ModelIn,
    tables: TablesIn,
    *,
    output: ModelOut,
    keep_rows: KeepRows = None,
    scheduler: SchedulerFlag = None,
    files: FileFlags,
    spelling: SpellingFlags,
) -> int:
    """Add rows to a model. Its column kinds, bins and structure stay as they are."""
    from twinbayes.networks.model import load
    from twinbayes.networks.model_file import saving_notes

    require_outputs([output], tables)
    options = files.options() | spelling.options()
    with progress_bar() as progress:
        updated = load(model).update(tables, scheduler=scheduler, progress=progress, **options)
    updated.save(output, keep_rows=keep_rows)
    notes([*updated.notes, *saving_notes(updated, keep_rows)])
    say(f"Updated the {updated} ({updated.method}): {output}")
    return 0

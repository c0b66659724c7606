"""The ``validate`` command."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument

from twinbayes.cli.flags.check import CheckFlags
from twinbayes.cli.flags.groups import with_groups
from twinbayes.cli.flags.model import ModelFlags, StructureFlag
from twinbayes.cli.flags.table import FileFlags, SpellingFlags


@with_groups
def validate(
    source: Annotated[Path, Argument(metavar="TABLE|MODEL.json")],
    *,
    structure: StructureFlag = None,
    model: ModelFlags,
    checks: CheckFlags,
    files: FileFlags,
    spelling: SpellingFlags,
) -> int:
    """Check a network's closed form against PyMC, from a table or from a model file."""
    from twinbayes.networks.validate import validate

    options = model.options() | files.options() | spelling.options()
    check = partial(validate, source, structure=structure, **options)
    return checks.run(check, [source, model.network])

"""The ``verify`` command."""

from typing import Annotated

from typer import Argument, Option

from twinbayes.cli.flags.check import CheckFlags
from twinbayes.cli.flags.draws import DrawsFlags
from twinbayes.cli.flags.groups import with_groups
from twinbayes.cli.flags.model import Repeated
from twinbayes.cli.flags.paths import MODEL_HELP, StanData
from twinbayes.cli.flags.table import FileFlags

_CLAIM = "Such as 'rate=gamma(shape=10, rate=7/2)', or a line that derive prints; repeat it."


@with_groups
def verify(
    model: Annotated[str | None, Argument(metavar="[MODEL]", help=MODEL_HELP)] = None,
    *,
    data: StanData = None,
    claim: Annotated[Repeated, Option(metavar="NAME=FAMILY(...)", help=_CLAIM)] = None,
    digits: Annotated[int | None, Option(help="Take the claims as rounded to so many.")] = None,
    given: DrawsFlags,
    checks: CheckFlags,
    files: FileFlags,
) -> int:
    """Check claims against a model, or any sampler's draws against claims or a model.

    With a model alone, check its language's sampler against the derived posterior.
    """
    from twinbayes.derivations.user_files import split_reference
    from twinbayes.derivations.verify_request import VerifyRequest

    draws = given.files(files.reading())
    request = VerifyRequest(model=model, data=data, claims=claim or (), digits=digits, draws=draws)
    return checks.run(
        request.check, [split_reference(model)[0] if model else None, data, *given.inputs()]
    )

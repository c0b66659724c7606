"""The ``demo`` command."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import twinbayes
from analytic.spec import InputError
from twinbayes._shadowing import require_own
from twinbayes.commands.console import say, write_each
from twinbayes.commands.signatures import Output
from twinbayes.progress import progress_bar
from validation.core.check import Verdict
from validation.core.settings import Progress, Settings

if TYPE_CHECKING:
    from validation.result import Result

_TENNIS = Path(__file__).parents[1] / "data/play-tennis.csv"
_TITANIC = _TENNIS.with_name("titanic-counts.csv")
_OUT = Option(metavar="DIR", help="Where to write the reports.")


def demo(out: Annotated[Path, _OUT, Output(folder=True)] = Path("twinbayes-demo")) -> int:
    """Validate two small tables, then catch a closed form that is wrong on purpose."""
    tennis = partial(twinbayes.validate, _TENNIS, target="PlayTennis")
    titanic = partial(twinbayes.validate, _TITANIC, target="Survived", weight="Freq")
    examples: list[tuple[str, str, Callable[..., Result], Verdict]] = [
        ("play-tennis", "PlayTennis: 14 days of weather.", tennis, Verdict.AGREE),
        ("titanic", "The 2,201 people aboard the Titanic.", titanic, Verdict.AGREE),
        ("wrong", "A closed form that is wrong on purpose.", _miscounted, Verdict.DISAGREE),
    ]
    surprises, failures = [], []
    for number, (name, story, check, expected) in enumerate(examples, start=1):
        say(f"[{number}/{len(examples)}] {story}\n")
        report = out / f"{name}.html"
        with progress_bar() as progress:
            result = check(progress=progress)
            progress("Writing", None)
            failures += write_each({report: result.write_report})
        say(f"{result}\n\n  Report: {report}\n")
        if result.verdict != expected:
            surprises.append(result.verdict)
    if surprises:
        say("The demo did not come out as it should.")
        if Verdict.AGREE in surprises:
            raise RuntimeError("a wrong closed form was not caught")
        return min(verdict.exit_code for verdict in surprises)
    if failures:
        raise InputError("; ".join(failures))
    say("All three came out as they should.")
    return 0


def _miscounted(progress: Progress) -> "Result":
    """Check a closed form that has counted the first row twice, against the true rows."""
    require_own("models")
    import pandas as pd

    from validation.result import judge
    from validation.twins.networks.twin import network_twin

    table = pd.read_csv(_TENNIS)
    wrong = twinbayes.fit(table.iloc[[0, *table.index]], target="PlayTennis").fit.tally.members[0]
    rows, settings = wrong.network.code(table.to_dict("records")), Settings(progress=progress)
    title = "PlayTennis, with the first row counted twice in the closed form"
    return judge(network_twin(title, wrong.network, rows, wrong, settings), settings)

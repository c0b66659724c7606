"""What the demo shows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from twinbayes._shadowing import require_own
from twinbayes.networks.model import fit
from twinbayes.networks.validate import validate
from validation.core.check import Verdict
from validation.core.settings import Progress, Settings
from validation.result import Result, judge

DATA = Path(__file__).parent.parent / "data"


@dataclass(frozen=True)
class Exhibit:
    name: str
    story: str
    check: Callable[..., Result]
    expected: Verdict


_play_tennis = partial(validate, DATA / "play-tennis.csv", target="PlayTennis")
_titanic = partial(validate, DATA / "titanic-counts.csv", target="Survived", weight="Freq")


def _miscounted(progress: Progress) -> Result:
    require_own("models")
    from validation.twins.networks.twin import network_twin

    table = pd.read_csv(DATA / "play-tennis.csv")
    wrong = fit(table.iloc[[0, *table.index]], target="PlayTennis").fit.tally.members[0]
    rows, settings = wrong.network.code(table.to_dict("records")), Settings(progress=progress)
    title = "PlayTennis, with the first row counted twice in the closed form"
    return judge(network_twin(title, wrong.network, rows, wrong, settings), settings)


EXHIBITS = (
    Exhibit("play-tennis", "PlayTennis: 14 days of weather.", _play_tennis, Verdict.AGREE),
    Exhibit("titanic", "The 2,201 people aboard the Titanic.", _titanic, Verdict.AGREE),
    Exhibit("wrong", "A closed form that is wrong on purpose.", _miscounted, Verdict.DISAGREE),
)

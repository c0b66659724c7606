"""What the demo shows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from analytic.posterior import NetworkPosterior
from twinbayes._shadowing import require_own
from twinbayes.reading import read_table
from twinbayes.validating import code_table, validate
from validation.checks import Verdict
from validation.result import Result
from validation.settings import Progress, Settings

DATA = Path(__file__).parent / "data"


@dataclass(frozen=True)
class Exhibit:
    name: str
    story: str
    check: Callable[[Progress], Result]
    expected: Verdict


def _play_tennis(progress: Progress) -> Result:
    return validate(read_table(DATA / "play-tennis.csv"), target="PlayTennis", progress=progress)


def _titanic(progress: Progress) -> Result:
    table = read_table(DATA / "titanic-counts.csv")
    return validate(table, target="Survived", weight="Freq", progress=progress)


def _miscounted(progress: Progress) -> Result:
    require_own("models")
    from validation.twins.network import network_twin
    from validation.verdict import judge

    network, rows = code_table(read_table(DATA / "play-tennis.csv"), "PlayTennis")
    wrong = NetworkPosterior.fit(network, replace(rows, weights=np.r_[2, np.ones(rows.size - 1)]))
    settings = Settings(progress=progress)
    title = "PlayTennis, with the first row counted twice in the closed form"
    return judge(network_twin(title, network, rows, wrong, settings), settings)


EXHIBITS = (
    Exhibit("play-tennis", "PlayTennis: 14 days of weather.", _play_tennis, Verdict.AGREE),
    Exhibit("titanic", "The 2,201 people aboard the Titanic.", _titanic, Verdict.AGREE),
    Exhibit("wrong", "A closed form that is wrong on purpose.", _miscounted, Verdict.DISAGREE),
)

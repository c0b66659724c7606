"""Helpers that tests share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from analytic import Network, Rows

ROOT = Path(__file__).resolve().parent.parent
TENNIS = ROOT / "twinbayes/data/play-tennis.csv"
TITANIC = ROOT / "twinbayes/data/titanic-counts.csv"
SHARED = ROOT.parent / "shared/data"
COMMAND = [str(Path(sys.executable).with_name("twinbayes"))]
UV = Path(sys.executable).with_name("uv")
SUNNY_COOL = {"Outlook": "Sunny", "Temperature": "Cool", "Humidity": "High", "Wind": "Strong"}
TABLE_T = "colour,size,class\nred,S,yes\nred,L,yes\nblue,S,yes\nblue,L,no\nblue,L,no\n"


def shared(relative):
    if not SHARED.is_dir():
        pytest.skip("the public data sets in ../shared/data are absent")
    return SHARED / relative


def frame_of(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])


def naive(table, target="class", prior="k2", weight=None):
    """Code a table for a naive network with pandas alone, not with the product's reader."""
    frame = table.copy() if isinstance(table, pd.DataFrame) else frame_of(table)
    weights = frame.pop(weight).to_numpy(float) if weight else None
    columns = {name: frame[name].astype("category").cat for name in frame}
    network = Network.naive({n: list(c.categories) for n, c in columns.items()}, target, prior)
    return network, Rows(len(frame), {n: c.codes.to_numpy() for n, c in columns.items()}, weights)


def assert_matches_reference(name, classes, probabilities):
    reference = pd.read_csv(shared(f"reference/{name}.csv"), index_col="row")
    np.testing.assert_allclose(
        probabilities[reference.index], reference[list(classes)], rtol=0, atol=1e-9
    )


def as_version_3(content):
    """Return what a model file of version 1 or 2 must hold once it is saved again."""
    added = {"cell_rules": content["version"], "decimal": None, "log_weights": []}
    return content | added | {"version": 3, "keep_rows": content["incomplete"] is not None}


def failed_kinds(result):
    return {check.kind for check in result.checks if check.verdict == "disagree"}


def run_process(*arguments, **options):
    return subprocess.run(
        [*map(str, arguments)], capture_output=True, text=True, timeout=600, check=False, **options
    )


def wheel(folder):
    assert run_process(UV, "build", "--wheel", "-o", folder, ROOT).returncode == 0
    return next(folder.glob("*.whl"))


def installed(package, folder):
    """Return a new environment that has `package` and what it needs."""
    run_process(UV, "venv", "--python", sys.executable, home := folder / "env")
    finished = run_process(UV, "pip", "install", "--python", home, package)
    assert finished.returncode == 0, finished.stderr
    return home


def mixed_table(size=60):
    """Return a table with categories, gaps, numbers, counts and text, all related to the class."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=size)
    colour = (y + rng.integers(2, size=size)) % 4
    vocabulary = np.array(["ash", "birch", "cedar", "elm", "fir"])
    return pd.DataFrame(
        {
            "colour": np.array(["red", "green", "blue", "grey"])[colour],
            "shade": np.where((colour % 2 == 0) ^ (rng.random(size) < 0.1), "dark", "light"),
            "height": np.where(np.arange(size) % 17 == 16, np.nan, rng.normal(165 + 5 * y, 6)),
            "visits": rng.poisson(1 + 2 * y),
            "words": [" ".join(vocabulary[k + rng.integers(3, size=4)]) for k in y],
            "class": np.array(["a", "b", "c"])[y],
        }
    )

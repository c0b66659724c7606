"""How whole commands grow with rows and columns.

Usage: python benchmarks/scaling.py FOLDER [start] [rows] [validate] [wide] [incomplete]
"""

import sys
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measuring import TWINBAYES, process, read, resampled, show, tables_folder

TARGET = ("--target", "class")


def mushrooms(folder: Path, rows: int) -> Path:
    path = folder / f"{rows}.csv"
    block = resampled(read("mushroom"), 100_000).to_csv(index=False)
    header, body = block.split("\n", 1)
    with path.open("w") as file:
        file.writelines([f"{header}\n", *[body] * (rows // 100_000)])
    return path


def random_table(path: Path, rows: int, features: int) -> Path:
    """Two classes, and features of four levels with tables of their own."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=rows)
    cuts = rng.dirichlet(np.ones(4), (features, 2)).cumsum(axis=2)[..., :3]
    codes = np.array([(rng.random((rows, 1)) > own[labels]).sum(axis=1) for own in cuts], np.int8)
    pd.DataFrame(codes.T).add_prefix("x").assign(**{"class": labels}).to_csv(path, index=False)
    return path


def start(folder: Path) -> None:
    process(TWINBAYES, "fit", tables_folder() / "mushroom.csv", *TARGET, "-o", folder / "m.json")
    commands = (
        (TWINBAYES, "predict", folder / "m.json", "--given", "odor=n"),
        (sys.executable, "-c", "import pandas"),
    )
    show(
        "one case, beside importing pandas",
        *(min(process(*c).seconds for _ in range(5)) for c in commands),
    )


def rows(folder: Path) -> None:
    model, costs = folder / "m.json", {"fit": [], "predict": []}
    for size in (100_000, 1_000_000, 10_000_000):
        table = mushrooms(folder, size)
        costs["fit"].append((size, process(TWINBAYES, "fit", table, *TARGET, "-o", model)))
        costs["predict"].append((size, process(TWINBAYES, "predict", model, table)))
    for command, measured in costs.items():
        for (few, small), (many, large) in pairwise(measured):
            show(f"{command}, {few:,} beside {many:,} rows", small.seconds, large.seconds)
            show(f"{command}, {few:,} beside {many:,} rows", small.megabytes, large.megabytes, "MB")


def validate(folder: Path) -> None:
    tables = [tables_folder() / "mushroom.csv"] * 2 + [mushrooms(folder, 1_000_000)]
    _, small, large = (process(TWINBAYES, "validate", table, *TARGET).seconds for table in tables)
    show("validate, 8,124 beside 1,000,000 rows", small, large)


def wide(folder: Path) -> None:
    table = random_table(folder / "wider.csv", 200, 10_000)
    averaged = ("--structure", "averaged", "-o", folder / "m.json")
    print("averaged, 10,000 features:", process(TWINBAYES, "fit", table, *TARGET, *averaged))


def incomplete(folder: Path) -> None:
    votes = read("votes")
    votes.loc[::2, "class"] = None
    votes.to_csv(folder / "half.csv", index=False)
    options = ("--method", "mcmc", "-o", folder / "m.json")
    print(
        "MCMC on votes, half labelled:",
        process(TWINBAYES, "fit", folder / "half.csv", *TARGET, *options),
    )


if __name__ == "__main__":
    for part in (start, rows, validate, wide, incomplete):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            with TemporaryDirectory() as scratch:
                part(Path(scratch))

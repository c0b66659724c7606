"""One table gives one model, whichever format it came in."""

import csv
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from twinbayes import fit

WORDS = ["red", "sea green", "it's", 'a "b"', "50% off", "a,b;c", "{x}", "blå", "दिन", "天气很好"]
DAYS = st.dates(date(1950, 1, 1), date(2050, 1, 1))
CELLS = {
    "number": st.integers(-(10**7), 10**7).map(lambda n: n / 64),
    "whole": st.integers(-3, 40),
    "level": st.sampled_from(WORDS),
    "text": st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map(" ".join),
    "flag": st.booleans(),
    "day": DAYS,
    "moment": st.builds(
        lambda day, hour: datetime(day.year, day.month, day.day, hour, 2 * hour),
        DAYS,
        st.sampled_from([0, 0, 9, 23]),
    ),
}
DTYPES = {"number": float, "whole": "Int64", "flag": "boolean", "moment": "datetime64[us]"}


@st.composite
def tables(draw):
    """Return columns of Python's own values, each named for its kind. None is missing."""
    size = draw(st.integers(2, 8))
    table = {}
    for kind in draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, unique=True)):
        others = st.lists(st.none() | CELLS[kind], min_size=size - 1, max_size=size - 1)
        table[kind] = draw(st.permutations([draw(CELLS[kind]), *draw(others)]))
    return table | {"class": draw(st.lists(st.sampled_from("ab"), min_size=size, max_size=size))}


def rows_of(table):
    return [list(table), *zip(*table.values(), strict=True)]


def as_frame(table, _=None):
    return pd.DataFrame({name: pd.Series(x, dtype=DTYPES.get(name)) for name, x in table.items()})


def as_csv(table, path):
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(rows_of(table))
    return path


def as_csv_from_pandas(table, path):
    as_frame(table).to_csv(path, sep=";", decimal=",", index=False)
    return path


def as_xlsx(table, path):
    book = openpyxl.Workbook()
    for row in rows_of(table):
        book.active.append(row)
    book.save(path)
    return path


def as_parquet(table, path):
    as_frame(table).to_parquet(path)
    return path


def as_arff(table, path):
    def cell(value):
        if isinstance(value, date):
            return value.isoformat() if isinstance(value, datetime) else f"{value:%d.%m.%Y}"
        if isinstance(value, str):
            return "'" + value.replace("'", "\\'") + "'"
        return "?" if value is None else str(value)

    types = {"number": "real", "whole": "integer", "day": "date dd.MM.yyyy", "moment": "date"}
    for name in table.keys() & {"level", "flag", "class"}:
        types[name] = "{" + ",".join(map(cell, sorted(set(table[name]) - {None}))) + "}"
    head = [f"@attribute {name} {types.get(name, 'string')}" for name in table]
    rows = [",".join(map(cell, row)) for row in rows_of(table)[1:]]
    path.write_text("\n".join(["@relation t", *head, "@data", *rows]), encoding="utf-8")
    return path


WRITERS = [as_frame, as_csv, as_xlsx, as_parquet, as_arff]


def summary(model):
    """Levels stay as typed, so a truth may be TRUE or True, and a fraction 1,5 or 1.5."""
    respelled = {"flag": str.title, "number": lambda level: level.replace(",", ".")}
    return {
        v.name: (v.kind, [*map(respelled.get(v.name, str), v.levels)])
        for v in model.schema.variables
    }


@pytest.mark.fuzz
@given(tables())
def test_one_table_gives_one_model(tmp_path_factory, table):
    # Only ARFF can declare few whole numbers numeric, so their kind is named for all.
    few = [n for n in ("number", "whole") if all(x % 1 == 0 for x in table.get(n, [0.5]) if x)]
    options = {"target": "class", "text": [*table.keys() & {"text"}], "categorical": few}
    folder, frame = tmp_path_factory.mktemp("formats"), as_frame(table)
    expected = fit(frame, **options)
    answers = expected.predict(frame, strict=True).iloc[:, 1:]
    for write in (as_csv, as_csv_from_pandas, as_xlsx, as_parquet, as_arff):
        path = write(table, folder / write.__name__)
        reading = {"decimal": ","} if write is as_csv_from_pandas else {}
        model = fit(path, **options, **reading)
        assert summary(model) == summary(expected), write.__name__
        for name, counts in expected.posterior.counts.items():
            np.testing.assert_allclose(model.posterior.counts[name], counts, 1e-12, 1e-9)
        crossed = model.predict(frame, strict=True), expected.predict(path, strict=True, **reading)
        for predictions in crossed:
            np.testing.assert_allclose(predictions.iloc[:, 1:], answers, 1e-9)


def test_a_fraction_is_one_level_whichever_mark_it_was_saved_with(tmp_path):
    commas, points = tmp_path / "commas.csv", tmp_path / "points.csv"
    commas.write_text("dose;class\n0,5;a\n1,5;b\n")
    points.write_text("dose,class\n0.5,a\n1.5,b\n")
    for first, then, levels in ((commas, points, "0,5 1,5"), (points, commas, "0.5 1.5")):
        model = fit(first, target="class", categorical=["dose"])
        assert model.schema.variable("dose").levels == tuple(levels.split())
        assert model.predict(then, strict=True)["P(a)"].tolist() == pytest.approx([2 / 3, 1 / 3])
        assert model.query("class", {"dose": "0,5"}).joint[0] == pytest.approx(2 / 3)
        assert model.update(then).posterior.counts["dose"].tolist() == [[2, 0], [0, 2]]


MOMENTS = {"moment": [datetime(2024, 3, 5), datetime(2024, 3, 5, 14, 30)], "class": ["a", "b"]}


@pytest.mark.parametrize("write", WRITERS)
def test_dates_are_iso_levels_and_midnight_is_the_day(write, tmp_path):
    model = fit(write(MOMENTS, tmp_path / "t"), target="class")
    assert model.schema.variable("moment").levels == ("2024-03-05", "2024-03-05 14:30:00")
    spellings = ["2024-03-05T00:00", "2024-03-05 00:00:00.000", date(2024, 3, 5)]
    for day in (*spellings, pd.Timestamp("2024-03-05"), np.datetime64("2024-03-05", "ns")):
        assert model.predict({"moment": day}, strict=True)["P(a)"][0] == pytest.approx(2 / 3)
    assert model.query("class", {"moment": "2024-03-05T14:30"}).joint[1] == pytest.approx(2 / 3)


def test_a_dataframes_strings_keep_their_spelling_and_still_match(tmp_path):
    path = as_csv(MOMENTS, tmp_path / "t.csv")
    strings = pd.read_csv(path)
    from_strings = fit(strings, target="class")
    assert from_strings.schema.variable("moment").levels[0] == "2024-03-05 00:00:00"
    for model in (from_strings.update(path), fit(path, target="class").update(strings)):
        assert model.posterior.counts["moment"].tolist() == [[2, 0], [0, 2]]


@pytest.mark.parametrize("write", WRITERS)
def test_the_users_marks_of_a_gap_hold_in_every_format(write, tmp_path):
    table = {"number": [1.5, -999.0, 2.5], "level": ["u", "u", "unknown"], "class": ["a"] * 3}
    model = fit(write(table, tmp_path / "t"), target="class", missing=["-999", "unknown"])
    assert model.posterior.counts["number"].tolist() == [[2, 2, 0.5]]
    assert model.posterior.counts["level"].tolist() == [[2]]


def test_a_whole_number_is_one_level_as_r_numpy_and_spark_save_it(tmp_path):
    (tmp_path / "r").write_text("x,class\n0,a\n1e+05,a\n")
    np.savetxt(
        tmp_path / "numpy", [[0, 1], [10**5, 1]], delimiter=",", header="x,class", comments=""
    )
    decimals = as_frame({"x": [Decimal("0E-18"), Decimal("100000.00")], "class": ["a", "a"]})
    for table in (
        tmp_path / "r",
        tmp_path / "numpy",
        decimals,
        as_parquet(decimals, tmp_path / "s"),
    ):
        assert fit(table, target="class").schema.variable("x").levels == ("0", "100000"), table

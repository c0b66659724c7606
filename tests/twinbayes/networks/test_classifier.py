import csv
import io
import itertools
import json
import math
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from analytic import ProbabilityTable, bayes_rule
from support import (
    COMMAND,
    ROOT,
    SUNNY_COOL,
    TABLE_T,
    TENNIS,
    TITANIC,
    as_version_3,
    mixed_table,
    run_process,
    shared,
)
from twinbayes import InputError, compare, fit, load, query

GIVEN = [f"--given={name}={value}" for name, value in SUNNY_COOL.items()]
TEXTS = pd.DataFrame(
    {"text": ["hay hay", "hay nest", "nest nest"], "class": ["zebra", "zebra", "ant"]}
)


@pytest.fixture
def table_t(cli):
    """Fit T plus any further lines; return a function that gives P(yes) for lines of cases."""

    def fit_t(more="", *options):
        Path("t.csv").write_text(TABLE_T + more)
        assert cli("fit", "t.csv", "--target", "class", "-o", "m.json", *options).code == 0
        return p_yes

    def p_yes(cases):
        Path("new.csv").write_text("colour,size\n" + cases)
        return [
            float(row["P(yes)"])
            for row in csv.DictReader(io.StringIO(cli("predict", "m.json", "new.csv").out))
        ]

    return fit_t


@pytest.fixture
def tennis(cli):
    cli("fit", TENNIS, "--target", "PlayTennis", "-o", "m.json")
    return load("m.json")


def test_an_unseen_level(cli, table_t):
    assert table_t()("green,S\n") == pytest.approx([16 / 21], abs=1e-15)
    assert "'green' was treated as unobserved" in cli("predict", "m.json", "new.csv").err
    cli("predict", "m.json", "new.csv", "--strict").assert_refused("'green'", "colour")
    assert table_t("", "--levels", "colour=red,blue,green")("green,S\n") == pytest.approx([8 / 11])


def test_empty_cells(table_t):
    assert table_t()("red,\n,\nRED,?\n") == pytest.approx([16 / 21, 4 / 7, 16 / 21])
    assert table_t(",S,no\n,,\n")("red,S\n") == pytest.approx([18 / 23])


def test_a_batch_that_lacks_or_adds_a_level(cli, table_t):
    p_yes = table_t()
    for row, expected in (("red,S,yes", 320 / 347), ("green,L,no", 100 / 107)):
        Path("more.csv").write_text(f"colour,size,class\n{row}\n")
        assert cli("update", "m.json", "more.csv", "-o", "m.json").code == 0
        assert p_yes("red,S\n") == pytest.approx([expected])


def test_one_class(cli):
    Path("t.csv").write_text(TABLE_T[: TABLE_T.index("blue,L")])
    assert "one class" in cli("fit", "t.csv", "--target", "class", "-o", "m.json").err
    assert cli("predict", "m.json", "--given", "colour=red").out == "predicted,P(yes)\nyes,1.0\n"


@pytest.mark.parametrize(("predictive", "expected"), [("exact", 50 / 57), ("plug-in", 32 / 35)])
def test_text(predictive, expected):
    model = fit(TEXTS, target="class", text="text", text_predictive=predictive)
    assert model.predict({"text": "Hay, hay! unheard"})["P(zebra)"][0] == pytest.approx(expected)


def test_ten_fold_accuracy_on_sms():
    result = compare(
        shared("tables/sms.csv"), target="class", text="text", structures=["naive"], shuffle=False
    )
    assert result.rows[0]["accuracy"] >= 0.98


def test_numbers_and_counts_by_hand():
    frame = pd.DataFrame({"x": [1, 3, 8], "n": [0, 2, 7], "class": list("aab")})
    model = fit(frame, target="class", counts="n", numeric_prior={"x": (2, 1)})
    # Class a: kappa 2.1, mean 2, shape 2, scale 2. Class b: 1.1, 8.2 / 1.1, 1.5, 1 + 1.8 / 1.1.
    a = 3 * stats.t.pdf(4, 4, 2, math.sqrt(3.1 / 2.1)) * stats.nbinom.pmf(3, 3, 2.01 / 3.01)
    b = 2 * stats.t.pdf(4, 3, 8.2 / 1.1, math.sqrt((1 + 1.8 / 1.1) / 1.5 * 2.1 / 1.1))
    b *= stats.nbinom.pmf(3, 8, 1.01 / 2.01)
    assert model.predict({"x": 4, "n": 3})["P(a)"][0] == pytest.approx(a / (a + b))


def test_units_do_not_matter():
    frame = mixed_table()[["height", "class"]]
    moved = frame.assign(height=frame.height * 1e-3 + 1e4)
    first, second = (fit(table, target="class").predict(table) for table in (frame, moved))
    pd.testing.assert_frame_equal(first, second, rtol=1e-6)


def test_bins_hold_equal_shares_and_survive_an_update():
    frame = pd.DataFrame({"x": np.arange(100) / 2, "class": "a"})
    model = fit(frame, target="class", bins=4).update(pd.DataFrame({"x": [1e6], "class": "a"}))
    assert model.schema.variable("x").levels == ("<= 12", "(12, 24.5]", "(24.5, 37]", "> 37")
    assert model.posterior.counts["x"].tolist() == [[25, 25, 25, 26]]


@given(
    st.sets(st.integers(3, 59), max_size=4),
    st.sampled_from(["naive", "averaged", "aode", "independent"]),
)
def test_updating_in_any_batches_equals_one_fit(cuts, structure):
    frame = mixed_table().sort_values("class")
    options = {
        "counts": "visits",
        "text": "words",
        "numeric_prior": {"height": (170, 10)},
        "prior": "bdeu:2",
    }
    edges = [0, *sorted(cuts), len(frame)]
    model = fit(frame[: edges[1]], target="class", structure=structure, **options)
    for start, end in itertools.pairwise(edges[1:]):
        model = model.update(frame[start:end])
    whole = fit(frame, target="class", structure=structure, **options)
    assert model.schema == whole.schema
    assert structure == "aode" or model.log_evidence == pytest.approx(whole.log_evidence, rel=1e-12)
    pd.testing.assert_frame_equal(model.predict(frame), whole.predict(frame), rtol=1e-9)


@pytest.mark.parametrize(("column", "value"), [("height", "tall"), ("visits", -1), ("visits", 0.5)])
def test_update_refuses_by_name_what_does_not_fit(column, value):
    model = fit(mixed_table(), target="class", counts="visits", text="words")
    with pytest.raises(InputError, match=f"data row 1, column '{column}': '{value}'"):
        model.update(mixed_table()[:1].assign(**{column: value}))


def test_intervals_are_labelled_apart_from_the_predictive(cli, tennis):
    (row,) = csv.DictReader(io.StringIO(cli("predict", "m.json", *GIVEN, "--interval", 0.95).out))
    assert float(row["P(No)"]) == pytest.approx(0.735314, abs=5e-7)
    assert [float(row[f"credible_{end}(No)"]) for end in ("low", "high")] == pytest.approx(
        [0.14, 0.98], abs=0.025
    )


def test_explain(cli, tennis):
    assert cli("explain", "m.json", *GIVEN, "--json", "e.json", "--plot", "e.svg").code == 0
    explained = json.loads(Path("e.json").read_text())
    assert explained["prior_odds"] == pytest.approx(6 / 10)
    assert explained["likelihood_ratios"]["Outlook = Sunny"] == pytest.approx((4 / 8) / (3 / 12))
    assert explained["posterior_odds"] == pytest.approx(0.735314 / 0.264686, rel=1e-5)
    assert "<svg" in Path("e.svg").read_text()


def test_soft_evidence_and_a_loss_matrix(cli, tennis):
    hard, soft = (
        cli("predict", "m.json", option).out
        for option in ("--given=Wind=Weak", "--soft=Wind=Weak:2,Strong:0")
    )
    assert float(soft.split(",")[-1]) == pytest.approx(float(hard.split(",")[-1]))
    no, yes = 6 * (0.8 * 4 + 0.2 * 3) / 7, 10 * (0.8 * 4 + 0.2 * 7) / 11
    assert tennis.predict({}, soft={"Wind": {"Strong": 0.8, "Weak": 0.2}})["P(No)"][
        0
    ] == pytest.approx(no / (no + yes))
    Path("loss.csv").write_text("decision,Yes,No\nbook,0,1\nwait,5,0\n")
    (row,) = csv.DictReader(io.StringIO(cli("predict", "m.json", *GIVEN, "--loss", "loss.csv").out))
    assert (row["predicted"], row["decision"]) == ("No", "book")
    assert float(row["expected_loss"]) == pytest.approx(0.735314, abs=5e-7)


def test_show(cli):
    cli("fit", TITANIC, "--target", "Survived", "--weight", "Freq", "-o", "m.json")
    assert "Odds ratios" in cli("show", "m.json", "--json", "s.json", "--plot", "n.png").out
    shown = json.loads(Path("s.json").read_text())
    assert (shown["rows"], shown["arcs"][0]) == (2201, ["Survived", "Class"])
    assert shown["tables"]["Survived"][1]["low"] == pytest.approx(stats.beta.ppf(0.025, 712, 1491))
    (men,) = (entry for entry in shown["odds_ratios"] if entry["feature"] == "Sex")
    assert [men["log_mean"], men["log_sd"]] == pytest.approx([-2.313669, 0.119423], abs=5e-7)
    logits = np.log(
        stats.betaprime.rvs([[368], [1365]], [[345], [127]], size=(2, 10**6), random_state=0)
    )
    assert np.log([men["low"], men["high"]]) == pytest.approx(
        np.quantile(logits[0] - logits[1], [0.025, 0.975]), abs=0.002
    )


@pytest.mark.parametrize("structure", ["naive", "averaged", "aode", "context", "hierarchical"])
def test_every_answer_works_for_mixed_features(structure, tmp_path):
    frame = mixed_table()
    fit(frame, target="class", counts="visits", text="words", structure=structure).save(
        tmp_path / "m.json"
    )
    model, case = load(tmp_path / "m.json"), frame.drop(columns="class").iloc[1].to_dict()
    predicted = model.predict(case).iloc[0, 1:].tolist()
    assert model.query("class", case).joint == pytest.approx(predicted)
    assert list(model.explain(case).probabilities.values()) == pytest.approx(predicted)
    assert all(
        row["low"] < row["high"]
        for rows in model.describe().to_dict()["tables"].values()
        for row in rows
    )
    assert "height" in model._repr_html_()


def test_probability_tables():
    table = ProbabilityTable({"row": "ab", "column": "xy"}, np.array([[2, 10], [6, 32]]))
    row, column = {"row": "a"}, {"column": "x"}
    assert table.probability(row, column) == table.given(column).joint[0] == 1 / 4
    rule = bayes_rule(
        likelihood=table.probability(column, row),
        prior=12 / 50,
        evidence=table.marginal("column").joint[0],
    )
    assert (rule, table.odds(row, column)) == pytest.approx((1 / 4, 1 / 3))
    rarer = ProbabilityTable(table.states, table.counts * [[0.1], [1]])
    assert [own.odds_ratio(column, row) for own in (table, rarer)] == pytest.approx([64 / 60] * 2)
    titanic = ProbabilityTable.from_frame(pd.read_csv(TITANIC), "Freq")
    women = titanic.odds_ratio_posterior({"Survived": "Yes"}, {"Sex": "Female"})
    assert [women.log_mean, women.log_sd] == pytest.approx([2.313669, 0.119423], abs=5e-7)


def test_a_network_file_answers_with_no_data(cli):
    flu = ROOT / "examples/flu.toml"
    assert "yes  0.424578" in cli("query", flu, "Flu", "--given", "Fever=yes").out
    assert query(flu, "Flu", {"Fever": "yes", "Cold": "yes"}).joint[1] == pytest.approx(
        0.149360, abs=5e-7
    )
    cli("query", flu, "Flue").assert_refused("did you mean 'Flu'")
    cli("query", flu, "Flu", "--given", "Fever=high").assert_refused("'high'")


def test_labels_stay_text_in_a_spreadsheet(cli):
    Path("t.csv").write_text("x,class\n" + "a,=1+1\nb,-1\nc,@SUM(1)\nd,-2+3\n" * 2)
    cli("fit", "t.csv", "--target", "class", "-o", "m.json")
    cli("predict", "m.json", "t.csv", "-o", "p.csv")
    assert [row[0] for row in csv.reader(io.StringIO(Path("p.csv").read_text()))][1:5] == [
        "'=1+1",
        "-1",
        "'@SUM(1)",
        "'-2+3",
    ]


def test_a_fit_killed_while_writing_leaves_the_old_file(cli, tennis):
    before = Path("m.json").read_bytes()
    script = (
        "import os, signal; os.fsync = lambda _: signal.raise_signal(9); from "
        "twinbayes.cli import main; main()"
    )
    killed = run_process(
        sys.executable, "-c", script, "fit", TENNIS, "--target", "Wind", "-o", "m.json"
    )
    assert killed.returncode == -signal.SIGKILL
    assert Path("m.json").read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 3', '"version": 4', "newer"),
        ('"twinbayes-model"', '"other"', "not a twinbayes model"),
        ("[[5, 9]]", "[[5]]", "counts of 'PlayTennis'"),
        ("[[5, 9]]", "[[-5, 9]]", "counts of 'PlayTennis'"),
        ("[[5, 9]]", "[[50, 9]]", "counts of 'PlayTennis'"),
        ("[[5, 9]]", "[[NaN, 9]]", "finite"),
        ('"k2"', '"k9"', "prior"),
        ('"solver": "counts"', '"solver": "em"', "solver"),
        ('"parents": ["PlayTennis"]', '"parents": ["Outlook"]', "damaged"),
        ("\n}", "", "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(cli, tennis, old, new, cause):
    Path("m.json").write_text(Path("m.json").read_text().replace(old, new, 1))
    cli("show", "m.json").assert_refused("m.json", cause)


@pytest.mark.parametrize(
    ("name", "case", "expected"),
    [
        ("naive", SUNNY_COOL, 0.735314),
        ("averaged", SUNNY_COOL, 0.628411),
        ("enumerated", {"colour": "red", "size": "S"}, 1 - 0.907444),
        ("text", {"text": "hay hay"}, 7 / 57),
    ],
)
def test_format_1_files_open(name, case, expected):
    model = load(Path(__file__).parents[1] / "samples" / f"v1-{name}.json")
    assert model.predict(case).iloc[0, 1] == pytest.approx(expected, abs=5e-7)


def test_a_format_1_file_with_every_kind_of_field_opens_whole(tmp_path):
    sample = Path(__file__).parents[1] / "samples" / "v1-everything.json"
    load(sample).save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == as_version_3(
        json.loads(sample.read_text())
    )


def test_fit_and_predict_load_neither_pymc_nor_matplotlib(tmp_path):
    for arguments in (
        ["fit", TENNIS, "--target", "PlayTennis", "-o", "m.json"],
        ["predict", "m.json", *GIVEN],
    ):
        imports = run_process(
            sys.executable, "-X", "importtime", *COMMAND, *arguments, cwd=tmp_path
        )
        assert imports.returncode == 0
        heavy = "pymc", "matplotlib", "pandas", "scipy.stats.distributions"
        assert not any(f" {name}\n" in imports.stderr for name in heavy)


def test_missing_marks_for_one_call(cli, table_t):
    table_t()
    Path("more.csv").write_text("colour,size,class\n-,S,no\n")
    assert cli("predict", "m.json", "more.csv", "--missing", "-", "--strict").code == 0
    cli("update", "m.json", "more.csv", "--missing", "-", "-o", "m.json")
    assert load("m.json").predict({"colour": "red", "size": "S"})["P(yes)"][0] == pytest.approx(
        18 / 23
    )
    cli("predict", "m.json", "more.csv", "--strict").assert_refused("'-'")


def test_predict_matches_a_header_in_another_case(cli, table_t):
    table_t()
    Path("new.csv").write_text("COLOUR,extra\nred,1\n")
    finished = cli("predict", "m.json", "new.csv")
    assert float(finished.out.split(",")[-1]) == pytest.approx(16 / 21)
    assert "'COLOUR'" in finished.err

"""Tables that could be misread give the clean table's result, or a refusal that names the cause."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support import TITANIC
from twinbayes import InputError, NaiveBayes, fit, hmm, load
from twinbayes.tables.formats import delimited

GAMMA = ["--column", "n", "--prior", "shape=2,rate=0.5", "--density-only", "--json", "out.json"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(text, name="t.csv"):
    """Write rows that are parted by slashes with spaces around them."""
    Path(name).write_text(text.replace(" / ", "\n") + "\n", encoding="utf-8")
    return name


def fitted(text, **options):
    return fit(table(text), target="class", **options)


def counts(model, name="x"):
    return model.posterior.counts[name].tolist()


def levels(model, name="x"):
    return model.schema.variable(name).levels


def gamma_posterior(cli, text):
    assert cli("conjugate", "gamma-poisson", table(text), *GAMMA).code == 0
    return json.loads(Path("out.json").read_text())["posterior"]


PRICES = "x;class / 1.360,34;high / 1.720,5;high / 1,25;low / 2,5;low"


def test_a_model_keeps_its_decimal_comma(cli):
    cli("fit", table(PRICES), "--target", "class", "--decimal", ",", "-o", "m.json")
    expected = cli("predict", "m.json", "--given", "x=1500").out
    assert expected.splitlines()[1].startswith("high")
    for case in (["--given", "x=1.500"], [table("x / 1.500", "case.csv")]):
        assert cli("predict", "m.json", *case).out == expected
        assert cli("predict", "m.json", *case, "--decimal", ",").out == expected
        assert cli("predict", "m.json", *case, "--decimal", ".").out.splitlines()[1][:3] == "low"


def test_a_mark_that_was_found_holds_for_text_but_not_for_stored_numbers():
    model = pickle.loads(pickle.dumps(fitted(PRICES)))
    assert model.predict({"x": 1.125}).equals(model.predict({"x": "1,125"}))
    assert model.predict(pd.DataFrame({"x": ["1.125"]})).equals(model.predict({"x": 1125}))
    assert model.query("class", {"x": "2.125"}).joint[0] > 0.9
    updated = model.update(table("x\tclass / 2.000\thigh"))
    assert counts(updated)[0][1] == pytest.approx((1360.34 + 1720.5 + 2000) / 3)
    with pytest.raises(InputError, match=r"'2\.000' could be a fraction or thousands"):
        model.update(table("x,class / 2.000,high"))
    points = fitted('x,class / "1,360.34",high / 1.25,low')
    assert points.predict({"x": "1,500"}).equals(points.predict({"x": 1500}))


def test_a_level_with_a_comma_for_thousands_is_not_the_fraction(cli):
    first, more = (
        table("x,class / 1.500,a / none,b / high,b"),
        table('x,class / "1,500",b', "u.csv"),
    )
    cli("fit", first, "--target", "class", "-o", "m.json")
    for case in (["--given", "x=1,500"], [more]):
        cli("predict", "m.json", *case, "--strict").assert_refused("'1,500'")
    updated, whole = load("m.json").update(more), fit([first, more], target="class")
    assert levels(updated) == levels(whole) == ("1.500", "1,500", "high", "none")
    assert counts(updated) == counts(whole) == [[1, 0, 0, 0], [0, 1, 1, 1]]


@pytest.mark.parametrize(
    ("old", "new", "size"), [("12,250", "12.250", 3), ("0.5", "0,5", 2), ("2,25", "2.25", 2)]
)
@pytest.mark.parametrize("as_frames", [False, True])
def test_updating_merges_the_levels_that_one_fit_does(old, new, size, as_frames):
    parts = [pd.DataFrame({"x": [x, "none", "none"], "class": "a"}) for x in (old, new)]
    if not as_frames:
        parts = [table(x.to_csv(index=False), f"{k}.csv") for k, x in enumerate(parts)]
    updated, whole = fit(parts[0], target="class").update(parts[1]), fit(parts, target="class")
    assert (levels(updated), counts(updated)) == (levels(whole), counts(whole))
    assert len(levels(whole)) == size


def test_a_row_of_totals_is_no_data(cli):
    posterior = gamma_posterior(cli, "n,site / 3,a / 0,b / 5,c / 8,Total")
    assert posterior == {"shape": 10, "rate": 3.5}
    wrong = table("n,site / 3,a / 0,b / 5,c / 9,Total")
    cli("conjugate", "gamma-poisson", wrong, *GAMMA).assert_refused("line 5", "'Total'")


@pytest.mark.parametrize("block", [10, delimited.BLOCK_CHARACTERS])
@pytest.mark.parametrize(
    "rows",
    [
        "a,0.1,u / a,0.2,v / Subtotal,0.3, / b,1.5,v / Subtotal,1.5, / GRAND TOTAL:,1.8,",
        "a,0.1,u / a,0.2,v / a Total,0.3, / b,1.5,v / b Total,1.5,",
        ",1.8,Sum / a,0.1,u / a,0.2,v / b,1.5,v",
        "a,0.1,u / a,0.2,v / b,1.5,v / All,1.8, / ,,",
    ],
)
def test_subtotals_and_totals_in_any_place_are_no_data(rows, block, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    model = fitted(f"class,n,x / {rows}", weight="n")
    assert (model.classes, counts(model)) == (("a", "b"), [[0.1, 0.2], [0, 1.5]])
    assert counts(fit(pd.read_csv("t.csv"), target="class", weight="n")) == counts(model)


@pytest.mark.parametrize("footer", [",8,", "Mean,2.7,", "Total (3 sites),8.1,", "Source: us,,"])
def test_a_footer_without_a_plain_label_is_refused_by_its_line(footer):
    rows = "x,n,class / u,3,a / v,0,b / v,5,b"
    with pytest.raises(InputError, match=r"line 5.*--keep-totals"):
        fitted(f"{rows} / {footer} / ,,")
    for case in (",2.7,", "average,5,", "w,,"):
        assert fitted(f"{rows} / {case}", method="counts").fit.tally.rows == 4


@pytest.mark.parametrize(
    "rows",
    [
        "2020,a,10 / 2020,b,30 / 2020,Total,40 / 2021,a,20 / 2021,b,40 / 2021,Total,60",
        "N,Total,40 / N,a,10 / N,b,30 / S,Total,60 / S,a,20 / S,b,40",
        "N,a,1 / S,a,2 / Sum,a,3 / N,b,3 / S,b,4 / Sum,b,7 / N,Sum,4 / S,Sum,6 / Sum,Sum,10",
        "All,,100 / N,a,10 / N,b,30 / S,a,20 / S,b,40",
        "0.5,a,10 / 0.2,b,30 / 0.1,a,20 / 0.3,All sites,60",
        "N,a,10 / N,b,30 / S,a,20 / Mean,,20 / SD,,10",
        "N,a,1 / S,b,2 / all,b,3",
    ],
)
def test_rows_that_seem_to_sum_up_the_others_are_refused(rows):
    with pytest.raises(InputError, match=r"line \d.*--keep-totals"):
        fitted(f"x,class,n / {rows}", weight="n")


def test_a_case_that_happens_to_equal_the_sums_is_kept():
    rows = "some,1,b / none,0,a / none,0,a / all,1,b"
    model = fitted(f"x,n,class / {rows}")
    assert model.fit.tally.rows == 4
    assert len(model.predict(table("x,n / some,1 / some,1 / none,0 / all,2")).predicted) == 4


def test_a_column_of_versions_does_not_cost_the_decimal_comma():
    rows = "1.360,3;1.2;high / 1.620,9;2.5;high / 1,5;1.2;low / 2,1;2.5;low"
    model = fitted(f"x;version;class / {rows}", decimal=",")
    assert model.predict({"x": "1.500"}).predicted.tolist() == ["high"]


def test_measurements_among_many_words_are_refused_and_postcodes_stay_levels():
    def column(cells):
        return " / ".join(["x,class", *(f"{x},{'ab'[k % 2]}" for k, x in enumerate(cells))])

    with pytest.raises(InputError, match="'unknown'"):
        fitted(column([*np.arange(30) + 0.5, *["unknown"] * 45]))
    assert len(levels(fitted(column(np.tile(10_001 + 7_001 * np.arange(13), 9))))) == 13


def test_a_level_that_is_called_total_or_all_is_data():
    model = fitted("x,n,class / part,1,a / total,1,b / total,7,b / part,2,a / total,4,b")
    assert counts(model) == [[2, 0], [0, 3]]
    assert model.predict(table("x,n / total,4")).predicted.tolist() == ["b"]
    assert fitted("x,n,class / some,1,a / all,1,b / some,2,a").fit.tally.rows == 3
    assert fitted("x,n,class / all,1,a / all,5,b / some,2,a / Total,8,").fit.tally.rows == 3
    assert fitted("x,n,class / part,1,a / total,2,b", keep_totals=True).fit.tally.rows == 2


def test_a_row_of_units_is_refused_by_its_line():
    with pytest.raises(InputError, match="line 2: 'cm kg' looks like a row of units"):
        fitted("x,weight,class / cm,kg, / 170,60,a / 182,85,b")


@pytest.mark.parametrize("units", ["-,,", "[1-5],(name),", "points,text,label"])
def test_units_are_found_above_levels_and_in_a_sheet(units):
    text = f"x,y,class / {units} / 1,u,a / 2,v,b / 2,u,b"
    frame = pd.read_csv(table(text))
    frame.to_excel("t.xlsx", index=False, startrow=2)
    with pytest.raises(InputError, match=r"line 4: .* units"):
        fit("t.xlsx", target="class")
    with pytest.raises(InputError, match=r"line 2: .* units"):
        hmm.fit("t.csv", symbol="y", states=2)


def test_a_first_case_without_numbers_is_no_row_of_units():
    assert fitted("name,x,class / Ann,-,c / Bo,1.5,a / Cy,2.5,b").fit.tally.rows == 3
    assert fitted("x,class / none,c / 1,a / 2,b", header=True).fit.tally.rows == 3


@pytest.mark.parametrize("cell", ["#DIV/0!", "-", "#VALUE!", "\u2013"])
def test_an_error_or_a_dash_among_numbers_is_missing(cell):
    rows = " / ".join(f"{k + 0.5},a" for k in range(60))
    model = fitted(f"x,class / {cell},a / {rows}")
    assert counts(model)[0][:2] == pytest.approx([60, 30])
    assert f"1 missing cell(s): 1 {cell!r}" in model.notes
    assert counts(model.update("t.csv"))[0][:2] == pytest.approx([120, 30])
    assert counts(fit(pd.read_csv("t.csv"), target="class"))[0][:2] == pytest.approx([60, 30])


def test_a_dash_is_missing_in_a_scale_or_a_count_and_a_level_among_words(cli):
    model = fitted("x,sign,class / 1,+,a / -,-,a / 2,-,a")
    assert (levels(model), levels(model, "sign")) == (("1", "2"), ("+", "-"))
    assert counts(model.update("t.csv")) == [[2, 2]]
    assert gamma_posterior(cli, "n / - / 3 / #REF! / 5") == {"shape": 10, "rate": 2.5}


@pytest.mark.parametrize(
    ("numbers", "word"), [(np.arange(60) + 0.5, "about 3"), ([23, 81, 35, 47, 52], "4O")]
)
def test_a_stray_word_among_numbers_is_refused_by_its_cell(numbers, word):
    text = "x,class / " + " / ".join(f"{x},a" for x in [*numbers[:2], word, *numbers[2:]])
    with pytest.raises(InputError, match=f"line 4, data row 3, column 'x': '{word}'"):
        fitted(text)
    assert counts(fitted(text, missing=word))[0][0] == len(numbers)
    assert word in levels(fitted(text, categorical="x"))


AGES = [23, 25, 28, 31, 34, 38, 41, 55, 60, 64, 68, 72, 77, 81]


@pytest.mark.parametrize("repeats", [1, 20])
def test_ages_are_numeric(repeats):
    frame = pd.DataFrame({"age": AGES, "class": ["young"] * 7 + ["old"] * 7})
    model = fit(pd.concat([frame] * repeats), target="class")
    assert model.predict({"age": 79}, strict=True)["P(old)"][0] > 0.99


def test_ages_in_small_batches_are_numeric_and_a_scale_is_not():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 90, 200), "scale": rng.integers(1, 6, 200)})
    estimator = NaiveBayes()
    for start in range(0, 200, 10):
        estimator.partial_fit(X[start : start + 10], X.age[start : start + 10] > 50)
    assert [v.kind for v in estimator.model_.schema.variables[:2]] == ["numeric", "categorical"]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1200, 950, 3100, 780, 2400], "numeric"),
        ([200, 301, 404, 500] * 5, "categorical"),
        ([0, 2, 5, 7, 10], "categorical"),
        (range(1, 15), "categorical"),
    ],
)
def test_whole_numbers_are_numeric_if_new_ones_are_to_be_expected(values, kind):
    model = fit(pd.DataFrame({"x": values, "class": "a"}), target="class")
    assert model.schema.variable("x").kind == kind


def test_an_update_that_shows_levels_to_be_numbers_is_refused():
    first, more = (pd.DataFrame({"x": x, "class": "a"}) for x in ([18, 19], AGES))
    fit(first, target="class").save("m.json")
    with pytest.raises(InputError, match=r"'x' was read as levels.*--numeric"):
        load("m.json").update(more)
    assert len(levels(fit(first, target="class", categorical="x").update(more))) == 16


@pytest.mark.parametrize("codes", [["AABB", "AaBb", "aabb"], ["AAA", "Aaa"], ["MPa", "mPa"]])
def test_codes_that_differ_in_case_are_not_merged(codes, cli):
    text = "x,class / " + " / ".join(f"{code},a" for code in codes)
    with pytest.raises(InputError, match="--keep-case"):
        fitted(text)
    assert levels(fitted(text, keep_case=True)) == tuple(codes)
    markov = ["hmm", "fit", "t.csv", "--symbol", "x", "--state", "class", "-o", "m.json"]
    cli(*markov).assert_refused("--keep-case")
    assert f"{len(codes)} symbols" in cli(*markov, "--keep-case").out
    dirichlet = ["dirichlet-categorical", "t.csv", "--column", "x", "--prior", "alpha=1"]
    cli("conjugate", *dirichlet).assert_refused("--keep-case")
    with pytest.raises(InputError, match=codes[1]):
        fitted(f"x,class / {codes[0]},a").predict({"x": codes[1]}, strict=True)


def test_a_slip_of_case_does_not_give_a_level_anothers_weight(cli):
    command = ["conjugate", "dirichlet-categorical", table("x / LOW / high / low"), "--column=x"]
    command += ["--prior=alpha=1,5", "--density-only", "--json=out.json"]
    cli(*command).assert_refused("'LOW' and 'low'", "--known levels=")
    assert cli(*command, "--known=levels=high,low").code == 0
    assert json.loads(Path("out.json").read_text())["posterior"] == {"alpha": [2, 7]}


def test_options_find_their_columns_in_another_case():
    model = fitted("X,N,Row_Id,CLASS / u,3,r1,a / v,5,r2,b", weight="n", ignore="row id")
    assert (model.schema.features, counts(model, "X")) == (["X"], [[3, 0], [0, 5]])


def test_an_update_finds_its_weights_in_another_case():
    model = fit(TITANIC, target="Survived", weight="Freq")
    more = table("Class,Sex,Age,Survived,freq / 1st,Male,Adult,No,1500 / 2nd,Male,Adult,No,500")
    assert model.update(more).fit.tally.rows == 2201 + 2000


def test_an_update_does_not_pass_over_a_column_that_may_be_its_weights():
    model = fitted("x y,n cases,class / u,3,a / v,5,b", weight="n cases")
    assert counts(model.update(table("X.y,N_cases,CLASS / u,7,a")), "x y") == [[10, 0], [0, 5]]
    with pytest.raises(InputError, match=r"weighted by 'n cases'.*'count'"):
        model.update(table("x y,count,class / u,7,a"))
    plain = table("x y,class / u,a", "plain.csv")
    assert model.update(plain).fit.tally.rows == 9
    with pytest.raises(InputError, match="weighted by 'n cases'"):
        model.update([plain, table("x y,n cases,class / u,7,a")])


@pytest.mark.parametrize("day", ["05/03/2024", "5 Mar 2024", "45356"])
def test_a_date_in_another_spelling_is_not_taken_for_a_new_level(day):
    model = fitted("x,class / 2024-03-05,a / 2024-03-06,b")
    for call in (model.predict, model.update):
        with pytest.raises(InputError, match="dates are written as 2024-03-05"):
            call(table(f"x,class / {day},a"))
    assert len(levels(model.update(pd.read_csv(io.StringIO("x,class\n2024-03-07,a"))))) == 3

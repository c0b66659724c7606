"""What a model stores holds no row of its table, unless that is asked for."""

import copy
import json
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from support import TABLE_T, mixed_table
from twinbayes import InputError, NaiveBayes, fit, load
from twinbayes.networks import solve

SECRET = 171.234567
PEOPLE = mixed_table(20).drop(columns="words")
PEOPLE.loc[:2, "class"], PEOPLE.loc[0, "height"] = None, SECRET
FIT = ["fit", "t.csv", "--target", "class", "-o", "m.json"]
UPDATE = ["update", "m.json", "t.csv", "-o", "m.json"]


@pytest.mark.parametrize("method", ["em", pytest.param("mcmc", marks=pytest.mark.slow)])
def test_a_saved_fit_holds_no_rows_and_update_and_validate_name_the_option(method, cli):
    Path("t.csv").write_text(TABLE_T + "red,S,\nblue,L,\n")
    assert cli(*FIT, "--method", method).code == 0
    before = Path("m.json").read_text()
    content = json.loads(before)
    assert content["incomplete"] is None
    # Counts of the 5 complete rows would give the other 2 away, by subtraction.
    assert np.sum(content["networks"][0]["counts"]["class"]) == pytest.approx(7)
    cli(*UPDATE).assert_refused("update needs", "--keep-rows")
    cli("validate", "m.json").assert_refused("validate needs", "--keep-rows")
    assert Path("m.json").read_text() == before


@pytest.mark.parametrize("method", ["enumerate", "em"])
def test_a_file_and_a_pickle_answer_alike_without_rows(method, tmp_path):
    model = fit(PEOPLE, target="class", method=method)
    model.save(path := tmp_path / "m.json")
    assert str(SECRET) not in path.read_text()
    assert str(SECRET).encode() not in pickle.dumps([model, model.describe()])
    for stored in (load(path), pickle.loads(pickle.dumps(model))):
        assert stored.fit.tally.incomplete.size == 0
        assert stored.predict(PEOPLE).equals(model.predict(PEOPLE))
        assert (stored.method, stored.log_evidence) == (model.method, model.log_evidence)
        assert str(stored) == str(model)
    model.save(path, keep_rows=True)
    assert str(SECRET) in path.read_text()


def test_rows_that_were_asked_for_stay_until_they_are_declined(cli):
    Path("t.csv").write_text(TABLE_T + "red,S,\n")
    assert "holds the incomplete rows" in cli(*FIT, "--keep-rows").err
    assert cli(*UPDATE).code == cli(*UPDATE, "--no-keep-rows").code == 0
    expected = fit(["t.csv"] * 3, target="class").log_evidence
    assert load("m.json").log_evidence == pytest.approx(expected)
    cli(*UPDATE).assert_refused("--keep-rows")


def test_rows_that_an_update_brings_are_not_saved_either(cli):
    Path("t.csv").write_text(TABLE_T)
    cli(*FIT)
    Path("t.csv").write_text(TABLE_T + "red,S,\n")
    assert "holds no rows" in cli(*UPDATE).err
    assert json.loads(Path("m.json").read_text())["incomplete"] is None


def test_an_estimator_pickles_its_rows_only_on_request_and_a_copy_has_them():
    X, y = PEOPLE.drop(columns="class"), PEOPLE["class"]
    plain, keeping = (NaiveBayes(method="em", keep_rows=k).fit(X, y) for k in (False, True))
    assert str(SECRET).encode() not in pickle.dumps(plain)
    with pytest.raises(InputError, match="keep-rows"):
        pickle.loads(pickle.dumps(plain)).partial_fit(X, y)
    for whole in (copy.deepcopy(plain), pickle.loads(pickle.dumps(keeping))):
        assert whole.partial_fit(X, y).model_.fit.tally.rows == 40


def test_em_gives_no_intervals():
    model = fit(PEOPLE, target="class", method="em")
    with pytest.raises(InputError, match="EM has no credible intervals"):
        model.predict(PEOPLE, interval=0.9)
    shown = model.describe().to_dict()
    keys = {key for table in shown["tables"].values() for entry in table for key in entry}
    assert (keys, shown["odds_ratios"]) == ({"given", "state", "mean", "median"}, [])


@pytest.mark.slow
def test_unhealthy_chains_give_no_model(monkeypatch):
    unhealthy = SimpleNamespace(verdict="inconclusive", reason="R-hat is 1.4")
    monkeypatch.setattr(solve, "judge", lambda *_: unhealthy)
    table = pd.DataFrame({"x": list("uvu"), "class": ["a", "b", None]})
    with pytest.raises(InputError, match=r"no reliable posterior \(R-hat is 1.4"):
        fit(table, target="class", method="mcmc")

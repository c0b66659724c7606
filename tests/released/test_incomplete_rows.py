"""Models of incomplete data. Version 2 and its pickle, which hold rows, were written by 7c3e77c."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support import TABLE_T, as_version_3
from twinbayes import load

SAMPLES = Path(__file__).with_name("samples")
ANSWERS = json.loads((SAMPLES / "incomplete-answers-7c3e77c.json").read_text())
TABLE = pd.read_csv(io.StringIO(TABLE_T + "red,S,\nblue,L,\n"))


def assert_predicts(model, expected):
    np.testing.assert_allclose(model.predict(TABLE)["P(yes)"], expected, 1e-12)


@pytest.mark.parametrize("method", ["enumerate", "em", "mcmc"])
def test_version_2_opens_whole_and_predicts_as_it_did(method, tmp_path):
    model = load(sample := SAMPLES / f"{method}-2.json")
    assert_predicts(model, ANSWERS[method]["P(yes)"])
    model.save(again := tmp_path / "again.json")
    assert json.loads(again.read_text()) == as_version_3(json.loads(sample.read_text()))
    model.save(again, keep_rows=False)
    assert json.loads(again.read_text())["incomplete"] is None
    assert_predicts(load(again), ANSWERS[method]["P(yes)"])


@pytest.mark.parametrize("method", ["enumerate", "em"])
def test_a_pickle_with_rows_predicts_and_updates_as_it_did(method):
    model = pickle.loads((SAMPLES / "incomplete-7c3e77c.pickle").read_bytes())[method]
    assert_predicts(model, ANSWERS[method]["P(yes)"])
    assert_predicts(model.update(TABLE), ANSWERS[method]["updated"])


@pytest.mark.parametrize("method", ["enumerate", "em"])
def test_version_3_without_rows_opens_whole(method, tmp_path):
    model = load(sample := SAMPLES / f"{method}-3.json")
    assert_predicts(model, ANSWERS[method]["P(yes)"])
    model.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(sample.read_text())

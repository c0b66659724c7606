"""A model pickles as its file's content, so that no module's place is stored."""

import copy
import io
import pickle

import pandas as pd
import pytest
from sklearn.base import clone

from support import mixed_table
from twinbayes import NaiveBayes, fit, hmm

TABLE = mixed_table()
GAPS = TABLE.assign(**{"class": TABLE["class"].mask(TABLE.index < 3)})
DAYS = pd.DataFrame({"sky": ["sun", "sun", "rain"], "mood": ["up", "up", "down"]})


def round_trip(thing):
    """Return a copy through pickle, and the names outside NumPy that the pickle holds."""
    names = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    loaded = Watching(io.BytesIO(pickle.dumps(thing))).load()
    return loaded, {name for name in names if not name.startswith("numpy")}


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (TABLE.assign(empty=None), {"counts": "visits", "text": "words"}),
        (TABLE, {"structure": "aode", "bins": 3}),
        (TABLE, {"structure": "averaged"}),
        (GAPS, {"ignore": ["height", "visits", "words"]}),
        (GAPS, {"method": "em", "text": "words"}),
    ],
)
def test_a_model_names_only_its_public_class(table, options):
    model = fit(table, target="class", **options)
    expected = model.predict(TABLE)
    loaded, names = round_trip(model)
    assert names == {"twinbayes.Model"}
    for other in (loaded, copy.deepcopy(model)):
        pd.testing.assert_frame_equal(other.predict(TABLE), expected, check_exact=True)
        assert other.notes == model.notes
    assert {type(note) for note in model.notes} <= {str}


def test_an_estimator_names_only_public_classes():
    X, y = TABLE.drop(columns="class"), TABLE["class"]
    estimator = NaiveBayes("tan", text="words").fit(X, y)
    loaded, names = round_trip(estimator)
    assert names == {"twinbayes.NaiveBayes", "twinbayes.Model"}
    for other in (loaded, copy.deepcopy(estimator), clone(estimator).fit(X, y)):
        assert (other.predict_proba(X) == estimator.predict_proba(X)).all()


@pytest.mark.parametrize("written", [False, True])
def test_a_markov_model_names_only_its_public_class(written, tmp_path):
    model = hmm.fit(DAYS, symbol="mood", states=2)
    if written:
        (tmp_path / "days.toml").write_text(
            'symbol = "mood"\nstart = {a = 1}\ntransition.a = {a = 1}\n'
            "emission.a = {up = 0.7, down = 0.3}\n"
        )
        model = hmm.load(tmp_path / "days.toml")
    expected = model.score(DAYS)
    loaded, names = round_trip(model)
    assert names == {"twinbayes.hmm.MarkovModel"}
    pd.testing.assert_frame_equal(loaded.score(DAYS), expected, check_exact=True)
    assert (loaded.notes, loaded.method) == (model.notes, model.method)

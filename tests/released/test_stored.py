"""What a released version stored still opens. The samples were written by that version's code."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from analytic.families import GammaPoisson
from support import mixed_table
from twinbayes import conjugate

SAMPLES = Path(__file__).with_name("samples")
PREDICTIONS = json.loads((SAMPLES / "predictions.json").read_text())
TABLE = mixed_table()
FEATURES = TABLE.drop(columns="class")


def unpickled(name):
    return pickle.loads((SAMPLES / f"{name}-d8fe99e.pickle").read_bytes())


@pytest.mark.parametrize(
    "name", ["naive", "averaged", "tan", "aode", "context", "enumerated", "em", "binned"]
)
def test_a_pickled_model_predicts_as_it_did_and_goes_on_learning(name):
    model = unpickled("models")[name]
    for copy in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.predict(TABLE[:3]).iloc[:, 1:], PREDICTIONS[name], 1e-12)
        assert copy.notes == model.notes
    assert "70 rows" in str(model.update(TABLE[:10]))


def test_pickled_estimators_predict_as_they_did():
    estimators = unpickled("estimators")
    for name, features in (("frame", FEATURES), ("array", FEATURES[["visits", "height"]].values)):
        np.testing.assert_allclose(
            estimators[name].predict_proba(features[:3]), PREDICTIONS[name], 1e-12
        )
    assert estimators["array"].classes_.tolist() == [2, 3, 10]
    assert estimators["unfitted"].get_params()["prior"] == "bdeu:2"


def test_a_checks_json_keeps_the_keys_of_format_1():
    released = json.loads((SAMPLES / "check-1.json").read_text())
    today = conjugate(GammaPoisson(shape=2, rate=0.5), [3, 0, 5]).to_dict()
    assert released.keys() <= today.keys()
    for key in ("format", "verdict", "posterior", "log_evidence"):
        assert today[key] == pytest.approx(released[key])
    checks = {check["name"]: check for check in today["checks"]}
    for check in released["checks"]:
        assert check.keys() <= checks[check["name"]].keys()


def test_a_pickled_markov_model_scores_as_it_did():
    model, days, log_likelihood = unpickled("hmm")
    assert model.score(pd.DataFrame(days))["log_likelihood"][0] == pytest.approx(
        log_likelihood, 1e-12
    )


def test_an_old_pickles_cached_properties_are_dropped():
    assert "posterior" not in vars(unpickled("models")["averaged"].fit)


def test_pickled_answers_open():
    """They are of three days: two sunny ones with play, and a rainy one without."""
    answers = unpickled("answers")
    assert answers["query"].joint == pytest.approx([2 / 5, 3 / 5])
    assert answers["explanation"].likelihood_ratios == {"sky = sun": pytest.approx(9 / 4)}
    assert answers["description"].to_dict()["arcs"] == [["play", "sky"]]
    assert "naive" in str(answers["comparison"])
    assert answers["baum_welch"].model.emission[0] == pytest.approx([4 / 6, 2 / 6])


@pytest.mark.parametrize("name", ["claim", "network", "mixture", "sampler"])
def test_a_pickled_result_has_its_reason_its_table_and_its_plots(name):
    stored = pickle.loads((SAMPLES / "results-7c3e77c.pickle").read_bytes())
    result, reason, means = stored[name]
    for copy in (result, pickle.loads(pickle.dumps(result))):
        assert copy.to_dict()["reason"] == reason
        assert copy.table()["exact_mean"].to_dict() == pytest.approx(means, nan_ok=True)
    if name == "claim":
        assert result.plot_data(ax=Figure().subplots()).has_data()


def test_a_pickle_of_7c3e77c_finds_the_class_of_a_fits_counts():
    tally = unpickled("models")["naive"].fit.tally
    assert pickle.loads(b"ctwinbayes.networks.tally\nTally\n.") is type(tally)

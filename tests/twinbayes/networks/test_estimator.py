import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from support import SUNNY_COOL, TENNIS, TITANIC, mixed_table
from twinbayes import NaiveBayes


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks():
    results = check_estimator(NaiveBayes(), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_strings_and_gaps():
    X = pd.read_csv(TENNIS)
    model = NaiveBayes().fit(X, X.pop("PlayTennis"))
    cases = pd.DataFrame([SUNNY_COOL, {"Outlook": "Sunny"}])
    assert model.predict_proba(cases)[:, 0] == pytest.approx([0.735314, 6 / 11], abs=5e-7)
    with pytest.warns(UserWarning, match="Snow"):
        assert model.predict(cases.assign(Outlook="Snow"))[1] == "Yes"


def test_integer_codes_match_categorical_nb():
    rng = np.random.default_rng(0)
    X, y = rng.integers(4, size=(200, 5)), rng.choice([10, 2, -1], 200)
    theirs = CategoricalNB(class_prior=(np.unique(y, return_counts=True)[1] + 1) / 203).fit(X, y)
    assert NaiveBayes().fit(X, y).predict_proba(X) == pytest.approx(
        theirs.predict_proba(X), abs=1e-12
    )


def test_partial_fit_with_weights_and_a_late_class():
    X = pd.read_csv(TITANIC)[::-1]
    y, weights = X.pop("Survived"), X.pop("Freq")
    model = NaiveBayes().partial_fit(X[:9], y[:9], sample_weight=weights[:9])
    model.partial_fit(X[9:], y[9:], sample_weight=weights[9:])
    assert model.model_.log_evidence == pytest.approx(-5492.548275, abs=5e-7)
    assert model.predict_proba(X) == pytest.approx(NaiveBayes().fit(X, y, weights).predict_proba(X))


def test_in_a_pipeline_and_a_grid_search():
    X = mixed_table(150)
    pipeline = make_pipeline(
        FunctionTransformer(), NaiveBayes(text="words", counts=[3], root="shade")
    )
    grid = {
        "naivebayes__structure": ["independent", "naive", "tan"],
        "naivebayes__prior": ["k2", "bdeu:1"],
    }
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, X.pop("class"))
    assert search.best_params_["naivebayes__structure"] != "independent"
    assert search.best_score_ > 0.7


@pytest.mark.parametrize(
    "y", [["p", "q", np.nan, "p"], [1, 2, None, 1], pd.Series([True, False, None, True])]
)
def test_a_missing_label_is_no_class(y):
    model = NaiveBayes().fit([["u"], ["v"], ["u"], ["u"]], y)
    assert (len(model.classes_), model.model_.method) == (2, "enumerated")
    assert model.predict([["u"]])[0] == y[0]


def test_columns_by_number_mask_and_left_out():
    X, y = pd.DataFrame({0: list("xzxz"), 1: [0.5, 1.5, 1.5, 1.5]}), list("pqpq")
    model = NaiveBayes(categorical=[False, True]).fit(X, y)
    assert not model.model_.network.leaves
    assert model.predict_proba(X[[1, 0]]) == pytest.approx(model.predict_proba(X))
    with pytest.warns(UserWarning, match="left out 'empty'"):
        NaiveBayes().fit(X.rename(columns=str).assign(empty=np.nan), y)

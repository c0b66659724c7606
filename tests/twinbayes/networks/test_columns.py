"""Columns that mislead a classifier: constants, unused classes, and text in other scripts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.utils.validation import check_is_fitted

from twinbayes import InputError, NaiveBayes, fit
from twinbayes.tables.words import words_of

CONSTANTS = pd.DataFrame({**dict.fromkeys("vwxyz", 0.5), "class": ["common"] * 90 + ["rare"] * 10})


@pytest.mark.parametrize("options", [{}, {"structure": "averaged"}, {"bins": 3}])
def test_a_constant_is_no_evidence(options):
    model = fit(CONSTANTS, target="class", **options)
    assert model.predict(dict.fromkeys("vwxyz", 0.5))["P(rare)"][0] == pytest.approx(11 / 102)
    assert "no evidence, since every row has the same number: 'v', 'w'" in " ".join(model.notes)


def test_a_constant_that_is_made_numeric_gets_a_warning():
    model = fit(CONSTANTS, target="class", numeric="x")
    assert "in 'x', which as --numeric favours the commonest class" in " ".join(model.notes)


def test_no_feature_is_left_names_every_column_and_why():
    names = {f"name{k}": [f"n{row}" for row in range(60)] for k in range(10)}
    table = pd.DataFrame({"id": range(60), **names, "blank": None, "class": "a"})
    with pytest.raises(InputError, match="no feature is left") as refusal:
        fit(table, target="class")
    expected = [*map(repr, table.columns[:-1]), "row numbers", "most values differ", "no values"]
    assert [words for words in expected if words not in str(refusal.value)] == []


def test_a_mark_belongs_to_its_word():
    table = pd.DataFrame({"text": ["दिन"] * 4 + ["दान"] * 4, "class": list("aaaabbbb")})
    model = fit(table, target="class", text="text")
    assert model.predict({"text": "दिन"})["P(a)"][0] == pytest.approx(5 / 6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't pay £5_0!", ["don", "t", "pay", "£", "5_0"]),
        ("Cafe\u0301 CAFÉ", ["café", "café"]),
        ("நன்றி, كَتَبَ", ["நன்றி", "كَتَبَ"]),
        ("می\u200cروم \u2764\ufe0f", ["می\u200cروم"]),
        ("天气好。OK了", ["天", "气", "好", "天气", "气好", "ok", "了"]),
        ("ดีมาก", ["ดี", "ม", "า", "ก", "ดีม", "มา", "าก"]),
        ("좋은 날", ["좋은", "날"]),
    ],
)
def test_words(text, words):
    assert words_of(text) == words


@pytest.mark.parametrize(
    ("good", "bad", "new"),
    [("这部电影很好看", "服务太差了", "很好看的书"), ("อาหารอร่อยมาก", "บริการแย่ที่สุด", "ขนมอร่อย")],
)
def test_a_new_sentence_without_spaces_gets_evidence(good, bad, new):
    table = pd.DataFrame({"text": [good, bad] * 2, "class": ["good", "bad"] * 2})
    assert fit(table, target="class", text="text").predict({"text": new})["P(good)"][0] > 0.9


X = pd.DataFrame({"x": list("uuuvvvuv")})
Y = pd.Series(pd.Categorical(list("aaaabbbb"), ["a", "never", "b"]), name="class")


def test_an_unused_class_gets_a_note():
    table = X.join(Y)
    model = fit(table, target="class")
    assert model.classes == ("a", "never", "b")
    # Each half lacks a class that the other has.
    for notes in (model.notes, fit([table[:4], table[4:]], target="class").notes):
        assert "no row has the class 'never', which" in " ".join(notes)


def test_the_estimator_leaves_an_unused_class_out():
    estimator = NaiveBayes().fit(X, Y)
    assert estimator.classes_.tolist() == ["a", "b"]
    assert "no row has the class 'never'" in " ".join(estimator.model_.notes)
    for scoring in ("roc_auc", "neg_log_loss"):
        scores = [
            cross_val_score(estimator, X, y, cv=2, scoring=scoring, error_score="raise")
            for y in (Y, Y.astype(str))
        ]
        np.testing.assert_array_equal(*scores)


def test_a_fit_that_fails_leaves_the_estimator_unfitted():
    for estimator in (NaiveBayes(), NaiveBayes().fit(X, Y)):
        with pytest.raises(InputError, match="sample_weight"):
            estimator.fit(X.rename(columns=str.upper), Y, sample_weight=[1])
        with pytest.raises(NotFittedError):
            check_is_fitted(estimator)


def test_a_partial_fit_that_fails_keeps_the_model():
    estimator = NaiveBayes().fit(X, Y)
    before = estimator.predict_proba(X)
    with pytest.raises(InputError, match="sample_weight"):
        estimator.partial_fit(X, Y, sample_weight=[1])
    np.testing.assert_array_equal(estimator.predict_proba(X), before)

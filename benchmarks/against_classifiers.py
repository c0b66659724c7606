"""Fitting and prediction beside scikit-learn, pyAgrum and pgmpy, in one process."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pyagrum
from measuring import best, read, resampled, show
from pgmpy.estimators import TreeSearch
from pgmpy.models import DiscreteBayesianNetwork
from pyagrum.skbn import createBNClassifier
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from twinbayes import NaiveBayes

# The peers take too long on all rows, and their cost per row does not fall with more.
PEER_ROWS = 1000


def scikit_learn() -> None:
    strings = resampled(read("mushroom").fillna("missing"), 1_000_000)
    labels = strings.pop("class")
    codes = OrdinalEncoder(dtype=np.int64).fit_transform(strings), pd.factorize(labels)[0]
    pipeline = make_pipeline(OrdinalEncoder(dtype=np.int64), CategoricalNB())
    for kind, (X, y), theirs in (
        ("strings", (strings, labels), pipeline),
        ("codes", codes, CategoricalNB()),
    ):
        both = NaiveBayes(), theirs
        show(f"fit from {kind}", *(best(partial(model.fit, X, y)) for model in both))
        show(f"predict from {kind}", *(best(partial(model.predict_proba, X)) for model in both))


def with_pgmpy(table: pd.DataFrame, structure: str) -> DiscreteBayesianNetwork:
    arcs = [("class", name) for name in table.columns[:-1]]
    if structure == "tan":
        search = TreeSearch(table, root_node=table.columns[0], n_jobs=1)
        arcs = search.estimate("tan", class_node="class", show_progress=False).edges()
    return DiscreteBayesianNetwork(arcs).fit(table)


def with_pyagrum(table: pd.DataFrame, structure: str) -> object:
    method = {"naive": "NaiveBayes", "tan": "TAN"}[structure]
    return createBNClassifier(learningMethod=method, prior="Smoothing").fit(
        table.drop(columns="class"), table["class"]
    )


def network_libraries() -> None:
    table = read("mushroom").fillna("missing")
    table = table.loc[:, table.nunique() > 1]
    X = table.drop(columns="class")
    some = X.sample(PEER_ROWS, random_state=0)
    for structure in ("naive", "tan"):
        ours = best(partial(NaiveBayes(structure).fit(X, table["class"]).predict_proba, X)) / len(X)
        peers = {"pyAgrum": with_pyagrum(table, structure).predict_proba}
        peers["pgmpy"] = with_pgmpy(table, structure).predict_probability
        for name, predict in peers.items():
            theirs = best(partial(predict, some), 1) / PEER_ROWS
            show(f"predict a row, {structure}, beside {name}", ours * 1e6, theirs * 1e6, "us")
    splice = read("splice")
    ours = best(partial(NaiveBayes("tan").fit, splice.drop(columns="class"), splice["class"]))
    for name, fit in (("pyAgrum", with_pyagrum), ("pgmpy", with_pgmpy)):
        show(f"fit tan on splice, beside {name}", ours, best(partial(fit, splice, "tan"), 1))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("pyAgrum", pyagrum.__version__)
    scikit_learn()
    network_libraries()

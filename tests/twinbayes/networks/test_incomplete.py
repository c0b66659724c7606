import io
import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

from analytic import Mixture, NetworkPosterior
from analytic.networks import em, incomplete
from analytic.networks.tables import Tables
from support import TABLE_T, TENNIS, mixed_table, naive, shared
from twinbayes import compare, fit, load, validate
from validation import Settings
from validation.result import judge
from validation.twins.networks.incomplete import incomplete_twin

RED_S = {"colour": "red", "size": "S"}
HIDDEN = """
target = "class"
nodes.class = {}
nodes.H = { hidden = true, states = ["one", "two"], parents = ["class"] }
nodes.colour.parents = ["H"]
nodes.size.parents = ["H"]
"""


def table_t(more="red,S,\nblue,L,\n"):
    return pd.read_csv(io.StringIO(TABLE_T + more))


def tennis_without(*labels):
    frame = pd.read_csv(TENNIS).rename(columns={"PlayTennis": "class"})
    return frame.assign(**{"class": frame["class"].mask(frame.index.isin(labels))})


@pytest.fixture
def hidden(tmp_path):
    (tmp_path / "hidden.toml").write_text(HIDDEN)
    return tmp_path / "hidden.toml"


def test_missing_labels_are_enumerated():
    model = fit(table_t(), target="class")
    assert (model.method, model.log_evidence) == ("enumerated", pytest.approx(-14.000260, abs=5e-7))
    assert model.predict(RED_S)["P(yes)"][0] == pytest.approx(0.907444, abs=5e-7)
    assert "enumerated exactly" in " ".join(model.notes)


def test_missing_parents_equal_the_sum_over_all_completions():
    frame = table_t(",S,yes\n,S,yes\n,L,\nred,,\n")
    model = fit(frame, target="class", structure="tan")
    evidences = []
    for colours in itertools.product(["red", "blue"], repeat=3):
        for labels in itertools.product(["yes", "no"], repeat=2):
            filled = frame.copy()
            filled.loc[[5, 6, 7], "colour"], filled.loc[[7, 8], "class"] = colours, labels
            evidences.append(NetworkPosterior.fit(model.network, naive(filled)[1]).log_evidence())
    assert model.log_evidence == pytest.approx(special.logsumexp(evidences), abs=1e-10)
    assert len(model.posterior.mixture.components) == 24
    counted = fit(frame, target="class", structure="tan", method="counts")
    assert "each table was counted from the rows that show" in " ".join(counted.notes)


def test_unlabelled_numbers_counts_and_text_equal_the_sum_over_completions():
    frame, options = mixed_table(20), {"target": "class", "counts": "visits", "text": "words"}
    labelled = (
        frame.assign(**{"class": [*pair, *frame["class"][2:]]})
        for pair in itertools.product("abc", repeat=2)
    )
    expected = special.logsumexp([fit(own, **options).log_evidence for own in labelled])
    frame.loc[:1, "class"] = None
    assert fit(frame, **options).log_evidence == pytest.approx(expected, abs=1e-9)


def test_updating_stays_exact_until_it_says_otherwise(cli):
    first = fit(table_t("red,S,\n"), target="class")
    assert first.update(table_t()[6:]).log_evidence == pytest.approx(-14.000260, abs=5e-7)
    grown = first.update(pd.DataFrame({"colour": ["amber"], "size": "S", "class": "maybe"}))
    assert grown.log_evidence == pytest.approx(
        fit(table_t("red,S,\namber,S,maybe\n"), target="class").log_evidence
    )
    many = first.update(table_t("red,S,\nblue,L,\nred,L,\n" * 40))
    assert many.method == "approximate"
    assert "this update is not exact" in " ".join(many.notes)


def test_enumeration_past_its_limit_names_the_alternative(cli):
    Path("t.csv").write_text(TABLE_T + "red,S,\nblue,L,\nred,L,\n" * 1000)
    cli(
        "fit", "t.csv", "--target", "class", "--method", "enumerate", "-o", "m.json"
    ).assert_refused("limit", "--method em")


@pytest.mark.parametrize(("method", "tolerance"), [("em", 0.02), ("mcmc", 0.005)])
def test_approximate_fits_save_load_and_predict(method, tolerance, tmp_path):
    fit(table_t(), target="class", method=method).save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    assert (model.method, model.log_evidence) == ("approximate", None)
    assert model.predict(RED_S)["P(yes)"][0] == pytest.approx(0.907444, abs=tolerance)
    assert "approximate" in str(model.describe())


@pytest.mark.parametrize(
    "kind", ["labels", *(pytest.param(k, marks=pytest.mark.slow) for k in ("parents", "hidden"))]
)
def test_the_twin_agrees_with_enumeration_and_catches_wrong_weights(kind, hidden):
    frame, options = {
        "labels": (tennis_without(1, 4, 7, 12), {}),
        "parents": (table_t(",S,yes\n,L,\n"), {"structure": "tan"}),
        "hidden": (table_t("red,S,yes\nblue,L,no\nblue,,\n"), {"network": hidden}),
    }[kind]
    result = validate(frame, target="class", **options)
    result.assert_agrees()
    assert result.method == "enumerated"
    assert result.log_evidence_pymc == pytest.approx(result.log_evidence, abs=1e-9)
    model = fit(frame, target="class", **options)
    tally, parts = model.fit.tally, model.posterior.mixture.components
    wrong = replace(model.posterior, mixture=Mixture.of(parts))
    twin = incomplete_twin("", tally.members[0], tally.incomplete, wrong, Settings())
    assert judge(twin, Settings(density_only=True)).verdict == "disagree"
    assert judge(replace(twin, exact_checks=()), Settings()).verdict == "disagree"


def test_without_a_closed_form_only_the_likelihood_and_the_chains_are_checked(monkeypatch):
    result = validate(tennis_without(1, 4), target="class", method="em")
    assert (result.verdict, result.resolution, result.method) == ("agree", None, "approximate")
    assert "no closed form" in result.scope
    assert {check.kind for check in result.checks} == {"density", "diagnostic"}
    right = Tables.log_marginal
    monkeypatch.setattr(Tables, "log_marginal", lambda *arguments: right(*arguments) + 1e-4)
    assert (
        validate(tennis_without(1, 4), target="class", method="em", density_only=True).verdict
        == "disagree"
    )


def test_em_recovers_simulated_parameters():
    rng = np.random.default_rng(0)
    y, truth = (
        (rng.random(20_000) < 0.3).astype(int),
        rng.uniform(0.05, 0.35, (2, 5)) + np.array([[0], [0.6]]),
    )
    frame = pd.DataFrame((rng.random((20_000, 5)) < truth[y]).astype(int)).assign(
        y=np.where(np.arange(20_000) < 100, y, np.nan)
    )
    tables = fit(frame, target="y").posterior.tables.probabilities
    assert pytest.approx(truth, abs=0.025) == np.array([tables[str(k)][:, 1] for k in range(5)]).T
    assert tables["y"][0, 1] == pytest.approx(0.3, abs=0.015)


@pytest.mark.parametrize("prior", ["k2", "alpha:0.1"])
@pytest.mark.parametrize("structure", ["tan", "hierarchical"])
def test_the_objective_of_em_never_falls(structure, prior):
    frame = mixed_table(120)
    frame.loc[::3, "class"] = frame.loc[::4, "colour"] = None
    tally = fit(
        frame, target="class", counts="visits", text="words", structure=structure, prior=prior
    ).fit.tally
    for start in em.random_starts(tally.members[0], 3, np.random.default_rng(0)):
        objectives = em.run_em(tally.members[0], tally.incomplete, start, 1e-7).objectives
        assert len(objectives) > 3
        assert np.diff(objectives).min() > -1e-9


def test_imputation_follows_the_conditional_distribution():
    model = fit(table_t(), target="class", method="counts").posterior
    known, case = model.draw(np.random.default_rng(0)), model.network.code([RED_S])
    filled = incomplete.impute(
        known.tables, replace(case, weights=np.array([1e8])), np.random.default_rng(0)
    )
    assert filled.weights / 1e8 == pytest.approx(known.predict(case)[0], abs=2e-4)


def test_a_hidden_node_is_learned_where_features_depend_on_each_other():
    model = fit(
        mixed_table(400)[["colour", "shade", "class"]].assign(noise=np.arange(400) % 2),
        target="class",
        structure="hierarchical",
    )
    assert (
        model.network.node("colour").parents
        == model.network.node("shade").parents
        == ("hidden(colour, shade)",)
    )
    assert model.network.node("noise").parents == ("class",)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["votes-complete", "car"])
def test_hierarchical_beats_naive(name):
    plain, richer = compare(
        shared(f"tables/{name}.csv"), target="class", structures="naive,hierarchical", shuffle=False
    ).rows
    assert richer["log_loss"] < plain["log_loss"]


@pytest.mark.slow
def test_votes_with_half_its_labels_gets_healthy_chains():
    frame = pd.read_csv(shared("tables/votes.csv"))
    frame.loc[::2, "class"] = None
    assert "its chains are healthy" in " ".join(fit(frame, target="class", method="mcmc").notes)

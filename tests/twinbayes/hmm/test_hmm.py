import io
import json
import math
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from analytic.markov import MarkovPosterior, Sequences, markov_priors
from support import ROOT
from twinbayes import hmm
from validation import Settings
from validation.result import judge
from validation.twins.markov import markov_twin

WRITTEN, TABLE = ROOT / "examples/umbrella.toml", ROOT / "examples/umbrella.csv"
COLUMNS = ["--symbol", "seen", "--sequence", "week"]


def frame(finished):
    assert finished.code == 0, finished.err
    return pd.read_csv(io.StringIO(finished.out))


def test_a_written_model_decodes_scores_and_forecasts(cli):
    decoded = frame(cli("hmm", "decode", WRITTEN, TABLE))
    assert decoded["smoothed(rain)"][:3].tolist() == pytest.approx(
        [0.8673, 0.8204, 0.3075], abs=5e-5
    )
    assert decoded.best_path[:3].tolist() == ["rain", "rain", "dry"]
    assert frame(cli("hmm", "score", WRITTEN, TABLE)).log_likelihood[0] == pytest.approx(
        -3.372502, abs=5e-7
    )
    forecast = frame(cli("hmm", "forecast", WRITTEN, TABLE, "--steps", 2))
    assert forecast["P(state=rain)"][0] == pytest.approx(0.3 + 0.4 * 0.8673, abs=5e-5)


def test_interleaved_rows_keep_their_order():
    table, model = pd.read_csv(TABLE), hmm.load(WRITTEN)
    order = [5, 0, 1, 6, 2, 7, 3, 8, 4]
    assert (
        model.decode(table.iloc[order]).to_numpy().tolist()
        == model.decode(table).iloc[order].to_numpy().tolist()
    )


def test_whole_sequences_in_cells_fit_exactly(cli):
    Path("t.csv").write_text("x,s\naab,0 0 1\n")
    assert (
        "(exact)"
        in cli("hmm", "fit", "t.csv", "--sequence", "x", "--state", "s", "-o", "m.json").out
    )
    Path("new.csv").write_text("x,s\na a,00\n")
    scores = frame(cli("hmm", "score", "m.json", "new.csv", "--state", "s"))
    assert scores.iloc[0, 1:].map(math.exp).tolist() == pytest.approx([3 / 16, 1 / 5])
    assert "0.75 (0.292 to 0.992)" in cli("hmm", "show", "m.json").out
    sample = Path(__file__).parents[1] / "samples" / "v1-hmm.json"
    assert hmm.load(sample).chain.emission[0, 0] == 0.75


def test_an_empty_column_of_symbols_is_named(cli):
    Path("t.csv").write_text("week,seen\n1,\n1,\n")
    refused = cli("hmm", "fit", "t.csv", *COLUMNS, "--states", 2, "-o", "m.json")
    refused.assert_refused("t.csv", "'seen' has no symbols")


def test_unlabelled_sequences_are_fitted_approximately(cli):
    assert "Baum-Welch" in cli("hmm", "fit", TABLE, *COLUMNS, "--states", 2, "-o", "m.json").err
    assert frame(cli("hmm", "score", "m.json", TABLE)).exact_log_predictive.isna().all()
    cli("hmm", "fit", TABLE, *COLUMNS, "-o", "m.json").assert_refused("--states")
    cli("hmm", "decode", "m.json", TABLE, "--state", "weather").assert_refused("'rain'")
    cli("show", "m.json").assert_refused("not a twinbayes model")


@pytest.mark.parametrize(
    ("options", "method"),
    [
        (["--state", "weather"], "exact"),
        pytest.param(["--states", 2], "enumerated", marks=pytest.mark.slow),
    ],
)
def test_the_twin_agrees(cli, options, method):
    assert cli("hmm", "validate", TABLE, *COLUMNS, *options, "--json", "r.json").code == 0
    written = json.loads(Path("r.json").read_text())
    assert written["method"] == method
    assert written["log_evidence_pymc"] == pytest.approx(written["log_evidence"], abs=1e-9)


@pytest.mark.parametrize("states", [None, [0, 0, 0, 0, 0, 0, 0, 1, 1]])
def test_a_misread_symbol_is_caught(states):
    priors, symbols = markov_priors(2, 2), [0, 0, 0, 0, 0, 0, 0, 0, 1]
    wrong = MarkovPosterior.fit(priors, Sequences.of([1, *symbols[1:]], states))
    twin = markov_twin(priors, Sequences.of(symbols, states), wrong, ("hk", "ab"), Settings())
    assert judge(twin, Settings(density_only=True)).verdict == "disagree"
    assert judge(replace(twin, exact_checks=()), Settings()).verdict == "disagree"


@pytest.mark.slow
def test_a_long_sequence_has_no_closed_form():
    result = hmm.validate(pd.DataFrame({"x": ["aaaaaaababbbbbbbbaab" * 6]}), sequence="x", states=2)
    assert (result.verdict, result.resolution) == ("agree", None)
    assert "no closed form" in result.scope

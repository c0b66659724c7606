from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from analytic import NetworkPosterior
from analytic.markov import MarkovPosterior, Sequences, markov_priors
from models.networks.variables import TableModel
from support import TENNIS, mixed_table, naive
from twinbayes import fit
from validation import Settings
from validation.result import judge
from validation.twins.markov import markov_twin
from validation.twins.networks.twin import network_twin

EXACT_ONLY = Settings(density_only=True)


def miscounted(right, name, changes):
    """Check a posterior whose statistics have been changed against the right one's."""
    table = right.counts[name].copy()
    for cell, change in changes.items():
        table[cell] += change
    wrong = replace(right, counts={**right.counts, name: table})
    result = judge(network_twin("", right.network, right.counts, wrong, EXACT_ONLY), EXACT_ONLY)
    assert result.verdict == "disagree"
    assert result.scope.endswith("not checked: the answers that rest on these")
    return result.reason


@pytest.mark.parametrize(
    ("name", "changes", "finding"),
    [
        ("Outlook", {(0, 2): 1}, "P(Outlook=Sunny | PlayTennis=No) has the weight 4, not 5"),
        (
            "Outlook",
            {(1, 0): -1, (1, 2): 1},
            "P(Outlook=Overcast | PlayTennis=Yes) has the weight 5, not 4",
        ),
        ("Wind", {(1, 1): 0.001}, "P(Wind=Weak | PlayTennis=Yes) has the weight 7, not 7.001"),
        ("PlayTennis", {(0, 0): 2}, "P(PlayTennis=No) has the weight 6, not 8"),
    ],
)
def test_the_wrong_cell_is_named(name, changes, finding):
    right = NetworkPosterior.fit(*naive(TENNIS, "PlayTennis"))
    assert f"{finding} (" in miscounted(right, name, changes)


def test_a_cell_is_found_among_60_000_with_large_counts():
    levels = [f"v{k:05}" for k in range(30_000)]
    table = pd.DataFrame({"x": levels * 2, "class": np.repeat(["a", "b"], 30_000), "n": 1000})
    right = NetworkPosterior.fit(*naive(table, weight="n"))
    finding = "P(x=v12345 | class=b) has the weight 1001, not 1002"
    assert finding in miscounted(right, "x", {(1, 12_345): 1})


def test_a_leafs_row_and_parameter_are_named():
    table = mixed_table()
    right = fit(table, target="class", counts="visits", text="words").posterior
    b, priors = table[table["class"] == "b"], {f.name: f.prior for f in right.network.leaves}
    elms = 1 + b.words.str.count("elm").sum()
    elm = right.network.variable("words").words.index("elm")
    finding = f"P(words=elm | class=b) has the weight {elms}, not {elms + 1}"
    assert finding in miscounted(right, "words", {(1, elm): 1})

    mean, kappa, _, scale = priors["height"]
    x = b.height.dropna()
    pulled = kappa * len(x) / (kappa + len(x)) * (x.mean() - mean) ** 2
    for name, cell, field, value in [
        ("visits", (1, 0), "shape", priors["visits"][0] + b.visits.sum()),
        ("visits", (1, 1), "rate", priors["visits"][1] + len(b)),
        ("height", (1, 0), "kappa", kappa + len(x)),
        ("height", (1, 1), "mean", (kappa * mean + x.sum()) / (kappa + len(x))),
        ("height", (1, 2), "scale", scale + (len(x) * x.var(ddof=0) + pulled) / 2),
    ]:
        reason = miscounted(right, name, {cell: 1})
        given = reason.partition(f"for {name} | class=b has the {field} ")[2].partition(",")[0]
        assert float(given) == pytest.approx(value, abs=1e-3)


def test_a_markov_models_wrong_cell_is_named():
    priors, states = markov_priors(2, 2), [0, 0, 1, 1, 1]
    wrong = MarkovPosterior.fit(priors, Sequences.of([0, 0, 1, 1, 0], states))
    twin = markov_twin(
        priors, Sequences.of([0, 0, 1, 1, 1], states), wrong, ("hk", "ab"), EXACT_ONLY
    )
    assert "P(symbol=a | state=k) has the weight 1, not 2" in judge(twin, EXACT_ONLY).reason


def test_no_number_is_named_unless_it_passes_the_density_check(monkeypatch):
    monkeypatch.setattr(TableModel, "updated", lambda table, seen: table.statistics(seen) + 2)
    right = NetworkPosterior.fit(*naive(TENNIS, "PlayTennis"))
    assert "the fault is in the posterior for Wind" in miscounted(right, "Wind", {(0, 0): 1})


def test_a_wrong_word_is_shown_beside_its_right_posterior():
    table = mixed_table()
    right = fit(table, target="class", text="words").posterior
    wrong = replace(right, counts={**right.counts, "words": right.counts["words"] + 1})
    result = judge(network_twin("", right.network, right.counts, wrong, EXACT_ONLY), EXACT_ONLY)
    texts = table.words[table["class"] == "b"]
    mean = (1 + texts.str.count("elm").sum()) / (5 + 4 * len(texts))
    assert result.table().loc["P(words=elm | class=b)", "exact_mean"] == pytest.approx(mean)


def test_a_diagnosis_that_fails_keeps_the_verdict(monkeypatch):
    monkeypatch.setattr("validation.twins.networks.exact.first_wrong", lambda *_: 1 / 0)
    right = NetworkPosterior.fit(*naive(TENNIS, "PlayTennis"))
    assert miscounted(right, "Wind", {(0, 0): 1}).startswith("joint density: log p - log q")

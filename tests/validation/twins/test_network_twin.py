from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from analytic import NetworkPosterior, Prior
from support import SUNNY_COOL, TENNIS, failed_kinds, naive, shared
from validation import Settings
from validation.result import judge
from validation.twins.networks.twin import network_twin

NETWORK, ROWS = naive(TENNIS, "PlayTennis")
RIGHT = NetworkPosterior.fit(NETWORK, ROWS)


def twin_of(posterior, network=NETWORK, rows=ROWS, **options):
    return network_twin("test", network, rows, posterior, Settings(**options))


def check(posterior, network=NETWORK, rows=ROWS, **options):
    return judge(twin_of(posterior, network, rows, **options), Settings(**options))


def assert_right(network, rows, **options):
    result = check(NetworkPosterior.fit(network, rows), network, rows, **options)
    result.assert_agrees()
    assert result.log_evidence_pymc == pytest.approx(result.log_evidence, abs=1e-6)
    return result


@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
@pytest.mark.parametrize("form", ["flat", pytest.param("readable", marks=pytest.mark.slow)])
def test_play_tennis_agrees(form, sampler):
    result = assert_right(NETWORK, ROWS, form=form, sampler=sampler)
    assert {c.kind for c in result.checks} == {"density", "diagnostic", "parameter", "predictive"}


@pytest.mark.slow
def test_the_readable_form_is_sampled():
    assert_right(*naive(pd.DataFrame({"x": list("uvuv"), "class": list("aabb")})), form="readable")


@pytest.mark.parametrize(
    ("name", "prior"),
    [
        ("car", "k2"),
        ("votes", "k2"),
        ("mushroom", "bdeu:0.01"),
        *(
            pytest.param(*slow, marks=pytest.mark.slow)
            for slow in [
                ("mushroom", "k2"),
                ("mushroom", "bdeu:1"),
                ("splice", "k2"),
                ("soybean", "k2"),
            ]
        ),
    ],
)
def test_real_tables_agree(name, prior):
    assert_right(*naive(shared(f"tables/{name}.csv"), prior=prior))


def test_a_sparse_prior_agrees_although_its_draws_underflow():
    assert_right(*naive(TENNIS, "PlayTennis", "bdeu:0.001"))


class MeanOfClassProbabilities(NetworkPosterior):
    def predict(self, rows):
        rng = np.random.default_rng(0)
        tables = {n: [rng.dirichlet(row, 4000) for row in w] for n, w in self.weights.items()}
        joint = tables.pop("PlayTennis")[0]
        for name in tables.keys() & rows.columns.keys():
            joint = joint * np.array(tables[name])[:, :, rows.columns[name][0]].T
        return (joint / joint.sum(axis=1, keepdims=True)).mean(axis=0, keepdims=True)


def swapped(counts):
    return {name: c[:, ::-1] if name == "PlayTennis" else c[::-1] for name, c in counts.items()}


PLANTED = {
    "one miscounted row": NetworkPosterior.fit(NETWORK, ROWS.take(slice(1, None))),
    "a forgotten prior": replace(RIGHT, network=replace(NETWORK, prior=Prior("alpha", 1e-9))),
    "swapped classes": replace(RIGHT, counts=swapped(RIGHT.counts)),
    "the mean of class probabilities": MeanOfClassProbabilities(NETWORK, RIGHT.counts),
}


@pytest.mark.parametrize("error", PLANTED)
def test_planted_errors_are_caught_without_sampling(error):
    assert check(PLANTED[error], density_only=True).verdict == "disagree"


@pytest.mark.parametrize("error", PLANTED)
def test_planted_errors_are_caught_by_the_draws_alone(error):
    result = judge(replace(twin_of(PLANTED[error]), exact_checks=()), Settings())
    assert result.verdict == "disagree"
    assert "predictive" in failed_kinds(result)
    assert result.rounds == 2


def test_the_mean_of_class_probabilities_is_another_quantity():
    trap = PLANTED["the mean of class probabilities"]
    assert trap.predict(NETWORK.code([SUNNY_COOL]))[0, 0] == pytest.approx(0.68, abs=0.015)
    assert failed_kinds(check(trap)) == {"predictive"}


def test_a_wrong_evidence_is_caught():
    class WrongEvidence(NetworkPosterior):
        def log_evidence(self):
            return super().log_evidence() + 1e-5

    result = check(WrongEvidence(NETWORK, RIGHT.counts), density_only=True)
    assert result.reason.startswith("log evidence")
    assert result.verdict == "disagree"


@pytest.mark.parametrize("draws", [1, 3, 20])
def test_short_chains_are_inconclusive(draws):
    assert check(RIGHT, draws=draws).verdict == "inconclusive"


def huge(scale):
    counts = np.array([5, 1, 2, 0]) * scale
    table = pd.DataFrame({"x": list("uvuv"), "class": list("aabb"), "n": counts})
    return naive(table, weight="n")


def test_counts_of_five_billion():
    network, rows = huge(1e9)
    result = check(NetworkPosterior.fit(network, rows), network, rows)
    result.assert_agrees()
    means = {c.name: c.sampled for c in result.checks}
    assert means["P(x=v | class=a)"] == pytest.approx(1 / 6, abs=1e-6)
    assert means["P(x=v | class=b)"] == pytest.approx(5e-10, rel=0.1)
    off_by_one = replace(rows, weights=rows.weights + np.array([1, 0, 0, 0]))
    wrong = NetworkPosterior.fit(network, off_by_one)
    assert check(wrong, network, rows, density_only=True).verdict == "disagree"


def test_the_density_alone_is_inconclusive_when_rounding_could_hide_a_row():
    network, rows = huge(1e15)
    posterior = NetworkPosterior.fit(network, rows)
    assert check(posterior, network, rows, density_only=True).verdict == "inconclusive"


def test_missing_cells_and_constant_columns():
    table = pd.DataFrame({"x": ["u", None, "v", "w"], "same": "s", "class": list("aabb")})
    assert_right(*naive(table))


def test_a_table_with_nothing_to_sample():
    assert assert_right(*naive(pd.DataFrame({"x": ["u"], "class": ["a"]}))).resolution is None


def test_sampling_in_threads_gives_the_same_result(monkeypatch):
    alone = check(RIGHT)
    monkeypatch.setattr("validation.targets.pymc.sampler._THREADED_FROM", 0)
    assert check(RIGHT).checks == alone.checks

import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from analytic import InputError, Network, NetworkPosterior, Node, Prior, Rows
from analytic.numerics.tabulation import cross_tabulate
from support import SUNNY_COOL, TENNIS, TITANIC, assert_matches_reference, naive, shared


def fit(*arguments, **options):
    return NetworkPosterior.fit(*naive(*arguments, **options))


@pytest.mark.parametrize(
    ("prior", "with_yes", "with_no", "p_no"),
    [
        ("ml", 0.005291, 0.020571, 0.795417),
        ("k2", 0.006887, 0.019133, 0.735314),
        ("m:3", 0.007238, 0.018483, 0.718593),
    ],
)
def test_play_tennis(prior, with_yes, with_no, p_no):
    posterior = fit(TENNIS, "PlayTennis", prior)
    case = posterior.network.code([SUNNY_COOL])
    assert np.exp(posterior.log_joint(case)[0]) == pytest.approx([with_no, with_yes], abs=5e-7)
    assert posterior.predict(case)[0, 0] == pytest.approx(p_no, abs=5e-7)


def test_unobserved_features_drop_out():
    posterior = fit(TENNIS, "PlayTennis")
    cases = posterior.network.code([{"Outlook": "Sunny"}, {}])
    assert posterior.predict(cases)[:, 0] == pytest.approx([6 / 11, 6 / 16])


def test_log_evidence_of_the_examples():
    assert fit(TENNIS, "PlayTennis").log_evidence() == pytest.approx(-65.357526, abs=5e-7)
    titanic = fit(TITANIC, "Survived", weight="Freq")
    assert titanic.log_evidence() == pytest.approx(-5492.548275, abs=5e-7)


@pytest.mark.parametrize(("name", "value"), [("mushroom", -155943.025014), ("votes", -3576.655347)])
def test_log_evidence_with_missing_cells(name, value):
    assert fit(shared(f"tables/{name}.csv")).log_evidence() == pytest.approx(value, abs=5e-7)


@pytest.mark.parametrize("name", ["car", "tic-tac-toe", "votes", "votes-complete", "weather"])
def test_probabilities_match_bnclassify(name):
    network, rows = naive(shared(f"tables/{name}.csv"))
    predicted = NetworkPosterior.fit(network, rows).predict(rows)
    assert_matches_reference(f"{name}.naive", network.classes, predicted)


@pytest.mark.parametrize("name", ["car", "tic-tac-toe", "votes-complete", "weather"])
def test_evidence_matches_bnlearn(name):
    reference = json.loads(shared(f"reference/{name}.json").read_text())["log_evidence"]["naive"]
    for key, prior in {"k2": "k2", "bdeu_iss1": "bdeu:1", "bdeu_iss10": "bdeu:10"}.items():
        evidence = fit(shared(f"tables/{name}.csv"), prior=prior).log_evidence()
        assert evidence == pytest.approx(reference[key], abs=1e-9)


@pytest.mark.parametrize(
    ("rule", "weight"),
    [("k2", 1), ("jeffreys", 0.5), ("alpha:3", 3), ("bdeu:12", 2), ("m:12", 4), ("ml", 0)],
)
def test_cell_weights_of_a_table_with_two_rows_and_three_states(rule, weight):
    network = Network.naive({"y": "ab", "x": "uvw"}, "y", rule)
    assert network.prior_weights(network.node("x")) == pytest.approx(np.full((2, 3), weight))
    assert str(network.prior) == rule


@pytest.mark.parametrize("text", ["bdeu", "bdeu:0", "alpha:-1", "m:x", "k2:1", "alpha:inf", "k3"])
def test_bad_priors_are_refused(text):
    with pytest.raises(InputError, match="prior"):
        Prior.parse(text)


def test_beta_evidence_matches_quadrature():
    table = pd.DataFrame({"class": list("aaabb")})
    area, _ = integrate.quad(lambda p: p**3 * (1 - p) ** 2 * stats.beta.pdf(p, 2.5, 2.5), 0, 1)
    assert fit(table, prior="alpha:2.5").log_evidence() == pytest.approx(math.log(area))


def test_weights_equal_repeated_rows_and_batches_equal_one_fit():
    network, rows = naive(TITANIC, "Survived", weight="Freq")
    repeated = Rows(rows.size, rows.columns).take(np.repeat(range(32), rows.weights.astype(int)))
    batches = NetworkPosterior.fit(network, repeated.take(slice(700)))
    batches = batches.update(repeated.take(slice(700, None)))
    assert batches.log_evidence() == pytest.approx(-5492.548275, abs=5e-7)
    assert batches.marginal("Sex").mean()[1, 0] == pytest.approx(345 / 713)


def test_thousands_of_features_do_not_underflow():
    table = pd.DataFrame({f"x{k}": ["u", "v"] for k in range(3001)} | {"class": ["a", "b"]})
    posterior = fit(table)
    # Each feature has a likelihood ratio of 2, and all but one cancel.
    case = posterior.network.code([{f"x{k}": "uv"[k % 2] for k in range(3001)}])
    assert posterior.predict(case)[0] == pytest.approx([2 / 3, 1 / 3], abs=1e-9)


def test_maximum_likelihood_says_when_it_rules_out_every_class():
    posterior = fit(
        pd.DataFrame({"x": list("uv"), "z": list("uv"), "class": list("ab")}), prior="ml"
    )
    with pytest.raises(InputError, match="rules out every class"):
        posterior.predict(posterior.network.code([{"x": "u", "z": "v"}]))
    with pytest.raises(InputError, match="point estimates"):
        posterior.log_evidence()


def test_shared_rows_pool_their_counts():
    nodes = (Node("y", ("a", "b", "c")), Node("x", ("u", "v"), ("y",), shared_rows=(0, 1, 0)))
    network = Network(nodes, "y")
    rows = network.code([{"y": y, "x": x} for y, x in ("au", "cu", "cv", "bv")])
    assert NetworkPosterior.fit(network, rows).counts["x"].tolist() == [[2, 1], [0, 1]]
    assert network.row_labels(nodes[1]) == ["y=a or y=c", "y=b"]


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([Node("y", ("a",), ("x",)), Node("x", ("a",), ("y",))], "cycle"),
        ([Node("y", ("a",), ("z",))], "unknown node 'z'"),
        ([Node("y", ("a", "a"))], "repeated state"),
        ([Node("y", ("a", "b"), fixed=((0.5, 0.6),))], "add up to 1"),
        ([Node("y", ("a", "b"), prior=((1,),))], "1 rows of 2"),
    ],
)
def test_impossible_networks_are_refused(nodes, cause):
    with pytest.raises(InputError, match=cause):
        Network(tuple(nodes), "y")


@pytest.mark.parametrize("sizes", [(2,), (2, 3), (126,), (127,), (10, 11), (200, 200)])
def test_counting_in_blocks_matches_a_histogram(sizes):
    codes = np.random.default_rng(0).integers(-1, sizes, (150_000, len(sizes)))
    expected, _ = np.histogramdd(codes, [np.arange(size + 1) - 0.5 for size in sizes])
    np.testing.assert_array_equal(cross_tabulate(codes.T, sizes, None), expected)

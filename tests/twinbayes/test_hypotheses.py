import itertools
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from analytic import InputError
from analytic.concepts import HypothesisPosterior, HypothesisSpace, mdl_tree, pac
from support import TENNIS, failed_kinds
from twinbayes import hypotheses
from validation import Settings
from validation.result import judge
from validation.twins.concepts import hypothesis_twin

ATTRIBUTES = {
    "sky": "scr",
    "air": "wc",
    "humidity": "nh",
    "wind": "sw",
    "water": "wc",
    "forecast": "sc",
}
SPACE = HypothesisSpace.conjunctions(ATTRIBUTES)
EXAMPLES = [
    dict(zip(ATTRIBUTES, row, strict=True)) for row in ("swnsws", "swhsws", "rchswc", "swhscc")
]
LABELS = [True, True, False, True]
THREE = HypothesisSpace.of({"h1": lambda x: "+", "h2": lambda x: "-", "h3": lambda x: "-"}, "-+")


def test_the_version_space_shares_the_posterior_equally():
    posterior = HypothesisPosterior.start(SPACE).update_all(EXAMPLES, LABELS)
    assert len(SPACE) == 973
    pairs = {"sky=s and air=w", "sky=s and wind=s", "air=w and wind=s"}
    assert set(posterior.version_space) == {"sky=s", "air=w", "sky=s and air=w and wind=s", *pairs}
    assert np.unique(posterior.probabilities) == pytest.approx([0, 1 / 6])
    assert posterior.log_evidence() == pytest.approx(math.log(6 / 973))


def test_occam_prefers_the_shortest_and_mdl_is_map():
    posterior = HypothesisPosterior.start(SPACE, "occam").update_all(EXAMPLES, LABELS)
    assert posterior.map == SPACE.names[posterior.description_lengths().argmin()] == "air=w"
    # The six weights are 1/2, 1/3, 1/4, 1/6, 1/6 and 1/12.
    assert posterior.probabilities.max() == pytest.approx(1 / 3)


def test_the_optimal_classifier_can_overrule_map():
    belief = HypothesisPosterior.start(THREE, [0.4, 0.3, 0.3])
    assert (belief.map, belief.classify(None)) == ("h1", "-")
    assert belief.predict(None) == pytest.approx({"-": 0.6, "+": 0.4})


def test_noise_and_the_difference_between_map_and_ml():
    belief = HypothesisPosterior.start(THREE, [0.9, 0.05, 0.05], noise=0.25).update(None, "-")
    assert belief.probabilities == pytest.approx([0.75, 0.125, 0.125])
    assert (belief.map, belief.ml) == ("h1", "h2")
    assert belief.predict(None)["+"] == pytest.approx(0.75 * 0.75 + 0.25 * 0.25)
    with pytest.raises(InputError, match="no hypothesis fits the first 2"):
        HypothesisPosterior.start(THREE).update_all([None, None], "+-")


def test_pac_sizes():
    assert (
        pac.consistent_sample_size(973, 0.1, 0.05),
        pac.agnostic_sample_size(973, 0.1, 0.05),
    ) == (99, 529)
    assert (
        pac.consistent_error_bound(973, 99, 0.05) <= 0.1 < pac.consistent_error_bound(973, 98, 0.05)
    )
    assert (
        pac.agnostic_error_bound(973, 529, 0.05) <= 0.1 < pac.agnostic_error_bound(973, 528, 0.05)
    )


def test_the_pac_bounds_hold_in_simulation_and_fail_with_far_fewer_examples():
    world = [
        dict(zip(ATTRIBUTES, row, strict=True)) for row in itertools.product(*ATTRIBUTES.values())
    ]
    votes = np.array([SPACE.votes(example) for example in world])
    wrong = votes != votes[:, [SPACE.names.index("air=w and wind=s")]]
    true_error, rng = wrong.mean(axis=0), np.random.default_rng(0)

    def failures(size):
        seen = rng.multinomial(size, np.full(96, 1 / 96), 400) @ wrong / size
        return np.mean(((seen == 0) & (true_error > 0.1)).any(axis=1)), np.mean(
            (abs(seen - true_error) > 0.1).any(axis=1)
        )

    assert failures(99)[0] <= 0.05 < failures(15)[0]
    assert failures(529)[1] <= 0.05 < failures(60)[1]


@pytest.mark.parametrize("attributes", [6, 14])
@pytest.mark.parametrize("seed", range(3))
def test_mdl_finds_the_true_tree_in_noisy_data(attributes, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(2, size=(800, attributes))
    y = np.where(x[:, 0], 1, x[:, 1] & x[:, 2]) ^ (rng.random(800) < 0.1)
    tree = mdl_tree([{f"x{k}": v for k, v in enumerate(row)} for row in x.tolist()], y.tolist())
    assert tree.leaves == 4
    assert all(
        tree({"x0": a, "x1": b, "x2": c}) == a | b & c
        for a, b, c in itertools.product([0, 1], repeat=3)
    )


def test_a_leafs_description_length_by_hand():
    tree = mdl_tree([{}] * 5, list("aaabb"))
    assert (tree.tree_bits, tree.exception_bits) == pytest.approx((2, math.log2(6 * 10)))


@pytest.mark.parametrize("noise", [0, 0.1])
def test_the_twin_agrees(noise):
    hypotheses.validate_space(SPACE, EXAMPLES, LABELS, prior="occam", noise=noise).assert_agrees()


def test_planted_errors():
    class PredictsWithMap(HypothesisPosterior):
        def predict(self, example):
            only = np.arange(len(self.space)) == self.probabilities.argmax()
            return HypothesisPosterior.start(self.space, only, self.noise).predict(example)

    start = HypothesisPosterior.start(SPACE, noise=0.1)
    planted = {
        "density": start.update_all(EXAMPLES[1:], LABELS[1:]),
        "predictive": PredictsWithMap.start(SPACE, noise=0.1).update_all(EXAMPLES, LABELS),
    }
    for kind, wrong in planted.items():
        twin = hypothesis_twin(start, EXAMPLES, LABELS, wrong, (), Settings())
        assert kind in failed_kinds(judge(twin, Settings(density_only=True)))
        assert judge(replace(twin, exact_checks=()), Settings()).verdict == "disagree"


def test_the_command(cli):
    command = ["hypotheses", TENNIS, "--target", "PlayTennis"]
    cli(*command).assert_refused("--noise")
    given = ["--given", "Humidity=Normal", "--given", "Outlook=Sunny"]
    assert (
        cli(
            *command,
            "--noise",
            0.2,
            "--prior",
            "occam",
            *given,
            "--json",
            "r.json",
            "--report",
            "r.html",
        ).code
        == 0
    )
    written = json.loads(Path("r.json").read_text())
    assert (written["hypotheses"], written["map"]) == (145, "Humidity=Normal")
    assert written["prediction"]["Yes"] > 0.5

import itertools
import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analytic import AveragedPosterior, NetworkPosterior, average, log_bayes_factor
from analytic.networks.dependence import PairCounts
from analytic.networks.structures import fixed
from analytic.networks.structures.base import StructureOptions, Task
from support import (
    SUNNY_COOL,
    TABLE_T,
    TENNIS,
    assert_matches_reference,
    mixed_table,
    naive,
    shared,
)
from twinbayes import InputError, compare, fit, load, query

COMPLETE = ["car", "tic-tac-toe", "votes-complete", "weather"]


def feature_arcs(model):
    return {arc for arc in model.network.arcs if arc[0] != model.schema.target}


def chain(size=600):
    """Four features in which each copies the one before it, with noise."""
    rng = np.random.default_rng(0)
    columns = {"class": rng.integers(2, size=size), "a": rng.integers(2, size=size)}
    for parent, child in itertools.pairwise("abcd"):
        columns[child] = columns[parent] ^ (rng.random(size) < 0.15)
    return pd.DataFrame(columns)


def test_averaged_play_tennis():
    model = fit(TENNIS, target="PlayTennis", structure="averaged")
    assert [*model.arc_posterior.values()] == pytest.approx(
        [0.675325, 0.366197, 0.671362, 0.471947], abs=5e-7
    )
    assert model.predict(SUNNY_COOL)["P(No)"][0] == pytest.approx(0.628411, abs=5e-7)
    assert model.log_evidence == pytest.approx(-65.583634, abs=5e-7)
    assert model.posterior.map_features == ["Outlook", "Humidity"]


@pytest.mark.parametrize("expert", [False, True])
@pytest.mark.parametrize("features", [1, 4, 10])
def test_averaged_equals_enumeration(features, expert):
    rng = np.random.default_rng(features)
    names = [f"x{k}" for k in range(features)]
    frame = pd.DataFrame(rng.choice(["u", "v", "w", None], (12, features)), columns=names)
    network, rows = naive(
        frame.assign(**{"class": rng.choice(list("abc"), 12)}), prior="bdeu:2" if expert else "k2"
    )
    chances = dict(zip(names, rng.uniform(0.1, 0.9, features), strict=True))
    models, priors, kept = [], [], list(itertools.product([False, True], repeat=features))
    for arcs in kept:
        graph = network.with_parents(
            {name: [] for name, arc in zip(names, arcs, strict=True) if not arc}
        )
        models.append(NetworkPosterior.fit(graph, rows))
        unlike = sum(arc != (name in names[::2]) for name, arc in zip(names, arcs, strict=True))
        priors.append(
            0.3**unlike
            if expert
            else np.prod(np.where(arcs, [*chances.values()], 1 - np.array([*chances.values()])))
        )
    brute = average(models, prior=priors)
    options = {"expert": names[::2], "penalty": 0.3} if expert else {"arc_prior": chances}
    learned = fixed.averaged(Task(network, rows, StructureOptions(**options)))
    fast = AveragedPosterior.of(models[-1], learned.arc_priors)
    assert fast.log_evidence() == pytest.approx(brute.log_evidence(), abs=1e-10)
    assert fast.predict(rows) == pytest.approx(brute.predict(rows), abs=1e-10)
    assert [*fast.arc_posterior.values()] == pytest.approx(brute.mixture.weights @ kept, abs=1e-10)


def test_averaging_class_probabilities_is_only_an_approximation():
    network, rows = naive(TENNIS, "PlayTennis")
    dropped = itertools.chain.from_iterable(itertools.combinations(SUNNY_COOL, k) for k in range(5))
    models = [
        NetworkPosterior.fit(network.with_parents(dict.fromkeys(names, ())), rows)
        for names in dropped
    ]
    each = [model.predict(network.code([SUNNY_COOL]))[0, 0] for model in models]
    assert average(models).mixture.weights @ each == pytest.approx(0.620045, abs=5e-7)
    assert log_bayes_factor(models[0], models[-1]) == pytest.approx(66.143348 - 65.357526, abs=1e-6)
    assert average(models[:2], weights=[1, 0]).predict(rows) == pytest.approx(
        models[0].predict(rows)
    )


def test_averaged_numbers_and_counts_equal_the_average_of_four_networks(tmp_path):
    frame, models = mixed_table(12)[["height", "visits", "class"]], []
    options = {"target": "class", "counts": "visits"}
    for height, visits in itertools.product(["[]", '["class"]'], repeat=2):
        (tmp_path / "n.toml").write_text(
            f"nodes.class = {{}}\nnodes.height.parents = {height}\nnodes.visits.parents = {visits}"
        )
        models.append(fit(frame, network=tmp_path / "n.toml", **options))
    model = fit(frame, structure="averaged", **options)
    brute = average([own.posterior for own in models])
    assert model.log_evidence == pytest.approx(brute.log_evidence(), abs=1e-10)
    rows = model.network.code([{}] * 12)
    rows = type(rows)(12, {name: frame[name].to_numpy(float) for name in ("height", "visits")})
    assert model.posterior.predict(rows) == pytest.approx(brute.predict(rows), abs=1e-10)


@pytest.mark.parametrize(
    ("name", "structure"),
    [
        *itertools.product(COMPLETE, ["averaged", "aode"]),
        *((n, "tan") for n in COMPLETE if n != "tic-tac-toe"),
        ("votes", "averaged"),
    ],
)
def test_probabilities_match_bnclassify(name, structure):
    path = shared(f"tables/{name}.csv")
    model = fit(path, target="class", structure=structure)
    assert_matches_reference(
        f"{name}.{structure}", model.classes, model.predict(path).iloc[:, 1:].to_numpy()
    )


def test_tan_with_missing_evidence_matches_pyagrum():
    model = fit(shared("tables/votes-complete.csv"), target="class", structure="tan")
    predicted = model.predict(shared("tables/votes.csv")).iloc[:, 1:].to_numpy()
    assert_matches_reference("votes.tan-fitted-on-complete", model.classes, predicted)


@pytest.mark.parametrize("name", COMPLETE)
def test_arc_posteriors_trees_and_evidences_match_the_references(name):
    path, reference = (
        shared(f"tables/{name}.csv"),
        json.loads(shared(f"reference/{name}.json").read_text()),
    )
    assert fit(path, target="class", structure="averaged").arc_posterior == pytest.approx(
        reference["arc_posterior"], abs=1e-9
    )
    arcs, (network, rows) = feature_arcs(fit(path, target="class", structure="tan")), naive(path)
    names = [node.name for node in network.features]
    information = pd.DataFrame(PairCounts.of(network, rows).conditional_information, names, names)
    assert sum(information.loc[arc] for arc in arcs) == pytest.approx(
        reference["tan"]["weight"], abs=1e-9
    )
    assert name == "tic-tac-toe" or arcs == set(map(tuple, reference["tan"]["arcs"]))
    for key, prior in {"k2": "k2", "bdeu_iss1": "bdeu:1", "bdeu_iss10": "bdeu:10"}.items():
        network, rows = naive(path, prior=prior)
        tree = network.with_parents(
            {child: ["class", parent] for parent, child in reference["tan"]["arcs"]}
        )
        for graph, own in (("empty", network.without_arcs()), ("tan", tree)):
            assert NetworkPosterior.fit(own, rows).log_evidence() == pytest.approx(
                reference["log_evidence"][graph][key], abs=1e-9
            )


@pytest.mark.parametrize("name", ["car", "votes-complete", "votes"])
def test_ten_fold_scores_match_bnclassify(name, cli):
    reference = pd.read_csv(shared("reference/ten-fold.csv")).query("table == @name")
    options = ["--structures", ",".join(reference.structure), "--no-shuffle", "--json", "c.json"]
    assert cli("compare", shared(f"tables/{name}.csv"), "--target", "class", *options).code == 0
    scores = ["accuracy", "log_loss"]
    assert pd.read_json("c.json", precise_float=True)[scores].to_numpy() == pytest.approx(
        reference[scores].to_numpy(), abs=1e-9
    )


def test_compare_by_hand(cli):
    Path("t.csv").write_text("class\na\na\na\nb\n")
    options = [
        "--folds",
        2,
        "--no-shuffle",
        "--structures",
        "naive",
        "--json",
        "c.json",
        "--plot",
        "c.png",
    ]
    assert cli("compare", "t.csv", "--target", "class", *options).code == 0
    (row,) = json.loads(Path("c.json").read_text())
    assert row["log_loss"] == pytest.approx(-math.log(1 / 2 * 1 / 2 * 3 / 4 * 1 / 4) / 4)
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")


def test_tied_and_zero_weights_keep_every_feature():
    frame = pd.DataFrame(
        {
            "a": list("uvuv"),
            "b": list("uvuv"),
            "c": list("uvuv"),
            "same": "s",
            "class": list("yynn"),
        }
    )
    assert feature_arcs(fit(frame, target="class", structure="tan")) == {
        ("a", "b"),
        ("a", "c"),
        ("a", "same"),
    }
    assert feature_arcs(fit(frame, target="class", structure="tan", root="same")) == {
        ("same", "a"),
        ("a", "b"),
        ("a", "c"),
    }


def test_a_copied_column_counts_twice_and_tan_corrects_it():
    rows = [("u", "yes")] * 800 + [("v", "yes")] * 200 + [("u", "no")] * 200 + [("v", "no")] * 800
    frame = pd.DataFrame(rows, columns=["x", "class"]).assign(copy=lambda f: f.x)
    plain, tan = (fit(frame, target="class", structure=structure) for structure in ("naive", "tan"))
    case = {"x": "u", "copy": "u"}
    assert [model.explain(case).posterior_odds for model in (plain, tan)] == pytest.approx(
        [16, 4], rel=0.01
    )
    assert "'x' and 'copy' share 100%" in str(plain.describe())
    assert not tan.counted_twice


def test_searches_find_a_chain_and_keep_to_their_constraints():
    def arcs(**options):
        return feature_arcs(fit(chain(), target="class", **options))

    assert {frozenset(arc) for arc in arcs(structure="augmented")} == set(
        map(frozenset, ["ab", "bc", "cd"])
    )
    forced = arcs(structure="augmented", require=["d->a"], forbid=["b->c", "c->b"], max_parents=1)
    assert ("d", "a") in forced
    assert not forced & {("b", "c"), ("c", "b")}
    assert len({child for _, child in forced}) == len(forced)
    assert arcs(structure="augmented", arc_prior=1e-200) == arcs(structure="kdb:0") == set()
    assert arcs(structure="augmented", expert=["a->d"], penalty=1e-200) == {("a", "d")}
    assert len(arcs(structure="kdb:2")) == 0 + 1 + 2 + 2


def test_context_merges_rows_that_differ_only_in_an_idle_parent():
    tan, context = (
        fit(chain(), target="class", structure=structure) for structure in ("tan", "context")
    )
    assert context.network.node("b").shared_rows == (0, 1, 0, 1)
    assert context.log_evidence > tan.log_evidence
    grown = context.update(pd.DataFrame({"class": [0], "a": [-1], "b": [1], "c": [1], "d": [1]}))
    assert grown.network.node("b").shared_rows == (2, 0, 1, 3, 0, 1)
    assert grown.posterior.counts["b"].tolist() == [
        *context.posterior.counts["b"].tolist(),
        [0, 1],
        [0, 0],
    ]


NETWORK = """
target = "class"
[nodes.colour]
[nodes.size]
[nodes.class]
parents = ["size", "colour"]
rows = [
    { given = { colour = "red" }, prior = { yes = 5, no = 2 } },
    { given = { colour = "blue", size = "L" }, prior = { yes = 3, no = 4 } },
]
"""


def test_a_network_file_is_matched_by_name(cli):
    Path("t.csv").write_text(TABLE_T)
    Path("n.toml").write_text(NETWORK)
    assert cli("fit", "t.csv", "--network", "n.toml", "-o", "m.json").code == 0
    cases = pd.DataFrame({"colour": ["red", "blue", "blue"], "size": ["S", "L", "S"]})
    assert load("m.json").predict(cases)["P(yes)"].tolist() == pytest.approx([7 / 9, 3 / 9, 2 / 3])
    assert cli("validate", "m.json").code == 0
    Path("more.csv").write_text("colour,size,class\ngreen,S,no\n")
    cli("update", "m.json", "more.csv", "-o", "m.json").assert_refused("green")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[nodes.size]", '[nodes.size]\nparents = ["class"]', "cycle"),
        ("[nodes.size]", "[nodes.sise]", "did you mean 'size'"),
        ('"size", "colour"', '"size", "color"', "did you mean 'colour'"),
        ('colour = "red"', 'colour = "rad"', "did you mean 'red'"),
        ('colour = "red"', 'size = "L"', "two rows for size=L, colour=blue"),
        ("yes = 5, ", "", "no number for 'yes'"),
        ("yes = 5", "yes = -5", "positive"),
        ("prior = { yes = 5, no = 2 }", "probabilities = { yes = 1, no = 0 }", "mixes"),
        ("parents =", "parent =", "unknown key"),
    ],
)
def test_a_bad_network_file_is_refused(cli, old, new, cause):
    Path("t.csv").write_text(TABLE_T)
    Path("n.toml").write_text(NETWORK.replace(old, new))
    cli("fit", "t.csv", "--network", "n.toml", "-o", "m.json").assert_refused(cause)


@pytest.mark.parametrize("structure", ["averaged", "context"])
def test_pyagrum_reads_the_exported_network(structure, tmp_path):
    odd = {
        "a": ["<0", "0<=X<200"],
        "b": ["table", "1.5"],
        "c": ["é ü", "3"],
        "d": ["a-b", "a_b"],
        "class": ['"', "*/"],
    }
    frame = pd.DataFrame(
        {name: np.array(odd[name])[values] for name, values in chain(80).items()}
    ).rename(columns={"a": "a/b"})
    model = fit(frame.assign(same="s"), target="class", structure=structure)
    assert model.export(tmp_path / "m.bif")
    # Held in a name, because pyAgrum crashes if its network is freed while in use.
    loaded = pyagrum.loadBN(str(tmp_path / "m.bif"))
    inference = pyagrum.LazyPropagation(loaded)
    inference.setEvidence({"a_b": 1, "d": 0})
    case = {name: model.schema.variable(name).levels[k] for name, k in (("a/b", 1), ("d", 0))}
    # pyAgrum reads BIF in single precision.
    assert inference.posterior("class").tolist() == pytest.approx(
        model.query("class", case).joint, abs=1e-6
    )


def test_exports_that_cannot_be_made_and_dot(tmp_path):
    for options, cause in (
        ({"structure": "aode"}, "no single graph"),
        ({}, "BIF cannot hold 'height'"),
    ):
        with pytest.raises(InputError, match=cause):
            fit(mixed_table(), target="class", **options).export(tmp_path / "m.bif")
    fit(TENNIS, target="PlayTennis", structure="averaged").export(tmp_path / "m.dot")
    assert 'n0 -> n1 [color=gray29, label="0.68"];' in (tmp_path / "m.dot").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"structure": "tam"}, "did you mean 'tan'"),
        ({"structure": "kdb:x"}, "structure"),
        ({"root": "a"}, "--root applies to"),
        ({"structure": "tan", "root": "class"}, "root"),
        ({"structure": "averaged", "arc_prior": 2}, "arc prior"),
        ({"structure": "augmented", "require": ["a->b", "b->a"]}, "cycle"),
        ({"structure": "augmented", "require": ["a->z"]}, "'z'"),
        ({"numeric": "class"}, "the target"),
    ],
)
def test_bad_model_options(options, cause):
    with pytest.raises(InputError, match=cause):
        fit(chain(20), target="class", **options)


@given(st.integers(0, 99))
def test_shuffled_folds_depend_on_the_seed_alone(seed):
    first, second = (
        compare(chain(20), target="class", structures="naive", folds=2, seed=seed) for _ in range(2)
    )
    assert first.rows == second.rows


def test_ratios_depend_on_their_order_only_if_features_are_linked():
    def notes(columns, structure):
        return fit(chain(20)[columns], target="class", structure=structure).explain({"a": 1}).notes

    assert notes(["class", "a"], "tan") == notes(["class", "a", "b"], "naive") == []
    for structure in ("tan", "aode"):
        assert "depends on their order" in notes(["class", "a", "b"], structure)[0]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ('{ given = { a = "u" }, probabilities = { p = 1, q = 0 } }', "no probabilities for a=v"),
        ('{ given = [{ a = "u" }, {}] }, { given = { a = ["v"] } }', "two rows for a=v"),
    ],
)
def test_a_written_table_needs_just_one_row_for_each_parent_state(rows, cause, tmp_path):
    nodes = 'nodes.a.states = ["u", "v"]\n[nodes.b]\nstates = ["p", "q"]\nparents = ["a"]'
    (tmp_path / "n.toml").write_text(f"{nodes}\nrows = [{rows}]")
    with pytest.raises(InputError, match=cause):
        query(tmp_path / "n.toml", "b")

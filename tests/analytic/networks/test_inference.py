import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analytic import InputError, Network, Node, Rows
from analytic.networks.tables import Tables
from analytic.numerics.elimination import Factor


def random_tables(rng):
    names = [f"n{k}" for k in range(rng.integers(2, 7))]
    nodes = [
        Node(
            name,
            tuple("abc"[: rng.integers(1, 4)]),
            tuple(str(p) for p in rng.permutation(names[:k]) if rng.random() < 0.5),
        )
        for k, name in enumerate(names)
    ]
    network = Network(tuple(nodes[k] for k in rng.permutation(len(nodes))), str(rng.choice(names)))
    tables = {n.name: rng.dirichlet(np.ones(len(n.states)), network.shape(n)[0]) for n in nodes}
    return Tables(network, tables)


def enumerated(tables, asked, evidence):
    nodes = {node.name: node for node in tables.network.nodes}
    total = np.zeros([len(nodes[name].states) for name in asked])
    for states in itertools.product(*(range(len(node.states)) for node in nodes.values())):
        world = dict(zip(nodes, states, strict=True))
        if all(code in (-1, world[name]) for name, code in evidence.items()):
            probability = 1.0
            for name, node in nodes.items():
                row = 0
                for parent in node.parents:
                    row = row * len(nodes[parent].states) + world[parent]
                probability *= tables.probabilities[name][row, world[name]]
            total[tuple(world[name] for name in asked)] += probability
    return total


@given(st.integers(0, 10**6))
def test_elimination_equals_enumeration(seed):
    rng = np.random.default_rng(seed)
    tables = random_tables(rng)
    nodes, target = tables.network.nodes, tables.network.target
    columns = {n.name: rng.integers(-1, len(n.states), 4) for n in nodes if rng.random() < 0.8}
    asked = [str(name) for name in rng.permutation([n.name for n in nodes])[:2]]
    marginals = np.exp(tables.log_marginal(asked, Rows(4, columns)))
    joints = np.exp(tables.log_joint(Rows(4, columns)))
    for case in range(4):
        evidence = {name: column[case] for name, column in columns.items()}
        np.testing.assert_allclose(marginals[case], enumerated(tables, asked, evidence), atol=1e-12)
        evidence.pop(target, None)
        np.testing.assert_allclose(joints[case], enumerated(tables, [target], evidence), atol=1e-12)


@given(st.integers(0, 10**6))
def test_soft_evidence_on_many_cases_equals_enumeration(seed):
    rng = np.random.default_rng(seed)
    tables = random_tables(rng)
    features, target = tables.network.features, tables.network.target
    columns = {n.name: rng.integers(-1, len(n.states), 4) for n in features if rng.random() < 0.8}
    name, likelihoods = features[0].name, rng.random(len(features[0].states))
    soft = [Factor((name,), np.log(likelihoods)[None])]
    joints = np.exp(tables.log_joint(Rows(4, columns), soft))
    for case in range(4):
        evidence = {name: column[case] for name, column in columns.items()}
        right = enumerated(tables, [target, name], evidence) @ likelihoods
        np.testing.assert_allclose(joints[case], right, atol=1e-12)


def test_a_long_chain_with_gaps_does_not_underflow():
    nodes = [Node(f"n{k}", ("a", "b"), (f"n{k - 1}",) if k else ()) for k in range(3001)]
    network = Network(tuple(nodes), "n0")
    tables = Tables(network, {n.name: np.full(network.shape(n), 0.5) for n in nodes})
    case = network.code([{f"n{k}": "a" for k in range(2, 3001, 2)}])
    assert tables.log_joint(case)[0] == pytest.approx([1501 * math.log(0.5)] * 2)


def test_a_query_too_large_is_refused_before_it_allocates():
    network = Network.naive({f"n{k}": "ab" for k in range(60)}, "n0")
    tables = Tables(network, {n.name: np.full(network.shape(n), 0.5) for n in network.nodes})
    with pytest.raises(InputError, match="too large"):
        tables.log_marginal([node.name for node in network.nodes], Rows(1, {}))

"""What is printed under `agree` is checked: each test plants a bug in a closed form."""

import math
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special

from analytic import AveragedPosterior, NetworkPosterior
from analytic.concepts import HypothesisPosterior
from analytic.distributions import dirichlet as tables
from analytic.distributions.bounded import Beta
from analytic.distributions.mixture import MixtureDistribution, Weights
from analytic.markov import HiddenMarkov, Sequences, recursions
from analytic.markov import posterior as markov
from analytic.networks import evidence, intervals
from analytic.networks.model_average import ModelAverage
from analytic.numerics import dirichlet
from analytic.numerics import intervals as numerics
from analytic.numerics.intervals import OddsRatio
from support import TENNIS, frame_of, mixed_table
from twinbayes import fit, hmm, hypotheses, validate
from twinbayes.networks.record import Fit
from validation import Settings
from validation.twins.networks.proven import ProvenPosterior
from validation.twins.networks.queries import network_answers

PLAY = frame_of(TENNIS).rename(columns={"PlayTennis": "class"})
SMALL = PLAY[["Outlook", "Humidity", "Wind", "class"]]
MIXED = {"counts": "visits", "text": "words"}
MODELS = {
    "naive": (SMALL, {}),
    "tan": (SMALL, {"structure": "tan"}),
    "averaged": (SMALL, {"structure": "averaged"}),
    "aode": (SMALL, {"structure": "aode"}),
    "enumerated": (SMALL.assign(**{"class": SMALL["class"].mask(SMALL.index % 5 == 1)}), {}),
    "mixed": (mixed_table(), MIXED),
    "mixed, averaged": (mixed_table(8), MIXED | {"structure": "averaged"}),
}
DAYS = pd.DataFrame({"sky": list("ssrrrsssrcsc"), "mood": list("uuddduuudduu")})


@pytest.fixture
def plant(monkeypatch):
    """Put `wrong` in the place of a function, method or property.

    It is called with the right one, and then the arguments.
    """

    def patch(owner, name, wrong):
        original = vars(owner)[name]
        is_wrapped = isinstance(original, property | classmethod)
        right = getattr(original, "fget", None) or getattr(original, "__func__", original)

        def planted(*arguments, **keywords):
            return wrong(right, *arguments, **keywords)

        monkeypatch.setattr(owner, name, type(original)(planted) if is_wrapped else planted)
        for module in [*sys.modules.values()]:
            if getattr(module, "__dict__", {}).get(name) is original:
                monkeypatch.setattr(module, name, planted)

    return patch


def then(change):
    """Return a bug that changes the right answer."""
    return lambda right, *arguments, **keywords: change(right(*arguments, **keywords))


def check(model, **options):
    table, chosen = MODELS[model]
    return validate(table, target="class", **{"density_only": True} | chosen | options)


def assert_caught(result, name):
    assert result.verdict == "disagree"
    assert name in result.reason.partition(": ")[0]


def averaged_quantiles(right, cells, q, entry):
    middle = np.mean(right(cells, q, entry), axis=0)
    return middle, middle


def with_second_shape(change):
    return lambda cells: Beta((cells.parameters[0], change(*cells.parameters)))


def shares_swapped(parts):
    shares, posteriors = zip(*parts, strict=True)
    return list(zip(shares[::-1], posteriors, strict=True))


def with_equal_shares(cells):
    count = cells.components.shape[0]
    return MixtureDistribution(cells.components, Weights.exact(np.full(count, 1 / count)))


def of_the_likeliest_part(right, posterior, name, row, level):
    _, likeliest = max(intervals.components(posterior, name), key=lambda part: part[0])
    return right(likeliest, name, row, level)


def inverted(ratio):
    return OddsRatio(-ratio.log_mean, ratio.log_sd, 1 / ratio.high, 1 / ratio.median, 1 / ratio.low)


def without_variance_between_parts(right, cls, weights, level=0.95, log_share=0.0):
    within = np.exp(log_share) * special.polygamma(1, weights).sum()
    return replace(right(cls, weights, level, log_share), log_sd=within**0.5)


def one_step_late(right, cls, classifier, case, soft):
    logs, steps = right(cls, classifier, case, soft).logs, len(case.columns)
    return cls(np.concatenate([logs[1 : steps + 1], logs[steps:]]))


def soft_steps_early(right, cls, classifier, case, soft):
    logs, steps = right(cls, classifier, case, soft).logs, len(case.columns)
    return cls(np.concatenate([logs[: steps + 1], logs[steps:-1]]))


SWAPPED = tables, "mean_and_interval", then(lambda rows: rows[[0, 2, 1]])
SHORT_BY_ONE = with_second_shape(lambda _, b: b - 1)
# The model, the check that must fail, and the bug.
NETWORK_BUGS = {
    "one-sided tails": (
        ("naive", "intervals of"),
        (numerics, "tails", lambda _, level: np.array([1 - level, level])),
    ),
    "swapped ends": (("tan", "intervals of"), SWAPPED),
    "the level ignored": (
        ("enumerated", "intervals of"),
        (tables, "mean_and_interval", lambda right, cells, _: right(cells, 0.95)),
    ),
    "the total for the rest": (
        ("naive", "means of"),
        (tables, "cells_of", then(with_second_shape(lambda a, b: a + b))),
    ),
    "a mixture's quantiles averaged": (
        ("averaged", "intervals of"),
        (MixtureDistribution, "bracket_at", averaged_quantiles),
    ),
    "the shares swapped": (
        ("averaged", "means of"),
        (intervals, "components", then(shares_swapped)),
    ),
    "equal shares": (
        ("enumerated", "means of"),
        (intervals, "cell_posteriors", then(with_equal_shares)),
    ),
    "a leaf's first row": (
        ("mixed", "interval of"),
        (intervals, "leaf_quantiles", lambda right, p, name, _, level: right(p, name, 0, level)),
    ),
    "a leaf's likeliest part": (
        ("mixed, averaged", "interval of"),
        (intervals, "leaf_quantiles", of_the_likeliest_part),
    ),
    "a word's rest short by one": (
        ("mixed", "of words"),
        (intervals, "distinctive_words", then(lambda x: (x[0], SHORT_BY_ONE(x[1])))),
    ),
    "an inverted odds ratio": (("naive", "odds ratio"), (intervals, "odds_ratio", then(inverted))),
    "a risk ratio": (
        ("aode", "odds ratio"),
        (
            numerics,
            "_logit_quantiles",
            lambda _, a, b: numerics._log_quantiles(a, b, numerics._GRID),
        ),
    ),
    "an odds ratio without its arc": (
        ("averaged", "odds ratio"),
        (OddsRatio, "of", lambda right, cls, weights, level, _: right(cls, weights, level)),
    ),
    "a dropped term of its variance": (
        ("averaged", "variance of the log odds"),
        (OddsRatio, "of", without_variance_between_parts),
    ),
    "the least probable structure": (
        ("averaged", "MAP features"),
        (
            AveragedPosterior,
            "map_features",
            lambda right, p: [name for name in p.arc_posterior if name not in right(p)],
        ),
    ),
    "soft evidence not logged": (
        ("tan", "query"),
        (evidence, "soft_factor", lambda right, name, values: right(name, np.exp(values))),
    ),
    "a soft factor dropped": (
        ("enumerated", "soft evidence"),
        (
            evidence.WithSoftEvidence,
            "log_joint",
            lambda right, known, *rest: right(replace(known, factors=known.factors[1:]), *rest),
        ),
    ),
    "soft evidence lost in a mixture": (
        ("aode", "query"),
        (ModelAverage, "log_marginal", lambda right, p, names, case, *_: right(p, names, case)),
    ),
    "a query normalised by row": (
        ("naive", "query"),
        (evidence, "conditional", then(lambda joint: joint / joint.sum(axis=-1, keepdims=True))),
    ),
    "a query's axes in another order": (
        ("tan", "query"),
        (evidence, "conditional", then(lambda joint: joint.T.reshape(joint.shape))),
    ),
    "an explanation one step late": (
        ("averaged", "explanation"),
        (evidence.RunningJoints, "of", one_step_late),
    ),
    "an explanation's last soft step": (
        ("mixed", "explanation"),
        (evidence.RunningJoints, "of", soft_steps_early),
    ),
    "inverted likelihood ratios": (
        ("aode", "explanation"),
        (evidence.RunningOdds, "ratios", then(np.reciprocal)),
    ),
}


@pytest.mark.parametrize("bug", NETWORK_BUGS)
def test_a_planted_bug_in_a_networks_answers_is_caught_without_draws(bug, plant):
    (model, name), edit = NETWORK_BUGS[bug]
    plant(*edit)
    assert_caught(check(model), name)


def test_a_wrong_summary_of_aode_is_caught(plant):
    def one_too_many(summary):
        features = {node.name: summary.counts[node.name] + 1 for node in summary.network.features}
        return NetworkPosterior(summary.network, {**summary.counts, **features})

    plant(Fit, "summary", then(one_too_many))
    assert_caught(check("aode"), "means of")


def one_sided(right, posterior, rows, level, *rest, **keywords):
    return right(posterior, rows, 2 * level - 1, *rest, **keywords)


ENDS_SWAPPED = intervals, "class_intervals", then(lambda ends: ends[::-1])


@pytest.mark.parametrize(
    ("model", "edit"),
    [
        ("naive", (intervals, "class_intervals", one_sided)),
        ("naive", (evidence.WithSoftEvidence, "draw", then(lambda x: replace(x, factors=())))),
        ("enumerated", ENDS_SWAPPED),
        ("tan", (dirichlet, "draw", lambda right, weights, *rest: right(10 * weights, *rest))),
        *(
            pytest.param(*slow, marks=pytest.mark.slow)
            for slow in [
                ("averaged", (AveragedPosterior, "draw", lambda _, p, rng: p.with_arcs.draw(rng))),
                ("aode", (ModelAverage, "draw", lambda _, posterior, rng: posterior)),
                ("mixed", ENDS_SWAPPED),
            ]
        ),
    ],
)
def test_a_planted_bug_in_class_intervals_is_caught(model, edit, plant):
    plant(*edit)
    assert_caught(check(model, density_only=False, draws=100), "class intervals")


@pytest.mark.parametrize(
    "seed", [2, *(pytest.param(k, marks=pytest.mark.slow) for k in range(3, 9))]
)
@pytest.mark.parametrize("prior", ["k2", "bdeu:0.001"])
@pytest.mark.parametrize("scale", [1, 1e9, 1e15])
def test_right_answers_pass_at_sparse_priors_and_huge_counts(scale, prior, seed):
    table = pd.DataFrame({"x": list("uvuv"), "z": list("pqqr"), "same": "s", "class": list("aabb")})
    table["n"] = np.array([5, 1, 2, 0]) * scale
    posterior = fit(table, target="class", weight="n", prior=prior).posterior
    proven = ProvenPosterior(posterior.network, [posterior])
    coverage = network_answers(posterior, [proven], None, Settings(seed=seed))
    assert {"intervals", "odds ratios", "class intervals"} < {k for k in coverage if coverage[k]}
    assert [c for own in coverage.values() for c in own if c.verdict != "agree"] == []


@pytest.mark.parametrize("model", MODELS)
def test_the_scope_says_what_was_checked_without_draws(model):
    result = check(model, prior="bdeu:0.01", seed=3)
    result.assert_agrees()
    checked, unchecked = result.scope.split("not checked: ")
    assert all(
        word in checked for word in ("intervals", "queries", "soft evidence", "explanations")
    )
    assert ("odds ratios" in checked) == (model != "enumerated")
    assert unchecked == "class intervals, decisions under a loss"


def test_the_scope_of_an_approximate_fit():
    scope = check("enumerated", method="em").scope
    assert scope.startswith("the likelihood only")
    assert scope.endswith("not checked: the fit, and every answer from it")


def test_an_odds_ratio_does_not_stop_where_a_probability_underflows():
    # For Beta(a, 1), P(p < x) = x^a; so the median's log is log(1/2) / a, far below log(1e-300).
    median = OddsRatio.of(np.array([[0.00095, 1], [1e9, 1e9]])).median
    assert np.log(median) == pytest.approx(np.log(0.5) / 0.00095, rel=1e-3)


def check_days(**options):
    return hmm.validate(DAYS, symbol="mood", density_only=True, **options)


def forecast(shift=-1, first_step=1, transposed=False):
    """Return a forecast that is right with the defaults."""

    def planted(_, chain, data, steps=1):
        last = chain.filter(data)[np.roll(Sequences.of(data).first, shift)]
        matrix = chain.transition.T if transposed else chain.transition
        powers = [np.linalg.matrix_power(matrix, first_step + k) for k in range(steps)]
        states = np.stack([last @ power for power in powers], axis=1)
        return states, states @ chain.emission

    return planted


MARKOV_BUGS = {
    "filtered for smoothed": ("smoothed", HiddenMarkov, "smooth", lambda _, m, x: m.filter(x)),
    "smoothed for filtered": ("filtered", HiddenMarkov, "filter", lambda _, m, x: m.smooth(x)),
    "a transposed backward pass": (
        "smoothed",
        recursions,
        "backward",
        lambda right, transition, *rest: right(transition.T.copy(), *rest),
    ),
    "each step's likeliest state": (
        "best path",
        HiddenMarkov,
        "best_path",
        lambda _, chain, data: chain.smooth(data).argmax(axis=1),
    ),
    "a forecast one step short": ("forecast", HiddenMarkov, "forecast", forecast(first_step=0)),
    "a transposed forecast": ("forecast", HiddenMarkov, "forecast", forecast(transposed=True)),
    "a forecast from the first step": ("forecast", HiddenMarkov, "forecast", forecast(shift=0)),
    "means with a count too many": (
        "filtered",
        markov,
        "at_means",
        lambda right, weights: right({name: table + 1 for name, table in weights.items()}),
    ),
    "swapped ends": ("intervals of", *SWAPPED),
}


@pytest.mark.parametrize("bug", MARKOV_BUGS)
def test_a_planted_bug_in_a_markov_models_answers_is_caught(bug, plant):
    name, *edit = MARKOV_BUGS[bug]
    plant(*edit)
    assert_caught(check_days(state="sky"), name)


def test_decoding_is_checked_where_the_states_are_hidden(monkeypatch):
    result = check_days(states=2)
    result.assert_agrees()
    assert result.scope.endswith("forecasts; not checked: the tables that Baum-Welch fits")
    viterbi = recursions.viterbi
    monkeypatch.setattr(recursions, "viterbi", lambda s, t, *rest: viterbi(s, t.T.copy(), *rest))
    assert_caught(check_days(states=2), "best path")


def check_rules(noise=0.2):
    return hypotheses.validate(SMALL, target="class", noise=noise, prior="occam", density_only=True)


def fewest_errors(_, belief):
    return [belief.space.names[k] for k in np.flatnonzero(belief.errors == belief.errors.min())]


@pytest.mark.parametrize(
    ("name", "member", "wrong"),
    [
        ("MAP", "map", lambda _, belief: belief.ml),
        ("ML", "ml", lambda _, belief: belief.map),
        ("version space", "version_space", fewest_errors),
        ("description lengths", "description_lengths", then(lambda bits: bits * math.log(2))),
    ],
)
def test_a_planted_bug_in_what_is_said_of_hypotheses_is_caught(name, member, wrong, plant):
    plant(HypothesisPosterior, member, wrong)
    assert_caught(check_rules(noise=0.4), name)


@pytest.mark.parametrize("noise", [0.2, 0.5, 0.9])
def test_the_scope_of_hypotheses(noise):
    result = check_rules(noise)
    result.assert_agrees()
    assert ("not checked: the errors and the version space" in result.scope) == (noise == 0.5)
    assert result.scope.endswith("the MDL tree and the PAC figures were not checked")

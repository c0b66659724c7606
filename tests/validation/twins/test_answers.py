"""What is printed under `agree` is checked: each test plants a bug in a closed form's source."""

import inspect
import textwrap

import numpy as np
import pandas as pd
import pytest

from analytic import AveragedPosterior, NetworkPosterior
from analytic.concepts import HypothesisPosterior
from analytic.markov import HiddenMarkov, recursions
from analytic.markov import posterior as markov
from analytic.networks import evidence, intervals
from analytic.networks.model_average import ModelAverage
from analytic.networks.structures import aode
from analytic.numerics import intervals as numerics
from analytic.numerics.intervals import BetaMixture, OddsRatio
from support import TENNIS, frame_of, mixed_table
from twinbayes import fit, hmm, hypotheses, validate
from validation import Settings
from validation.twins.networks.answers import network_answers
from validation.twins.networks.proven import Proven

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
    """Replace some text in the source of a function, method or property."""

    def edit(function, right, wrong):
        function = getattr(function, "fget", function)
        function = getattr(function, "__func__", function)
        lines = textwrap.dedent(inspect.getsource(function)).splitlines()
        source = "\n".join(line for line in lines if not line.startswith("@"))
        assert right in source
        scope = dict(function.__globals__)
        exec(source.replace(right, wrong), scope)
        monkeypatch.setattr(function, "__code__", scope[function.__name__].__code__)

    return edit


def check(model, **options):
    table, chosen = MODELS[model]
    return validate(table, target="class", **{"density_only": True} | chosen | options)


def assert_caught(result, name):
    assert result.verdict == "disagree"
    assert name in result.reason.partition(": ")[0]


SWAPPED = "*map(self.quantile, tails(level))", "*map(self.quantile, tails(level)[::-1])"
SOFT_DROPPED = evidence.WithSoftEvidence.log_marginal, "*self.factors,", "*self.factors[1:],"
NETWORK_BUGS = {
    "one-sided tails": (
        "naive",
        "intervals of",
        numerics.tails,
        "1 - level, 1 + level",
        "2 - 2 * level, 2 * level",
    ),
    "swapped ends": ("tan", "intervals of", BetaMixture.summary, *SWAPPED),
    "the level ignored": ("enumerated", "intervals of", BetaMixture.summary, "(level)", "(0.95)"),
    "the total for the rest": (
        "naive",
        "means of",
        BetaMixture.of,
        "dirichlet.rest(weights)",
        "dirichlet.rest(weights) + weights",
    ),
    "a mixture's quantiles averaged": (
        "averaged",
        "intervals of",
        numerics._bisect,
        "range(30",
        "range(0",
    ),
    "the shares swapped": (
        "averaged",
        "means of",
        intervals.components,
        "get(name, 1.0)",
        "get(name, 1.0); kept = 1 - kept",
    ),
    "equal shares": (
        "enumerated",
        "means of",
        intervals.cell_posteriors,
        "np.array(shares)",
        "np.full(len(shares), 1 / len(shares))",
    ),
    "a leaf's first row": ("mixed", "interval of", intervals.leaf_quantiles, "min(row,", "min(0,"),
    "a leaf's likeliest part": (
        "mixed, averaged",
        "interval of",
        intervals.leaf_quantiles,
        "(shares, [",
        "(np.round(shares), [",
    ),
    "a word's rest short by one": (
        "mixed",
        "of words",
        intervals.telling_words,
        "dirichlet.rest(weights))",
        "dirichlet.rest(weights) - 1)",
    ),
    "an inverted odds ratio": (
        "naive",
        "odds ratio",
        intervals.odds_ratio,
        "[[row, 0]]",
        "[[0, row]]",
    ),
    "a risk ratio": (
        "aode",
        "odds ratio",
        numerics._logit_quantiles,
        " - _log_quantiles(b, a, 1 - _GRID)",
        "",
    ),
    "an odds ratio without its arc": (
        "averaged",
        "odds ratio",
        intervals.odds_ratio,
        "np.array(share)",
        "np.array(1.0)",
    ),
    "a dropped term of its variance": (
        "averaged",
        "variance of the log odds",
        OddsRatio.of,
        " + (1 - share) * mean**2",
        "",
    ),
    "the least probable structure": (
        "averaged",
        "MAP features",
        AveragedPosterior.map_features,
        "kept > dropped",
        "kept < dropped",
    ),
    "soft evidence not logged": (
        "tan",
        "query",
        evidence.soft_factor,
        "log(likelihoods)",
        "likelihoods",
    ),
    "a soft factor dropped": ("enumerated", "soft evidence", *SOFT_DROPPED),
    "soft evidence lost in a mixture": (
        "aode",
        "query",
        ModelAverage.log_marginal,
        "case, soft)",
        "case)",
    ),
    "a query normalised by row": ("naive", "query", evidence.conditional, "logs.ravel()", "logs"),
    "a query's axes in another order": (
        "tan",
        "query",
        evidence.conditional,
        "logs.ravel()",
        "logs.T.ravel()",
    ),
    "an explanation one step late": (
        "averaged",
        "explanation",
        evidence.RunningJoints.of,
        "columns[:k]",
        "columns[: k + 1]",
    ),
    "an explanation's last soft step": (
        "mixed",
        "explanation",
        evidence.RunningJoints.of,
        "soft[: k + 1]",
        "soft[:k]",
    ),
    "inverted likelihood ratios": (
        "aode",
        "explanation",
        evidence.RunningOdds.ratios,
        "np.diff",
        "-np.diff",
    ),
}


@pytest.mark.parametrize("bug", NETWORK_BUGS)
def test_a_planted_bug_in_a_networks_answers_is_caught_without_draws(bug, plant):
    model, name, *edit = NETWORK_BUGS[bug]
    plant(*edit)
    assert_caught(check(model), name)


def test_a_wrong_summary_of_aode_is_caught(plant):
    plant(aode.summarise, "member.counts[node.name]", "member.counts[node.name] + 1")
    assert_caught(check("aode"), "means of")


@pytest.mark.parametrize(
    ("model", "edit"),
    [
        ("naive", (intervals.class_intervals, "tails(level),", "np.array([1 - level, level]),")),
        ("naive", (evidence.WithSoftEvidence.draw, "self.factors", "()")),
        ("enumerated", (intervals.class_intervals, "drawn, levels", "drawn, levels[::-1]")),
        ("tan", (NetworkPosterior.draw, "dirichlet.draw(w,", "dirichlet.draw(10 * w,")),
        *(
            pytest.param(*slow, marks=pytest.mark.slow)
            for slow in [
                ("averaged", (AveragedPosterior.draw, "< probability", "< 1")),
                ("aode", (intervals.class_intervals, "posterior.draw(rng)", "posterior")),
                ("mixed", (intervals.class_intervals, "drawn, levels", "drawn, levels[::-1]")),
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
    proven = Proven.of(posterior.network, posterior)
    coverage = network_answers(posterior, [proven], None, Settings(seed=seed))
    assert {"intervals", "odds ratios", "class intervals"} < set(coverage.checked)
    assert [c for c in coverage.checks if c.verdict != "agree"] == []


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


MARKOV_BUGS = {
    "filtered for smoothed": ("smoothed", HiddenMarkov.smooth, ".smoothed", ".filtered"),
    "smoothed for filtered": (
        "filtered",
        HiddenMarkov.filter,
        "data).possible().filtered",
        "data, smooth=True).smoothed",
    ),
    "a transposed backward pass": (
        "smoothed",
        HiddenMarkov._passes,
        "(self.transition,",
        "(self.transition.T.copy(),",
    ),
    "each step's likeliest state": (
        "best path",
        HiddenMarkov.best_path,
        "return path",
        "return self.smooth(data).argmax(axis=1)",
    ),
    "a forecast one step short": ("forecast", HiddenMarkov.forecast, "ahead[1:]", "ahead[:-1]"),
    "a transposed forecast": (
        "forecast",
        HiddenMarkov.forecast,
        "@ self.transition",
        "@ self.transition.T",
    ),
    "a forecast from the first step": (
        "forecast",
        HiddenMarkov.forecast,
        "np.roll(seen.first, -1)",
        "seen.first",
    ),
    "means with a count too many": ("filtered", markov.at_means, "mean(table)", "mean(table + 1)"),
    "swapped ends": ("intervals of", BetaMixture.summary, *SWAPPED),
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


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("MAP", (HypothesisPosterior.map, "mixture.log_weights", "log_likelihoods")),
        ("ML", (HypothesisPosterior.ml, "log_likelihoods", "mixture.log_weights")),
        ("version space", (HypothesisPosterior.version_space, "== 0", "== self.errors.min()")),
        ("description lengths", (HypothesisPosterior.description_lengths, " / math.log(2)", "")),
    ],
)
def test_a_planted_bug_in_what_is_said_of_hypotheses_is_caught(name, edit, plant):
    plant(*edit)
    assert_caught(check_rules(noise=0.4), name)


@pytest.mark.parametrize("noise", [0.2, 0.5, 0.9])
def test_the_scope_of_hypotheses(noise):
    result = check_rules(noise)
    result.assert_agrees()
    assert ("not checked: the errors and the version space" in result.scope) == (noise == 0.5)
    assert result.scope.endswith("the MDL tree and the PAC figures were not checked")

"""The verdicts of `verify_sampler` on right and wrong samplers and steps."""

import json
from functools import partial

import numpy as np
import pymc as pm
import pytest
import sampler_cases as cases
from matplotlib.figure import Figure
from sampler_cases import PUBLISHED_BUGS, RIGHT, a_mean, coin, mean_step, of_coin, of_mean
from scipy import stats

from twinbayes import InputError, verify_sampler
from validation.output.plotting import plots
from validation.studies.calibration.of_sampler import polynomials

slow = pytest.mark.slow
check = partial(verify_sampler, workers=1)
QUICK = ("autocorrelation 0.9, 100 draws", "a discrete model", "a systematic-scan Gibbs step")


@pytest.mark.parametrize("name", [pytest.param(n, marks=[] if n in QUICK else slow) for n in RIGHT])
def test_right_code_agrees(name):
    model, keywords = RIGHT[name]
    result = check(model(), **keywords)
    result.assert_agrees()
    assert (result.facts["simulations"], result.counterexample) == (1000, None)
    # With 1,000 simulations, 3.72 standard errors alone are 0.118 sd.
    assert 0.118 < result.resolution <= 0.25


@pytest.mark.parametrize("name", PUBLISHED_BUGS)
def test_published_bugs_disagree_early(name):
    model, keywords = PUBLISHED_BUGS[name]
    result = check(model(), **keywords)
    assert (result.verdict, result.facts["simulations"] < 500) == ("disagree", True)
    assert result.reason.startswith(result.ranks[0].name)
    if "20 rows" in name:
        assert result.reason.startswith("log likelihood of y[0]: the draws are too low")


@pytest.mark.parametrize(
    ("keywords", "name", "finding"),
    [
        ({"sampler": partial(of_mean, shift=0.5)}, "mu", "the draws are too high"),
        ({"sampler": partial(of_mean, shift=-0.5)}, "mu", "the draws are too low"),
        ({"sampler": partial(of_mean, stretch=2)}, "log density", "the draws are too low"),
        ({"step": partial(mean_step, shift=-0.7)}, "mu", "move it down"),
        ({"step": partial(mean_step, stretch=4)}, "log likelihood", "move it down"),
        ({"step": partial(mean_step, stretch=0.1)}, "mu", "narrow its spread"),
    ],
)
def test_the_finding_has_the_direction_of_the_error(keywords, name, finding):
    result = check(a_mean(), **keywords)
    (found,) = [each for each in result.checks if each.name == name]
    assert (found.verdict, finding in found.detail) == ("disagree", True)


@slow
@pytest.mark.parametrize("error", [{"shift": 0.3}, {"stretch": 1.3}, {"stretch": 0.7}])
def test_errors_just_beyond_the_margin_are_caught(error):
    assert check(a_mean(), partial(of_mean, **error)).verdict == "disagree"
    assert check(a_mean(), partial(of_mean, rho=0.9, **error)).verdict == "disagree"
    assert check(a_mean(), step=partial(mean_step, **error)).verdict == "disagree"


def test_a_biased_step_is_caught_when_the_posteriors_differ_widely_in_scale():
    result = check(cases.any_scale(), step=partial(cases.within_gibbs, shift=0.4))
    assert result.reason.startswith("mu: the steps move it up")


@slow
def test_a_wrong_shape_and_wrong_weights_are_caught():
    assert check(a_mean(), cases.skewed).verdict == "disagree"
    flat = partial(cases.of_rates, weights=np.ones(3))
    assert check(cases.three_rates(), flat).verdict == "disagree"


def test_the_estimates_of_the_polynomials_are_legendres():
    x = np.linspace(-1, 1, 7)
    assert polynomials([x] * 4) == pytest.approx(np.polynomial.legendre.legvander(x, 4).T[1:])


def test_few_simulations_agree_only_within_a_wide_margin():
    result = check(coin(), of_coin, simulations=100)
    assert (result.verdict, "simulations, or a wider margin" in result.reason) == (
        "inconclusive",
        True,
    )
    assert check(coin(), of_coin, simulations=100, margin=1.5).verdict == "agree"
    assert check(coin(), of_coin, simulations=1).verdict == "inconclusive"
    assert check(coin(), of_coin, density_only=True).verdict == "inconclusive"


@pytest.mark.parametrize("rho", [1.0, pytest.param(0.99, marks=slow)])
def test_a_right_chain_that_does_not_mix_is_neither_passed_nor_convicted(rho):
    result = check(a_mean(), partial(of_mean, rho=rho), simulations=300 if rho == 1 else 1000)
    assert (result.verdict, result.reason.endswith("Try longer chains.")) == ("inconclusive", True)


def test_a_constant_disagrees_and_too_few_draws_decide_nothing():
    assert check(coin(), lambda data, rng: {"p": np.full(50, 0.4)}).verdict == "disagree"
    for count in (0, 1, 7):
        result = check(a_mean(), lambda data, rng, count=count: {"mu": np.zeros(count)})
        assert (result.verdict, f"returned {count} draws" in result.reason) == (
            "inconclusive",
            True,
        )


def only_a(state, data, rng):
    return {**cases.gibbs(dict(state), data, rng), "b": state["b"]}


def creeping(state, data, rng):
    """Wrong, since b wanders off in the end, but too slowly to be seen."""
    return {"a": cases.gibbs(dict(state), data, rng)["a"], "b": state["b"] + rng.normal(0, 1e-3)}


@pytest.mark.parametrize(
    ("step", "says"),
    [
        (lambda state, data, rng: state, "never moves a and 1 more"),
        (only_a, "never moves b"),
        (creeping, "too short a way in b"),
    ],
)
def test_a_step_must_move_every_variable(step, says):
    result = check(cases.a_sum(), step=step, simulations=100, margin=5)
    assert (result.verdict, says in result.reason) == ("inconclusive", True), result.reason


@slow
@pytest.mark.parametrize(
    ("stride", "jacobian", "verdict"),
    [(0.03, 0, "inconclusive"), (0.06, 0, "inconclusive"), (0.8, 0, "disagree"), (0.8, 1, "agree")],
)
def test_short_strides_cannot_pass_a_missing_jacobian(stride, jacobian, verdict):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])

    def step(state, data, rng):
        rate, move = state["rate"], rng.normal(0, stride)
        gain = (1 + jacobian + data["y"].sum()) * move - 3.5 * rate * np.expm1(move)
        return {"rate": rate * np.exp(move) if np.log(rng.random()) < gain else rate}

    assert check(model, step=step).verdict == verdict


def test_a_few_wild_draws_do_not_pass():
    def sampler(data, rng):
        return {"mu": of_mean(data, rng)["mu"] + 1000 * (rng.random(100) < 0.01)}

    result = check(a_mean(), sampler, simulations=200, margin=1)
    assert (result.verdict, result.reason.split(":")[0]) == ("inconclusive", "outliers")


@slow
def test_a_rare_value_must_be_drawn():
    with pm.Model() as model:
        pm.Normal("y", pm.Bernoulli("z", 0.02), observed=0.0)

    def sampler(data, rng):
        return {"z": rng.random(100) < 1 / (1 + 49 * np.exp(0.5 - data["y"]))}

    check(model, sampler).assert_agrees()
    assert "draws of z never vary" in check(model, lambda *_: {"z": np.zeros(100)}).reason


@slow
def test_a_step_that_only_goes_round_is_right():
    with pm.Model() as model:
        pm.Bernoulli("y", 0.5 + 0 * pm.DiscreteUniform("k", 0, 9), observed=1)
    check(model, step=lambda state, data, rng: {"k": (state["k"] + 1) % 10}).assert_agrees()


@slow
def test_a_step_that_has_not_gone_round_yet_is_not_convicted():
    with pm.Model() as model:
        pm.Normal("y", 0 * pm.Uniform("u"), observed=0.0)
    result = check(model, step=lambda state, data, rng: {"u": (state["u"] + 0.013) % 1})
    assert result.reason == "movement: most chains go the same way in u. Try more steps."


def test_code_that_changes_its_arguments_is_judged_by_what_it_was_given():
    def zeroing(sample):
        def changed(*arguments):
            returned = sample(*arguments)
            arguments[-2]["y"][:] = 0
            return returned

        return changed

    few = partial(check, a_mean(), simulations=30)
    assert few(zeroing(of_mean)).checks == few(of_mean).checks
    assert few(step=zeroing(mean_step)).checks == few(step=mean_step).checks


def test_a_sampler_that_raises_is_reported_with_a_call_that_repeats():
    def brittle(data, rng):
        if data["x"] == 3 and rng.random() < 0.5:
            raise ZeroDivisionError("no failures")
        return of_coin(data, rng)

    result = check(coin(), brittle)
    assert (result.verdict, result.counterexample) == ("disagree", {"x": 3})
    assert "ZeroDivisionError: no failures (in brittle" in result.reason
    document = json.loads(json.dumps(result.to_dict()))
    assert document["counterexample"] == {"x": 3}
    with pytest.raises(ZeroDivisionError):
        brittle(result.counterexample, np.random.default_rng(document["failure"]["seed"]))


def test_an_error_inside_a_library_is_placed_in_the_users_function():
    def mine(data, rng):
        return {"p": stats.beta(-1, 1).rvs(10, rng)}

    assert "(in mine, line " in check(coin(), mine).reason


def test_a_sampler_that_ignores_its_generator_gets_a_note():
    few = partial(check, coin(), simulations=3)
    (note,) = few(lambda data, rng: of_coin(data, np.random.default_rng(0))).notes
    assert note.startswith("the sampler never used rng")
    assert few(of_coin).notes == few(lambda data, rng: of_coin(data, *rng.spawn(1))).notes == ()


@pytest.mark.parametrize(
    ("value", "says"), [(np.nan, "NaN for p"), (1.2, "value 1.2 for p"), (np.inf, "value inf")]
)
def test_one_impossible_value_is_reported_with_its_data(value, says):
    def sampler(data, rng):
        return {"p": np.r_[of_coin(data, rng)["p"], value if data["x"] == 2 else 0.5]}

    def step(state, data, rng):
        return {"p": value} if data["x"] == 2 else cases.coin_step(state, data, rng)

    for result in (check(coin(), sampler), check(coin(), step=step)):
        assert (result.verdict, result.counterexample) == ("disagree", {"x": 2})
        assert says in result.reason


def test_a_discrete_variable_takes_whole_values():
    result = check(cases.three_rates(), step=lambda state, data, rng: {"k": 0.5})
    assert "impossible value 0.5 for k" in result.reason


@pytest.mark.parametrize(
    ("keywords", "says"),
    [
        ({"sampler": lambda *_: {"a": np.zeros(9)}}, "left out b"),
        ({"step": lambda *_: {"a": 0.0}}, "left out b"),
        ({"step": lambda *_: None}, "not NoneType"),
        ({"step": lambda *_: {"a": [0, 0], "b": 0}}, r"shape \(2,\), not \(\)"),
        ({"sampler": lambda *_: {"a": 0, "b": 0}}, r"shape \(\), not \(draws,\)"),
        ({"sampler": lambda *_: {"a": np.zeros(9), "b": np.zeros(8)}}, "numbers of draws"),
        ({"sampler": lambda *_: {"a": "x", "b": "y"}}, "not an array of numbers"),
        ({"step": lambda *_: {"a": 1j, "b": 0}}, "not an array of numbers"),
        ({"sampler": of_mean, "step": mean_step}, "not both"),
        ({"sampler": 3}, "must be a function"),
        ({"sampler": lambda data: data}, "function of data and rng"),
        ({"sampler": mean_step}, "a step is given as step="),
        ({"step": lambda data, rng: data}, "function of state, data and rng"),
        ({"sampler": lambda *_: dict.fromkeys("ab", np.zeros((4, 9)))}, "chains end to end"),
        ({"sampler": "nutpy"}, "did you mean 'nutpie'"),
        ({"sampler": of_mean, "steps": 5}, "only to a step"),
        ({"step": mean_step, "steps": 0}, "steps must be"),
        ({"simulations": 0.5}, "simulations must be"),
        ({"workers": 0}, "workers must be"),
        ({"simulation": 5}, "did you mean 'simulations'"),
    ],
)
def test_bad_input_is_refused(keywords, says):
    with pytest.raises(InputError, match=says):
        check(cases.a_sum(), **keywords)


def test_the_result_reports_progress_and_plots(tmp_path):
    seen = []
    result = check(coin(), partial(of_coin, extra=1), progress=lambda *step: seen.append(step))
    fractions = [fraction for stage, fraction in seen if stage == "Simulating"]
    assert fractions == sorted(set(fractions))
    assert fractions[-1] == result.facts["simulations"] / 1000
    curve = result.plot_calibration("p", ax=Figure().subplots()).lines[0].get_ydata()
    # Draws that are too high leave the truth with low ranks.
    assert curve[50] + 0.5 > plots.rank_band(result.facts["simulations"])[1][50]
    result.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "calibration plot of p" in page
    assert "1 observation of x, simulated anew each time" in page


def test_the_table_and_the_plots_go_by_parameter(tmp_path):
    with pm.Model(coords={"side": ["left", "right"]}) as model:
        pm.Normal("y", pm.Normal("mu", dims="side"), observed=[0.0, 0.0])

    def sampler(data, rng, shift=0.0):
        return {"mu": rng.normal(data["y"] / 2 + [0, shift], 0.5**0.5, (50, 2))}

    few = partial(check, model, simulations=60, margin=5)
    assert few(sampler).table()["verdict"].tolist() == ["agree", "agree"]
    result = few(partial(sampler, shift=3))
    verdicts = result.table()["verdict"].to_dict()
    assert verdicts == {"mu[left]": "inconclusive", "mu[right]": "disagree"}
    paths = result.write_plots(tmp_path, "svg", parameters="mu[right]", named=True)
    assert [path.name for path in paths] == ["calibration-mu-1.svg"]


def leaves_band(levels):
    low, high = plots.rank_band(len(levels))
    ecdf = np.searchsorted(np.sort(levels), plots.LEVELS, side="right") / len(levels)
    return np.any((ecdf < low) | (ecdf > high))


def test_the_band_holds_95_percent_of_uniform_samples():
    samples = np.random.default_rng(0).random((400, 1000))
    assert 0.02 < np.mean([*map(leaves_band, samples)]) < 0.08


@slow
def test_plotted_ranks_are_uniform_despite_autocorrelation():
    results = [check(a_mean(), partial(of_mean, rho=0.9), seed=seed) for seed in range(4)]
    pooled = [ranks.levels for result in results for ranks in result.ranks if ranks.name == "mu"]
    # Ranks among all of the draws would put about 17% in the outer tenth.
    assert np.mean(abs(np.concatenate(pooled) - 0.5) > 0.45) == pytest.approx(0.1, abs=0.02)

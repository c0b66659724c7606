"""What `derive` and its command give a user."""

import json
import re
from functools import cache

import numpy as np
import pymc as pm
import pytest
import textbook
from numpy.testing import assert_allclose
from scipy import stats

from analytic.distributions.closed_form import ClosedForm
from support import COMMAND, run_process
from twinbayes import InputError, derive

HOSTILE = r"<b>$a_1$ \end{x}"
MODEL_FILE = """
import pymc as pm

def build():
    with pm.Model() as built:
        pm.Poisson("calls", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
    return built

calls = build()
"""


@cache
def towns():
    with pm.Model(coords={"town": ["Leeds", HOSTILE]}) as model:
        p = pm.Beta("p", 1, 1, dims="town")
        pm.Deterministic("odds", p / (1 - p))
        pm.Binomial("y", 10, p, observed=[3, 8])
    return derive(model)


@cache
def thinned():
    with pm.Model() as model:
        pm.Binomial("seen", pm.Poisson("n", 20), pm.Beta("p", 3, 7), observed=5)
    return derive(model)


def test_a_counts_conditional_is_a_table():
    found, n = thinned().conditional("n", {"p": 0.3}), np.arange(60)
    assert_allclose(found.pmf(n), stats.poisson.pmf(n - 5, 14), atol=1e-12)


def test_the_text_uses_the_models_names_and_coords():
    text = str(towns())
    assert "p[Leeds] ~ beta(alpha=4, beta=8)" in text
    assert f"{stats.beta.ppf(0.975, 4, 8):.6g}" in text
    assert f"{-2 * np.log(11):.10f}" in text


def test_a_users_text_stays_text_in_formulas():
    html, latex = towns()._repr_html_(), towns()._repr_latex_()
    assert "<math>" in html
    assert "&lt;b&gt;" in html
    assert "<b>" not in html
    assert r"\operatorname{Beta}(\text{alpha} = 4" in latex
    assert (latex.count(r"\end"), latex.count("$") - latex.count(r"\$")) == (1, 4)


def test_draws_are_seeded_and_include_deterministics():
    draws = towns().sample(2000, seed=3)
    assert_allclose(draws["odds"], draws["p"] / (1 - draws["p"]))
    assert stats.kstest(draws["p"][:, 1], stats.beta(9, 3).cdf).pvalue > 1e-4
    assert np.array_equal(draws["p"], towns().sample(2000, seed=3)["p"])
    assert towns().marginals["odds"].mean() == pytest.approx([4 / 7, 9 / 2], 1e-4)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: derive("model.py"), "must be a PyMC model"),
        (lambda: derive(textbook.calls(), seed=1), "unknown option 'seed'"),
        (lambda: towns().sample(0), "whole number"),
        (lambda: derive(textbook.calls(), progress=True), "progress must be a function"),
        (lambda: towns().sample(True), "whole number"),
        (lambda: towns().sample(seed="a"), "seed must be"),
        (lambda: towns().marginals["p"].interval(95), "confidence must be from 0 to 1"),
        (lambda: towns().marginals["p"].ppf(2.5), "q must be from 0 to 1"),
        (lambda: towns().marginals["p"].ppf("a"), "not 'a'"),
        (lambda: towns().marginals["p"].cdf(None), "not None"),
        (lambda: towns().conditional(["p"], {}), "a variable's name"),
        (lambda: thinned().conditional("p", {"n": 10.5}), "must be whole numbers"),
        (lambda: thinned().conditional("p", {"n": 3}), "given values are impossible"),
        (lambda: thinned().conditional("n", {"p": 1.5}), "from 0 to 1, not 1.5"),
        (lambda: towns().sample(10**9), "past the limit"),
        (lambda: towns().conditional("q", {}), "unknown variable 'q'"),
        (lambda: towns().marginals["p"].cdf([1, 2, 3]), r"shape \(2,\)"),
    ],
)
def test_bad_input_is_refused(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_a_partial_result_says_what_is_known():
    with pm.Model() as model:
        pm.Poisson("calls", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
        beta = pm.Normal("beta", 0, tau=pm.Gamma("tau", 2, 2), shape=31)
        pm.Cauchy("y", np.tri(31) @ beta, 0.1, observed=np.arange(31) % 2)
    stages = []
    exact = derive(model, progress=lambda stage, _: stages.append(stage))
    assert (exact.method, list(exact.sample(5))) == ("partial", ["rate"])
    assert "gamma given the others" in str(exact)
    assert "31 continuous parameters" in exact.stopped[0]
    assert "Looking for conditionals of rate" in stages
    tau = exact.conditional("tau", {"rate": 1, "beta": np.r_[1, 2, 3, np.zeros(28)]})
    assert_allclose([tau.mean(), tau.var()], [17.5 / 9, 17.5 / 81], rtol=1e-9)
    with pytest.raises(InputError, match="needs a value for beta"):
        exact.conditional("tau", {"rate": 1})
    with pytest.raises(InputError, match="no distribution of a known family"):
        exact.conditional("beta", {"rate": 1, "tau": 1})


def test_the_command_prints_and_writes(cli, tmp_path):
    (tmp_path / "mine.py").write_text(MODEL_FILE)
    done = cli("derive", "mine.py", "--json", "out.json", "--report", "out.html")
    assert (done.code, "rate ~ gamma(shape=10, rate=3.5)" in done.out) == (0, True)
    rate = json.loads((tmp_path / "out.json").read_text())["variables"]["rate"]
    assert rate["parameters"] == pytest.approx({"shape": 10, "rate": 3.5})
    page = (tmp_path / "out.html").read_text()
    assert ("<math>" in page, "http" in page.replace("http-equiv", "")) == (True, False)


@pytest.mark.parametrize(
    ("text", "reference", "words"),
    [
        ("x = 1\n1 / 0\n", "mine.py", ("mine.py, line 2", "ZeroDivisionError")),
        ("x = 1\ndef (\n", "mine.py", ("mine.py, line 2", "SyntaxError")),
        ("def build():\n    return {}['k']\n", "mine.py:build", ("line 2", "KeyError")),
        ("x = 1\n", "mine.py", ("defines no model",)),
        ("x = 1\n", "mine.py:x", ("gives int",)),
        ("x = 1\n", "other.py", ("no such file",)),
        ("x = 1\n", "mine.txt", ("FILE.py",)),
        (MODEL_FILE + "again = build()\n", "mine.py", ("several models (calls, again)",)),
        (MODEL_FILE, "mine.py:biuld", ("did you mean 'build'",)),
    ],
)
def test_the_command_refuses_a_bad_file(cli, tmp_path, text, reference, words):
    (tmp_path / "mine.py").write_text(text)
    cli("derive", reference).assert_refused(*words)


@pytest.mark.slow
def test_the_command_works_beside_a_users_models_file(tmp_path):
    (tmp_path / "models.py").write_text(MODEL_FILE)
    (tmp_path / "mine.py").write_text("from models import build\n")
    done = run_process(*COMMAND, "derive", "mine.py:build", cwd=tmp_path)
    assert (done.returncode, "shape=10" in done.stdout) == (0, True), done.stderr


def test_a_marginal_that_two_integrated_numbers_leave_rough_says_so():
    with pm.Model() as model:
        a, b = pm.Logistic("a"), pm.Logistic("b")
        pm.Normal("y", pm.Normal("x", a + b, 1e-3, shape=2), 3, observed=[0, 1])
    exact = derive(model)
    assert "density of x are rough" in exact.notes[0]


def test_new_data_leave_an_earlier_result_as_it_was():
    with pm.Model() as model:
        y, shift = pm.Data("data", [3.0, 0, 6]), pm.Data("shift", 1.0)
        mu = pm.Flat("mu")
        pm.Normal("y", mu, pm.HalfNormal("sd", 5), observed=y)
        pm.Deterministic("shifted", mu + shift)
        pm.Normal("next", mu + shift, 1e-3)
        exact = derive(model)
        pm.set_data({"data": [30.0, 40, 50, 60], "shift": 100.0})
    draws = exact.sample(1000)
    assert np.median(draws["mu"]) == pytest.approx(3, abs=0.4)
    assert_allclose([draws["shifted"], draws["next"]] - draws["mu"], 1, atol=0.01)
    assert exact.conditional("mu", {"sd": 1}).mean() == pytest.approx(3)


@pytest.mark.parametrize("direction", [3.0, -2.5, 0.2])
def test_an_angle_is_on_one_turn_throughout(direction):
    with pm.Model() as model:
        pm.VonMises("angle", direction, 8)
    exact, x = derive(model), np.linspace(-np.pi, np.pi, 200_001)
    angle, middles = exact.marginals["angle"], (x[1:] + x[:-1]) / 2
    masses = np.exp(8 * np.cos(middles - direction))
    masses /= masses.sum()
    mean = masses @ middles
    assert_allclose([angle.mean(), angle.var()], [mean, masses @ (middles - mean) ** 2], 1e-7)
    assert_allclose(angle.cdf(x[1::20_000]), np.cumsum(masses)[::20_000], atol=1e-8)
    assert_allclose(np.interp(angle.ppf([0.1, 0.9]), x[1:], np.cumsum(masses)), [0.1, 0.9], 1e-6)
    assert stats.kstest(exact.sample(1000)["angle"], angle.cdf).pvalue > 1e-4
    assert any("seam" in note for note in exact.notes) == (direction != 0.2)


def test_a_narrow_support_is_found_or_asked_for():
    def model(highest, initval=None):
        with pm.Model() as built:
            x = pm.Normal("x", 0, 10, initval=initval)
            pm.Uniform("y", x - 0.5, x + 0.5, observed=[3.1, highest])
        return built

    found, right = derive(model(4.09)).marginals["x"], stats.truncnorm(0.359, 0.36, 0, 10)
    assert_allclose(found.cdf([3.591, 3.597]), right.cdf([3.591, 3.597]), rtol=1e-8)
    with pytest.raises(InputError, match="initval"):
        derive(model(4.1 - 1e-7))
    found = derive(model(4.1 - 1e-7, initval=3.6 - 5e-8)).marginals["x"]
    assert found.mean() == pytest.approx(3.6 - 5e-8, abs=1e-10)


def test_a_deterministic_keeps_its_dims():
    with pm.Model(coords={"group": ["a", "b"]}) as model:
        theta = pm.Deterministic("theta", 2 * pm.Normal("z", dims="group"), dims="group")
        pm.Normal("y", theta, 1, observed=[1, 2.0])
    exact = derive(model)
    assert re.search(r"theta\[b\] +1.6 ", str(exact))
    assert "theta[a]" in exact._repr_html_()


def test_a_hierarchical_model_gets_formulas_for_its_conditionals():
    with pm.Model() as model:
        rates = pm.Gamma("rate", pm.HalfNormal(HOSTILE, 3), 2, shape=2)
        pm.Poisson("y", rates * [1.5, 4], observed=[3, 0])
    exact = derive(model)
    assert f"rate[0] | {HOSTILE} ~ gamma(shape={HOSTILE} + 3, rate=3.5)" in str(exact)
    assert f"rate[1] | {HOSTILE} ~ gamma(shape={HOSTILE}, rate=6)" in str(exact)
    assert ("<b>" in exact._repr_html_(), exact._repr_latex_().count(r"\end")) == (False, 1)


def test_a_long_table_is_abridged_around_its_mode():
    with pm.Model() as model:
        pm.Binomial("k", 100, 0.5)
    line, masses = str(derive(model)).splitlines()[2], stats.binom.pmf([49, 50], 100, 0.5)
    assert ("49, 50, 51" in line, f"{masses[0]:.4g}, {masses[1]:.4g}," in line) == (True, True)
    assert len(line) < 125


def test_a_mean_of_zero_is_written_as_zero():
    narrow = ClosedForm("normal", {"mean": np.array(-3.3e-16), "sd": np.array(1e-5)}, lambda: None)
    assert narrow.text("x") == "x ~ normal(mean=0, sd=1e-05)"
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu", initval=0.7), pm.HalfFlat("sd"), observed=[-3, 0.1, 0.2, 2.7])
    assert re.search(r"mu +0 +infinite", str(derive(model)))

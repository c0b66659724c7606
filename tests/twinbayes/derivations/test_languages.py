"""The same models give the same answers in every language. The references are by quadrature."""

import json
import pickle
import re
import shutil
import sys

import languages
import numpy as np
import pytest
from scipy import stats

from support import ROOT, installed, run_process, wheel
from twinbayes import InputError, check, derive, verify, verify_draws, verify_formula
from twinbayes.derivations import languages as adapters

SLOW = pytest.mark.slow
LANGUAGES = ["Python", "NumPyro", "Stan"]
EXAMPLES = ROOT / "examples/languages"
RIGHT, EVIDENCE = stats.gamma(10, scale=1 / 3.5), -7.691347778
each_language = pytest.mark.parametrize("language", LANGUAGES)


@each_language
def test_gamma_poisson_is_derived_and_a_slip_is_named(language):
    model = languages.calls(language)
    exact = derive(model)
    assert "rate ~ gamma(shape=10, rate=3.5)" in str(exact)
    assert exact.log_evidence == pytest.approx(EVIDENCE, abs=1e-9)
    assert any("drops constants" in note for note in exact.notes) == (language == "Stan")

    right = verify(model, {"rate": RIGHT}, density_only=language == "NumPyro")
    assert right.verdict == "agree"
    assert f"({language})" in str(right)
    assert "PyMC" not in str(right)
    wrong = verify(model, {"rate": stats.gamma(9, scale=1 / 3.5)}, density_only=True)
    assert wrong.verdict == "disagree"
    assert "shape is 10, not 9" in wrong.reason


@SLOW
@each_language
def test_mesquite(language):
    exact = derive(languages.mesquite(language))
    assert exact.method == "exact"
    beta, sigma = exact.marginals["beta"], exact.marginals["sigma"]
    found = beta.mean()[0], beta.std()[0], sigma.mean(), exact.log_evidence
    assert found == pytest.approx((5.35147009, 0.17744031, 0.34058097, -20.52623413), abs=1e-8)
    assert not any("drops constants" in note for note in exact.notes)


@SLOW
@each_language
def test_eight_schools(language):
    exact = derive(languages.schools(language))
    means = [np.ravel(exact.marginals[name].mean())[0] for name in ("mu", "tau", "theta")]
    assert means == pytest.approx([4.396821, 3.597705, 6.211884], abs=1e-6)
    assert exact.log_evidence == pytest.approx(-31.31134735, abs=1e-8)


@SLOW
@each_language
def test_pumps(language):
    exact = derive(languages.pumps(language))
    means = [np.ravel(exact.marginals[name].mean())[-1] for name in ("alpha", "beta", "theta")]
    expected = [0.69716864, 0.92680705, 1.98983491, -36.57769499]
    assert [*means, exact.log_evidence] == pytest.approx(expected, abs=1e-8)


@SLOW
@pytest.mark.parametrize(("language", "package"), [("NumPyro", "jax"), ("Stan", "httpstan")])
def test_the_languages_own_sampler_is_checked_and_named(language, package, tmp_path):
    result = verify(languages.schools(language))
    assert (result.verdict, result.title.split("'")[0]) == ("agree", language)
    assert {"divergences", "tree depth", "E-BFMI"} <= {each.name for each in result.checks}
    assert package in result.versions
    # A plot of two of the schools takes millions of points, which unoptimised C++ is too slow for.
    verify(languages.calls(language)).write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert f"{language}'s own sampler" in page
    assert "PyMC" not in page


@SLOW
@each_language
def test_statements_and_given_draws(language):
    model, exactly = languages.calls(language), {"density_only": True}
    assert verify(model, log_evidence=EVIDENCE, digits=9, **exactly).verdict == "agree"
    assert verify(model, log_evidence=EVIDENCE + np.log(720), **exactly).verdict == "disagree"
    for shape, verdict in ((10, "agree"), (9, "disagree")):
        law = stats.gamma(shape, scale=1 / 3.5)
        joint, conditionals = (
            lambda v, law=law: law.logpdf(v["rate"]),
            {"rate": lambda _, law=law: law},
        )
        assert verify(model, log_density=joint, **exactly).verdict == verdict
        assert verify(model, conditionals=conditionals, **exactly).verdict == verdict
        draws = {"rate": law.rvs((4, 1000), random_state=0)}
        assert verify_draws(draws, model=model).verdict == verdict


@SLOW
@each_language
def test_a_formula_is_checked_over_cases(language):
    def build(y, a, b):
        return languages.calls(language, y, a, b)

    def right(y, a, b):
        return {"rate": stats.gamma(a + sum(y), scale=1 / (b + len(y)))}

    example = {"y": [3, 0, 5], "a": 2.0, "b": 1.0}
    assert verify_formula(build, right, example, cases=15).verdict == "agree"
    wrong = verify_formula(build, lambda y, a, b: right(y, a, 1 / b), example, cases=15)
    assert wrong.verdict == "disagree"
    assert wrong.counterexample["b"] != 1


@SLOW
def test_a_suite_takes_every_language(tmp_path):
    (tmp_path / "data.json").write_text((EXAMPLES / "calls.json").read_text())
    entry = '[[check]]\nmodel = {}\nclaim = "rate=gamma(shape={}, rate=3.5)"\n'
    models = [json.dumps(str(EXAMPLES / f"calls_{name}.py")) for name in ("function", "numpyro")]
    models.append(json.dumps(str(languages.CALLS)) + '\ndata = "data.json"')
    text = "".join(entry.format(*pair) for pair in zip(models, (10, 9, 10), strict=True))
    (tmp_path / "suite.toml").write_text("[defaults]\ndensity_only = true\n" + text)
    outcomes = check(tmp_path / "suite.toml").outcomes
    assert [outcome.verdict for outcome in outcomes] == ["agree", "disagree", "agree"]


def test_the_commands_take_a_stan_program_and_its_data(cli, tmp_path):
    # A copy: an output is rehearsed in its folder, which other tests may be copying.
    given = languages.CALLS, "--data", shutil.copy(EXAMPLES / "calls.json", tmp_path)
    derived = cli("derive", *given)
    assert (derived.code, "gamma(shape=10, rate=3.5)" in derived.out) == (0, True)
    claim = "--claim", "rate=gamma(shape=10, rate=3)", "--density-only"
    refuted = cli("verify", *given, *claim)
    assert (refuted.code, "rate is 3.5, not 3 " in refuted.out) == (1, True)
    cli("derive", languages.CALLS).assert_refused("variable does not exist", "name=N")
    cli("derive", EXAMPLES / "calls_function.py", *given[1:]).assert_refused("for a Stan program")
    cli("derive", *given, "--json", given[2]).assert_refused("already an input")


def test_a_compile_error_is_in_stans_words(cli, tmp_path):
    (tmp_path / "slip.stan").write_text("parameters { real x; }\nmodel { x ~ normal(mu, 1); }")
    for command in ("derive", "verify"):
        cli(command, "slip.stan").assert_refused("'slip.stan', line 2", "not in scope")


@SLOW
def test_a_stan_model_can_be_pickled():
    model = pickle.loads(pickle.dumps(languages.calls("Stan")))
    assert verify(model, {"rate": RIGHT}, density_only=True).verdict == "agree"


@pytest.mark.parametrize(("language", "package"), [("NumPyro", "numpyro"), ("Stan", "httpstan")])
def test_a_missing_extra_names_the_command_that_installs_it(language, package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    make = adapters.from_stan if language == "Stan" else adapters.from_numpyro
    with pytest.raises(InputError, match=rf'pip install "twinbayes\[{language.lower()}\]"'):
        make(languages.CALLS)


def test_the_exports_load_no_language():
    code = (
        "import sys; from twinbayes import from_function, from_numpyro, from_stan, derive\n"
        "derive(from_function(lambda v: -v['x'] ** 2, {'x': 'real'}))\n"
        "print({'jax', 'numpyro', 'httpstan', 'pymc'} & set(sys.modules))"
    )
    assert run_process(sys.executable, "-c", code).stdout.strip() == "set()"


@SLOW
@pytest.mark.parametrize(
    ("extra", "maker"), [("stan", "from_stan"), ("numpyro", "from_numpyro"), ("", "from_function")]
)
def test_the_manuals_example_runs_from_a_wheel_with_its_extra_alone(extra, maker, tmp_path):
    blocks = re.findall(
        r"^```python\n(.*?)^```", (ROOT / "docs/languages.md").read_text(), re.M | re.S
    )
    (example,) = (block for block in blocks if maker in block)
    shutil.copytree(EXAMPLES, tmp_path / "examples/languages")
    home = installed(f"{wheel(tmp_path)}[{extra}]", tmp_path)
    finished = run_process(home / "bin/python", "-Ic", example, cwd=tmp_path)
    assert finished.returncode == 0, finished.stderr

"""The posterior as a formula, and claims in symbols."""

import sys
from functools import cache

import conjugate_pairs as pairs
import numpy as np
import pymc as pm
import pytest
import sympy as sp
from conjugate_pairs import PAIRS, built, data
from formulas import FORMULAS
from scipy import special, stats
from typesetting import needs_latex, typeset

from analytic.symbolic import normal
from support import run_process
from twinbayes import InputError, derive, from_function, verify, verify_sampler

QUICK = {"gamma_poisson", "beta_bernoulli", "dirichlet_categorical", "normal_normal"}


@cache
def derived(write, *arguments):
    return derive(built(write, *arguments))


def claimed(model, line):
    name = str(line).split()[0].removesuffix("^2").removeprefix("exp(").removesuffix(")")
    return verify(model, {name: line}, density_only=True)


def test_the_interface():
    exact = derived(pairs.gamma_poisson, False)
    formula = exact.formulas["rate"]
    assert str(formula) == "rate | y ~ gamma(shape=a + sum(y), rate=b + sum(t))"
    assert formula.parameters["shape"] == sp.Symbol("a") + sp.Function("sum")(sp.Symbol("y"))
    assert r"a + \sum_{i} {y}_{i}" in formula.latex()
    other = formula(a=1, b=2, y=[4, 0], t=[1, 3])
    assert (other.mean(), other.var()) == pytest.approx((5 / 6, 5 / 36))
    expected = stats.nbinom.logpmf(4, 1, 2 / 3) + stats.nbinom.logpmf(0, 5, 3 / 6)
    assert exact.evidence_formula(a=1, b=2, y=[4, 0], t=[1, 3]) == pytest.approx(expected)
    for values, words in [({"y": [1]}, "length"), ({"b": -0.1}, "rules out"), ({"q": 1}, "q")]:
        with pytest.raises(InputError, match=words):
            formula(**values)


@pytest.mark.parametrize("other", [False, True])
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n not in QUICK)) for n in PAIRS]
)
def test_each_pair_gives_its_textbook_update(name, other):
    write, update = PAIRS[name]
    exact = derived(write, other)
    (formula,) = exact.formulas.values()
    assert exact.evidence_formula() == pytest.approx(exact.log_evidence)
    for line in (update, formula):
        result = claimed(exact.target, line)
        result.assert_agrees()
        assert "equals the derived one" in result.checks[0].detail


NG_RATE = "b + sum((y - mean(y))^2) / 2 + k * n * (mean(y) - m)^2 / (2 * (k + n))"
PRECISION, LINEAR = "inv(L + X.T @ X)", "(L @ m + X.T @ y)"
RESIDUAL = f"b + m @ L @ m / 2 + sum(y^2) / 2 - {LINEAR} @ {PRECISION} @ {LINEAR} / 2"
TEXTBOOK = {
    (pairs.normal_gamma,): [
        f"tau | y ~ gamma(shape=a + n / 2, rate={NG_RATE})",
        "tau | mu, y ~ gamma(shape=a + n / 2 + 1 / 2, "
        "rate=b + k * (mu - m)^2 / 2 + sum((y - mu)^2) / 2)",
        "mu | tau, y ~ normal(mean=(k * m + sum(y)) / (k + n), sd=1 / sqrt(tau * (k + n)))",
        "mu | y ~ t(df=2 * a + n, loc=(k * m + sum(y)) / (k + n), "
        f"scale=sqrt(({NG_RATE}) / ((k + n) * (a + n / 2))))",
    ],
    (pairs.regression, True): [
        "beta | y ~ multivariate_normal(mean=inv(L + X.T @ X / sigma^2) @ "
        "(L @ m + X.T @ y / sigma^2), cov=inv(L + X.T @ X / sigma^2))"
    ],
    (pairs.regression, False): [
        f"v | y ~ inverse_gamma(shape=a + n / 2, scale={RESIDUAL})",
        f"beta | v, y ~ multivariate_normal(mean={PRECISION} @ {LINEAR}, cov=v * {PRECISION})",
    ],
    (pairs.network,): [
        "prior | c ~ dirichlet(alpha=a + count(c))",
        "table | c, x ~ dirichlet(alpha=a + count(c, x))",
        "p | c, w ~ beta(alpha=a + sum_by(w, c), beta=a + count(c) - sum_by(w, c))",
    ],
    (pairs.pumps,): [
        "theta | beta, alpha, y ~ gamma(shape=alpha + y, rate=beta + t)",
        "beta | alpha, theta ~ gamma(shape=c + alpha * n, rate=d + sum(theta))",
    ],
    (pairs.schools,): [
        "theta | mu, tau, y ~ normal(mean=(mu / tau^2 + y / sigma^2) / "
        "(1 / tau^2 + 1 / sigma^2), sd=1 / sqrt(1 / tau^2 + 1 / sigma^2))"
    ],
    (pairs.semi_conjugate,): [
        "tau | mu, y ~ gamma(shape=a + n / 2, rate=b + sum((y - mu)^2) / 2)",
        "mu | tau, y ~ normal(mean=(m / s^2 + tau * sum(y)) / (1 / s^2 + n * tau), "
        "sd=1 / sqrt(1 / s^2 + n * tau))",
    ],
    (pairs.groups,): [
        "mu | y ~ normal(mean=(m / s^2 + sum_by(y, g) / sigma^2) / (1 / s^2 + count(g) / sigma^2), "
        "sd=1 / sqrt(1 / s^2 + count(g) / sigma^2))"
    ],
}


def named(key):
    return "-".join([key[0].__name__, *map(str, key[1:])])


@pytest.mark.parametrize("key", TEXTBOOK, ids=named)
def test_formulas_are_written_as_in_a_textbook(key):
    lines = [line.strip() for line in derived(*key).formulas_text().splitlines()]
    assert [line for line in TEXTBOOK[key] if line not in lines] == [], lines


@pytest.mark.slow
@pytest.mark.parametrize("key", [*TEXTBOOK, (pairs.schools, False), (pairs.mixture,)], ids=named)
def test_what_is_printed_is_a_right_claim(key):
    exact = derived(*key)
    marginals, conditionals = dict(exact.formulas), dict(exact.conditional_formulas)
    verify(exact.target, marginals, conditionals=conditionals, density_only=True).assert_agrees()


def of_alpha(x, state):
    return np.sum(x * np.log(state["beta"] * state["theta"]) - special.gammaln(x)) - x


def of_tau(x, state):
    return -np.sum((state["theta"] - state["mu"]) ** 2 / (2 * x * x) + np.log(x)) - np.log(
        25 + x * x
    )


# These get a Metropolis step.
WITHOUT_A_FAMILY = {
    pairs.semi_conjugate: {},
    pairs.pumps: {"alpha": of_alpha},
    pairs.schools: {"tau": of_tau},
}


@pytest.mark.slow
@pytest.mark.parametrize("write", WITHOUT_A_FAMILY)
def test_a_gibbs_step_from_the_formulas_passes(write):
    model = built(write)
    formulas = derive(model).conditional_formulas

    def step(state, observed, rng):
        state = dict(state)
        for name, formula in formulas.items():
            state[name] = formula(**state, **observed).rvs(random_state=rng)
        for name, log_density in WITHOUT_A_FAMILY[write].items():
            new, old = state[name] * np.exp(rng.normal()), state[name]
            gain = log_density(new, state) - log_density(old, state) + np.log(new / old)
            state[name] = new if gain > -rng.exponential() else old
        return state

    verify_sampler(model, step=step).assert_agrees()


NORMAL = "normal(mean=({}sum(y) / {v}) / (1 / s^2 + n / {v}), precision=1 / s^2 + n / {v})"
COV = "inv(inv(prior) + n * {0})"
ROWS = f"multivariate_normal(mean={COV} @ {{0}} @ column_sums(y), cov={COV})"
SPREAD = "inverse_gamma(shape=a + n / 2, scale=b + (n * var(y){}) / 2)"
# The wrong claim, what must be said of it, and right ones.
SLIPS = {
    "a_rate_as_a_scale": (
        "gamma(shape=a + sum(y), rate=1 / b + n)",
        "its rate has 1 / b where b belongs",
        ["gamma(shape=n * mean(y) + a, scale=1 / (len(y) + b))"],
    ),
    "exposures_counted": (
        "gamma(shape=a + sum(y), rate=b + n)",
        "its rate has n where sum(t) belongs",
        ["gamma(rate=sum(t + b / n), shape=a + sum(y))"],
    ),
    "a_prior_mean_dropped": (
        NORMAL.format("", v="sigma^2"),
        "its mean lacks m / s^2",
        [NORMAL.format("m / s^2 + ", v="sigma^2")],
    ),
    "an_sd_as_a_variance": (
        NORMAL.format("m / s^2 + ", v="sigma"),
        "has sigma where sigma^2 belongs",
        [
            "normal(mean=m + n * s^2 / (n * s^2 + sigma^2) * (mean(y) - m), "
            "variance=s^2 * sigma^2 / (n * s^2 + sigma^2))"
        ],
    ),
    "prior_weights_swapped": (
        "beta(alpha=b + sum(y), beta=a + n - sum(y))",
        "its alpha has b where a belongs, and its beta has a where b belongs",
        ["beta(alpha=a + sum(y == 1), beta=sum(1 - y) + b)"],
    ),
    "successes_as_failures": (
        "beta(alpha=a + y, beta=b + y)",
        "its beta has y where n - y belongs",
        ["beta(alpha=y + a, beta=n + b - y)"],
    ),
    "squares_about_the_sample_mean": (
        "inverse_gamma(shape=a + n / 2, scale=b + sum((y - mean(y))^2) / 2)",
        "its scale has mean(y) where m belongs",
        [
            "inverse_chi2(df=2 * a + n, "
            "s2=(2 * b + sum(y^2) - 2 * m * sum(y) + n * m^2) / (2 * a + n))"
        ],
    ),
    "a_prior_bound_forgotten": (
        "pareto(shape=a + n, minimum=max(y))",
        "its minimum has max(y) where max(low, max(y)) belongs",
        ["pareto(shape=a + n, minimum=max(max(y, low)))"],
    ),
    "a_covariance_not_inverted": (
        ROWS.format("cov"),
        "its cov has cov where inv(cov) belongs",
        [ROWS.format("inv(cov)")],
    ),
    "the_shrinkage_term_dropped": (
        SPREAD.format(""),
        "its scale lacks k * n * (mean(y) - m)^2 / (2 * (k + n))",
        [SPREAD.format(" + k * n / (k + n) * (mean(y) - m)^2")],
    ),
}


def with_symbols(name):
    """The model of `verify_formula`'s tests, with its example as `pm.Data`."""
    build, formula, example = FORMULAS[name]
    with pm.Model() as model:
        given = {
            key: value if key == "y" else data(**{key: value})[0] for key, value in example.items()
        }
        if name == "a_prior_bound_forgotten":
            pm.Uniform(
                "y", 0, pm.Pareto("top", given["a"], given["low"], initval=9), observed=given["y"]
            )
        else:
            build.write(**given)
    return model, *formula(**example)


@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_that_the_example_hides_is_named(name):
    (model, variable), (wrong, words, rights) = with_symbols(name), SLIPS[name]
    result = verify(model, {variable: wrong}, density_only=True)
    assert (result.verdict, words in result.reason) == ("disagree", True), result.reason
    assert [check.verdict for check in result.checks[1:]] == ["agree"]
    for right in rights:
        verify(model, {variable: right}, density_only=True).assert_agrees()


def test_the_smallest_counterexample_and_the_right_formula():
    model, _ = with_symbols("a_rate_as_a_scale")
    result = verify(model, {"rate": "gamma(shape=a + sum(y), rate=b + 3)"}, density_only=True)
    assert "The right one is rate | y ~ gamma(shape=a + sum(y), rate=b + n)." in result.reason
    assert result.counterexample == {"y": [0], "a": 1, "b": 1}


def eight_groups():
    g, m = data(g=np.repeat(np.arange(8), 2), m=0.0)
    pm.Normal("y", pm.Normal("x", m, shape=8)[g], observed=np.linspace(-1, 2, 16))


def censored():
    a, c = data(a=2.0, c=5.0)
    pm.Censored("y", pm.Exponential.dist(pm.Gamma("x", a, 1)), None, c, observed=[1.0, 2, 3])


def two_samples():
    rate = pm.Gamma("x", *data(a=1.0), 1)
    pm.Poisson("y", rate, observed=[1, 2, 3])
    pm.Poisson("z", 2 * rate, observed=[1, 2, 5])


def three_pumps():
    rates = pm.Gamma("theta", *data(a=2.0), pm.Gamma("x", 1, 1), shape=3)
    pm.Poisson("y", rates, observed=[1, 2, 3])


def symmetric_design():
    (design,) = data(X=np.array([[2.0, 1], [1, 3]]))
    pm.Normal("y", design @ pm.Normal("x", shape=2), observed=[1.0, 2])


def half_normal():
    pm.Normal("y", pm.HalfNormal("x"), observed=[1.0, 0, 1])


BY_GROUP = (
    "normal(mean=({}count(g) * (sum_by(y, g) / count(g))) / (1 + count(g)), precision=1 + count(g))"
)
LINEAR_MODEL = "multivariate_normal(mean=inv({0} + eye(2)) @ {1} @ y, cov=inv({0} + eye(2)))"
HALF = "normal(mean={} / (1 + n), precision=1 + n, lower=0)"


@pytest.mark.parametrize(
    ("write", "claim", "wrong", "right"),
    [
        (eight_groups, BY_GROUP, [""], ["m + "]),
        (censored, "gamma(shape=a + {}, rate=1 + sum(y))", ["n"], ["sum(y < c)"]),
        (
            two_samples,
            "gamma(shape=a + {}, rate=1 + {})",
            ["sum(y + z)", "3 * n_y"],
            ["sum(y) + sum(z)", "n_y + 2 * n_z"],
        ),
        (three_pumps, "gamma(shape=1 + {} * a, rate=1 + sum(theta))", [2], [3]),
        (symmetric_design, LINEAR_MODEL, ["X @ X", "X"], ["X.T @ X", "X.T"]),
        (half_normal, HALF, ["min(n, 50) * mean(y)"], ["sum(y)"]),
    ],
    ids=["empty groups", "ties", "lengths", "a variable's size", "symmetry", "a far kink"],
)
def test_the_cases_vary_what_the_model_leaves_open(write, claim, wrong, right):
    with pm.Model() as model:
        write()
    verdicts = [claimed(model, f"x ~ {claim.format(*each)}").verdict for each in (wrong, right)]
    assert verdicts == ["disagree", "agree"]


@pytest.mark.parametrize("extra", ["(n == 10)", "(n > 5000)", "sum(y == 77)", "max(a - 5e5, 0)"])
def test_a_claim_is_tried_at_its_own_thresholds(extra):
    claim = f"rate ~ gamma(shape=a + sum(y) + {extra}, rate=b + sum(t))"
    assert claimed(derived(pairs.gamma_poisson, False).target, claim).verdict == "disagree"


def test_a_formula_knows_of_censoring_that_the_data_do_not_show():
    with pm.Model() as model:
        censored()
    formula = derive(model).formulas["x"]
    assert str(formula) == "x | y ~ gamma(shape=a + n - sum(y == c), rate=1 + sum(y))"
    assert formula(y=[1, 5, 5]).mean() == pytest.approx(3 / 12)
    with pytest.raises(InputError, match="rules out"):
        formula(y=[1, 50, 50])


def test_a_wrong_derivation_is_not_shown(monkeypatch):
    right = normal.from_coefficients

    def without_the_prior_mean(linear, quadratic):
        return right(linear.subs("m", 0), quadratic)

    monkeypatch.setattr(normal, "from_coefficients", without_the_prior_mean)
    exact = derive(built(pairs.normal_normal, False))
    assert (dict(exact.formulas), dict(exact.conditional_formulas)) == ({}, {})


def test_constants_stay_numbers_and_bounds_are_kept():
    with pm.Model() as model:
        pm.Poisson("y", pm.Uniform("rate", 0.5, 10) * np.array([1, 2.5, 0.3]), observed=[3, 0, 5])
        sigma = pm.math.exp(pm.Flat("log sigma"))
        pm.Normal("z", 1.9, sigma, observed=[1.0, 2.5])
    exact = derive(model)
    assert str(exact.formulas).splitlines() == [
        "rate | y ~ gamma(shape=1 + sum(y), rate=3.8, lower=0.5, upper=10)",
        "exp(log sigma)^2 | z ~ inverse_gamma(shape=n_z / 2, scale=sum((z - 1.9)^2) / 2)",
    ]
    verify(model, dict(exact.formulas), density_only=True).assert_agrees()


def test_without_a_formula():
    with pm.Model() as model:
        pm.Poisson("y", pm.LogNormal("rate", *data(m=0.0)), observed=[3, 0, 5])
    assert (dict(derive(model).formulas), derive(model).evidence_formula) == ({}, None)
    assert claimed(model, "rate ~ gamma(shape=m + sum(y), rate=n)").verdict == "disagree"
    function = from_function(lambda v: -(v["x"] ** 2), {"x": "real"})
    assert "need a PyMC model" in derive(function).formulas_text()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("__import__('os').system('touch run') + a", "must be arithmetic|cannot be read"),
        ("a + 9^9^9^9", "power"),
        ("((((2 * a)^60)^60)^60)^60", "power"),
        ("a + summ(y)", "sum"),
        ("a + var(y, ddof=1)", "no keywords"),
        ("a + 0 / 0", "undefined"),
        ("a + q", "symbol"),
        ("a + rate", "itself"),
        ("a + y", "cannot be computed"),
        ("a" + " + b" * 600, "too long"),
    ],
)
def test_bad_claims_are_refused(text, words):
    with pytest.raises(InputError, match=words):
        claimed(derived(pairs.gamma_poisson, False).target, f"rate ~ gamma(shape={text}, rate=b)")


MODEL = """
import pymc as pm
with pm.Model() as model:
    rate = pm.Gamma("rate", pm.Data("<b>a_$", 2.0), pm.Data("b", 1.0))
    pm.Poisson("y", rate, observed=[3, 0, 5])
"""


def test_the_commands_and_a_suite(cli, tmp_path):
    (tmp_path / "m.py").write_text(MODEL)
    line = "rate | y ~ gamma(shape=<b>a_$ + sum(y), rate=b + n)"
    assert line in cli("derive", "m.py", "--formulas", "--report", "r.html").out
    report = (tmp_path / "r.html").read_text()
    assert ("<h2>Formulas</h2>" in report, "&sum;" in report, "<b>a" in report) == (
        True,
        True,
        False,
    )
    assert cli("verify", "m.py", "--claim", line, "--density-only").code == 0
    wrong = line.replace("b + n", "1 / b + n")
    assert cli("verify", "m.py", "--claim", wrong, "--density-only", "--report", "w.html").code == 1
    (tmp_path / "s.toml").write_text(f"[[check]]\nmodel = 'm.py'\nclaim = '{wrong}'")
    assert "1 / b where b belongs" in cli("check", "s.toml", "--density-only").out


@pytest.mark.slow
def test_sympy_loads_only_for_a_formula():
    script = MODEL + (
        "import sys, twinbayes\nexact = twinbayes.derive(model)\nprint(exact)\n"
        "twinbayes.verify(model, {'rate': 'gamma(shape=10, rate=4)'}, density_only=True)\n"
        "assert 'sympy' not in sys.modules\nexact.formulas\nassert 'sympy' in sys.modules"
    )
    finished = run_process(sys.executable, "-c", script)
    assert finished.returncode == 0, finished.stderr


@needs_latex
def test_a_page_of_formulas_compiles(tmp_path):
    exec(MODEL, odd := {})
    every = [derive(odd["model"]).formulas["rate"], derived(pairs.normal_gamma).evidence_formula]
    for exact in (derived(*key) for key in TEXTBOOK):
        every += [*exact.formulas.values()] or [*exact.conditional_formulas.values()]
    assert len(every) >= 10
    body = "\n".join(f"\\[ {each.latex()} \\]" for each in every)
    head = "\\documentclass{article}\\usepackage{amsmath}\\usepackage[margin=1cm]{geometry}"
    (tmp_path / "f.tex").write_text(f"{head}\\begin{{document}}\n{body}\n\\end{{document}}")
    assert typeset(tmp_path / "f.tex").count("Gamma") >= 4


@pytest.mark.parametrize("rate", [1_234_567, 1001 / 3])
def test_a_long_number_is_written_in_decimals(rate):
    with pm.Model() as model:
        pm.Poisson("y", rate * pm.Gamma("x", 2, 1), observed=[3, 0, 5])
    formula = derive(model).formulas["x"]
    assert f"{rate:.13g}" in str(formula)
    claimed(model, formula).assert_agrees()

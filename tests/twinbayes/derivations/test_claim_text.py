"""Written claims mean what their names say, and what `derive` prints is one."""

import contextlib

import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from analytic.distributions.families import FAMILIES
from analytic.spec.density import FreeVariable
from twinbayes import InputError, derive, from_function, verify
from twinbayes.derivations.claim_text import parse_claims, stated
from validation.checks.draws.against_model import named_in
from validation.mcmc.marginals import Marginal
from validation.targets.recognising import as_target

VARIABLES = {
    "x": FreeVariable(),
    "my rate": FreeVariable(),
    "v": FreeVariable((2,), coords={"site": ["New York", "Oslo"]}),
    "m": FreeVariable((2, 2)),
}


def read(*texts):
    return stated(parse_claims(texts), VARIABLES)


@pytest.mark.parametrize(
    ("text", "mean", "variance"),
    [
        ("x=gamma(shape=10, rate=7/2)", 10 / 3.5, 10 / 3.5**2),
        ("x = Gamma(scale=2, shape=3)", 6, 12),
        ("x ~ normal(mean=-1, sd=sqrt(2))", -1, 2),
        ("x ~ normal(mean=2^3, variance=4)", 8, 4),
        ("x ~ normal(mean=1e-3, precision=4)", 0.001, 0.25),
        ("x ~ normal(mean=0, sd=1, lower=0)", (2 / np.pi) ** 0.5, 1 - 2 / np.pi),
        ("x ~ lognormal(meanlog=log(2), sdlog=1)", 2 * np.e**0.5, 4 * np.e * (np.e - 1)),
        ("x ~ t(df=4, loc=1, scale=3)", 1, 18),
        ("x ~ inverse-gamma(shape=3, scale=4)", 2, 4),
        ("x ~ inverse_chi2(df=6, s2=2)", 3, 9),
        ("x^2 ~ gamma(shape=1, rate=1)", np.pi**0.5 / 2, 1 - np.pi / 4),
        ("x ~ beta(alpha=1, beta=3)", 1 / 4, 3 / 80),
        ("x ~ pareto(shape=3, minimum=1, lower=2)", 3, 3),
        ("x ~ exponential(rate=4)", 1 / 4, 1 / 16),
        ("x ~ exponential(scale=4)", 4, 16),
        ("x ~ uniform(lower=2, upper=8)", 5, 3),
        ("x ~ half_normal(scale=2)", (8 / np.pi) ** 0.5, 4 - 8 / np.pi),
        ("x ~ laplace(loc=1, scale=2)", 1, 8),
        ("x ~ logistic(loc=1, scale=3)", 1, 3 * np.pi**2),
        ("x ~ chi2(df=3)", 3, 6),
        ("x ~ weibull(shape=1, scale=3)", 3, 9),
        ("x ~ bernoulli(p=1/3)", 1 / 3, 2 / 9),
        ("x ~ binomial(trials=10, p=0.2)", 2, 1.6),
        ("x ~ beta_binomial(trials=2, alpha=1, beta=1)", 1, 2 / 3),
        ("x ~ negative_binomial(successes=2, p=0.25)", 6, 24),
        ("x ~ poisson(rate=3)", 3, 3),
        ("x ~ categorical(values=c(0, 4), p=[3/4, 1/4])", 1, 3),
    ],
)
def test_each_parameter_means_what_it_says(text, mean, variance):
    law = read(text).claims["x"]
    assert (law.mean(), law.var()) == pytest.approx((mean, variance))


@pytest.mark.parametrize("labels", [("0", "1"), ("1", "2"), ("New York", "Oslo")])
def test_entries_go_by_label_or_by_either_count(labels):
    lines = f"v[{labels[1]}] ~ normal(mean=7, sd=1)\n  v[{labels[0]}] ~ normal(mean=5, sd=1)"
    assert read(lines).claims["v"].mean().tolist() == [5, 7]


def test_a_conditional_is_a_function_of_the_others():
    law = read("x | my rate ~ gamma(shape=2 my rate + 1, rate=1/2)").conditionals["x"]
    assert law({"my rate": 3}).mean() == 14


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x=gamma(10, 3.5)", "name each parameter once: gamma(shape=, rate=) or gamma(shape=, s"),
        ("x=gamma(shape=10, rate=3,5)", "decimal points"),
        ("x=gamma(shape=1, shape=2, rate=3)", "gamma(shape=, rate=)"),
        ("x=gamma(shape=1, rate=3, scale=2)", "write gamma("),
        ("x=gama(shape=1, rate=3)", "did you mean 'gamma'"),
        ("x=gamma(shape=1, rate=0)", "out of its range"),
        ("x=gamma(shape=1, rate=1/0)", "not a finite number"),
        ("x=normal(mean=0, sd=1, lower=2, upper=1)", "out of its range"),
        ("x=normal(mean=9^9^9^9, sd=1)", "not a finite number"),
        ("x=normal(mean=open('ran', 'w'), sd=1)", "must be a number"),
        ("x=normal(mean=[[1], [1, 2]], sd=1)", "differ in length"),
        (f"x=normal(mean={'-' * 500}1, sd=1)", "too deeply"),
        ("x^2=normal(mean=0, sd=1)", "for a square"),
        ("v=dirichlet(alpha=[1, 2, ...])", "abridged"),
        ("v=multivariate_normal(mean=[0, 0], cov=[[1, 0.5], [0, 1]])", "symmetric"),
        ("x=categorical(values=[0, 1], p=[0.5, 0.4])", "add up to 1"),
        ("v[0]=normal(mean=0, sd=1)", "claim every entry"),
        ("v[0]=poisson(rate=1)\nv[2]=poisson(rate=1)", "claim every entry"),
        ("v[0]=poisson(rate=1)\nv[1]=bernoulli(p=1)", "one family"),
        ("x=poisson(rate=1)\nx=poisson(rate=2)", "claimed twice"),
        ("y=poisson(rate=1)", "unknown variable 'y'"),
        ("x | y ~ poisson(rate=y)", "unknown variable 'y'"),
        ("gamma(shape=1, rate=3)", "write NAME=FAMILY"),
    ],
)
def test_a_bad_claim_is_refused_with_its_cause(text, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError) as refusal:
        read(text)
    assert words in str(refusal.value)
    assert not list(tmp_path.iterdir())


Y = np.array([1.64, 1.7, 1.72, 1.9, 2.08])
ROWS = np.array([[1, 0.3], [-0.4, 0.8], [0.2, -1.1], [1.5, 0.9]])


def normal_with_unknown_variance(shape=()):
    tau = pm.Gamma("tau", 3, 2)
    beta = pm.Normal("beta", 0, tau**-0.5, shape=shape)
    pm.Normal("y", ROWS @ beta if shape else beta, tau**-0.5, observed=Y[:4])


def pumps():
    rate = pm.Gamma("theta", 2, pm.LogNormal("lambda", 0, 1), shape=2)
    pm.Poisson("y", rate * np.array([9.5, 15.25]), observed=[5, 1])


def categories(shape):
    pm.Normal("y", pm.Categorical("z", [0.2, 0.3, 0.5], shape=shape), 1, observed=Y[:2])


def wishart():
    matrix = pm.Wishart("w", 4, np.eye(2))
    pm.MvNormal("y", np.zeros(2), tau=matrix, observed=ROWS)


def inverse_wishart():
    cov = pm.Wishart("w", 4, np.eye(2))
    precision = pm.math.matrix_inverse(cov)
    # Turns the Wishart's kernel into its inverse's.
    log_det = pm.math.log(pm.math.det(cov))
    pm.Potential("prior", -4 * log_det + ((cov - precision) * np.eye(2)).sum() / 2)
    pm.MvNormal("y", np.zeros(2), cov, observed=ROWS)


PRINTED = {
    "gamma(": lambda: pm.Poisson("y", pm.Gamma("x", 2, 1 / 3), observed=[3, 0, 5]),
    "x[b] ~ beta(": lambda: pm.Binomial("y", 9, pm.Beta("x", 1 / 3, 2, dims="k"), observed=[2, 7]),
    "normal(": lambda: pm.Normal("y", pm.Normal("x", 0, 3), 0.7, observed=Y),
    "lower=0": lambda: pm.Normal("y", pm.HalfFlat("x"), 1, observed=Y - 1.7),
    "lognormal(": lambda: pm.Normal("y", pm.math.log(pm.LogNormal("x", 0, 1)), 1, observed=Y),
    "inverse_gamma(": lambda: pm.Normal("y", 0, pm.InverseGamma("x", 2, 1) ** 0.5, observed=Y),
    "x^2 ~ inverse_gamma(": lambda: pm.Normal("y", 0, pm.HalfFlat("x"), observed=Y),
    "x^2 ~ gamma(": lambda: pm.Normal("y", 0, 1 / pm.HalfNormal("x"), observed=Y),
    "upper=4": lambda: pm.Poisson("y", pm.Uniform("x", 1, 4), observed=[3, 0, 5]),
    "upper=9": lambda: pm.Normal("y", 0, pm.Uniform("x", 0, 3), observed=Y),
    "pareto(": lambda: pm.Uniform("y", 0, pm.Pareto("x", 3, 1, initval=3), observed=Y),
    "vonmises(": lambda: pm.VonMises("y", pm.VonMises("x", 0, 1), 2, observed=Y),
    "~ t(": normal_with_unknown_variance,
    "multivariate_t(": lambda: normal_with_unknown_variance(2),
    "multivariate_normal(": lambda: pm.Normal("y", ROWS @ pm.Flat("x", shape=2), observed=Y[:4]),
    "x ~ dirichlet(": lambda: pm.Multinomial(
        "y", 7, pm.Dirichlet("x", np.ones(3)), observed=[2, 1, 4]
    ),
    "x[1] ~ dirichlet(": lambda: pm.Multinomial(
        "y", 7, pm.Dirichlet("x", np.ones((2, 3))), observed=[[2, 1, 4], [0, 5, 2]]
    ),
    "~ wishart(": wishart,
    "inverse_wishart(": inverse_wishart,
    "bernoulli(": lambda: pm.Normal("y", pm.Bernoulli("x", 0.3), 2, observed=Y),
    "z ~ categorical(": lambda: categories(()),
    "z[1] ~ categorical(": lambda: categories(2),
    "theta[1] | lambda ~ gamma(": pumps,
}
QUICK = ("gamma(", "x[b] ~ beta(", "upper=9")


@pytest.mark.parametrize(
    "kind", [pytest.param(k, marks=[] if k in QUICK else pytest.mark.slow) for k in PRINTED]
)
def test_what_derive_prints_is_a_claim(kind):
    with pm.Model(coords={"k": ["a", "b"]}) as model:
        PRINTED[kind]()
    target = as_target(model)
    printed = "\n".join(line for line in str(derive(target)).splitlines() if " ~ " in line)
    assert kind in printed

    def result(text):
        said = stated(parse_claims([text]), named_in(target))
        return verify(target, said.claims, conditionals=said.conditionals, density_only=True)

    result(printed).assert_agrees()
    assert result(with_a_slip(printed)).verdict == "disagree"


def with_a_slip(printed):
    """Change the first parameter of the last line, or the order of its probabilities."""
    *others, last = printed.splitlines()
    if "categorical" in last:
        last = last.replace("values=[0, 1, 2]", "values=[1, 0, 2]")
    else:
        last = last.replace("=", "=1.05 * ", 1)
    return "\n".join([*others, last])


NUMBERS = st.recursive(
    st.sampled_from(["0", "1", "2", "3", "0.5", "-1", "1e308", "1e-320", "inf", "x", "9" * 400]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{','.join(items)}]")
        | st.tuples(inner, st.sampled_from("+-*/^ "), inner).map("".join)
        | inner.map("sqrt({})".format)
    ),
    max_leaves=5,
)


@st.composite
def claims(draw):
    family = draw(st.sampled_from(list(FAMILIES)))
    names = draw(st.sampled_from(FAMILIES[family].signatures))
    names += draw(st.sampled_from([(), (), (), ("lower",), ("lower", "upper")]))
    label = draw(st.sampled_from(["x", "x", "x^2", "v", "v[0]", "v[1]", "m", "m[0]", "v | x"]))
    text = f"{label} ~ {family}({', '.join(f'{name}={draw(NUMBERS)}' for name in names)})"
    at = draw(st.integers(0, len(text)))
    return text[:at] + draw(st.just("") | st.just("") | st.text(max_size=2)) + text[at:]


@pytest.mark.fuzz
@given(st.lists(claims() | claims() | st.text(max_size=20), min_size=1, max_size=2))
def test_any_text_is_a_claim_or_refused(texts):
    with contextlib.suppress(InputError):
        said = read(*texts)
        for name, law in said.claims.items():
            assert Marginal.of(name, law, VARIABLES[name].shape).name == name
        for conditional in said.conditionals.values():
            conditional({name: np.ones(v.shape) for name, v in VARIABLES.items()})


def test_a_vector_of_categories_is_a_scipy_distribution():
    law = read("v ~ categorical(values=[1, 3], p=[[1/4, 3/4], [1, 0]])").claims["v"]
    assert isinstance(law.dist, stats.rv_discrete)
    assert law.pmf([[1], [2], [3]]).tolist() == [[0.25, 1], [0, 0], [0.75, 0]]
    assert law.ppf(0.5).tolist() == [3, 1]


@pytest.mark.parametrize(
    ("posterior", "claim", "words"),
    [
        (stats.gamma(10, scale=0.25), "gamma(shape=10, rate=3)", "x: rate is 4, not 3 ("),
        (stats.gamma(10, scale=0.25), "gamma(shape=10, rate=1/4)", "a scale given as a rate"),
        (stats.gamma(10, scale=0.25), "gamma(shape=10, scale=0.3)", "x: scale is 0.25, not 0.3 ("),
        (stats.norm(0, 2), "normal(mean=1, sd=3)", "x: mean is 0, not 1; sd is 2, not 3 ("),
        (stats.norm(0, 2), "normal(mean=0, variance=2)", "x: variance is 4, not 2: this looks"),
        (stats.norm(0, 2), "normal(mean=0, precision=4)", "a variance given as a precision"),
        (stats.lognorm(2), "lognormal(meanlog=0, sdlog=3)", "x: sdlog is 2, not 3 ("),
        (stats.lognorm(2), "lognormal(meanlog=1, sdlog=2)", "x: meanlog is 0, not 1 ("),
        (stats.invgamma(4, scale=12), "inverse_chi2(df=6, s2=3)", "x: df is 8, not 6 ("),
        (stats.beta(2, 3), "beta(alpha=2, beta=4)", "x: beta is 3, not 4 ("),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_slip_is_named_in_the_terms_that_were_written(posterior, claim, words):
    support = {(0, 1): "unit", (0, np.inf): "positive"}.get(posterior.support(), "real")
    model = from_function(lambda v: posterior.logpdf(v["x"]), {"x": support})
    assert words in verify(model, read(f"x={claim}").claims, density_only=True).reason

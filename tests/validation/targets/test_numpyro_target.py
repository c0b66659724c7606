"""What is particular to NumPyro: its precision, its handlers and its supports."""

import numpy as np
import pandas as pd
import pytest
from languages import calls
from scipy import stats

from twinbayes import InputError, derive, from_numpyro, verify, verify_sampler
from validation.core.draws import Run
from validation.targets.simulator import Simulator

pytestmark = pytest.mark.slow
Y = np.array([0.1, 0.7, 1.3])
RUN = Run(seed=0, chains=2, draws=2000, tune=300, target_accept=0.8, progress=lambda _: None)
POSTERIOR = stats.norm(Y.sum() / 4, 0.5)


@pytest.fixture(autouse=True)
def _imported():
    """JAX is slow to import, so collecting these tests does not."""
    global jax, jnp, numpyro, dist, sample, scan
    import jax
    import jax.numpy as jnp
    import numpyro
    import numpyro.distributions as dist
    from numpyro import sample
    from numpyro.contrib.control_flow import scan


def normal(y):
    sample("y", dist.Normal(sample("mu", dist.Normal())), obs=y)


def verdict(model, claims):
    return verify(model, claims, density_only=True).verdict


def test_double_precision_is_used_and_jax_is_left_as_it_was():
    model = from_numpyro(normal, Y)
    assert verdict(model, {"mu": POSTERIOR}) == "agree"
    assert verdict(model, {"mu": stats.norm(Y.sum() / 4 + 1e-7, 0.5)}) == "disagree"
    assert (model.notes, jnp.zeros(1).dtype) == ((), np.float32)


@pytest.mark.parametrize("passed", [True, False])
def test_the_users_own_runs_keep_their_precision_and_we_ours(passed):
    def own_run():
        return jax.jit(lambda x: x * jnp.asarray(y))

    for ours_first in (True, False):
        y, before = Y.copy(), own_run()
        if not ours_first:
            before(1.0)
        model = from_numpyro(normal, y) if passed else from_numpyro(lambda y=y: normal(y))
        assert (verdict(model, {"mu": POSTERIOR}), model.notes) == ("agree", ())
        assert own_run()(1.0).dtype == np.float32


def test_data_in_single_precision_are_allowed_for_and_noted():
    rounded = jnp.array(Y)
    for model in (from_numpyro(normal, rounded), from_numpyro(lambda: normal(rounded))):
        result = verify(model, {"mu": POSTERIOR}, density_only=True)
        assert (result.verdict, "single precision" in result.notes[0]) == ("agree", True)
        assert verdict(model, {"mu": stats.norm(0.53, 0.5)}) == "disagree"
    assert from_numpyro(normal, jnp.array([1.0, 2.5])).notes == ()
    assert from_numpyro(normal, jnp.array([1, 2])).notes == ()


def test_scale_mask_and_factor_count():
    def model():
        mu = sample("mu", dist.Normal())
        with numpyro.handlers.scale(scale=2), numpyro.handlers.mask(mask=Y > 0.5):
            sample("y", dist.Normal(mu), obs=Y)
        numpyro.factor("tilt", 3 * mu)

    target = from_numpyro(model)
    assert verdict(target, {"mu": stats.norm(7 / 5, 5**-0.5)}) == "agree"
    with pytest.raises(InputError, match="masked term y or the factor tilt"):
        verify_sampler(target)


def test_a_bound_that_moves_with_a_variable_is_left_open():
    def model():
        sample("narrow", dist.Uniform(0.5, sample("wide", dist.Uniform(1, 3))))

    target = from_numpyro(model)
    bounds = [target.variables[name].bounds for name in ("wide", "narrow")]
    np.testing.assert_array_equal(bounds, [[1, 3], [0.5, np.inf]])
    assert verify(target, {"wide": stats.uniform(1, 2)}).verdict == "agree"
    assert verify(target, {"narrow": stats.uniform(0.5, 1.5)}).verdict == "disagree"


def test_data_put_a_wall_in_the_posterior():
    def model():
        sample("y", dist.Uniform(0, sample("top", dist.Pareto(0.5, 2.0))), obs=Y)

    target = from_numpyro(model)
    assert verdict(target, {"top": stats.pareto(5, scale=1.3)}) == "agree"
    assert verdict(target, {"top": stats.pareto(5, scale=0.5)}) == "disagree"


def test_a_simplex_a_proportion_and_a_matrix():
    def model():
        sample("y", dist.Categorical(sample("w", dist.Dirichlet(np.ones(3)))), obs=np.array([0, 2]))
        sample("k", dist.Binomial(10, sample("p", dist.Beta(0.5, 2))), obs=3)
        sample("S", dist.Wishart(5.0, np.eye(2)))

    target = from_numpyro(model)
    claims = {
        "w": stats.dirichlet([2, 1, 2]),
        "p": stats.beta(3.5, 9),
        "S": stats.wishart(5, np.eye(2)),
    }
    assert verdict(target, claims) == "agree"
    assert verdict(target, claims | {"p": stats.beta(3.5, 12)}) == "disagree"


def test_a_discrete_variable_is_an_index_and_is_sampled():
    def model():
        side = sample("side", dist.Categorical(np.array([0.3, 0.7])))
        sample("y", dist.Normal(sample("mu", dist.Normal(jnp.array([0.0, 1.0])[side]))), obs=1.0)

    odds = 0.7 / 0.3 * np.exp(0.25)
    target = from_numpyro(model)
    assert verify(target, {"side": stats.bernoulli(odds / (1 + odds))}).verdict == "agree"
    assert verdict(target, {"side": stats.bernoulli(0.7)}) == "disagree"


def test_a_discrete_variable_that_does_not_start_at_zero_is_sampled():
    def model():
        k = sample("k", dist.DiscreteUniform(2, 5))
        sample("y", dist.Normal(sample("mu", dist.Normal(k))), obs=4.0)

    states = np.arange(2, 6)
    weights = stats.norm.pdf(4, states, 2**0.5)
    target = from_numpyro(model)
    draws = target.sampler("")(RUN).values["k"]
    assert np.unique(draws).tolist() == states.tolist()
    assert draws.mean() == pytest.approx(np.average(states, weights=weights), abs=0.15)
    assert verify(target).verdict == "agree"


def test_each_discrete_entry_is_sampled_on_its_own_support():
    def model():
        with numpyro.plate("site", 2):
            k = sample("k", dist.DiscreteUniform(np.array([-2, 1]), np.array([0, 2])))
        n = sample("n", dist.Binomial(np.array([1, 4]), 0.25).to_event(1))
        sample("mu", dist.Normal(k.sum() + n.sum(), 10))

    draws = from_numpyro(model).sampler("")(RUN).values
    assert [np.unique(draws["k"][..., entry]).tolist() for entry in (0, 1)] == [[-2, -1, 0], [1, 2]]
    np.testing.assert_allclose(draws["k"].mean(axis=(0, 1)), [-1, 1.5], atol=0.1)
    np.testing.assert_allclose(draws["n"].mean(axis=(0, 1)), [0.25, 1], atol=0.1)


def test_a_discrete_support_that_moves_has_no_sampler():
    def model():
        k = sample("k", dist.DiscreteUniform(0, sample("top", dist.DiscreteUniform(1, 3))))
        sample("mu", dist.Normal(k))

    assert from_numpyro(model).sampler("") is None


def test_a_transformed_flat_prior():
    def model():
        flat = dist.ImproperUniform(dist.constraints.real, (), ())
        rate = sample("rate", dist.TransformedDistribution(flat, dist.transforms.ExpTransform()))
        sample("y", dist.Poisson(rate), obs=np.array([3, 0, 5]))

    target = from_numpyro(model)
    assert verdict(target, {"rate": stats.gamma(8, scale=1 / 3)}) == "agree"
    assert verdict(target, {"rate": stats.gamma(9, scale=1 / 3)}) == "disagree"
    assert "flat prior" in derive(target).notes[0]


def test_a_flat_prior_within_a_mixture():
    def model():
        parts = [dist.Normal(), dist.ImproperUniform(dist.constraints.real, (), ())]
        even = dist.Categorical(np.array([0.5, 0.5]))
        mu = sample("mu", dist.MixtureGeneral(even, parts, support=dist.constraints.real))
        sample("y", dist.Normal(mu), obs=0.0)

    exact = derive(from_numpyro(model))
    assert exact.log_evidence == pytest.approx(np.log(0.5 * stats.norm.pdf(0, 0, 2**0.5) + 0.5))
    assert "flat prior" in exact.notes[0]


def test_a_scan_is_scored_and_simulated_step_by_step():
    def model(y):
        def step(before, seen):
            state = sample("state", dist.Normal(before))
            sample("y", dist.Normal(state), obs=seen)
            return state, None

        scan(step, 0.0, y)

    target, steps = from_numpyro(model, Y), np.arange(1, 4)
    covariance = np.minimum.outer(steps, steps) + np.eye(3)
    evidence = stats.multivariate_normal(cov=covariance).logpdf(Y)
    assert derive(target).log_evidence == pytest.approx(evidence)
    simulator = Simulator(target)
    data = [simulator.draw(rng).data["y"] for rng in np.random.default_rng(0).spawn(4000)]
    np.testing.assert_allclose(np.cov(np.transpose(data)), covariance, atol=0.3)


def test_the_predictive_is_checked():
    model = calls("NumPyro")
    assert verify(model, predictive={"y": stats.nbinom(10, 3.5 / 4.5)}).verdict == "agree"
    assert verify(model, predictive={"y": stats.poisson(10 / 3.5)}).verdict == "disagree"


def test_samplers_are_calibrated_on_simulated_data():
    def sampler(shrinkage):
        return lambda data, rng: {"mu": rng.normal(data["y"].sum() / shrinkage, 0.5, 100)}

    # A worker would import `normal` by name, without the fixture's imports.
    def sent_whole(y):
        sample("y", dist.Normal(sample("mu", dist.Normal())), obs=y)

    model = from_numpyro(sent_whole, Y)
    assert verify_sampler(model, sampler(4), workers=1).verdict == "agree"
    assert verify_sampler(model, sampler(3), workers=1).verdict == "disagree"
    own = verify_sampler(model, workers=2)
    assert (own.verdict, own.title) == ("agree", "NumPyro's own sampler, on simulated data")


def test_data_that_also_feed_the_model_cannot_be_simulated():
    def model(y):
        sample("y", dist.Normal(sample("slope", dist.Normal()) * y[:-1]), obs=y[1:])

    with pytest.raises(InputError, match="the data of y also feed the model"):
        verify_sampler(from_numpyro(model, Y))


def test_an_observed_residual_is_a_factor_and_no_data():
    model = from_numpyro(lambda: sample("r", dist.Normal(), obs=Y - sample("mu", dist.Normal())))
    assert verdict(model, {"mu": POSTERIOR}) == "agree"
    assert "a factor (r)" in derive(model).notes[0]
    with pytest.raises(InputError, match="no draw follows the factor r"):
        verify_sampler(model, lambda data, rng: {"mu": rng.normal(size=100)})


def test_a_model_may_be_invalid_at_the_origin():
    def model():
        sample("y", dist.Exponential(sample("rate", dist.Normal(5, 0.5))), obs=Y)

    grid = np.linspace(0.5, 10, 2001)
    heights = stats.norm.pdf(grid, 5, 0.5) * grid**3 * np.exp(-grid * Y.sum())
    exact = derive(from_numpyro(model))
    assert exact.marginals["rate"].mean() == pytest.approx(np.average(grid, weights=heights))
    assert exact.log_evidence == pytest.approx(np.log(np.trapezoid(heights, grid)))


def test_data_need_not_be_jax_arrays():
    def thinned():
        sample("y", dist.Binomial(sample("n", dist.Poisson(5.0)), 0.5), obs=3)

    assert verdict(from_numpyro(thinned), {"n": stats.poisson(2.5, loc=3)}) == "agree"
    for y in (Y.tolist(), pd.Series(Y, index=[7, 8, 9])):
        assert verdict(from_numpyro(normal, y), {"mu": POSTERIOR}) == "agree"


def test_impossible_data_get_no_advice_about_pymc():
    with pytest.raises(InputError, match=r"are its data possible.*declare bounds"):
        verdict(from_numpyro(normal, np.r_[Y, np.nan]), {"mu": POSTERIOR})


def test_the_gradient_is_of_the_continuous_variables():
    def model():
        mu = sample("mu", dist.Normal(sample("side", dist.Bernoulli(0.5))))
        numpyro.deterministic("no_array", {"mu": mu})

    target = from_numpyro(model)
    slopes = target.gradient({"side": np.array([0.0, 1]), "mu": np.array([3.0, 3])})
    assert {name: slope.tolist() for name, slope in slopes.items()} == {"mu": [-3, -2]}
    assert not target.derived_shapes


def test_a_bare_function_in_a_file_is_told_what_it_lacks(cli, tmp_path):
    text = "import numpyro\ndef model(y=None):\n    numpyro.sample('x', None, obs=y)"
    (tmp_path / "bare.py").write_text(text)
    cli("derive", "bare.py").assert_refused("from_numpyro(model, y)")


def partly_observed():
    sample("y", dist.Normal(sample("mu", dist.Normal()) * np.ones(3)), obs=Y, obs_mask=Y > 0.5)


def subsampled():
    mu = sample("mu", dist.Normal())
    with numpyro.plate("rows", 3, subsample_size=2) as rows:
        sample("y", dist.Normal(mu), obs=jnp.array(Y)[rows])


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (3, "must be a function"),
        (lambda: None, "no unobserved"),
        (lambda: sample("x", dist.Delta(1.0)), "point mass"),
        (subsampled, "subsample"),
        (partly_observed, "obs_mask leaves y_unobserved"),
        (normal, "missing 1 required"),
        (lambda: sample("x", dist.Normal(0, -1.0)), "scale"),
        (lambda: sample("x", dist.Normal(np.exp(sample("z", dist.Normal())))), "use jax.numpy"),
    ],
)
def test_a_model_without_a_density_is_refused(model, words):
    with pytest.raises(InputError, match=words):
        from_numpyro(model)


def test_a_misspelt_keyword_is_the_models_to_refuse():
    with pytest.raises(InputError, match="unexpected keyword argument 'yy'"):
        from_numpyro(normal, yy=Y)


def test_a_model_whose_data_have_changed_is_not_sampled_for_an_earlier_result():
    counts = np.array([3, 0, 5])

    def model():
        sample("y", dist.Poisson(sample("rate", dist.Gamma(2, 0.5))), obs=counts)

    result = verify(from_numpyro(model), {"rate": stats.gamma(10, scale=3.5)})
    counts = np.array([30, 40, 50])
    with pytest.raises(InputError, match="changed since it was checked"):
        result.table()

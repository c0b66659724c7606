"""The interpreter of JAX's programs gives what JAX gives, and draws what SciPy describes."""

import numpy as np
import pytest
from scipy import stats

from analytic.spec.density import repeated
from twinbayes import from_numpyro

GROUPS, MATRIX = np.array([2, 0, 0, 1, 2]), np.arange(12.0).reshape(4, 3) - 5
VALUES = np.array([0.2, 0.5, 0.3])
# Each takes a positive vector of three.
PROGRAMS = {
    "gather": lambda a: a[GROUPS] * a[0] + a[1:].sum() + a[::-1][::2].max(),
    "gather rows": lambda a: (MATRIX * a)[GROUPS, 1:] + jnp.outer(a, a)[GROUPS, GROUPS][:, None],
    "scatter": lambda a: jnp.ones(3).at[np.array([2, 2, 0])].add(a),
    "products": lambda a: (
        (MATRIX @ a) @ MATRIX + (a @ a) * (jnp.outer(a, VALUES * a) @ MATRIX.T)[:, 0]
    ),
    "batched product": lambda a: jnp.einsum(
        "ij,kij->ki", MATRIX * a, jnp.stack([MATRIX, a + MATRIX])
    ),
    "joins": lambda a: jnp.pad(jnp.concatenate([a, VALUES]), 1).reshape(2, 4).T * jnp.arange(2),
    "repeats": lambda a: jnp.broadcast_to(a[0], (7, 3)).sum(axis=0) + jnp.full(5, a[0]).sum(),
    "long sum": lambda a: jnp.sin(np.arange(1001.0)[:, None] * a).sum(axis=0) + jnp.cumsum(a),
    "branches": lambda a: jnp.where(a > 1, jnp.log(a), jnp.where(a[0] > 99, 1.0, a**3)),
    "Beta": lambda a: dist.Beta(a, a[0]).log_prob(VALUES),
    "Dirichlet": lambda a: dist.Dirichlet(a).log_prob(VALUES),
    "StudentT": lambda a: dist.StudentT(a, a[0], a[1]).log_prob(VALUES),
    "BetaBinomial": lambda a: dist.BetaBinomial(a, 1e3 * a[0], 7).log_prob(np.array([0, 3, 7])),
    "NegativeBinomial": lambda a: dist.NegativeBinomial2(a, a[0]).log_prob(np.array([0, 3, 70])),
    "Categorical": lambda a: dist.Categorical(logits=a).log_prob(GROUPS),
    "Bernoulli": lambda a: dist.Bernoulli(jax.nn.sigmoid(MATRIX @ a)).log_prob(GROUPS[:4] % 2),
    "TruncatedNormal": lambda a: dist.TruncatedNormal(-a, a[0], low=0.0).log_prob(VALUES),
}


@pytest.fixture(autouse=True)
def _imported():
    """JAX is slow to import, so collecting these tests does not."""
    global jax, jnp, dist, sample, batched
    import jax
    import jax.numpy as jnp
    from numpyro import distributions as dist
    from numpyro import sample

    from validation.targets.numpyro import batched


@pytest.fixture
def no_compiler(monkeypatch):
    monkeypatch.setattr(batched, "_padded", None)


def in_batches(function):
    return batched.BatchedProgram(function, 4, often=False, random=False)


def by_jax(function, points):
    with jax.enable_x64():
        return jax.tree.map(np.asarray, jax.jit(jax.vmap(function))(points))


@pytest.mark.parametrize("name", PROGRAMS)
def test_values_and_gradients_are_jaxs(name, no_compiler):
    def both(a):
        return PROGRAMS[name](a), jax.grad(lambda a: jnp.sin(PROGRAMS[name](a)).sum())(a)

    points, ours = np.random.default_rng(0).lognormal(size=(9, 3)), in_batches(both)
    expected = by_jax(both, points)
    for count in (9, 1, 0):
        for own, right in zip(ours(points[:count]), expected, strict=True):
            np.testing.assert_allclose(own, right[:count], rtol=1e-9, atol=1e-10, strict=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda a: jax.lax.div((a > 0) * -7, 2),
        lambda a: (a * jnp.nan).astype(int),
        lambda a: jnp.asarray(VALUES)[(a > 0) * 5],
        lambda a: a.at[np.array([0, 9])].get(mode="fill", fill_value=4.0),
        lambda a: jnp.cumprod(a).at[np.array([2, 2, 7])].add(a),
        lambda a: a + jax.random.normal(jax.random.key(0), (3,)),
        lambda a: jnp.linalg.cholesky(jnp.eye(3) + jnp.outer(a, a)),
    ],
)
def test_jaxs_own_conventions_are_kept(function):
    points = np.random.default_rng(0).normal(size=(6, 3))
    np.testing.assert_allclose(in_batches(function)(points), by_jax(function, points), rtol=1e-12)


def test_the_draws_follow_the_prior_and_are_independent(no_compiler):
    def model():
        shape = sample("shape", dist.Uniform(0.05, 3))
        sample("gamma", dist.Gamma(shape, 2).expand([2]))
        sample("beta", dist.Beta(shape, 2))
        sample("t", dist.StudentT(4, shape))
        sample("normal", dist.Normal())

    target = from_numpyro(model)
    x = target.draws((*target.variables,), repeated(target.start, 50_000), np.random.default_rng(0))
    levels = [
        stats.uniform(0.05, 2.95).cdf(x["shape"]),
        *stats.gamma(x["shape"], scale=0.5).cdf(x["gamma"].T),
        stats.beta(x["shape"], 2).cdf(x["beta"]),
        stats.t(4, x["shape"]).cdf(x["t"]),
        stats.norm.cdf(x["normal"]),
    ]
    assert min(stats.kstest(each, "uniform").pvalue for each in levels) > 1e-4
    np.testing.assert_allclose(np.corrcoef(levels), np.eye(len(levels)), atol=0.02)
    assert len(np.unique(x["normal"])) == 50_000

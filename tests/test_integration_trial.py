"""The references of the trial in benchmarks/integration, which must be right to judge `derive`."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, special, stats

from twinbayes import from_function

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.integration import running
from benchmarks.integration.derivations import run_model, run_search
from benchmarks.integration.draws import move
from benchmarks.integration.generator import KINDS, generate
from benchmarks.integration.languages import BatchedFunction, pymc_model
from benchmarks.integration.period_grid import grid_reference
from benchmarks.integration.periods import generate_search
from benchmarks.integration.reference import Reference
from benchmarks.integration.summaries import summarise

SIMPLEX, ORDERED = 77, 101
SEEDS = [*range(12), 22, 68, SIMPLEX, ORDERED]
COUNT = 20_000


def log_density_by_differences(posterior, free):
    """The density of the coordinates, with a Jacobian that the generator did not work out."""
    logs = posterior.log_density(posterior.constrain(free))
    for variable in posterior.variables:
        if variable.name != "real":
            own, size = free[:, variable.places], len(variable.places)
            steps = 1e-4 * np.eye(size)
            slopes = [variable.constrain(own + h) - variable.constrain(own - h) for h in steps]
            logs += np.linalg.slogdet(np.stack(slopes, axis=1)[..., :size] / 2e-4)[1]
    return logs


def bridge_score(posterior, log_evidence, rng):
    """E_p[q / (p + q)] = E_q[p / (p + q)] if p is normalised. The gap is in standard errors."""
    mean, covariance = posterior.latent.moments(16)
    normal = stats.multivariate_normal(mean, covariance)
    parts = posterior.components

    def log_ratio(free):
        log_q = [
            normal.logpdf(np.linalg.solve(c.matrix, (free - c.location).T).T)
            - np.linalg.slogdet(c.matrix)[1]
            for c in parts
        ]
        log_q = special.logsumexp(log_q, axis=0) - np.log(len(parts))
        return log_density_by_differences(posterior, free) - log_evidence - log_q

    each = COUNT // len(parts)
    from_q = np.vstack([c.location + normal.rvs(each, rng) @ c.matrix.T for c in parts])
    left = special.expit(-log_ratio(posterior.sample_free(COUNT, rng)))
    right = special.expit(log_ratio(from_q))
    return abs(left.mean() - right.mean()) / np.hypot(stats.sem(left), stats.sem(right))


def test_the_sample_has_every_kind_and_support():
    cases = [generate(seed) for seed in SEEDS]
    assert {kind for case in cases for kind in case.kinds} == set(KINDS)
    assert len({v.name for case in cases for v in case.posterior.variables}) == 5


@pytest.mark.parametrize("seed", SEEDS)
def test_the_moments_match_the_sampler(seed):
    posterior = generate(seed).posterior
    reference = posterior.reference()
    draws = posterior.constrain(posterior.sample_free(COUNT, np.random.default_rng(seed)))
    for name, values in draws.items():
        scores = (values - reference.means[name]) / reference.sds[name]
        for errors in (scores, scores**2 - 1):
            assert np.all(np.abs(errors.mean(axis=0)) < 4.5 * stats.sem(errors))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_density_integrates_to_the_evidence_and_not_to_another(seed):
    posterior, rng = generate(seed).posterior, np.random.default_rng(seed)
    assert bridge_score(posterior, posterior.log_evidence, rng) < 4
    assert bridge_score(posterior, posterior.log_evidence + 0.15, rng) > 4


def by_trapezoids(posterior, nodes=71):
    """Integrate a density of three parameters on a grid around each component."""
    t = np.linspace(-4.5, 4.5, nodes)
    grid = np.stack(np.meshgrid(t, t, t), axis=-1).reshape(-1, 3)
    log_volume = np.log(np.cosh(grid) * (t[1] - t[0])).sum(axis=1)
    logs, points = [], []
    for index, each in enumerate(posterior.components):
        free = each.location + np.sinh(grid) @ each.matrix.T
        # Any shares that sum to 1 would do, so these cannot hide an error.
        share = special.log_softmax(posterior.component_logs(free), axis=0)[index]
        with np.errstate(all="ignore"):
            log = log_density_by_differences(posterior, free) + share + log_volume
        logs.append(np.nan_to_num(log, nan=-np.inf) + np.linalg.slogdet(each.matrix)[1])
        points.append(free)
    weights, values = special.softmax(np.hstack(logs)), posterior.constrain(np.vstack(points))
    means = {name: weights @ x for name, x in values.items()}
    sds = {name: np.sqrt(weights @ (x - means[name]) ** 2) for name, x in values.items()}
    return Reference(special.logsumexp(logs), means, sds)


@pytest.mark.parametrize("seed", [21, 92])
def test_a_grid_confirms_five_digits(seed):
    posterior = generate(seed).posterior
    assert posterior.reference().worst_error(by_trapezoids(posterior))[0] < 1e-5


def test_the_batched_function_is_the_plain_one():
    posterior = generate(SIMPLEX).posterior
    points = posterior.constrain(posterior.sample_free(4, np.random.default_rng(0)))
    points["simplex"][0] *= 2
    names = {"interval": "unit"}
    supports = {v.name: (names.get(v.name, v.name), v.size) for v in posterior.variables}
    plain = from_function(posterior.log_density, supports).log_density(points)
    assert BatchedFunction(posterior).log_density(points) == pytest.approx(plain, rel=1e-12)


def test_the_pymc_model_has_the_same_density():
    posterior = generate(ORDERED).posterior
    model = pymc_model(posterior)
    point = model.compile_fn(
        [model.logp(jacobian=False), *model.replace_rvs_by_values(model.free_RVs)],
        inputs=model.value_vars,
        mode="FAST_COMPILE",
    )
    log, *values = point(
        {v.name: np.linspace(-1, 1, size) for v, size in value_sizes(model, posterior)}
    )
    values = dict(zip((rv.name for rv in model.free_RVs), values, strict=True))
    assert log == pytest.approx(posterior.log_density(values), rel=1e-10)


def value_sizes(model, posterior):
    return [(model.rvs_to_values[model[v.name]], len(v.places)) for v in posterior.variables]


def test_the_period_grid_matches_a_plain_integral():
    search = generate_search(4)
    (cycle,) = search.cycles
    cycle = replace(cycle, high=4 * cycle.low)
    search = replace(
        search, cycles=(cycle,), times=search.times[:12], observed=search.observed[:12]
    )

    def powers(value):
        cosines = np.cos(
            2 * np.pi * cycle.frequency(value) * (search.times[:, None] - search.times)
        )
        covariance = search.prior_sd**2 * (1 + cosines) + search.noise**2 * np.eye(12)
        likelihood = stats.multivariate_normal.logpdf(search.observed, cov=covariance)
        return np.exp(likelihood - reference.log_evidence) * value ** np.arange(2) / (high - low)

    reference, (low, high) = grid_reference(search), cycle.distribution().support()
    total, mean = integrate.quad_vec(powers, low, high)[0]
    assert [total, mean] == pytest.approx([1, reference.means[cycle.name][0]], rel=1e-7)


@pytest.mark.parametrize("seed", [0, 5, SIMPLEX, ORDERED])
def test_moved_draws_stay_in_the_support(seed):
    posterior, rng = generate(seed).posterior, np.random.default_rng(seed)
    free = posterior.sample_free(1000, rng)
    moved, entry = move(posterior, free, rng)
    name, index = entry.removesuffix("]").split("[")
    change = (posterior.constrain(moved)[name] - posterior.constrain(free)[name]).mean(axis=0)
    assert abs(change / posterior.reference().sds[name])[int(index)] == pytest.approx(0.3)
    assert np.isfinite(posterior.log_density(posterior.constrain(moved))).all()


def test_a_missing_moment_is_the_worst_error():
    reference = Reference(0.0, {"x": np.zeros(2)}, {"x": np.ones(2)})
    found = Reference(5.0, {"x": np.zeros(2)}, {"x": np.array([1, np.nan])})
    assert reference.worst_error(found) == (np.inf, "sd of x[1]")


def test_an_understated_error_or_an_exception_fails_the_trial(tmp_path):
    def passes(job):
        head = {"trial": "models", "seed": 0, "kind": "skew"}
        running.run(job, [head], 1, tmp_path / "rows.jsonl")
        return summarise(running.read(tmp_path / "rows.jsonl"))

    row = {"solved": True, "stated_error": 1e-3, "seconds": 1}
    assert passes(lambda seed: row | {"true_error": 9e-4})
    assert not passes(lambda seed: row | {"true_error": 2e-3})
    assert not passes(lambda seed: 1 / seed)


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed",
    [6251, 6299, 6129, 8027],
    ids=["climbs that take long", "a tail that bends", "uneven weights", "a bend beside a ridge"],
)
def test_the_stated_error_holds_in_a_hard_case(seed):
    row = run_model(seed)
    assert row["true_error"] < row["stated_error"]


@pytest.mark.slow
def test_two_periods_that_can_take_each_others_signal():
    row = run_search(5019)
    assert row["true_error"] < row["stated_error"]


@pytest.mark.slow
def test_a_funnel_along_no_axis_is_within_its_stated_error():
    """A tenth of one variance lies along a bent ridge, which the first map leaves."""
    row = run_model(8068)
    assert row["true_error"] < row["stated_error"] < 0.002

"""What is particular to Stan: its order, its bounds, its Jacobians and its constants."""

import json
import os
import signal

import numpy as np
import pytest
from languages import CALLS, CENTRES, PARTS, SCALE, WEIGHTS, calls, traps
from scipy import stats

from analytic.spec.density import as_rows
from twinbayes import InputError, derive, from_stan, verify, verify_sampler
from validation.core.draws import Run
from validation.targets.stan import compiler as stan_compiler
from validation.targets.stan.data import stan_json
from validation.targets.stan.model import StanModel
from validation.targets.stan.supports import read_program

slow = pytest.mark.slow


def run(**changes):
    usual = {"seed": 1, "chains": 2, "draws": 50, "tune": 50, "target_accept": 0.8}
    return Run(**{**usual, "progress": lambda _: None, **changes})


@slow
def test_matrices_keep_their_order_in_data_parameters_and_draws(capfd):
    model = traps(grid=1)
    claims = {"grid": stats.norm(CENTRES[None]), "turned": stats.norm(CENTRES.T[None])}
    assert verify(model, claims).verdict == "agree"
    misread = stats.norm(CENTRES.ravel("F").reshape(1, 2, 3))
    assert verify(model, {"grid": misread}, density_only=True).verdict == "disagree"
    assert capfd.readouterr() == ("", "")


@slow
def test_constrained_types_have_their_textbook_densities():
    model = traps(rows=1, spread=1, shifted=1)
    exact = derive(model)
    assert exact.log_evidence == pytest.approx(0, abs=1e-9)
    np.testing.assert_allclose([row.alpha for row in exact.closed_forms["rows"]], WEIGHTS)
    np.testing.assert_allclose(exact.marginals["spread"].mean()[0], SCALE / 4)
    np.testing.assert_allclose(exact.marginals["shifted"].std(), 0.5)
    assert verify(model).verdict == "agree"


@slow
def test_bounds_from_the_data_are_declared():
    model = traps(boxed=1)
    np.testing.assert_array_equal(model.variables["boxed"].bounds, [[1.5, -2], [7, 7]])
    assert derive(model).log_evidence == pytest.approx(np.log(5.5 * 9))
    assert model.log_density({"boxed": np.array([[1.4, 0], [2, 0]])}).tolist() == [-np.inf, 0]


@slow
def test_a_bound_that_moves_with_a_parameter_shapes_the_posterior():
    # Flat on the triangle 0 < narrow < wide < 1.
    model = traps(nested=1)
    assert verify(model, {"wide": stats.beta(2, 1), "narrow": stats.beta(1, 2)}).verdict == "agree"
    assert verify(model, {"wide": stats.uniform()}).verdict == "disagree"


@slow
def test_an_ordered_pair_is_not_two_independent_normals():
    assert verify(traps(pair=1), {"pair": stats.norm()}, density_only=True).verdict == "disagree"


@slow
def test_very_wide_bounds_do_not_convict_a_right_claim():
    model = traps(tiny=1)
    assert verify(model, {"tiny": stats.norm(0.5, 0.01)}, density_only=True).verdict == "agree"
    assert verify(model, {"tiny": stats.norm(0.5, 0.0101)}, density_only=True).verdict == "disagree"


@slow
@pytest.mark.parametrize(
    ("jacobian", "verdict"),
    [(1, "disagree"), (2, "agree"), (3, "agree")],
    ids=["missing", "jacobian+=", "target+="],
)
def test_a_missing_jacobian_is_caught(jacobian, verdict):
    model = traps(rate=jacobian)
    assert verify(model, {"rate": stats.gamma(10, scale=1 / 3.5)}).verdict == verdict
    of_log = {"log_rate": stats.loggamma(10, loc=-np.log(3.5))}
    assert verify(model, of_log, density_only=True).verdict == verdict


@slow
def test_a_constant_that_is_dropped_in_one_branch_changes_the_posterior():
    result = verify(traps(branching=1), {"branching": stats.norm()}, density_only=True)
    assert result.verdict == "disagree"
    assert "differ from point to point" in result.notes[0]


def test_the_gradient_has_no_jacobian_and_is_nan_where_stan_rejects():
    rates = np.array([0.5, -1, 1e-30, np.nan, 40])
    expected = np.where(rates > 0, 9 / rates - 3.5, np.nan)
    np.testing.assert_allclose(calls("Stan").gradient({"rate": rates})["rate"], expected, 1e-14)


def scattered(model, count, seed=0):
    rng = np.random.default_rng(seed)
    return {n: rng.normal(size=(count, *v.shape)) for n, v in model.transform.start.items()}


@slow
def test_gradients_are_those_derived_by_hand():
    model = traps(**dict.fromkeys(PARTS.split(), 1) | {"grid": 2, "rate": 2})
    at = model.transform.constrained(scattered(model, 5))
    found, precision = model.gradient(at), np.linalg.inv(at["spread"])
    found["spread"] = (found["spread"] + found["spread"].mT) / 2
    expected = {name: np.zeros_like(values) for name, values in at.items()} | {
        "grid": CENTRES - at["grid"],
        "rows": (WEIGHTS - 1) / at["rows"],
        "spread": precision @ SCALE @ precision / 2 - 5 * precision,
        "log_rate": 10 - 3.5 * np.exp(at["log_rate"]),
        "branching": -at["branching"],
        "tiny": (0.5 - at["tiny"]) / 0.01**2,
        "pair": -at["pair"],
        "shifted": (1 - at["shifted"]) / 0.5**2,
        "contrasts": -at["contrasts"],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-10, err_msg=name)


TANGLED = """parameters {
  real mu; real<lower=0> tau; vector<offset=mu, multiplier=tau>[7] theta;
  array[2, 3] matrix<upper=tau>[3, 2] capped; ordered[3] cuts; simplex[3] shares;
  array[2] cholesky_factor_corr[3] roots; unit_vector[3] direction;
}
model {
  mu ~ normal(0, 1); tau ~ gamma(3, 2); theta[2:] ~ student_t(4, theta[:6], 1);
  for (i in 1:2) for (j in 1:3) to_vector(capped[i, j]) ~ normal(i + 3 * j, [1, 2, 3, 4, 5, 6]');
  cuts ~ logistic(0, 1); shares ~ dirichlet([2, 3, 4]);
  for (root in roots) direction ~ multi_normal_cholesky(shares, root);
}"""


@pytest.fixture(scope="module")
def tangled(tmp_path_factory):
    path = tmp_path_factory.mktemp("stan") / "tangled.stan"
    path.write_text(TANGLED)
    return from_stan(path)


@slow
def test_gradients_match_differences_along_every_constraint(tangled):
    free, moves = scattered(tangled, 4), scattered(tangled, 4, seed=1)
    gradients = tangled.gradient(tangled.transform.constrained(free))
    for name, move in moves.items():
        up, down = (
            tangled.transform.constrained(free | {name: free[name] + step * move})
            for step in (1e-5, -1e-5)
        )
        change = (as_rows(gradients) * (as_rows(up) - as_rows(down))).sum(axis=1)
        differences = tangled.log_density(up) - tangled.log_density(down)
        np.testing.assert_allclose(change, differences, rtol=1e-6, atol=1e-10, err_msg=name)


@slow
@pytest.mark.parametrize(
    ("name", "entry", "moved"),
    [("mu", (), [0]), ("tau", (), [1]), ("theta", (3,), [4, 5, 6]), ("cuts", (0,), [45])],
)
def test_a_gradient_keeps_its_bits_when_an_unrelated_entry_moves(tangled, name, entry, moved):
    at = tangled.transform.constrained(scattered(tangled, 50))
    before = as_rows(tangled.gradient(at))
    at[name][:, *entry] += -0.37 if name == "cuts" else 0.37
    changed = as_rows(tangled.gradient(at)) != before
    assert np.flatnonzero(changed.any(axis=0)).tolist() == moved


def test_a_seed_settles_the_draws_and_chains_differ():
    first, again = (calls("Stan").sampler("")(run()).values["rate"] for _ in range(2))
    np.testing.assert_array_equal(first, again)
    assert not np.any(first[0] == first[1])


def test_ctrl_c_ends_the_chains():
    endless = run(tune=10**9, progress=lambda _: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        calls("Stan").sampler("")(endless)


def test_a_compiled_program_is_reused_with_other_data(monkeypatch):
    calls("Stan")
    monkeypatch.delattr(stan_compiler, "TemporaryDirectory")
    assert derive(calls("Stan", y=[7])).closed_forms["rate"].mean() == pytest.approx(9 / 1.5)


def test_a_changed_include_is_compiled_again(tmp_path, monkeypatch):
    built = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(stan_compiler, "_make", lambda library, *_: built.append(library))
    for sd in (1, 2):
        (tmp_path / "prior.stan").write_text(f"x ~ normal(0, {sd});")
        code = "parameters { real x; }\nmodel {\n#include prior.stan\n}"
        stan_compiler.compiled(stan_compiler.translated(code, tmp_path / "main.stan", 0), "main")
    assert len(set(built)) == 2


EVERY_CONSTRAINT = """parameters {
  real free; vector[2] loose; array[2] matrix[2, 2] open;
  real<lower=0> a, b; real<upper=a> c; array[2] vector<lower=0, upper=1>[2] d;
  real<offset=1> e; row_vector<multiplier=2>[2] f; matrix<offset=1, multiplier=2>[2, 2] g;
  ordered[2] h; positive_ordered[2] i; simplex[3] j; unit_vector[2] k; sum_to_zero_vector[3] l;
  cov_matrix[2] m; corr_matrix[2] n; cholesky_factor_cov[2] o; cholesky_factor_corr[2] p;
  row_stochastic_matrix[2, 2] q; column_stochastic_matrix[2, 2] r;
}"""


def test_the_jacobian_of_every_kind_of_constraint_is_found(tmp_path):
    parameters = read_program(EVERY_CONSTRAINT, tmp_path / "all.stan").parameters
    assert "".join(n for n in parameters if parameters[n].constrained) == "abcdefghijklmnopqr"
    cpp = stan_compiler.translated(EVERY_CONSTRAINT, tmp_path / "all.stan", 18)
    reads = [statement for statement in cpp.split(";") if "read_constrain" in statement]
    assert reads
    assert all("unless_on_declared_scale(lp__)" in statement for statement in reads)


@pytest.mark.parametrize(
    "change", [("lp__", "total__"), ("read_constrain_lb", "read_bounded", 1)], ids=["all", "one"]
)
def test_cpp_whose_jacobians_are_missed_is_refused(change, monkeypatch):
    stanc = stan_compiler.stanc
    monkeypatch.setattr(stan_compiler, "stanc", lambda *given: stanc(*given).replace(*change))
    with pytest.raises(InputError, match="Jacobians of its constraints"):
        calls("Stan")


@pytest.mark.parametrize(
    "text", ["N <- 3\ny <- c(3, 0, 5)\n", '# From JAGS\r\n"N" <-\r\n3L\r\n`y`<-\r\nc(3, 0, 5)']
)
def test_an_r_dump_is_refused_with_the_way_to_convert_it(text, tmp_path):
    (tmp_path / "calls.data.R").write_text(text)
    with pytest.raises(InputError, match=r"is an R dump.*write_stan_json"):
        from_stan(CALLS, tmp_path / "calls.data.R")


@slow
def test_complex_data_reach_the_program(tmp_path):
    (tmp_path / "z.stan").write_text(
        "data { complex z; complex_vector[2] v; tuple(real, complex) t; }"
        "parameters { real x; }"
        "model { x ~ normal(get_real(z) + get_imag(v[2]) + get_imag(t.2), get_imag(z)); }"
    )
    data = {"z": 1 + 2j, "v": [1, 3 + 10j], "t": {"1": 0.5, "2": np.complex64(100j)}}
    exact = derive(from_stan(tmp_path / "z.stan", data)).closed_forms["x"]
    assert (exact.mean(), exact.std()) == pytest.approx((111, 2))


@pytest.mark.parametrize(
    ("value", "dimensions", "written"),
    [
        (1 + 2j, 0, [1, 2]),
        (np.array([[1j, 2]]), 2, [[[0, 1], [2, 0]]]),
        ([1.5, 2], 1, [[1.5, 0], [2, 0]]),
        ([[1.5, 2]], 1, [[1.5, 2]]),
    ],
)
def test_complex_data_are_written_as_pairs(value, dimensions, written):
    declared = {"z": {"type": "complex", "dimensions": dimensions}}
    assert json.loads(stan_json({"z": value}, declared)) == {"z": written}


@pytest.mark.parametrize("kind", ["complex", [{"type": "real", "dimensions": 0}]])
def test_data_that_are_no_numbers_are_refused_whatever_their_type(kind):
    with pytest.raises(InputError, match="must be numbers"):
        stan_json({"z": {"1": {2, 3}}}, {"z": {"type": kind, "dimensions": 0}})


def test_a_missing_compiler_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(InputError, match="compiler, and no-such-compiler was not found"):
        calls("Stan")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('{"N":[1],"y":[100000],"a":[2],"b":[0.5]}', "utf-8"),
        ('{"N":1,"y":1e+05,"a":2,"b":0.5,"n.obs":null,"site":"Zürich"}', "utf-8"),
        ('{\r\n"N": 1.0,\r\n"y": [100000.0], "a": 2, "b": 0.5}\r\n', "utf-16"),
    ],
    ids=["R's toJSON", "R's auto_unbox", "PowerShell"],
)
def test_a_data_file_is_read_however_it_was_saved(text, encoding, tmp_path):
    (tmp_path / "data.json").write_bytes(text.encode(encoding))
    assert "shape=100002, rate=1.5)" in str(derive(from_stan(CALLS, tmp_path / "data.json")))


def test_a_name_that_is_given_twice_is_refused(tmp_path):
    (tmp_path / "data.json").write_text('{"N": 1, "y": [3], "a": 2, "b": 0.5, "a": 3}')
    with pytest.raises(InputError, match="'a' is given 2 times"):
        from_stan(CALLS, tmp_path / "data.json")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"y": [3, 0]}, "mismatch in dimension"),
        ({"y": [3, 0, -5]}, r"y\[3\] is -5"),
        ({"y": [3, 0, 5.5]}, "'y' is declared int, which cannot hold 5.5"),
        ({"y": [3, 0, 2**32]}, "cannot hold 4294967296"),
        ({"y": [3, None, 5]}, "must be numbers"),
        ({"y": [3, "NA", 5]}, "none missing"),
        ({"y": np.ma.masked_equal([3, 0, 5], 0)}, "none missing"),
        ({"y": [[3], [0, 5]]}, "differ in length"),
        ({"a": 0}, "rejects every point tried: .*Shape parameter is 0"),
    ],
)
def test_bad_data_are_refused(changes, words):
    with pytest.raises(InputError, match=words):
        from_stan(CALLS, {"N": 3, "y": [3, 0, 5], "a": 2, "b": 0.5} | changes)


@pytest.mark.parametrize(
    ("code", "words"),
    [("data { int N; }", "no parameters"), ("parameters { complex z; }", "z in .* is complex")],
)
def test_a_program_that_cannot_be_checked_is_refused_before_its_compile(code, words, tmp_path):
    (tmp_path / "odd.stan").write_text(code)
    with pytest.raises(InputError, match=words):
        from_stan(tmp_path / "odd.stan")


def test_what_needs_observed_variables_is_refused():
    with pytest.raises(InputError, match="Stan model cannot be simulated"):
        verify_sampler(calls("Stan"))
    with pytest.raises(InputError, match="Stan model has no observed variable"):
        verify(calls("Stan"), predictive={"y": stats.poisson(3)})


@slow
def test_threads_share_a_batch_and_keep_its_order(monkeypatch):
    monkeypatch.setattr(StanModel, "_threads_for", lambda *_: 3)
    model, rates = calls("Stan"), np.linspace(-1, 9, 101)
    logs = model.log_density({"rate": rates})
    inside = rates[rates > 0]
    expected = stats.gamma.logpdf(inside, 2, scale=2)
    expected += stats.poisson.logpmf([[3], [0], [5]], inside).sum(axis=0)
    np.testing.assert_allclose(logs[rates > 0], expected)
    assert np.all(logs[rates < 0] == -np.inf)
    np.testing.assert_allclose(
        model.gradient({"rate": inside})["rate"], 9 / inside - 3.5, atol=1e-12
    )

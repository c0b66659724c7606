"""A large model's posterior prints in a screen: the hyperparameters, then each kind of block."""

import json
import re

import numpy as np
import pymc as pm
import pytest
from scipy import stats

from analytic.derivation.rules.base import Conditional
from analytic.distributions.base import Distribution
from twinbayes import derive, from_function
from validation.checks.methods.derived import Derived

ODD = r"<b>\x_$"
COUNTS = np.arange(60) % 7


def rows(exact):
    """Return the cells of each line of the table."""
    return [re.split(r"  +", line.strip()) for line in str(exact).split("\n\n")[1].splitlines()[1:]]


@pytest.mark.slow
def test_ten_thousand_entries_take_one_row_and_no_quantile(monkeypatch, tmp_path):
    hits = np.arange(10_000) % 21
    with pm.Model() as model:
        pm.Binomial("hits", 20, pm.Beta("p", 2, 2, shape=10_000), observed=hits)
    exact, right = derive(model), stats.beta(2 + hits, 22 - hits)
    monkeypatch.delattr(Distribution, "ppf")
    heading, (name, *ranges) = rows(exact)
    assert (heading, name) == (["beta (conjugate): 10,000 entries"], "p (10,000 entries)")
    for cell, values in zip(ranges, (right.mean(), right.std()), strict=True):
        ends = [float(end) for end in cell.split(" to ")]
        assert ends == pytest.approx([values.min(), values.max()], abs=0.01 * right.std().min())
        assert cell in exact._repr_html_()
        assert cell in exact._repr_latex_()
    exact.write_json(tmp_path / "p.json")
    written = json.loads((tmp_path / "p.json").read_text())
    assert written["format"] == 1
    np.testing.assert_allclose(written["variables"]["p"]["mean"], right.mean())


@pytest.fixture(scope="module")
def hierarchy():
    with pm.Model() as model:
        pm.Normal("w", pm.Normal("mu", shape=2), observed=[1, 3])
        shape = pm.HalfNormal("shape", 3)
        pm.Poisson("y", pm.Gamma(ODD, shape, 1, shape=60), observed=COUNTS)
    return derive(model)


def test_hyperparameters_come_first_and_small_variables_keep_their_entries(hierarchy):
    table = rows(hierarchy)
    assert [row[0] for row in table] == [
        *("by quadrature: 1 entry", "shape"),
        *("normal (conjugate): 2 entries", "mu[0]", "mu[1]"),
        *("gamma given the rest (conjugate): 60 entries", f"{ODD} (60 entries)"),
    ]
    shape = np.arange(0.01, 10, 0.01)
    weights = stats.nbinom.pmf(COUNTS, shape[:, None], 0.5).prod(axis=1) * np.exp(-(shape**2) / 18)
    mean = np.average(shape, weights=weights)
    assert float(table[1][1]) == pytest.approx(mean, abs=1e-5)
    assert table[4][1:3] == ["1.5", "0.707107"]
    ends = [float(end) for end in table[6][1].split(" to ")]
    assert ends == pytest.approx([mean / 2, (mean + 6) / 2], abs=0.01)


def test_names_stay_text(hierarchy):
    assert "<b>" not in hierarchy._repr_html_()
    assert r"&lt;b&gt;\x_$ (60 entries)" in hierarchy._repr_html_()
    assert r"{<}\text{b}{>}{\backslash}\text{x}{\_}{\$}" in hierarchy._repr_latex_()


def test_a_block_is_described_by_its_own_method(hierarchy, monkeypatch):
    with pm.Model() as model:
        pm.Poisson("calls", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
    small = derive(model)
    monkeypatch.setattr(Conditional, "method", "an integral for each entry")
    for shown in (str(hierarchy), hierarchy._repr_html_(), hierarchy._repr_latex_()):
        assert "gamma given the rest (an integral for each entry)" in shown
    assert "  an integral for each entry\n" in str(small)


def test_many_notes_are_abridged(hierarchy, monkeypatch):
    notes = [f"note {number}" for number in range(200)]
    monkeypatch.setattr(Derived, "notes", property(lambda _: notes))
    shown = re.findall(r"Note +(.*)", str(hierarchy))
    assert shown == [*notes[:4], "... 192 more, which the JSON has", *notes[-4:]]


@pytest.mark.slow
def test_many_scalars_share_a_section():
    def log_density(values):
        return sum(k * np.log(rate) - 2 * rate for k, rate in enumerate(values.values()))

    exact = derive(from_function(log_density, {f"r{k}": "positive" for k in range(40)}))
    table = rows(exact)
    assert (len(table), table[0]) == (22, ["gamma (conjugate): 40 entries"])
    assert table[-1] == ["r20, r21 and 18 more", "10.5 to 20", "2.29 to 3.16"]


@pytest.mark.slow
def test_many_discrete_nodes_fit_a_screen():
    with pm.Model() as model:
        for k in range(40):
            pm.Normal(f"y{k}", pm.Bernoulli(f"z{k}", 0.5), observed=0.5)
    exact = derive(model)
    assert len(str(exact).splitlines()) < 40
    assert rows(exact)[-1] == ["z30, z31 and 8 more", "0.5", "0.5"]


def test_what_is_not_solved_is_named_without_numbers():
    def log_density(values):
        return -np.sum(np.diff(values["x"], prepend=0) ** 4) - values["z"] ** 2 / 2

    exact = derive(from_function(log_density, {"x": ("real", 60), "z": "real"}))
    assert rows(exact)[:2] == [["not solved: 60 entries"], ["x (60 entries)"]]
    assert "Stopped at" in str(exact)

"""The table of parameters: its numbers, its digits, and users' names in each format."""

import csv
import io
import re
from html import unescape

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure
from scipy import stats
from typesetting import needs_latex, typeset

from analytic.markov import posterior as markov_posterior
from twinbayes import InputError, derive, hmm, verify, verify_draws
from validation.output.table import last_place, rounded

NAMES = ["a_b", "50%", "$x&y", r"\input{z}"]
ODD = ["#1 ~x^2", "<b>|*c*|</b>", "[d](e)", "a--b", "!`q'", "=1+1", "@me", '"u,v"', "&amp;"]
RIGHT, WRONG = stats.gamma(10, scale=1 / 3.5), stats.gamma(9, scale=1 / 3.5)
DRAWS = RIGHT.rvs((4, 500), random_state=0)
POISSON = ["conjugate", "gamma-poisson", "--data", "3,0,5", "--prior", "shape=2,rate=0.5"]


def named(names):
    return verify_draws(dict.fromkeys(names, DRAWS), dict.fromkeys(names, RIGHT))


def side_of(row, side):
    return [row[f"{side}_{number}"] for number in ("mean", "sd", "low", "high")]


def summary_of(law):
    return pytest.approx([law.mean(), law.std(), *law.interval(0.95)])


def test_the_frame_has_the_laws_and_the_draws_numbers():
    table = named(["rate"]).table()
    assert table.index.tolist() == ["rate"]
    row = table.loc["rate"]
    assert side_of(row, "exact") == summary_of(RIGHT)
    sampled = [DRAWS.mean(), DRAWS.std(ddof=1), *np.quantile(DRAWS, [0.025, 0.975])]
    assert side_of(row, "sampled") == pytest.approx(sampled, rel=0.003)
    # The draws are independent.
    assert [row.mcse, row.ess] == pytest.approx([RIGHT.std() / 2000**0.5, 2000], rel=0.15)
    assert (row.rhat, row.verdict) == (pytest.approx(1, abs=0.01), "agree")


def test_a_refuted_claim_is_not_in_the_exact_columns():
    row = verify_draws({"rate": DRAWS}, {"rate": WRONG}).table().loc["rate"]
    assert side_of(row, "claimed") == summary_of(WRONG)
    assert np.isnan(side_of(row, "exact")).all()
    assert row.verdict == "disagree"


def test_rows_are_in_the_users_coords_and_only_the_wrong_entry_disagrees():
    with pm.Model(coords={"city": ["Oslo", "Rome"]}) as model:
        pm.Poisson("calls", pm.Gamma("rate", 2, 2.5, dims="city"), observed=[8, 8])
    table = verify(model, {"rate": stats.gamma([10, 9], scale=1 / 3.5)}, density_only=True).table()
    assert table.verdict.to_dict() == {"rate[Oslo]": "agree", "rate[Rome]": "disagree"}
    assert side_of(table.loc["rate[Rome]"], "exact") == summary_of(RIGHT)
    assert side_of(table.loc["rate[Rome]"], "claimed") == summary_of(WRONG)


@pytest.mark.parametrize(
    ("mean", "sd", "mcse", "printed"),
    [
        (2.857143, 0.9, 0.023, "2.86"),
        (2.857143, 0.9, 0.0023, "2.857"),
        (123456.7, 9000, 230, "123500"),
        (1.234567e-9, 1e-10, 2e-12, "1.235e-09"),
        (1e9 + 0.126, 1, 0.02, "1000000000.13"),
        (-0.001, 1, 0.02, "0.00"),
    ],
)
def test_the_last_digit_is_that_of_the_monte_carlo_error(mean, sd, mcse, printed):
    sides = {"sampled": np.array([mean, sd, mean - 2 * sd, mean + 2 * sd])}
    assert rounded(mean, last_place(sides, mcse)) == printed


def test_digits_show_how_a_claim_differs():
    exact = np.array([2.857143, 0.9, 1.4, 4.9])
    sides = {"exact": exact, "claimed": exact + 0.0003}
    place = last_place(sides, 0.02)
    assert [rounded(side[0], place) for side in sides.values()] == ["2.8571", "2.8574"]


@needs_latex
@pytest.mark.parametrize(
    "preamble", ["", r"\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs}"], ids=["bare", "T1"]
)
def test_latex_compiles_and_shows_names_as_typed(tmp_path, preamble):
    named(NAMES + ODD).write_table(tmp_path / "table.tex")
    (tmp_path / "z.tex").write_text("INJECTED")
    (tmp_path / "page.tex").write_text(
        rf"\documentclass{{article}}{preamble}\begin{{document}}\noindent\input{{table}}\end{{document}}"
    )
    text = typeset(tmp_path / "page.tex")
    assert re.findall(r"^\s*(\S.*?)\s+claimed\s+2\.86 ", text, re.M) == NAMES + ODD
    assert "INJECTED" not in text
    assert "Overfull" not in (tmp_path / "page.log").read_text()


@needs_latex
def test_latex_keeps_every_row_of_a_long_table_on_a_page(tmp_path):
    names = [f"P(a rather long name {number} | μ=Größe)" for number in range(40)]
    named(names).write_table(tmp_path / "table.tex")
    (tmp_path / "page.tex").write_text(
        r"\documentclass{article}\begin{document}\noindent\input{table}\end{document}"
    )
    assert re.findall(r"name (\d+)", typeset(tmp_path / "page.tex")) == [*map(str, range(40))]
    assert "Overfull" not in (tmp_path / "page.log").read_text()


def test_markdown_renders_names_as_typed(tmp_path):
    named(NAMES + ODD).write_table(tmp_path / "table.md")
    page = (
        MarkdownIt().enable(["table", "strikethrough"]).render((tmp_path / "table.md").read_text())
    )
    first_cells = re.findall(r"<tr>\n<td[^>]*>([^<]*)</td>", page)
    assert [*map(unescape, first_cells)] == NAMES + ODD


def test_csv_keeps_names_as_text(tmp_path):
    named(NAMES + ODD).write_table(tmp_path / "table.csv")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "table.csv").read_text())))
    guarded = [f"'{name}" if name in ("=1+1", "@me") else name for name in NAMES + ODD]
    assert [row["parameter"] for row in rows] == guarded
    assert float(rows[0]["exact_mean"]) == pytest.approx(10 / 3.5, rel=1e-11)
    assert rows[0]["sampled_mean"] == f"{DRAWS.mean():.2f}"


def test_the_user_picks_the_rows_and_a_known_format(tmp_path):
    result = named(NAMES)
    result.write_table(tmp_path / "table.csv", parameters=["50%"])
    assert len((tmp_path / "table.csv").read_text().splitlines()) == 2
    with pytest.raises(InputError, match="unknown parameter"):
        result.write_table(tmp_path / "table.csv", parameters=["60%"])
    with pytest.raises(InputError, match=r"must end in \.tex, \.md or \.csv"):
        result.write_table(tmp_path / "table.xlsx")


def test_the_command_writes_the_table(cli, tmp_path):
    claim = ["--claim", "shape=9,rate=3.5", "--density-only"]
    assert cli(*POISSON, *claim, "--table", "t.md").code == 1
    row = "| rate | 2.857 | 0.904 | [1.370, 4.881] | 2.571 | 0.857 | [1.176, 4.504] | disagree |"
    assert row in (tmp_path / "t.md").read_text()
    cli(*POISSON, "--table", "t.xlsx").assert_refused("must end in")


def test_a_derived_posterior_gives_a_table_and_plots_as_a_check_does():
    with pm.Model() as model:
        pm.Poisson("calls", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
    exact = derive(model)
    assert exact.table().loc["rate", ["mean", "sd", "2.5%", "97.5%"]].tolist() == summary_of(RIGHT)
    x, heights = exact.plot(ax=Figure().subplots()).lines[-1].get_data()
    assert heights == pytest.approx(RIGHT.pdf(x))


def test_a_law_without_a_mean_is_given_none():
    draws = stats.t(1).rvs((4, 500), random_state=0)
    row = verify_draws({"x": draws}, {"x": stats.t(1)}).table().loc["x"]
    assert np.isnan(row["claimed_mean"])
    assert row["claimed_high"] == pytest.approx(np.tan(0.475 * np.pi))


@pytest.mark.slow
def test_a_markov_models_rows_have_their_means_and_only_a_wrong_cell_disagrees(monkeypatch):
    steps = pd.DataFrame({"run": 1, "seen": [*"uunnunuu"], "state": [*"rrddrdrr"]})
    columns = {"sequence": "run", "symbol": "seen", "state": "state"}
    # By hand: the start is r with 2/3, and u is seen with 6/7 in r and with 1/5 in d.
    row = hmm.validate(steps, **columns).table().loc["P(a sequence starts u)"]
    assert row["exact_mean"] == pytest.approx(2 / 3 * 6 / 7 + 1 / 3 * 1 / 5)

    right = markov_posterior.labelled_counts

    def miscounted(*arguments):
        counts = right(*arguments)
        return counts | {"emission": counts["emission"] + [[9, 0], [0, 0]]}

    monkeypatch.setattr(markov_posterior, "labelled_counts", miscounted)
    table = hmm.validate(steps, **columns).table()
    assert table["exact_mean"].isna().all()
    assert table.loc["P(symbol=u | state=d)", "verdict"] == "disagree"
    assert table.loc["P(first state=r)", "verdict"] == "inconclusive"

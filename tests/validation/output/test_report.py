"""What the report, Jupyter and a CI job's page say."""

import base64
import re
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pymc as pm
import pytest
from markdown_it import MarkdownIt
from scipy import stats

from support import shared
from twinbayes import derive, from_function, validate, verify, verify_draws
from validation.output.plotting.gallery import Gallery
from validation.output.plotting.rendering import image_maker

RIGHT, WRONG = stats.gamma(10, scale=1 / 3.5), stats.gamma(9, scale=1 / 3.5)
DRAWS = RIGHT.rvs((4, 500), random_state=0)
POISSON = ["conjugate", "gamma-poisson", "--data", "3,0,5", "--prior", "shape=2,rate=0.5"]


@pytest.fixture(scope="module")
def refuted():
    with pm.Model() as model:
        pm.Poisson("calls", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
    return verify(model, {"rate": WRONG}, density_only=True)


def report_of(result, folder, **options):
    result.write_report(folder / "report.html", **options)
    return (folder / "report.html").read_text()


def words(page):
    """Return a page's text, without the spaces that its layout decides."""
    return re.sub(r"\s", "", unescape(re.sub(r"(?s)<(style|title)>.*?</\1>|<[^>]*>", "", page)))


def images(page):
    return [base64.b64decode(each) for each in re.findall(r'base64,([^"]*)', page)]


def test_it_opens_with_the_verdict_and_then_what_was_checked(refuted, tmp_path):
    text = words(report_of(refuted, tmp_path))
    expected = [
        "Disagree What was claimed does not follow from the model.",
        "shape is 10, not 9",
        "Model calls \N{TILDE OPERATOR} Poisson(mean=rate)",
        "Prior rate \N{TILDE OPERATOR} Gamma(shape=2, rate=0.5)",
        "Data 3 observations of calls",
        "Claimed posterior of rate rate | data \N{TILDE OPERATOR} Gamma(shape=9, rate=3.5)",
        "Right posterior of rate rate | data \N{TILDE OPERATOR} Gamma(shape=10, rate=3.5)",
        "exact 2.857 0.904 [1.370, 4.881] disagree claimed 2.571 0.857 [1.176, 4.504]",
    ]
    places = [text.index(words(line)) for line in expected]
    assert (places[0], places) == (0, sorted(places))


def test_a_precision_is_written_as_its_author_would():
    with pm.Model() as model:
        pm.Normal("y", 0, tau=pm.Gamma("tau", 2, 1), observed=[1.0, -1.0])
    result = verify(model, {"tau": stats.gamma(3, scale=0.5)}, density_only=True)
    assert "Normal(mean=0,sd=τ\N{MINUS SIGN}0.5)" in words(result._repr_html_())


@pytest.mark.slow
def test_a_derived_formula_has_no_rounding_noise_and_its_power_on_the_variable():
    with pm.Model() as model:
        pm.MvNormal("b", [0, 1e6], [[1, 0.6], [0.6, 1]])
        pm.Normal("y", 0, pm.HalfFlat("s"), observed=[1.0, -1.0, 2.0])
    claims = {"b": stats.multivariate_normal([0, 1e6], np.eye(2))}
    text = words(verify(model, claims, density_only=True)._repr_html_())
    assert "mean=[0,1000000]" in text.split("Rightposteriorofb")[1]
    assert "s2|data\N{TILDE OPERATOR}InverseGamma(shape=1,scale=3)" in text


def test_a_model_without_formulas_is_shown_as_its_source(tmp_path):
    def log_density(values):
        return 9 * np.log(values["rate"]) - 3.5 * values["rate"]  # <b> ```

    result = verify(from_function(log_density, {"rate": "positive"}), {"rate": RIGHT})
    result.write_markdown(tmp_path / "summary.md")
    rendered = MarkdownIt().render((tmp_path / "summary.md").read_text())
    for page in (result._repr_html_(), rendered):
        assert words(page).count('-3.5*values["rate"]#<b>```') == 1


def test_the_report_of_a_derivation_has_the_model_as_it_was(tmp_path):
    with pm.Model() as model:
        pm.Poisson("calls", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
        exact = derive(model)
        pm.Normal("later")
    text = words(report_of(exact, tmp_path))
    assert "Gamma(shape=2,rate=0.5)Data3observationsofcalls" in text
    assert "later" not in text


def test_jupyter_shows_the_reports_table(refuted, tmp_path):
    table = re.compile(r'(?s)<table class="parameters">.*?</table>')
    assert table.search(refuted._repr_html_())[0] == table.search(report_of(refuted, tmp_path))[0]


def test_a_claim_is_never_called_exact_and_each_test_keeps_its_statistic(tmp_path):
    result = verify_draws({"rate": DRAWS}, {"rate": WRONG})
    page = report_of(result, tmp_path)
    everything = words(page) + str(result) + b"".join(images(page)).decode()
    assert "exact" not in everything.lower()
    means, tests = words(page).split("Testsofthedraws")
    assert "quantilesofrate" not in means.split("Parameters", 1)[1]
    for check in (each for each in result.checks if each.verdict == "disagree"):
        assert words(f"{check.name} disagree {check.z:.1f}") in tests


def test_names_stay_text_in_the_images(tmp_path):
    name = "</text><b>$x_1$ & 雨"
    page = report_of(verify_draws({name: DRAWS}, {name: RIGHT}), tmp_path)
    texts = ["".join(ElementTree.fromstring(each).itertext()) for each in images(page)]
    assert [name in text for text in texts] == [True] * 4


@pytest.mark.parametrize("kind", ["trace", "density", "rank", "ecdf", "claim"])
def test_an_image_owes_nothing_to_the_one_before(kind):
    laws = {"rate": RIGHT, "count": stats.poisson(3), "a long name " * 5: stats.norm(-1e6, 0.01)}
    draws = {name: law.rvs((2, 100), random_state=0) for name, law in laws.items()}
    plots = list(Gallery.of(verify_draws(draws, laws), [*laws]).all_of(kind))
    with image_maker() as image:
        in_turn = [*map(image, plots)]
    assert len(in_turn) == len(laws)
    for plot, drawn in zip(plots, in_turn, strict=True):
        with image_maker() as image:
            assert image(plot) == drawn


def test_a_plot_of_very_many_points_stays_small(tmp_path):
    draws = np.random.default_rng(0).normal(size=(16, 2000))
    trace, *_ = images(report_of(verify_draws({"x": draws}, {"x": stats.norm()}), tmp_path))
    assert trace.startswith(b"\x89PNG")
    assert len(trace) < 250_000


@pytest.mark.slow
def test_the_report_on_soybean_is_under_5_mb(tmp_path):
    page = report_of(validate(shared("tables/soybean.csv"), target="class"), tmp_path)
    assert page.count('alt="trace plot') == 8
    assert len(page.encode()) < 5e6


def test_a_junit_failure_has_its_reason_in_its_body_and_each_case_a_time(refuted, tmp_path):
    refuted.write_junit(tmp_path / "r.xml")
    root = ElementTree.parse(tmp_path / "r.xml").getroot()
    assert "shape is 10, not 9" in root.find(".//failure").text
    times = [float(case.get("time")) for case in root.iter("testcase")]
    assert min(times) > 0
    assert sum(times) == pytest.approx(float(root.get("time")), abs=1e-3)


def test_the_markdown_summary_says_what_failed(refuted, tmp_path):
    refuted.write_markdown(tmp_path / "summary.md")
    page = MarkdownIt().enable("table").render((tmp_path / "summary.md").read_text())
    assert page.startswith("<h2>❌ Disagree: claims about rate</h2>")
    for line in ("shape is 10, not 9", "Prior: rate ~ Gamma(shape=2, rate=0.5)", "[1.176, 4.504]"):
        assert words(line) in words(page)
    assert page.count("<table>") == 1


def test_each_output_tells_a_failure_once(refuted, tmp_path):
    refuted.write_markdown(tmp_path / "summary.md")
    refuted.write_junit(tmp_path / "r.xml")
    failure = ElementTree.parse(tmp_path / "r.xml").find(".//failure").text
    pages = report_of(refuted, tmp_path), (tmp_path / "summary.md").read_text()
    for output in (*pages, failure, str(refuted), refuted._repr_html_()):
        assert output.count("shape is 10, not 9") == 1


@pytest.mark.slow
def test_a_quadrature_is_never_called_a_closed_form(tmp_path):
    with pm.Model() as model:
        pm.Poisson("calls", pm.LogNormal("rate", 0, 1), observed=[3, 0, 5])
    result = verify_draws({"rate": DRAWS}, model=model)
    everything = report_of(result, tmp_path) + str(result) + str(result.to_dict())
    assert "quadrature" in everything
    assert "closed form" not in everything


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_draws_that_meet_a_full_disk_cost_neither_the_verdict_nor_other_files(cli):
    finished = cli(*POISSON, "--trace", "/dev/full", "--table", "t.csv")
    finished.assert_refused("cannot write /dev/full: No space left")
    assert finished.out.startswith("AGREE")
    assert "rate" in Path("t.csv").read_text()

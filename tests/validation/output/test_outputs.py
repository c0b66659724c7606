import json
import shutil
from collections import Counter
from xml.etree import ElementTree

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from twinbayes import InputError, validate
from validation.core.files import replacing

NAMES = ["draw", "a/b", "$10_$20", "<script>", "_x,y", "chain"]


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    levels = ["$\\frac$", "</td><img src=x onerror=alert(1)>", "\x01"]
    return validate(pd.DataFrame({n: rng.choice(levels, 40) for n in NAMES}), target="chain")


def test_odd_names_agree_and_appear_as_typed_in_json(result, tmp_path):
    result.write_json(tmp_path / "r.json")
    written = json.loads((tmp_path / "r.json").read_text(), parse_constant=pytest.fail)
    assert (written["format"], written["verdict"], written["seed"]) == (1, "agree", 1)
    assert written["log_evidence_pymc"] == pytest.approx(written["log_evidence"], abs=1e-6)
    assert 0 < written["resolution"] <= 0.25
    assert "pymc" in written["versions"]
    for name in NAMES:
        assert any(check["name"].startswith(f"P({name}=") for check in written["checks"])


def test_junit_has_a_case_per_check(result, tmp_path):
    result.write_junit(tmp_path / "r.xml")
    root = ElementTree.parse(tmp_path / "r.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == (str(len(result.checks)), "0")
    assert any("<script>" in case.get("name") for case in root.iter("testcase"))


def test_arviz_opens_the_trace(result, tmp_path):
    result.write_trace(tmp_path / "t.nc")
    tree = az.from_netcdf(tmp_path / "t.nc")
    assert {array.attrs["long_name"] for array in tree.posterior.values()} == set(NAMES)
    assert tree.posterior["p_a_b"].shape == (4, 1000, 3, 3)
    assert tree.posterior["p_a_b"].sum("state_a_b").to_numpy() == pytest.approx(1)
    assert az.rhat(tree)["p_draw"].max() < 1.02
    assert "reached_max_treedepth" in tree.sample_stats


@pytest.mark.parametrize(
    ("format", "magic"),
    [
        pytest.param("png", b"\x89PNG", marks=pytest.mark.slow),
        pytest.param("svg", b"<?xml", marks=pytest.mark.slow),
        ("pdf", b"%PDF"),
    ],
)
def test_figure_files(result, tmp_path, monkeypatch, format, magic):
    monkeypatch.setattr("validation.output.plotting.figures.MOST_PARAMETERS", 1)
    paths = result.write_plots(tmp_path / "figures", format)
    released = ["trace-1", "rank-ecdf-1", "predictive", "network"]
    added = ["forest", "pair", "data", "residuals", "prior-1"]
    assert [path.stem for path in paths] == released + added
    assert all(path.read_bytes().startswith(magic) for path in paths)


def test_plots_go_on_the_given_axes(result):
    figure, (left, right) = plt.subplots(1, 2)
    name = next(check.name for check in result.checks if check.name.startswith("P($10_$20=$"))
    assert result.plot_trace(name, ax=left) is left
    result.plot_density(name, ax=right)
    figure.canvas.draw()
    assert len({line.get_color() for line in left.lines}) == 4
    assert left.get_title().startswith("P($10_$20=$\\frac$")
    assert [line.get_label() for line in right.lines] == ["exact"]
    with pytest.raises(InputError, match="unknown parameter"):
        result.plot_rank("nothing")
    plt.close(figure)


def test_the_report_in_a_browser(result, tmp_path):
    chromium = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if chromium is None:
        pytest.skip("Chromium is not on the PATH")
    report = tmp_path / "r.html"
    result.write_report(report)
    assert report.stat().st_size < 5e6
    events = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda message: events.append(message))
        page.on("request", lambda request: events.append(request.url))
        page.goto(report.as_uri())
        assert page.inner_text("h1") == "Agree"
        assert "<script>" in page.inner_text("body")
        for media, width in (("screen", 360), ("print", 680)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate("[...document.images].every(i => i.naturalWidth && i.width > 300)")
            means = page.locator(".parameters tbody:first-of-type .source + td").all()
            assert len({round(each.bounding_box()["x"]) for each in means}) == 1
        kinds = Counter(page.evaluate("[...document.images].map(i => i.alt.split(' ')[0])"))
        assert kinds == {
            **dict.fromkeys(["trace", "density", "rank", "ecdf"], 8),
            **dict.fromkeys(["forest", "pair", "data", "residuals", "predictive", "network"], 1),
            "prior": 2,
        }
        assert page.pdf().startswith(b"%PDF")
    assert events == [report.as_uri()]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    target = tmp_path / "kept"
    target.write_text("old")

    def write_half():
        with replacing(target) as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]

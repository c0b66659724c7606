"""Outputs are for sharing: they say nothing of this machine's folders, and fit a job's page."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from support import ROOT
from twinbayes import check, validate, verify_draws
from twinbayes.commands.results import ResultFiles
from twinbayes.suite.check import SuiteResult
from twinbayes.suite.outcomes import Job, Outcome

PRIVATE = "Ada Lovelace"
MEBIBYTE = 2**20


@pytest.fixture
def folder(tmp_path):
    (home := tmp_path / PRIVATE / "study").mkdir(parents=True)
    pd.DataFrame({"x": np.random.default_rng(0).normal(size=2000)}).to_csv(
        home / "run1.csv", index=False
    )
    return home


def written(result, tmp_path, *kinds):
    paths = {kind: tmp_path / f"out.{kind}" for kind in kinds}
    result.write(**paths)
    return [path.read_text() for path in paths.values()]


@pytest.mark.parametrize("name", ["run1.csv", "../stud*/run?.csv"])
def test_draws_given_by_an_absolute_path_go_by_the_files_name(name, folder):
    notes = verify_draws(folder / name, {"x": stats.norm()}).notes
    assert notes[0].startswith("run1.csv: there is no iteration column")


@pytest.mark.slow
def test_no_output_of_a_check_has_a_folder(cli, folder, tmp_path):
    outputs = {"report": "html", "json": "json", "junit": "xml", "markdown": "md", "trace": "nc"}
    flags = [part for flag, suffix in outputs.items() for part in (f"--{flag}", f"out.{suffix}")]
    cli("verify", "--draws-file", folder / "run1.csv", "--claim", "x=normal(mean=0, sd=1)", *flags)
    for suffix in outputs.values():
        assert b"Lovelace" not in Path(f"out.{suffix}").read_bytes()


def test_a_table_given_by_an_absolute_path_goes_by_its_name(folder):
    (folder / "t.csv").write_text("Colours\n\ncolour,class\nred,yes\nblue,no\nred,no\n")
    notes = validate(folder / "t.csv", target="class", density_only=True).notes
    assert notes[0].startswith("t.csv: skipped")


def test_no_output_of_a_suite_has_a_folder(folder, tmp_path):
    (folder / "calls.csv").write_text("Calls by hour\n\nhour,n\n1,3\n2,0\n3,5\n")
    (folder / "suite.toml").write_text(f"""
        [[check]]
        family = "gamma-poisson"
        prior = {{ shape = 2, rate = 0.5 }}
        table = "calls.csv"
        column = "n"
        [[check]]
        draws_file = "{folder / "absent.csv"}"
        claim = "x=normal(mean=0, sd=1)"
    """)
    result = check(folder / "suite.toml", report=False, density_only=True)
    for text in written(result, tmp_path, "json", "junit", "markdown", "report"):
        assert "absent.csv" in text
        assert "Lovelace" not in text
    assert result.outcomes[0].document["notes"][0].startswith("calls.csv: skipped")
    assert str(folder / "absent.csv") in result.outcomes[1].text


def test_a_traceback_and_an_error_keep_only_the_names_of_files(tmp_path):
    def failing():
        pd.Series([1]).map(lambda _: {}[f"/srv/{PRIVATE}/one.csv"])

    outcome = Job("a", partial(failing), None, [], ResultFiles()).run()
    for text in written(SuiteResult("s", [outcome]), tmp_path, "json", "junit"):
        assert "pandas/core/series.py" in text
        assert "KeyError: 'one.csv'" in text
        assert not any(part in text for part in (str(ROOT), sys.prefix, "/srv"))


def test_what_only_looks_like_a_path_is_kept():
    message = "a/b is 1 / 2, see https://example.org/x/y; not /srv/data/x.csv"
    assert Outcome.broken("a", 2, message).reason == message.replace("/srv/data/", "")


def page(outcomes, tmp_path):
    (text,) = written(SuiteResult("suite.toml", outcomes), tmp_path, "markdown")
    assert len(text.encode()) < MEBIBYTE
    return text


def outcome(name, verdict, reason, details=""):
    code = {"agree": 0, "disagree": 1, "inconclusive": 3}[verdict]
    return Outcome(name, code, verdict, reason, "", {}, "", markdown=details)


def test_a_page_of_4000_checks_fits_and_keeps_the_failure(tmp_path):
    passed = [outcome(f"check {k}", "agree", "No check failed. " * 16) for k in range(3999)]
    text = page([*passed, outcome("last", "disagree", "Too wide.", "The sd is 2.")], tmp_path)
    assert "| last | ❌ Disagree | Too wide" in text
    assert "The sd is 2." in text
    assert f"other checks: {3999 - text.count('| ✅ Agree |'):,} agree" in text


def test_a_page_of_long_failures_fits_in_bytes(tmp_path):
    doubts = [outcome(f"{k}", "inconclusive", "ø" * 3000, "ø" * 3000) for k in range(400)]
    text = page([*doubts, outcome("last", "disagree", "ø" * 3000)], tmp_path)
    assert "| last |" in text
    assert "no room for the details" in text


def test_the_page_of_one_check_fits(folder):
    result = verify_draws(folder / "run1.csv", {"x": stats.norm()})
    replace(result, notes=("x" * MEBIBYTE,)).write_markdown(folder / "one.md")
    assert (folder / "one.md").stat().st_size < MEBIBYTE
    assert "No check failed" in (folder / "one.md").read_text()

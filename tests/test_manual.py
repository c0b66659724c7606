"""The manual and the examples run, and say what is true."""

import doctest
import importlib
import inspect
import os
import re
import runpy
import shutil
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from typesetting import needs_latex, typeset

from support import ROOT, run_process

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
# Each page takes a process of its own, so the others wait for `make test-all`.
QUICK, SLOW = ("README", "derive"), pytest.mark.slow
RELEASED = re.findall(r"^[\w.]+", (ROOT / "tests/released/python.txt").read_text(), re.M)
EXPORTERS = re.findall(r"^::: (.+)", (ROOT / "docs/python.md").read_text(), re.M)
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for package in ("analytic", "models", "validation", "twinbayes")
    for path in sorted(ROOT.glob(f"{package}/**/*.py"))
    if ">>> " in path.read_text()
]
PRINTED = {
    "tables_and_odds": "0.25 2.313669 0.119423",
    "naive_network": "0.005291 0.020571 0.795417 0.006887 0.019133 0.735314 0.007238 0.018483 "
    "0.718593 0.545455 0.68 -65.357526 -5492.548275",
    "structures": (
        "0.675325 0.366197 0.671362 0.471947 0.628411 -65.583634 0.620045 0.424578 0.149360"
    ),
    "incomplete_data": "-14.000260 0.907444 -3.372502 0.8673 0.8204 0.3075",
    "hypothesis_spaces": "0.1667 0.6 973 99 529",
}


def blocks(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S))


@pytest.mark.parametrize(
    ("page", "language"),
    [
        pytest.param(p, kind, id=f"{p.stem}-{kind}", marks=[] if p.stem in QUICK else SLOW)
        for p in PAGES
        for kind in ("python", "sh")
        if blocks(p, kind)
    ],
)
def test_code_and_commands_run(page, language, tmp_path):
    for folder in ("examples", "twinbayes/data"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    command = ["bash", "-ec"] if language == "sh" else [sys.executable, "-Pc"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    finished = run_process(
        *command, blocks(page, language), cwd=tmp_path, env=os.environ | {"PATH": path}
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_examples_print_the_theorys_values(script, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script))
    assert set(PRINTED[script.stem].split()) <= set(
        re.findall(r"-?\d+\.?\d*", capsys.readouterr().out)
    )


@pytest.mark.slow
@needs_latex
def test_the_paper_example_gives_one_page_with_its_table_and_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/paper", tmp_path / "paper"))
    runpy.run_path("paper.py")
    text = typeset(Path("page.tex").absolute())
    # Gamma(2 + 30, 0.5 + 4) has the mean 7.11 and the sd 1.26.
    assert re.search(r"rate\[morning\]\s+exact\s+7\.11\s+1\.26", text)
    assert ("chain 3" in text, "density" in text, text.count("\f")) == (True, True, 1)
    assert blocks(ROOT / "docs/figures.md", "py") in Path("paper.py").read_text()


@pytest.mark.slow
def test_the_notebook_shows_results_as_html_and_draws_a_figure():
    notebook = nbclient.execute(nbformat.read(ROOT / "examples/report.ipynb", 4))
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    assert [
        re.findall(r"\w*AGREE", data["text/html"]) for data in shown if "text/html" in data
    ] == [["AGREE"], ["DISAGREE"]]
    assert any("image/png" in data for data in shown)


def test_the_generated_pages_are_current():
    for page, content in runpy.run_path(str(ROOT / "scripts/reference_pages.py"))[
        "pages"
    ]().items():
        assert page.read_text() == content, "run `make docs`"


def test_the_manual_builds_strictly(tmp_path):
    built = run_process(
        sys.executable, "-m", "mkdocs", "build", "--strict", "-d", tmp_path, cwd=ROOT
    )
    assert built.returncode == 0, built.stderr
    anchors = set(re.findall(r'id="([\w.]+)"', (tmp_path / "python/index.html").read_text()))
    # CONTRIBUTING.md shows this one.
    assert set(RELEASED) - anchors == {"twinbayes.cli.run"}


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_docstring_examples_print_what_they_show(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("examples", "twinbayes/data"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    failed, attempted = doctest.testmod(
        importlib.import_module(module), optionflags=doctest.ELLIPSIS
    )
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize("package", EXPORTERS)
def test_every_exported_function_says_what_it_returns_and_has_an_example(package):
    module = importlib.import_module(package)
    exported = getattr(module, "__all__", None) or [
        name.rpartition(".")[2] for name in RELEASED if name.startswith(f"{package}.")
    ]
    assert exported
    lacking = [
        f"{name}: {section}"
        for name in exported
        for section in ("Returns", "Examples")
        if inspect.isfunction(function := getattr(module, name))
        and f"\n{section}\n---" not in (inspect.getdoc(function) or "")
    ]
    assert lacking == []

"""Runs real LaTeX."""

import shutil

import pytest

from support import run_process

needs_latex = pytest.mark.skipif(
    not all(map(shutil.which, ["pdflatex", "pdftotext"])), reason="LaTeX or Poppler is absent"
)


def typeset(source):
    """Compile a document beside its source, and return the text that its pages show."""
    options = ["-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape"]
    compiled = run_process("pdflatex", *options, source.name, cwd=source.parent, errors="replace")
    assert compiled.returncode == 0, compiled.stdout
    return run_process("pdftotext", "-layout", source.with_suffix(".pdf"), "-").stdout

"""What keeps the source easy to find one's way in."""

import ast
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("analytic", "models", "validation", "twinbayes")
FILES = [file for package in PACKAGES for file in (ROOT / package).rglob("*.py")]


def test_no_folder_has_more_than_twenty_files():
    folder, count = Counter(file.parent for file in FILES).most_common(1)[0]
    assert count <= 20, folder


def test_no_two_classes_share_a_name():
    nodes = (node for file in FILES for node in ast.parse(file.read_text("utf-8")).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []

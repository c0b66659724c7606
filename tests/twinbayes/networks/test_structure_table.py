"""A structure is a learner and a line in the table; nothing else knows its name."""

import ast
import json
from itertools import pairwise

import pytest

from analytic.networks.structures import STRUCTURES
from analytic.networks.structures.base import Learned, Structure
from support import ROOT, SUNNY_COOL, TENNIS
from twinbayes import InputError, fit, load

FIT = ["fit", TENNIS, "--target", "PlayTennis", "-o", "model.json"]


def chain(task):
    """Link the first K features, from the root on."""
    names = [node.name for node in task.network.features]
    names = names[names.index(task.options.root) :][: task.size]
    parents = {child: [task.network.target, parent] for parent, child in pairwise(names)}
    return Learned([task.network.with_parents(parents)], [f"linked {len(names)} features"])


def test_one_line_gives_a_new_structure_every_command(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(
        STRUCTURES, "chain:K", Structure(chain, reads=["root"], chosen_from_data=True)
    )
    assert "linked 2" in cli(*FIT, "--structure", "chain:2", "--root", "Humidity").err
    model = load("model.json")
    assert [arc for arc in model.network.arcs if arc[0] != "PlayTennis"] == [("Humidity", "Wind")]
    # Counted by hand, with one added to each cell.
    no = 6 / 16 * 4 / 8 * 2 / 8 * 5 / 7 * 3 / 6
    yes = 10 / 16 * 3 / 12 * 4 / 12 * 4 / 11 * 2 / 5
    assert model.predict(SUNNY_COOL)["P(No)"][0] == pytest.approx(no / (no + yes))
    assert "depends on their order" in model.explain(SUNNY_COOL).notes[0]
    checked = cli("validate", "model.json", "--density-only")
    assert (checked.code, "validated as given" in checked.out) == (0, True)
    options = ["--structures", "naive,chain:3", "--root", "Outlook", "--json", "rows.json"]
    assert "optimistic" in cli("compare", *FIT[1:4], *options).err
    assert json.loads((tmp_path / "rows.json").read_text())[1]["structure"] == "chain:3"
    cli(*FIT, "--structure", "chain:K").assert_refused("as in chain:2")
    cli(*FIT, "--root", "Wind").assert_refused("tan or context or chain:K")
    with pytest.raises(InputError, match="--max-parents applies to augmented only"):
        fit(TENNIS, target="PlayTennis", structure="chain:2", max_parents=1)


@pytest.mark.parametrize("name", STRUCTURES)
def test_each_structure_is_in_the_help_and_the_manual_and_passes_the_density_check(name, cli):
    assert name in cli("fit", "--help").out
    assert f"`{name}`" in (ROOT / "docs/networks.md").read_text()
    checked = cli("validate", *FIT[1:4], "--structure", name.replace("K", "2"), "--density-only")
    assert checked.code == 0, checked


def test_the_front_holds_no_structures_name():
    names = {name.partition(":")[0] for name in STRUCTURES}
    named = {
        (path.name, node.value)
        for path in (ROOT / "twinbayes").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and node.value in names
    }
    # These are a value of a network file's other_columns, and a problem's tag.
    assert named == {("network_file.py", "naive"), ("catalogue.py", "hierarchical")}

"""Draws a network: the target on the left, the other nodes in a list, their arcs beside it."""

import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from validation.core.graph import Graph
from validation.output.summary import printable

_MOST_NODES = 60
_LEFT, _RIGHT = 0.4, 0.8


def _listed(graph: Graph) -> list[str]:
    others = [name for name in graph.nodes if name != graph.target]
    strongest = set(
        sorted(others, key=lambda name: -graph.arcs.get((graph.target, name), 1))[:_MOST_NODES]
    )
    return [name for name in others if name in strongest]


def height(graph: Graph) -> float:
    """Return the height in inches that the drawing needs."""
    return 1.0 + 0.26 * len(_listed(graph))


def network(ax: Axes, graph: Graph) -> None:
    listed = _listed(graph)
    place = {name: float(row) for row, name in enumerate(listed)}
    middle = (len(listed) - 1) / 2
    literal: dict[str, Any] = {
        "parse_math": False,
        "usetex": False,
        "ha": "center",
        "va": "center",
        "fontsize": 8,
    }
    for name, row in place.items():
        style: dict[str, Any] = (
            {"fc": "white", "ls": "dashed"} if name in graph.hidden else {"fc": "#eaf2f8"}
        )
        ax.barh(row, _RIGHT - _LEFT, 0.78, _LEFT, edgecolor="#55616b", linewidth=0.6, **style)
        text = printable(name)
        ax.text((_LEFT + _RIGHT) / 2, row, text if len(text) < 27 else f"{text[:24]}...", **literal)
    box = {"boxstyle": "round,pad=0.4", "fc": "#0072B2", "ec": "none"}
    title = textwrap.fill(printable(graph.target), 12, max_lines=3, placeholder="...")
    target = ax.text(0.1, middle, title, color="white", bbox=box, **literal)
    for (parent, child), probability in graph.arcs.items():
        if not {parent, child} <= {*place, graph.target}:
            continue
        if graph.target in (parent, child):
            ends = [
                (0.1, middle) if name == graph.target else (_LEFT, place[name])
                for name in (parent, child)
            ]
            shape: dict[str, Any] = {
                "patchA" if parent == graph.target else "patchB": target.get_bbox_patch()
            }
        else:
            ends = [(_RIGHT, place[name]) for name in (parent, child)]
            span = abs(place[parent] - place[child])
            shape = {"connectionstyle": f"arc3,rad={-min(1.2, 4 * span**-0.9) * 0.9}"}
        shade = str(0.88 * (1 - probability))
        ax.add_patch(
            FancyArrowPatch(
                *ends,
                arrowstyle="-|>",
                mutation_scale=8,
                linewidth=0.8,
                color=shade,
                shrinkB=0,
                clip_on=False,
                **shape,
            )
        )
    if weighted := min(graph.arcs.values(), default=1) < 1:
        for name, row in place.items():
            ax.text(
                _RIGHT + 0.02, row, f"{graph.arcs[graph.target, name]:.2f}", va="center", fontsize=8
            )
    features = len(graph.nodes) - 1
    shown = f" ({len(listed)} of {features} features)" if len(listed) < features else ""
    ax.set_title(
        ("Arcs, shaded by their posterior" if weighted else "Network") + shown, fontsize="medium"
    )
    ax.set(xlim=(0, 1), ylim=(len(listed) - 0.3, -0.7))
    ax.set_axis_off()

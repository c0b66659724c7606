"""Draws a network: the target on the left, the other nodes in a list, their arcs beside it."""

import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from validation.core.escaping import printable
from validation.core.graph import Graph
from validation.output.plotting.style import LITERAL

_MOST_NODES = 60
# Across the axes: the target's centre, and the two edges of the other nodes.
_TARGET, _LEFT, _RIGHT = 0.1, 0.4, 0.8
_NAME: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 8, **LITERAL}
_ARROW: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 8, "shrinkB": 0, "clip_on": False}


def _listed(graph: Graph) -> list[str]:
    """Of very many nodes, keep those whose arc from the target is likeliest."""
    others = [name for name in graph.nodes if name != graph.target]
    likeliest = sorted(others, key=lambda name: -graph.arcs.get((graph.target, name), 1))
    return [name for name in others if name in likeliest[:_MOST_NODES]]


def height(graph: Graph) -> float:
    """Return the height in inches that the drawing needs."""
    return 1.0 + 0.26 * len(_listed(graph))


def network(ax: Axes, graph: Graph) -> None:
    rows = {name: row for row, name in enumerate(_listed(graph))}
    weighted = min(graph.arcs.values(), default=1) < 1
    for name, row in rows.items():
        face, edge = ("white", "dashed") if name in graph.hidden else ("#eaf2f8", "solid")
        ax.barh(row, _RIGHT - _LEFT, 0.78, _LEFT, fc=face, ls=edge, ec="#55616b", linewidth=0.6)
        text = printable(name)
        ax.text((_LEFT + _RIGHT) / 2, row, text if len(text) < 27 else f"{text[:24]}...", **_NAME)
        if weighted:
            probability = graph.arcs[graph.target, name]
            ax.text(_RIGHT + 0.02, row, f"{probability:.2f}", va="center", fontsize=8)
    box = {"boxstyle": "round,pad=0.4", "fc": "#0072B2", "ec": "none"}
    text = textwrap.fill(printable(graph.target), 12, max_lines=3, placeholder="...")
    centre = _TARGET, (len(rows) - 1) / 2
    target = ax.text(*centre, text, color="white", bbox=box, **_NAME).get_bbox_patch()
    for arc, probability in graph.arcs.items():
        if not {*arc} <= {*rows, graph.target}:
            continue
        # Arcs of the target are straight and stop at its box. The others curve on the right.
        if graph.target in arc:
            tail, head = (centre if name == graph.target else (_LEFT, rows[name]) for name in arc)
            shape: dict[str, Any] = {"patchA" if arc[0] == graph.target else "patchB": target}
        else:
            tail, head = ((_RIGHT, rows[name]) for name in arc)
            shape = {
                "connectionstyle": f"arc3,rad={-min(1.2, 4 * abs(head[1] - tail[1]) ** -0.9) * 0.9}"
            }
        grey = str(0.88 * (1 - probability))
        ax.add_patch(FancyArrowPatch(tail, head, color=grey, linewidth=0.8, **_ARROW, **shape))
    title = "Arcs, shaded by their posterior" if weighted else "Network"
    features = len(graph.nodes) - 1
    shown = f" ({len(rows)} of {features} features)" if len(rows) < features else ""
    ax.set_title(title + shown, fontsize="medium")
    ax.set(xlim=(0, 1), ylim=(len(rows) - 0.3, -0.7))
    ax.set_axis_off()

"""Names that PyMC and netCDF accept, for columns that users may have called anything."""

import re
from collections.abc import Iterable

from analytic.spec import Network, Node

_LONGEST = 50


def safe_names(names: Iterable[str]) -> dict[str, str]:
    """Map each name to a distinct one made of letters, digits and underscores."""
    safe: dict[str, str] = {}
    taken: set[str] = set()
    for name in names:
        stem = re.sub(r"\W", "_", name)[:_LONGEST].strip("_") or "column"
        candidate, number = stem, 1
        while candidate in taken:
            number += 1
            candidate = f"{stem}_{number}"
        taken.add(candidate)
        safe[name] = candidate
    return safe


class Names:
    """Variable and dim names for a network. Each role has its own prefix, so none can collide."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._safe = safe_names(variable.name for variable in network.variables)

    def of(self, role: str, name: str) -> str:
        return f"{role}_{self._safe[name]}"

    def row_coords(self, node: Node) -> dict[str, list[str]]:
        """Return the dim, if any, that runs over the rows of the node's table."""
        if not node.parents:
            return {}
        if len(node.parents) == 1 and node.shared_rows is None:
            return self.state_coords(self._network.node(node.parents[0]))
        return {self.of("given", node.name): self._network.row_labels(node)}

    def state_coords(self, node: Node) -> dict[str, list[str]]:
        return {self.of("state", node.name): list(node.states)}

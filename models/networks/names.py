"""The names of a network's variables and dims in PyMC."""

from analytic.spec import Network, Node
from models.naming import safe_names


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

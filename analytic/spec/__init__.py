"""What is modelled: variables, networks, priors and coded rows. No inference lives here."""

from analytic.spec.arrays import Array, Frozen
from analytic.spec.errors import InputError, require_known, unknown_name
from analytic.spec.network import Leaf, Network, Node
from analytic.spec.priors import Prior
from analytic.spec.rows import MISSING, Rows

__all__ = [
    "MISSING",
    "Array",
    "Frozen",
    "InputError",
    "Leaf",
    "Network",
    "Node",
    "Prior",
    "Rows",
    "require_known",
    "unknown_name",
]

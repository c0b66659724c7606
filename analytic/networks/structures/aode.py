"""AODE: the average of the networks in which one feature is a parent of all the others."""

from analytic.spec import Network, limits


def one_dependence(naive: Network) -> list[Network]:
    """Return AODE's members: in each, one feature is a parent of all the others."""
    names = [node.name for node in naive.features]
    cells = sum(len(node.states) for node in naive.features)
    limits.TABLE_CELLS.enforce(len(naive.classes) * cells**2, "aode")
    limits.AODE_FEATURES.enforce(len(names), "aode")
    members = [
        naive.with_parents({name: (naive.target, parent) for name in names if name != parent})
        for parent in names
    ]
    return members or [naive]

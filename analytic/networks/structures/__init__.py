"""The table of structures. A new one is a file in this folder and a line here."""

from importlib import import_module

from analytic.networks.structures.base import Structure
from analytic.spec import InputError, unknown_name

# Each names its file. ":K" stands for a whole number, which the learner gets as `Task.size`.
_NAMES = (
    "naive",
    "independent",
    "averaged",
    "tan",
    "kdb:K",
    "aode",
    "augmented",
    "context",
    "hierarchical",
)
STRUCTURES: dict[str, Structure] = {
    name: import_module(f"{__name__}.{name.removesuffix(':K')}").STRUCTURE for name in _NAMES
}
DEFAULT = "naive"
COMPARED_BY_DEFAULT = ("naive", "averaged", "tan")
# What a fit calls a network that was written by hand and taken as it is.
AS_WRITTEN = "network"


def structure_named(name: str) -> Structure:
    stem, _, size = name.partition(":")
    if size == "K" and name in STRUCTURES:
        raise InputError(f"{stem} needs a number, as in {stem}:2")
    key = f"{stem}:K" if size.isdecimal() else name
    if key not in STRUCTURES:
        raise unknown_name("structure", name, STRUCTURES)
    return STRUCTURES[key]


def readers_of(option: str) -> list[str]:
    """Return the structures that read one of the `StructureOptions`."""
    return [name for name, structure in STRUCTURES.items() if option in structure.reads]

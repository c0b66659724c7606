"""The table of structures. A new one is a learner in this folder and a line here."""

from analytic.networks.structures import augmented, context, fixed, hierarchical, information
from analytic.networks.structures.base import Structure
from analytic.spec import InputError, unknown_name

_ARC_PRIORS = ("arc_prior", "expert", "penalty")
_CONSTRAINTS = ("require", "forbid", "max_parents")

#: ":K" stands for a whole number, which the learner gets as `Task.size`.
STRUCTURES = {
    "naive": Structure(fixed.as_given, refines_written=True),
    "independent": Structure(fixed.independent),
    "averaged": Structure(fixed.averaged, _ARC_PRIORS, counts_only=True, averages_arcs=True),
    "tan": Structure(information.tan, ["root"], chosen_from_data=True),
    "kdb:K": Structure(information.kdb, chosen_from_data=True),
    "aode": Structure(fixed.aode, counts_only=True, summarise=fixed.aode_summary),
    "augmented": Structure(augmented.learn, _ARC_PRIORS + _CONSTRAINTS, chosen_from_data=True),
    "context": Structure(context.learn, ["root"], chosen_from_data=True, refines_written=True),
    "hierarchical": Structure(hierarchical.learn, chosen_from_data=True, refines_written=True),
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

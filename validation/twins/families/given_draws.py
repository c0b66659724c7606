"""A family's posterior as the reference for draws from any sampler."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from analytic.families import Family, FamilyMixture
from analytic.families.improper import member_of
from analytic.spec.density import FreeVariable
from validation.checks.draws.matching import matched
from validation.checks.draws.reference import Reference, with_given_draws
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.targets.stored_draws import StoredDraws
from validation.twins.families.marginals import draw_from, marginals_of

# JAGS and BUGS add this column to whatever is monitored. It is no parameter.
_DEVIANCE = "deviance"


def against_draws(
    twin: Twin, posterior: Family | FamilyMixture, stored: StoredDraws, settings: Settings
) -> Twin:
    """Test `stored` draws in place of PyMC's. The twin's exact checks cover `posterior`."""
    member = member_of(posterior)
    variables = {
        name: FreeVariable(marginal.shape, "circle" if member.circular else "box")
        for name, marginal in marginals_of(member).items()
    }
    marginals = marginals_of(member) if member is posterior else {}
    stored = matched(_named_like(stored, variables), variables)
    if lacking := [name for name in variables if name not in stored.names]:
        stored = stored.noting(f"not tested, since the draws do not have it: {', '.join(lacking)}")
    draw = partial(draw_from, posterior)
    reference = Reference(variables=variables, drawn=variables, draw=draw, marginals=marginals)
    twin = replace(twin, title=f"{twin.title}, and given draws", scope=f"by density, {twin.scope}")
    return with_given_draws(twin, stored, reference, settings)


def _named_like(stored: StoredDraws, variables: Mapping[str, FreeVariable]) -> StoredDraws:
    """Rename the draws' variable to the family's, if each side has just one."""
    held = [name for name in stored.names if name != _DEVIANCE]
    if len(variables) != 1 or len(held) != 1 or held[0] in variables:
        return stored
    (name,) = variables
    return stored.renamed({held[0]: name}).noting(f"the draws of {held[0]} were taken for {name}")

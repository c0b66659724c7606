"""A family's posterior as the reference for draws from any sampler."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from analytic.families import Family, FamilyMixture
from analytic.spec.density import FreeVariable, Points, joined, take
from validation.checks.draws.matching import matched
from validation.checks.draws.reference import Reference, with_given_draws
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.targets.stored_draws import StoredDraws
from validation.twins.families.marginals import draw_from, marginals_of

# JAGS and BUGS add this to whatever is monitored.
_NO_PARAMETER = "deviance"


def variables_of(family: Family) -> dict[str, FreeVariable]:
    return {
        name: FreeVariable(marginal.shape, "circle" if family.circular else "box")
        for name, marginal in marginals_of(family).items()
    }


def against_draws(
    twin: Twin, posterior: Family | FamilyMixture, stored: StoredDraws, settings: Settings
) -> Twin:
    """Test `stored` draws in place of PyMC's. The twin's exact checks cover `posterior`."""
    if isinstance(posterior, FamilyMixture):
        variables, marginals = variables_of(posterior.components[0]), {}
        draw = partial(_draw_mixture, posterior)
    else:
        variables, marginals = variables_of(posterior), marginals_of(posterior)
        draw = partial(draw_from, posterior)
    stored = matched(_named_like(stored, variables), variables)
    if lacking := [name for name in variables if name not in stored.names]:
        stored = stored.noting(f"not tested, since the draws do not have it: {', '.join(lacking)}")
    reference = Reference(variables=variables, drawn=variables, draw=draw, marginals=marginals)
    twin = replace(twin, title=f"{twin.title}, and given draws", scope=f"by density, {twin.scope}")
    return with_given_draws(twin, stored, reference, settings)


def _named_like(stored: StoredDraws, variables: Mapping[str, FreeVariable]) -> StoredDraws:
    """Where each side has one variable, its name does not matter."""
    held = [name for name in stored.names if name != _NO_PARAMETER]
    if len(variables) != 1 or len(held) != 1 or held[0] in variables:
        return stored
    (name,) = variables
    return stored.renamed({held[0]: name}).noting(f"the draws of {held[0]} were taken for {name}")


def _draw_mixture(mixture: FamilyMixture, count: int, rng: np.random.Generator) -> Points:
    counts = rng.multinomial(count, mixture.weights)
    parts = (
        draw_from(part, n, rng) for part, n in zip(mixture.components, counts, strict=True) if n
    )
    return take(joined(*parts), rng.permutation(count))

"""Pairs two models, and compares them in the way that their variables allow."""

from dataclasses import replace

from analytic.probing.effort import Effort
from validation.checks.methods.derived import Derived, listed
from validation.checks.same.by_density import by_density
from validation.checks.same.by_posteriors import by_posteriors
from validation.checks.same.correspondence import Correspondence
from validation.checks.same.sides import Side, paired
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.targets.target import Target


def _without_barren(side: Side, shared: list[str]) -> Side:
    """Leave out the variables that integrate to 1, unless a shared name reads them."""
    target, own = side.target, [side.names[name] for name in shared]
    read = [target.read_by(name) if name in target.derived_shapes else [name] for name in own]
    return replace(side, target=target.without_barren({name for each in read for name in each}))


def same_twin(first: Target, second: Target, rename: object, settings: Settings) -> Twin:
    *sides, shared = paired(first, second, rename)
    notes = [
        f"only the {side.label} model has {listed(own)}"
        for side in sides
        if (own := [name for name in side.free if name not in shared])
    ]
    one, other = (_without_barren(side, shared) for side in sides)
    twin = Twin(
        title=f"two models on {listed(shared)}",
        joint_checked=True,
        compares_models=True,
        language=first.language,
        packages=(*first.packages, *second.packages),
        facts={"shared": shared},
        notes=notes,
    )
    settings.progress("Comparing the densities", None)
    found = Correspondence.between(one, other)
    if checks := found and by_density(found, shared, settings.rng()):
        grounds = "the two densities have a constant ratio at every point tried"
        return replace(twin, exact_checks=checks, grounds=grounds, scope="the joint posterior")
    derived = [
        (side, Derived.of(side.target, Effort(progress=settings.progress))) for side in (one, other)
    ]
    return replace(
        twin,
        exact_checks=by_posteriors(derived, shared, settings.rng(1)),
        grounds="the two derived posteriors are equal, to within their errors",
        scope="the marginals and their dependence, since the variables do not map one to one",
    )

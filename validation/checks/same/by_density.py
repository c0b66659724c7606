"""Two models are the same if their densities have a constant ratio, Jacobian included.

One model takes the place of a claim in the density check, which runs at the points of both.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from analytic.numerics.tolerances import rounding
from analytic.probing.points import Probes, draws_for, representable
from analytic.spec import Array, InputError
from analytic.spec.density import Point, Points, joined, repeated, take
from validation.checks.density.claimed import Claimed
from validation.checks.density.log_ratio import compare
from validation.checks.density.rounding_error import read
from validation.checks.finding import Finding
from validation.checks.methods.by_density import Examination
from validation.checks.methods.derived import listed
from validation.checks.same.correspondence import Correspondence
from validation.checks.same.sides import Side
from validation.core.check import Check, Verdict

# Each point takes a Jacobian if any numbers are changed, and so the bulk has only so many.
_FEW = 20
# A term or a variable is named if it explains this share of the difference.
_EXPLAINED = 1e-3


def _probes(side: Side, mapping: Correspondence, rng: np.random.Generator) -> Probes:
    count = _FEW if mapping.changed else draws_for(side.target)
    try:
        return Examination(side.target, {}, rng, count).own_probes()[0]
    except InputError as error:
        raise InputError(f"in the {side.label} model: {error}") from error


def _as_a_claim(mapping: Correspondence) -> Claimed:
    """Return the image model's density in the source's variables, by the change of variables."""
    image = mapping.image.target

    def evaluate(points: Points) -> tuple[Array, Array]:
        signs, jacobians, errors = mapping.log_jacobians(points)
        logs, sizes = image.log_density_and_size(mapping.forward(points))
        doubt = np.nan_to_num(errors + rounding(sizes, image.epsilon))
        return np.where(signs != 0, logs + jacobians, np.nan), doubt

    return Claimed(evaluate, image.epsilon)


def _terms(mapping: Correspondence, points: Points, least: float) -> list[str]:
    """Name the factors that both models have, and whose difference changes between two points."""
    ours, theirs = (
        {
            side.rename.get(f.name, f.name): f.log_terms(at).reshape(2, -1).sum(axis=1)
            for f in side.target.factors
            if len(side.target.factors) > 1
        }
        for side, at in ((mapping.source, points), (mapping.image, mapping.forward(points)))
    )
    return [name for name in ours if name in theirs and np.ptp(ours[name] - theirs[name]) > least]


def _difference(mapping: Correspondence, claimed: Claimed, centre: Point, other: Point) -> str:
    """Say how the ratio differs between two points, and which variables change it alone."""
    source = mapping.source
    moved = [{**centre, source.names[name]: other[source.names[name]]} for name in source.free]
    points = joined(*(repeated(point, 1) for point in (centre, other, *moved)))
    gaps = read(source.target, claimed, points).gaps
    whole, *alone = np.abs(gaps[1:] - gaps[0])
    moving = [
        name for name, gap in zip(source.free, alone, strict=True) if gap > _EXPLAINED * whole
    ]
    terms = _terms(mapping, take(points, slice(2)), _EXPLAINED * whole)
    where = f" in the term of {listed(terms)}" if terms else ""
    with_what = f", by an amount that depends on {listed(moving)}" if moving else ""
    return f"the log densities differ{where}{with_what}"


def _outside(mapping: Correspondence, point: Point) -> str:
    """Say which model rules out a point where the other has mass."""
    side, at = mapping.source, dict(repeated(point, 1))
    if np.isfinite(side.target.log_density(at)[0]):
        side, at = mapping.image, dict(mapping.forward(at))
    culprits = [f.name for f in side.target.factors if not np.isfinite(f.log_terms(at)).all()]
    names = dict.fromkeys(name.removeprefix("support of ") for name in culprits)
    term = f", in the term of {listed([*names])}," if len(side.target.factors) > 1 else ""
    return f"the {side.label} model's density is zero{term} where the other has mass"


def _functions(mapping: Correspondence, shared: Sequence[str], points: Points) -> list[Check]:
    """Return a failed check for each shared name whose values differ between the models."""
    ours, theirs = mapping.source.values(points), mapping.image.values(mapping.forward(points))
    share = max(side.target.epsilon for side in (mapping.source, mapping.image)) ** 0.5

    def differs(name: str) -> bool:
        least = share * np.nanmedian(np.abs(ours[name]))
        return not np.allclose(ours[name], theirs[name], share, least, equal_nan=True)

    detail = "the models compute different values for it"
    return [Finding(Verdict.DISAGREE, detail, name).check for name in filter(differs, shared)]


@np.errstate(all="ignore")
def by_density(
    mapping: Correspondence, shared: Sequence[str], rng: np.random.Generator
) -> list[Check] | None:
    """Return the checks; None if the map proves not one to one, or the digits do not suffice."""
    own, theirs = (_probes(side, mapping, rng) for side in (mapping.source, mapping.image))
    bulk, reached = mapping.inverse(joined(repeated(theirs.centre, 1), theirs.bulk))
    far, _ = mapping.inverse(representable(theirs.far, mapping.image.target.variables))
    if not reached.all() or len({*mapping.log_jacobians(own.bulk)[0].tolist()} - {0}) > 1:
        return None
    target, claimed = mapping.source.target, _as_a_claim(mapping)
    # Where the first centre is ruled out, the second takes its place.
    centres = joined(repeated(own.centre, 1), take(bulk, slice(1)))
    centre = take(centres, int(read(target, claimed, centres).shared.argmax()))
    probes = Probes(centre, own.bulk, joined(own.far, bulk, far))
    finding = replace(compare(target, claimed, probes, {}, rng), name="densities")
    if finding.holds:
        common = take(own.bulk, read(target, claimed, own.bulk).shared)
        detail = f"their logs differ by a constant, {abs(finding.constant or 0):.6g}"
        return [replace(finding, detail=detail).check, *_functions(mapping, shared, common)]
    if not finding.refutes or not mapping.is_inverted_at(point := finding.counterexample or centre):
        return None
    if finding.by_boundary or not finding.centre:
        return [replace(finding, detail=_outside(mapping, point)).check]
    return [replace(finding, detail=_difference(mapping, claimed, finding.centre, point)).check]

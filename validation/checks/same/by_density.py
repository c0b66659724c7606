"""Two models are the same if their densities have a constant ratio, Jacobian included."""

from collections.abc import Sequence

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.numerics.tolerances import NO_MASS, rounding
from analytic.probing.log_ratio import LogRatio
from analytic.probing.modes import find_mode, highest
from analytic.spec import Array, InputError
from analytic.spec.density import Points, count_of, joined, repeated, take
from validation.checks.methods.derived import listed
from validation.checks.same.correspondence import Correspondence
from validation.checks.same.sides import Side
from validation.core.check import Check, Residuals, Verdict

_SCATTERED, _NEAR_THE_MODE, _WIDEST = 16, 24, 6.0
# Where there is no mass, one spelling may have lost digits that the other has. A difference counts
# there only if it shows at this share of the points.
_WIDESPREAD = 0.25
# A language that gives only the total may have added terms of so many times its size.
_CANCELLATION = 1e3
# With more rounding than this, a point could hide a scale that is a few percent off.
_PRECISE = 1e-3


def _points(side: Side, rng: np.random.Generator) -> Points:
    """Return points with a density: around the start, and out to some sds from a mode."""
    target = side.target
    scattered = take(target.scatter(4 * _SCATTERED, rng), slice(_SCATTERED))
    if (start := highest(target, joined(scattered, target.scatter(4 * _SCATTERED, rng)))) is None:
        raise InputError(f"the {side.label} model's density is zero at every point tried")
    mode = find_mode(target, start)
    steps = rng.normal(size=(_NEAR_THE_MODE, len(mode.widths))) * mode.widths
    # In many dimensions only a few entries go far at a time, or no point would have any mass.
    steps *= np.linspace(0, _WIDEST, _NEAR_THE_MODE)[:, None] / np.sqrt(max(len(mode.widths), 1))
    near = repeated(mode.point, _NEAR_THE_MODE) | Coordinates(target.variables).moved(
        mode.point, steps
    )
    points = joined(scattered, near)
    return take(points, np.isfinite(target.log_density(points)))


def _ratio(found: Correspondence, points: Points, images: Points) -> tuple[LogRatio, Array]:
    """Also return the signs of the Jacobians."""
    signs, jacobians, noise = found.log_jacobians(points)
    logs = []
    for side, at in ((found.source, points), (found.image, images)):
        own, sizes = side.target.log_density_and_size(at)
        logs.append(own)
        noise = (
            noise
            + rounding(_CANCELLATION * np.abs(own), 1e-16)
            + rounding(sizes, side.target.epsilon)
        )
    # Where the map has lost its digits, neither side is known.
    model, claim = np.where(signs != 0, [logs[0], logs[1] + jacobians], np.nan)
    return LogRatio(model, claim, noise, noise < _PRECISE), signs


def _terms(found: Correspondence, points: Points, images: Points, allowed: Array) -> list[str]:
    """Name the factors that both models have, and whose difference is not constant."""
    totals = [
        {
            side.rename.get(f.name, f.name): f.log_terms(at).reshape(count_of(at), -1).sum(axis=1)
            for f in side.target.factors
            if len(side.target.factors) > 1
        }
        for side, at in ((found.source, points), (found.image, images))
    ]
    gaps = {name: own - totals[1][name] for name, own in totals[0].items() if name in totals[1]}
    return [
        n
        for n, gap in gaps.items()
        if np.any(np.abs(gap - np.median(gap)) > allowed + np.median(allowed))
    ]


def _moving(found: Correspondence, points: Points) -> list[str]:
    """Name the variables that change the ratio when they move alone."""
    source, names = found.source, []
    for name in source.free:
        own = source.names[name]
        tried = repeated(take(points, 0), min(count_of(points), 4))
        tried |= {own: points[own][: count_of(tried)]}
        if _ratio(found, tried, found.forward(tried))[0].varies.any():
            names.append(name)
    return names


def _difference(found: Correspondence, points: Points, ratio: LogRatio) -> str:
    rows = np.flatnonzero(ratio.shared & (ratio.allowed < 2 * _PRECISE))
    rows = rows[np.argsort(ratio.varies[rows] == np.roll(ratio.varies[rows], 1), kind="stable")]
    at = take(points, rows)
    terms, moving = _terms(found, at, found.forward(at), ratio.rounding[rows]), _moving(found, at)
    where = f" in the term of {listed(terms)}" if terms else ""
    with_what = f", by an amount that depends on {listed(moving)}" if moving else ""
    return f"the log densities differ{where}{with_what}"


def _outside(found: Correspondence, points: Points, ratio: LogRatio, row: int) -> str:
    """Say which model rules out a point where the other has mass."""
    side = found.source if np.isfinite(ratio.claim[row]) else found.image
    at: Points = take(points, slice(row, row + 1))
    at = at if side is found.source else found.forward(at)
    culprits = [f.name for f in side.target.factors if not np.isfinite(f.log_terms(at)).all()]
    term = f", in the term of {listed(culprits)}," if len(side.target.factors) > 1 else ""
    return f"the {side.label} model's density is zero{term} where the other has mass"


def _functions(found: Correspondence, shared: Sequence[str], points: Points) -> list[Check]:
    ours, theirs = found.source.values(points), found.image.values(found.forward(points))
    epsilon = max(side.target.epsilon for side in (found.source, found.image))
    return [
        Check(
            name=name,
            kind="density",
            verdict=Verdict.DISAGREE,
            detail="the models compute different values for it",
        )
        for name in shared
        if not np.allclose(
            ours[name],
            theirs[name],
            epsilon**0.5,
            epsilon**0.5 * np.nanmedian(np.abs(ours[name])),
            True,
        )
    ]


@np.errstate(all="ignore")
def by_density(
    found: Correspondence, shared: Sequence[str], rng: np.random.Generator
) -> list[Check] | None:
    """Return None if the variables prove not to map one to one."""
    own, images = _points(found.source, rng), _points(found.image, rng)
    if (others := found.inverse(images)) is None:
        return None
    points = joined(own, others)
    ratio, signs = _ratio(found, points, found.forward(points))
    precise = ratio.shared & (ratio.allowed < 2 * _PRECISE)
    if len({*signs[precise].tolist()}) > 1 or precise.sum() < _SCATTERED:
        return None
    tops = [np.max(logs, initial=-np.inf, where=precise) for logs in (ratio.model, ratio.claim)]
    depths = np.fmin(tops[0] - ratio.model, tops[1] - ratio.claim)
    heavy, varies = depths < NO_MASS, ratio.varies & precise
    verdict = Verdict.DISAGREE
    if np.any(varies & heavy) or varies.sum() > _WIDESPREAD * precise.sum():
        detail = _difference(found, points, ratio)
    elif np.any(outside := heavy & ratio.one_sided):
        detail = _outside(found, points, ratio, int(outside.argmax()))
    else:
        verdict = Verdict.AGREE
        detail = (
            f"their logs differ by the constant {abs(ratio.constant):.6g} at {precise.sum()} points"
        )
    residuals = Residuals.of(depths, np.abs(ratio.errors), ratio.allowed)
    check = Check(
        name="densities", kind="density", verdict=verdict, detail=detail, residuals=residuals
    )
    return [check, *_functions(found, shared, take(points, precise))]

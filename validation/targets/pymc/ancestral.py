"""Ancestral sampling of a PyMC model: each variable is drawn given its parents."""

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan

from analytic.spec import Array
from analytic.spec.density import Points, repeated
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.supports import has_usual_transform


def completed(frozen: FrozenModel, points: Points, rng: np.random.Generator) -> Points:
    """Add a draw of each variable that `points` lack, given those that they have."""
    missing = [rv for rv in frozen.slots if rv.name not in points]
    known = [rv for rv in frozen.slots if rv.name in points]
    if not missing:
        return points
    with uncompiled():
        values = {rv: value for rv, value in frozen.values().items() if rv not in missing}
        drawn = frozen.lowered(graphs.given(missing, values))
        draw = graphs.drawing([frozen.slots[rv] for rv in known], drawn)
        rows = zip(*(points[rv.name].astype(rv.dtype) for rv in known), strict=True)
        draws = [draw(rng, *map(np.asarray, row)) for row in rows]
    columns = zip(missing, zip(*draws, strict=True), strict=True)
    return {**points, **{rv.name: np.array(column, dtype=float) for rv, column in columns}}


def from_prior(frozen: FrozenModel, count: int, rng: np.random.Generator) -> Points:
    """Return points in which a variable that cannot be drawn is at its start."""
    start = {name: frozen.start[name] for name in frozen.variables}
    with uncompiled():
        return repeated(start, count) | _prior_draws(frozen, count, rng)


def _prior_draws(frozen: FrozenModel, count: int, rng: np.random.Generator) -> dict[str, Array]:
    """Draw each variable that PyMC can draw at once: none is flat, or needs a loop."""
    tensors = dict(zip(frozen.variables, frozen.lowered([*frozen.slots]), strict=True))
    drawn = {name: tensor for name, tensor in tensors.items() if _quickly_drawn(tensor)}
    # A prior's draws ignore the user's transform, and so miss a surface that it keeps to.
    for rv in frozen.slots:
        if not (frozen.variables[rv.name].entrywise or has_usual_transform(frozen.model, rv)):
            drawn.pop(rv.name, None)
    if not drawn:
        return {}
    draw = graphs.drawing([], [*drawn.values()])
    try:
        draws = zip(*(draw(rng) for _ in range(count)), strict=True)
        # SciPy, which makes some of the draws, drops an axis of length 1.
        return {
            name: np.array(values, dtype=float).reshape(count, *frozen.variables[name].shape)
            for name, values in zip(drawn, draws, strict=False)
        }
    except (RuntimeError, *graphs.REFUSALS):
        # A vague prior can give parameters beyond what NumPy can simulate.
        return {}


def _quickly_drawn(tensor: Tensor) -> bool:
    ops = [variable.owner.op for variable in ancestors([tensor]) if variable.owner]
    return not any(isinstance(op, pm.Flat | pm.HalfFlat | Scan) for op in ops)

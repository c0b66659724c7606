"""Points of a PyMC model that owe nothing to a claim: around its start, and from its prior."""

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan

from analytic.spec import Array
from analytic.spec.density import Points, joined, repeated
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.supports import has_usual_transform

# In the sampler's own, unconstrained units.
_WIDEST_SCATTER = 3.0
_SHIFTS = (2, -2, 6, -6, 25, -25)
_MOST_PRIOR_DRAWS = 32


def scatter(frozen: FrozenModel, count: int, rng: np.random.Generator) -> Points:
    drawn = min(count // 2, _MOST_PRIOR_DRAWS)
    widths = np.linspace(0, _WIDEST_SCATTER, count - drawn)
    moved = []
    for start in frozen.unconstrained_start:
        steps = np.array([rng.normal(0, width, start.shape) for width in widths])
        # Data can put a wall on the same side of every entry, which random steps never clear.
        units = np.ones(start.shape), np.abs(start)
        steps = np.concatenate([steps, *(np.multiply.outer(_SHIFTS, unit) for unit in units)])
        steps = steps if start.dtype.kind == "f" else steps.round()
        moved.append((start + steps).astype(start.dtype))
    with uncompiled():
        around = frozen.constrained(moved)
        from_prior = repeated(frozen.start, drawn) | _prior_draws(frozen, drawn, rng)
    for rv in frozen.slots:
        name, variable = rv.name, frozen.variables[rv.name]
        # One impossible value would waste the point for all the other variables too.
        if variable.whole:
            around[name] = np.clip(around[name], *variable.bounds)
        elif not variable.entrywise and frozen.model.rvs_to_transforms[rv] is None:
            around[name] = from_prior[name][np.arange(len(around[name])) % drawn]
    return joined({name: around[name] for name in frozen.variables}, from_prior)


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

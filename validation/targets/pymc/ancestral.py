"""Ancestral sampling of a PyMC model: each variable is drawn given its parents."""

from collections.abc import Sequence
from math import prod

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan
from pytensor.tensor.shape import Shape, Shape_i

from analytic.numerics.batches import batches
from analytic.numerics.quiet import quiet
from analytic.spec.density import Points, count_of, joined, take
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.supports import has_usual_transform
from validation.targets.target import Draw


@uncompiled()
def sampler_of(frozen: FrozenModel, names: Sequence[str]) -> Draw:
    """Each point gets a draw of the named variables, given the point's others and the data."""
    slots = {name: slot for name, slot in frozen.slots.items() if name not in names}
    known = {rv: value for rv, value in frozen.values(slots).items() if rv.name not in names}
    drawn = frozen.lowered(graphs.given([frozen.model[name] for name in names], known))
    draw, like = graphs.drawing(slots.values(), drawn), frozen.all_slots()
    size = graphs.size_of_data(drawn) + sum(prod(each.type.shape) for each in like.values())

    def batch(points: Points, rng: np.random.Generator) -> Points:
        count, columns = count_of(points), (points[n].astype(slots[n].dtype) for n in slots)
        values = draw(rng, count, *columns) if count else np.empty((len(names), 0))
        # SciPy, which makes some of the draws, drops an axis of length 1.
        return {
            name: each.astype(like[name].dtype).reshape(count, *like[name].type.shape)
            for name, each in zip(names, values, strict=True)
        }

    @quiet()
    def draws(points: Points, rng: np.random.Generator) -> Points:
        try:
            return joined(*(batch(take(points, k), rng) for k in batches(count_of(points), size)))
        except NotImplementedError as error:
            told = f"a variable has no way to draw it ({graphs.gist(error)})"
            raise NotImplementedError(told) from error
        except graphs.FAILURES as error:
            raise ArithmeticError(graphs.gist(error)) from error

    return draws


def is_quickly_drawn(frozen: FrozenModel, name: str) -> bool:
    """Whether PyMC can draw a free variable at once: nothing in it is flat, or needs a loop."""
    rv = frozen.model[name]
    if any(isinstance(op, pm.Flat | pm.HalfFlat | Scan) for op in graphs.operations([rv])):
        return False
    # A prior's draws ignore the user's transform, and so miss a surface that it keeps to.
    return frozen.variables[name].entrywise or has_usual_transform(frozen.model, rv)


def data_that_feed(frozen: FrozenModel) -> str | None:
    model = frozen.model
    read = _values_read(model.basic_RVs)
    for rv in model.observed_RVs:
        if both := _values_read([model.rvs_to_values[rv]]) & read & frozen.data.keys():
            return (
                f"the data {both.pop().name} are observed as {rv.name} and also feed the model; "
                "give it a copy to hold fixed, or write the dependence as a distribution"
            )
    return None


def _values_read(outputs: list[Tensor]) -> set[Tensor]:
    """Return the ancestors whose values matter, and not only their shapes."""
    shapes = [v for v in ancestors(outputs) if v.owner and isinstance(v.owner.op, Shape | Shape_i)]
    return set(ancestors(outputs, blockers=shapes))

"""PyMC's own transforms of a model's variables."""

from collections.abc import Mapping

import pytensor.tensor as pt
from pymc.logprob.utils import replace_rvs_by_values

from analytic.spec.density import Transform
from validation.targets.pymc import graphs
from validation.targets.pymc.batched import Batched
from validation.targets.pymc.graphs import Tensor, as_floats, plain, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.supports import declared_transform, unconstrained


@uncompiled()
def transform_of(frozen: FrozenModel) -> Transform:
    """A variable whose transform is turned off takes that of its distribution."""
    model = frozen.model
    variables = {name: model[name] for name in frozen.variables}
    start = {name: frozen.unconstrained_start[name] for name in variables}
    forward = {name: unconstrained(model, rv) for name, rv in variables.items()}
    slots = {name: pt.tensor(dtype=forward[name].dtype, shape=start[name].shape) for name in start}
    transforms = {rv: declared_transform(model, rv) for rv in variables.values()}
    # PyMC wants a variable of its own for each value, not an expression.
    free = {rv: forward[name].type() for name, rv in variables.items()}

    def of_free(outputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return expressions in the variables as functions of their unconstrained numbers."""
        values = free | {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        replaced = replace_rvs_by_values(
            [*as_floats(outputs).values()], rvs_to_values=values, rvs_to_transforms=transforms
        )
        filled = {each: each.type.filter_variable(slots[rv.name]) for rv, each in free.items()}
        return dict(zip(outputs, frozen.lowered(graphs.given(replaced, filled)), strict=True))

    def log_jacobian(rv: Tensor) -> Tensor:
        each = transforms[rv]
        return plain(each.log_jac_det(free[rv], *rv.owner.inputs)).sum() if each else pt.zeros(())

    return Transform(
        start,
        Batched(frozen, lambda: of_free(variables), slots=slots),
        Batched(frozen, lambda: frozen.in_slots(as_floats(forward))),
        Batched(frozen, lambda: of_free({rv.name: log_jacobian(rv) for rv in free}), slots=slots),
    )

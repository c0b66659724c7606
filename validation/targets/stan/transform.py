"""Stan's own transforms of a program's parameters."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from analytic.spec.density import Points, Transform, count_of
from validation.targets.stan.model import Shapes, StanModel


def transform_of(model: StanModel, shapes: Shapes, constrained: Sequence[str]) -> Transform:
    """Where Stan refuses a point, all the results are NaN.

    `shapes` has the parameters that are not empty, and `constrained` all that Stan transforms.
    """
    free = {name: (int(np.sum(model.owners == name)),) for name in shapes}

    def log_jacobians(points: Points) -> Points:
        logs = model.call("log_jacobians", points, free, dict.fromkeys(constrained, ()))
        return {name: logs.get(name, np.zeros(count_of(points))) for name in shapes}

    return Transform(
        {name: np.zeros(shape) for name, shape in free.items()},
        partial(model.call, "constrain", given=free, made=shapes),
        partial(model.call, "unconstrain", given=shapes, made=free),
        log_jacobians,
    )

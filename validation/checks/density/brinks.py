"""Points on both sides of each entry's own wall, for a model that does not declare its bounds.

Scattered points skip a narrow gap between the model's wall and a claim's. And when many entries
move at once, one that both sides rule out hides all the others.
"""

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.probing.modes import Mode
from analytic.spec import Array
from analytic.spec.density import Density, Points, repeated

# A wall is looked for within so many widths of the mode, and found to a thousandth of that, or
# where points are cheap to a millionth.
_REACH, _HALVINGS = 8.0, 10
# Entries times the cost of one point.
_EFFORT = 2.5e7


@np.errstate(all="ignore")
def across_walls(density: Density, mode: Mode) -> Points:
    chart, at_mode = Coordinates(density.variables), repeated(mode.point, 1)
    origin = chart.to_free(at_mode)

    def moved(steps: Array) -> Points:
        return repeated(mode.point, len(steps)) | chart.to_points(origin + steps)

    def is_dead(steps: Array) -> Array:
        return density.log_density(moved(steps)) == -np.inf

    reach = _REACH * mode.widths
    effort = chart.size * density.cost
    if not 0 < effort <= _EFFORT or not is_dead(np.array([reach, -reach])).any():
        return repeated(mode.point, 0)
    steps = np.r_[np.diag(reach), -np.diag(reach)]
    outside = steps[is_dead(steps)]
    if not len(outside):
        return repeated(mode.point, 0)
    inside = np.zeros(outside.shape)
    for _ in range(_HALVINGS * (2 if effort < _EFFORT / 10 else 1)):
        middle = (inside + outside) / 2
        dead = is_dead(middle)[:, None]
        inside, outside = np.where(dead, inside, middle), np.where(dead, middle, outside)
    return moved(np.r_[inside, outside])

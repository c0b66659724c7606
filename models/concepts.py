"""A finite hypothesis space in PyMC: the index of the true hypothesis is the one unknown."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.blocking import RaveledVars
from pymc.step_methods.arraystep import ArrayStep

from analytic.spec import Array, limits
from analytic.spec.hypotheses import HypothesisSpace


def hypothesis_model(
    space: HypothesisSpace,
    prior: Array,
    noise: float,
    examples: Sequence[object],
    labels: Sequence[Hashable],
) -> pm.Model:
    size = len(space.labels)
    channel = np.where(np.eye(size), 1 - noise, noise / (size - 1))
    # Examples on which all hypotheses vote alike, with the same label, are one weighted term.
    repeats: Counter[tuple[bytes, int]] = Counter()
    for example, label in zip(examples, labels, strict=True):
        repeats[space.votes(example).astype(np.int16).tobytes(), space.position(label)] += 1
        limits.HELD_CELLS.enforce(len(repeats) * len(space), "hypotheses x distinct examples")
    votes = np.reshape([np.frombuffer(key, np.int16) for key, _ in repeats], (-1, len(space))).T
    seen = np.array([label for _, label in repeats], dtype=int)
    possible = (prior > 0) & np.all(channel[votes, seen] > 0, axis=1)
    with pm.Model(model=None) as model:
        h = pm.Categorical("h", p=prior, initval=int(possible.argmax()))
        each = pm.Categorical.dist(
            p=pt.as_tensor(channel)[pm.Data("votes", votes.astype("int32"))[h]]
        )
        pm.Potential("labels", np.array([*repeats.values()], float) * pm.logp(each, seen))
    return model


class TabulatedGibbs(ArrayStep):  # type: ignore[misc]
    """A Gibbs step for a model's only variable, whose conditional needs evaluating only once.

    PyMC's CategoricalGibbsMetropolis will not do: its uniform proposal rarely finds the few likely
    hypotheses, and its proportional one is biased in PyMC 6.5.
    """

    name = "tabulated_gibbs"
    stats_dtypes_shapes: ClassVar[dict[str, object]] = {}

    def __init__(self, vars: list[pt.TensorVariable], size: int, model: pm.Model) -> None:
        logp = model.compile_logp()
        logs = np.array([logp({"h": np.array(index)}) for index in range(size)])
        self._cumulative = np.exp(logs - logs.max()).cumsum()
        super().__init__([model.rvs_to_values[variable] for variable in vars], [])

    def astep(self, apoint: RaveledVars, *_: object) -> tuple[RaveledVars, list[object]]:
        index = np.searchsorted(self._cumulative, self.rng.random() * self._cumulative[-1], "right")
        return apoint._replace(data=np.array([index])), []


def gibbs_step(model: pm.Model, size: int) -> TabulatedGibbs:
    with model:
        return TabulatedGibbs([model["h"]], size, model)

"""A finite hypothesis space in PyMC: the index of the true hypothesis is the one unknown."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from analytic.spec import Array, limits
from analytic.spec.hypotheses import HypothesisSpace


def label_chances(space: HypothesisSpace, noise: float) -> Array:
    """Return the chance of each label, by the label that the true hypothesis gives."""
    size = len(space.labels)
    return np.where(np.eye(size), 1 - noise, noise / (size - 1))


def hypothesis_model(
    space: HypothesisSpace,
    prior: Array,
    noise: float,
    examples: Sequence[object],
    labels: Sequence[Hashable],
) -> pm.Model:
    """Return the model of ``h``, given labels that are wrong with the probability `noise`."""
    # Examples on which all hypotheses vote alike, with the same label, are one weighted term.
    repeats: Counter[tuple[bytes, int]] = Counter()
    for example, label in zip(examples, labels, strict=True):
        repeats[space.votes(example).astype(np.int16).tobytes(), space.position(label)] += 1
        limits.HELD_CELLS.enforce(len(repeats) * len(space), "hypotheses x distinct examples")
    votes = np.reshape([np.frombuffer(key, np.int16) for key, _ in repeats], (-1, len(space))).T
    seen = np.array([label for _, label in repeats], dtype=int)
    with pm.Model(model=None) as model:
        h = pm.Categorical("h", p=prior)
        chances = pt.as_tensor(label_chances(space, noise))
        each = pm.Categorical.dist(p=chances[pm.Data("votes", votes.astype("int32"))[h]])
        pm.Potential("labels", np.array([*repeats.values()], float) * pm.logp(each, seen))
    return model

"""A claim's parameters by name, and other members of its family."""

import numpy as np

from analytic.distributions.families import usual_family
from analytic.spec import Array
from validation.mcmc.marginals import Joint, Marginal


def parameters_of(claim: Marginal) -> dict[str, Array]:
    """Return them under SciPy's names, entry by entry.

    There are none for SciPy's newer classes, which do not tell theirs, or for a Poisson binomial,
    which has a vector for each entry.
    """
    dist = claim.scipy
    if isinstance(claim, Joint):
        family = usual_family(claim.family)
        assert family
        return {key: np.asarray(getattr(dist, key), float) for key in family.names}
    if not hasattr(dist, "dist") or claim.family == "poisson_binom":
        return {}
    keys = (dist.dist.shapes or "").replace(",", " ").split()
    given = dict.fromkeys(keys, 0.0) | {"loc": 0.0} | ({} if claim.discrete else {"scale": 1.0})
    given |= dict(zip(given, dist.args, strict=False)) | dist.kwds
    return {key: np.broadcast_to(np.asarray(v, float), claim.shape) for key, v in given.items()}


def with_parameters(claim: Marginal, parameters: dict[str, Array]) -> Marginal:
    """Return another member of a univariate claim's family."""
    return Marginal(claim.name, claim.scipy.dist(**parameters), claim.shape)


def same_family(first: Marginal, second: Marginal) -> bool:
    kinds = (type(getattr(each.scipy, "dist", None)) for each in (first, second))
    return first.family == second.family and len(set(kinds)) == 1

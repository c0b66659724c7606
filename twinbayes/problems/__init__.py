"""Posteriors with exact answers, on which to test a sampler or an approximation."""

from typing import Any

from analytic.spec import require_known
from twinbayes._public import public
from twinbayes.problems.catalogue import CATALOGUE
from twinbayes.problems.problem import Problem

__all__ = ["Problem", "get", "names", "of"]


def names(*tags: str) -> list[str]:
    """Return the problems' names, or those of the problems that have any of the `tags`.

    Returns
    -------
    list of str
        The names that `get` takes.

    Examples
    --------
    >>> names("hierarchical")
    ['eight-schools', 'eight-schools-centred', 'pumps']
    """
    require_known("tag", tags, sorted({tag for each in CATALOGUE.values() for tag in each.tags}))
    return [name for name, each in CATALOGUE.items() if not tags or {*tags} & {*each.tags}]


@public
def get(name: str) -> Problem:
    """Return a problem by its name.

    Returns
    -------
    Problem
        Its log density, its exact posterior, and a test of draws.

    Examples
    --------
    >>> problem = get("eight-schools")
    >>> problem.dim, problem.tags
    (10, ('hierarchical', 'constraints'))
    """
    require_known("problem", [name], CATALOGUE)
    return Problem(CATALOGUE[name].build(), name, CATALOGUE[name].tags)


@public
def of(model: Any) -> Problem:
    """Return a model of your own as a problem: in any language, with no discrete unknown.

    Returns
    -------
    Problem
        Its log density, its exact posterior, and a test of draws.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     shares = pm.Dirichlet("shares", [1, 2, 3])
    >>> of(model).dim
    2
    """
    return Problem(model)

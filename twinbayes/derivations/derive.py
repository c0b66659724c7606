"""The exact posterior of a user's model, worked out from its density."""

from contextlib import ExitStack
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from analytic.numerics.quiet import quiet
from analytic.numerics.tolerances import LARGEST_SAMPLING_ERROR, TOLERANCE
from analytic.probing.effort import Effort
from analytic.spec import InputError
from twinbayes._public import public
from twinbayes.arguments import Scheduler
from twinbayes.derivations.posterior import ExactPosterior
from twinbayes.progress import progress_bar
from twinbayes.tables import cluster
from validation.checks.methods.derived import Derived
from validation.core.parallel import ordered_map
from validation.core.settings import Progress
from validation.targets.recognising import as_target


@public
def derive(
    model: Any,
    tolerance: float = TOLERANCE,
    *,
    effort: float = 1.0,
    scheduler: Scheduler = None,
    progress: Progress | None = None,
) -> ExactPosterior:
    """Work out the posterior of a PyMC model from its density, however the model is written.

    Parameters
    ----------
    model
        A ``pymc.Model`` with its data, or a ``bambi.Model``.
    tolerance
        The error that quasi-Monte Carlo aims for. If the effort runs out first, its result stands
        with a larger error, up to 0.02.
    effort
        Multiplies the limits on work and on memory.
    scheduler
        ``"local"``, the address of a Dask scheduler, or a Dask client, to integrate there. Without
        one, a long integration moves to all of this machine's cores.
    progress
        Called with the current stage, and the fraction done or None. The default is a progress bar,
        in a terminal or a notebook.

    Returns
    -------
    ExactPosterior
        Closed forms where they exist, an integral over up to 30 parameters in each independent
        group, and otherwise a partial result that says what stopped it.

    Raises
    ------
    InputError
        If the posterior is improper.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     calls = pm.Poisson("calls", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
    >>> exact = derive(model)
    >>> print(exact)
    EXACT: closed forms and finite sums
    <BLANKLINE>
      rate ~ gamma(shape=10, rate=3.5)
    ...
    >>> round(exact.log_evidence, 6)
    -7.691348
    """
    if progress is not None and not callable(progress):
        raise InputError("progress must be a function of a stage and a fraction, such as print")
    for name, value in {"tolerance": tolerance, "effort": effort}.items():
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 < value < np.inf:
            raise InputError(f"{name} must be a positive number, not {value!r:.40}")
    with quiet(), ExitStack() as stack:
        target = as_target(model)
        client = None if scheduler is None else stack.enter_context(cluster.connected(scheduler))
        request = Effort(
            progress=progress or stack.enter_context(progress_bar()),
            tolerance=min(tolerance, LARGEST_SAMPLING_ERROR),
            scale=effort,
            map=partial(ordered_map, client, threads=target.concurrent),
        )
        return ExactPosterior(Derived.of(target, request))

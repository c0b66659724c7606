"""Checks a sampler, or one transition step, on data that are simulated from the model."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from twinbayes._public import public
from twinbayes.arguments import Scheduler
from twinbayes.progress import progress_bar
from validation.core.settings import CheckOptions, Settings
from validation.result import Result, judge

# Arrays by variable name. Users' functions may annotate them as they like.
type Values = dict[str, Any]

# A rank gains little from more draws, and there are a thousand fits.
_SHORT_RUNS = {"chains": 2, "draws": 200}


@public
def verify_sampler(  # type: ignore[misc]
    model: Any,
    sampler: Callable[[Values, np.random.Generator], Mapping[str, Any]] | str | None = None,
    *,
    step: Callable[[Values, Values, np.random.Generator], Mapping[str, Any]] | None = None,
    simulations: int = 1000,
    steps: int | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    # The option `sampler`, a name, arrives in the parameter of that name.
    **check: Unpack[CheckOptions],
) -> Result:
    """Say whether a sampler draws from the posterior, by simulation-based calibration.

    It needs no closed form. A right sampler gets ``disagree`` at most once in 1,000 runs.

    Parameters
    ----------
    model
        A PyMC or NumPyro model with proper priors and an observed variable.
    sampler
        ``sampler(data, rng)`` returns each free variable's draws, with the draws on the first axis.
        `data` maps each observed variable's name to a simulated array. Without a sampler or a
        step, PyMC's own is checked: ``"nutpie"`` by default, or ``"pymc"``.
    step
        In place of a sampler, ``step(state, data, rng)`` returns the next state of a chain.
    simulations
        The most data sets to simulate. A clear failure stops sooner.
    steps
        How many times `step` is applied to each data set: 31 by default.
    workers
        How many processes to use. By default all cores are used once that saves time.
    scheduler
        ``"local"``, the address of a Dask scheduler, or a Dask client, to simulate there.
    **check
        The check options. ``chains`` and ``draws`` are for PyMC's own sampler: 2 and 200 by
        default. Without ``progress``, a terminal or a notebook shows a bar.

    Returns
    -------
    Result
        If the sampler raised, or returned NaN or an impossible value, its ``counterexample`` is
        the data set on which it did.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     y = pm.Poisson("y", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
    >>> def sampler(data, rng):
    ...     return {"rate": rng.gamma(2 + data["y"].sum(), 1 / 3.5, size=100)}
    >>> verify_sampler(model, sampler).verdict
    'agree'
    """
    from twinbayes.tables import cluster
    from validation.studies.calibration.study import Request, sampler_twin
    from validation.targets.recognising import as_target

    options = {key: value for key, value in check.items() if value is not None}
    if isinstance(sampler, str):
        options["sampler"], sampler = sampler, None
    settings = Settings.of(_SHORT_RUNS | options)
    request = Request(
        sampler=sampler, step=step, steps=steps, simulations=simulations, workers=workers
    )
    target = as_target(model)
    with ExitStack() as stack:
        if scheduler is not None:
            request = replace(request, client=stack.enter_context(cluster.connected(scheduler)))
        progress = check.get("progress") or stack.enter_context(progress_bar())
        twin = sampler_twin(target, request, replace(settings, progress=progress))
    return judge(twin, settings)

"""Runs a trial until its evidence rejects the sampler, or its simulations are used up."""

import inspect
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from analytic.spec import Array, InputError
from validation.checks.assertions import Assertion
from validation.checks.subjects import sizes_of_data
from validation.core import parallel
from validation.core.check import Check, Verdict
from validation.core.draws import Run
from validation.core.interrupts import interruptible
from validation.core.settings import Progress, Settings, require_integer
from validation.core.subject import DeferredSubject, StatedSubject, Subject
from validation.core.twin import Twin, inconclusive
from validation.studies.calibration import findings
from validation.studies.calibration.answers import Failure
from validation.studies.calibration.of_sampler import DataSampler, SamplerTrial
from validation.studies.calibration.of_step import Step, StepTrial, knots_of
from validation.studies.calibration.quantities import Quantities
from validation.studies.calibration.simulating import simulate, stacked, too_vague
from validation.studies.calibration.trial import RankTally, Trial
from validation.targets.simulator import Simulator
from validation.targets.target import Target

if TYPE_CHECKING:
    from distributed import Client

# A prime, so that a step which goes round a short cycle does not end where it began.
_STEPS = 31
# Simulations that show whether the model can be simulated, and give a step's test its scales.
_PILOT = 192
_LEAST_TUNING, _MOST_TUNING, _TARGET_ACCEPT = 400, 1000, 0.8
# A batch is scored in one call, which holds about this many numbers at most.
_LARGEST_BATCH, _BATCH_NUMBERS = 16, 2**21


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to try, and how often. With neither `sampler` nor `step`, the model's own sampler."""

    sampler: DataSampler | None
    step: Step | None
    steps: int | None
    simulations: int
    workers: int | None
    client: "Client | None" = None

    def __post_init__(self) -> None:
        if self.sampler is not None and self.step is not None:
            raise InputError("give either a sampler or a step, not both")
        if not (self.sampler is None or _takes(self.sampler, 2)):
            raise InputError(
                "the sampler must be a function of data and rng; a step is given as step="
            )
        if not (self.step is None or _takes(self.step, 3)):
            raise InputError("the step must be a function of state, data and rng")
        if self.steps is not None and self.step is None:
            raise InputError("steps applies only to a step")
        require_integer("simulations", self.simulations, 1, 10**6)
        require_integer("steps", _STEPS if self.steps is None else self.steps, 2, 10**5)
        require_integer("workers", 1 if self.workers is None else self.workers, 1, 1000)


def _takes(function: object, count: int) -> bool:
    """Whether it takes `count` arguments. If not, that is bad input, and no fault of a sampler."""
    try:
        inspect.signature(function, follow_wrapped=False).bind(*range(count))  # type: ignore[arg-type]
    except TypeError:
        return False
    except ValueError:
        # Compiled functions may have no signature to read.
        return True
    return True


def sampler_twin(target: Target, request: Request, settings: Settings) -> Twin:
    """Try a sampler or a step on data sets that are simulated from `target`."""
    settings.progress("Preparing the model", None)
    trial = _trial(target, request, settings)
    tried = f"{target.language}'s own sampler" if request.sampler is None else "a sampler"
    proviso = ""
    if isinstance(trial, StepTrial):
        tried = "a transition step"
        proviso = f"That is after {trial.steps:,} steps from the posterior."
    twin = Twin(
        title=f"{tried}, on simulated data",
        joint_checked=True,
        method="simulated",
        proviso=proviso,
        language=target.language,
        packages=target.packages,
    )
    twin = _outcome(twin, trial, request, settings)
    return replace(twin, subject=_subject(target, twin.exact_checks))


def _outcome(twin: Twin, trial: Trial, request: Request, settings: Settings) -> Twin:
    if settings.density_only:
        detail = "no density check can judge a sampler"
        check = inconclusive("sampler", "calibration", detail, "it with draws")
        return replace(twin, exact_checks=[check], scope="nothing")
    try:
        tally = _run(trial, request, settings.progress, "Simulating")
        if isinstance(trial, SamplerTrial) and (retest := trial.retest(tally, settings.margin)):
            trial, tally = retest, _run(retest, request, settings.progress, "Retest: simulating")
    except Failure as failure:
        return findings.failed(twin, failure)
    return findings.tallied(twin, trial, tally, settings.margin)


def _subject(target: Target, checks: Sequence[Check]) -> Subject:
    """Return the model and its parameters. With many data sets, they have no one posterior."""
    written = target.written()
    # A fault in a product or in the likelihood may lie with any parameter, as may a doubt.
    in_doubt = any(check.verdict == Verdict.DISAGREE or check.z is None for check in checks)
    beliefs = [
        replace(
            Assertion(name=name, shape=variable.shape).belief(variable.coords),
            verdict=Verdict.INCONCLUSIVE if in_doubt else None,
        )
        for name, variable in target.variables.items()
    ]
    data = f"{sizes_of_data(written)}, simulated anew each time"
    return DeferredSubject(
        lambda: StatedSubject(
            written.likelihood, written.prior, data, (), beliefs, (), written.program
        )
    )


def _trial(target: Target, request: Request, settings: Settings) -> Trial:
    simulator, seed = Simulator(target), int(settings.seed)
    (example,), _ = simulate(simulator, [settings.rng(0)])
    quantities = Quantities(simulator, example)
    pilot = _pilot(quantities, settings.rng(1))
    if request.step is not None:
        knots, steps = knots_of(pilot), request.steps or _STEPS
        return StepTrial(
            quantities=quantities, seed=seed, step=request.step, steps=steps, knots=knots
        )
    run = Run(
        seed=seed,
        chains=settings.chains,
        draws=settings.draws,
        tune=min(max(settings.draws, _LEAST_TUNING), _MOST_TUNING),
        target_accept=_TARGET_ACCEPT,
        progress=lambda _fraction: None,
    )
    sampler = settings.sampler if request.sampler is None else request.sampler
    return SamplerTrial(quantities=quantities, seed=seed, sampler=sampler, run=run)


def _pilot(quantities: Quantities, rng: np.random.Generator) -> Array:
    """Return the quantities' values at simulated truths, a row for each."""
    values, redrawn = [], Counter[str]()
    for _ in range(_PILOT // _LARGEST_BATCH):
        simulations, causes = simulate(quantities.simulator, rng.spawn(_LARGEST_BATCH))
        values.append(quantities.values(*map(stacked, zip(*simulations, strict=True)))[:, 0])
        redrawn += causes
        if redrawn.total() > _PILOT:
            raise too_vague(redrawn)
    return np.concatenate(values)


def _batches(trial: Trial, simulations: int) -> list[range]:
    """Start small, so that a slow sampler is soon timed, and a clear fault soon seen.

    They do not depend on the workers, so neither do the looks at the evidence.
    """
    largest = min(_LARGEST_BATCH, _BATCH_NUMBERS // (trial.points * trial.quantities.width))
    batches, start = [], 0
    while start < simulations:
        size = max(1, min(largest, 1 + start // 8))
        batches.append(range(start, min(start + size, simulations)))
        start += size
    return batches


def _run(trial: Trial, request: Request, progress: Progress, stage: str) -> RankTally:
    progress(stage, 0.0)
    tally, batches = RankTally(), _batches(trial, request.simulations)
    results = parallel.ordered_map(request.client or request.workers, trial, batches, size=len)
    with interruptible() as raise_if_interrupted, closing(results):
        for scored in results:
            # Samplers answer Ctrl-C by returning the draws that they have.
            raise_if_interrupted()
            if isinstance(scored, Exception):
                raise scored
            tally.add(*scored)
            progress(stage, tally.count / request.simulations)
            if trial.alarms(tally).any():
                break
    return tally

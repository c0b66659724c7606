"""Runs a trial until its evidence rejects the sampler, or its simulations are used up."""

import inspect
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from analytic.spec import Array, InputError
from validation.core import parallel
from validation.core.draws import Run
from validation.core.interrupts import interruptible
from validation.core.settings import Progress, Settings
from validation.core.twin import Twin
from validation.studies.calibration import findings
from validation.studies.calibration.answers import Failure
from validation.studies.calibration.of_sampler import DataSampler, OwnSampler, SamplerTrial
from validation.studies.calibration.of_step import Step, StepTrial, knots_of
from validation.studies.calibration.quantities import Quantities
from validation.studies.calibration.simulating import simulate, stacked, too_vague
from validation.studies.calibration.subject import subject_of
from validation.studies.calibration.trial import Trial, TrialTally
from validation.targets.target import Target

if TYPE_CHECKING:
    from distributed import Client

# A prime, so that a step which goes round a short cycle does not end where it began.
STEPS = 31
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
        _require_integer("simulations", self.simulations, 1, 10**6)
        _require_integer("steps", STEPS if self.steps is None else self.steps, 2, 10**5)
        _require_integer("workers", 1 if self.workers is None else self.workers, 1, 1000)


def _takes(function: object, count: int) -> bool:
    """A wrong call is bad input, where an error inside the function would be a finding."""
    try:
        inspect.signature(function, follow_wrapped=False).bind(*range(count))  # type: ignore[arg-type]
    except TypeError:
        return False
    except ValueError:
        # Compiled functions may have no signature to read.
        return True
    return True


def _require_integer(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}")


def sampler_twin(target: Target, request: Request, settings: Settings) -> Twin:
    """Try a sampler or a step on data sets that are simulated from `target`."""
    twin = _outcome(target, request, settings)
    subject = subject_of(target, twin.exact_checks)
    return replace(twin, subject=subject, language=target.language, packages=target.packages)


def _outcome(target: Target, request: Request, settings: Settings) -> Twin:
    settings.progress("Preparing the model", None)
    trial = _trial(target, request, settings)
    title = findings.title(trial, target.language)
    if settings.density_only:
        return findings.unsampled(title)
    tally, failure = _run(trial, request, settings.progress, "Simulating")
    if not failure and (retest := trial.retest(tally, settings.margin)):
        trial = retest
        tally, failure = _run(trial, request, settings.progress, "Retest: simulating")
    if failure:
        return findings.failed(title, failure)
    return findings.tallied(title, trial, tally, settings.margin)


def _trial(target: Target, request: Request, settings: Settings) -> Trial:
    simulator, seed = target.simulator, int(settings.seed)
    (example,), _ = simulate(simulator, [settings.rng(0)])
    quantities = Quantities.of(simulator, example)
    pilot = _pilot(quantities, settings.rng(1))
    if request.step is not None:
        knots, steps = knots_of(pilot), request.steps or STEPS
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
    sampler = OwnSampler(settings.sampler, run) if request.sampler is None else request.sampler
    return SamplerTrial(quantities=quantities, seed=seed, sampler=sampler)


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


def _run(
    trial: Trial, request: Request, progress: Progress, stage: str
) -> tuple[TrialTally, Failure | None]:
    tally = trial.tally()
    progress(stage, 0.0)
    batches = _batches(trial, request.simulations)
    results = parallel.ordered_map(request.client or request.workers, trial, batches, size=len)
    with interruptible() as raise_if_interrupted, closing(results):
        for scores in results:
            # Samplers answer Ctrl-C by returning the draws that they have.
            raise_if_interrupted()
            if isinstance(scores, InputError):
                raise scores
            if isinstance(scores, Failure):
                return tally, scores
            tally.add(scores)
            progress(stage, tally.count / request.simulations)
            if tally.alarms().any():
                break
    return tally, None

"""Samples until the draws settle every claim: a failure convicts only when it comes twice."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from analytic.spec import limits
from validation.core import memory
from validation.core.check import Check, Verdict, worst
from validation.core.draws import Run, Sampler
from validation.core.round import Failure, Quantity, Round
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.sampled.measuring import measure

# Family-wise levels: a test that fails at the first is retested, and only the second convicts.
_SUSPECT = 0.01
_CONVICT = 1e-4
_TARGET_ACCEPT = (0.8, 0.9, 0.95)
_TUNE = 400


@dataclass(frozen=True)
class Sampled:
    """The last round, the checks of its quantities, and how many rounds there were."""

    round: Round
    checks: list[Check]
    rounds: int


def sample_and_retest(twin: Twin, sampler: Sampler, settings: Settings) -> Sampled:
    parameters = sum(len(claim.names) for claim in twin.claims if claim.kind == "parameter")
    draws = settings.chains * settings.draws
    if twin.extendable:
        limits.SAMPLED_PARAMETERS.enforce(parameters, twin.title)
        limits.STORED_DRAWS.enforce(parameters * draws, twin.title)
        memory.require_room(draws, parameters)
    refuted = any(check.verdict == Verdict.DISAGREE for check in twin.exact_checks)
    may_retest = twin.extendable and not refuted
    suspects: set[Failure] = set()
    rounds = 0
    while True:
        current = _run_round(twin, sampler, settings, rounds)
        rounds += 1
        if may_retest:
            flagged = current.failures(_SUSPECT / max(current.tests, 1))
            convicted = suspects & current.failures(_CONVICT / max(len(suspects), 1))
        else:
            flagged = convicted = current.failures(_CONVICT / max(current.tests, 1))
        checks = [
            _check(quantity, flagged, convicted if current.healthy else set(), settings.margin)
            for quantity in current.quantities
            if quantity.score is not None
        ]
        verdict = worst(check.verdict for check in (*checks, *current.diagnostics))
        exhausted = rounds == len(_TARGET_ACCEPT) or not _fits(draws * 2**rounds, parameters)
        if verdict != Verdict.INCONCLUSIVE or not may_retest or exhausted:
            return Sampled(current, checks, rounds)
        suspects |= flagged
        # A wide model cannot hold two rounds' draws at once.
        del current


def _fits(draws: int, parameters: int) -> bool:
    return draws * parameters <= limits.STORED_DRAWS.most and not memory.shortage(draws, parameters)


def _run_round(twin: Twin, sampler: Sampler, settings: Settings, number: int) -> Round:
    stage = f"Retest {number}: sampling" if number else "Sampling"
    settings.progress(stage, None)
    run = Run(
        seed=int(settings.rng(1, number).integers(2**31)),
        chains=settings.chains,
        draws=settings.draws * 2**number,
        tune=_TUNE * 2**number,
        target_accept=_TARGET_ACCEPT[number],
        progress=partial(settings.progress, stage),
    )
    draws = sampler(run)
    if twin.extendable and draws.shape != (run.chains, run.draws):
        raise RuntimeError(f"the sampler returned {draws.shape} draws, not {run.chains, run.draws}")
    progress = partial(settings.progress, "Testing the draws")
    return measure(twin.claims, draws, progress, given=not twin.extendable)


def _check(
    quantity: Quantity, flagged: set[Failure], convicted: set[Failure], margin: float
) -> Check:
    score, index, mixing = quantity.score, quantity.index, quantity.mixing
    assert score is not None
    assert quantity.claim.law is not None
    tests = quantity.failures(1.0)
    telling = quantity.claim.law.telling_test(score.z[:, index])
    z, resolution = float(score.z[telling, index]), float(score.resolution[index])
    fault, remedy = quantity.claim.law.fault(telling, z), ""
    if tests & flagged and quantity.claim.proven:
        verdict = Verdict.INCONCLUSIVE
        detail = f"{fault}, although the density check passed: suspect the sampler"
    elif tests & convicted:
        verdict, detail = Verdict.DISAGREE, fault
    elif tests & flagged:
        verdict, detail = Verdict.INCONCLUSIVE, f"{fault}, unconfirmed on healthy chains"
    elif np.isnan(z + resolution):
        verdict, detail = Verdict.INCONCLUSIVE, "the draws or the closed form are not finite"
    elif resolution > margin:
        verdict = Verdict.INCONCLUSIVE
        detail = f"the draws leave an error of {resolution:.2f} sd possible (margin {margin:g})"
        if np.broadcast_to(score.blur, score.resolution.shape)[index] > resolution / 2:
            detail, remedy = f"{detail}, because they are rounded", "more digits"
    else:
        verdict, detail = Verdict.AGREE, ""
    return Check(
        name=quantity.name,
        kind=quantity.claim.kind,
        verdict=verdict,
        detail=detail,
        remedy=remedy,
        exact=quantity.exact,
        sampled=float(score.sampled[index]),
        error=float(score.error[index]),
        z=z,
        resolution=resolution,
        rhat=None if mixing is None else float(mixing[0]),
        probability=quantity.claim.law.of_probabilities,
        ess=None if mixing is None else float(mixing[1:].min()),
    )

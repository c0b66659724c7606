"""Samples until the draws settle every claim, in up to three rounds.

A test that fails in one round is a suspect, and the sampler runs again for twice as long. Only a
suspect that fails again, in the same direction and on healthy chains, rejects the claim. Given
draws cannot be extended, so they get one round at the stricter level. Levels are Bonferroni's.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from analytic.spec import limits
from validation.core import memory
from validation.core.check import Check, Verdict, worst
from validation.core.draws import Run, Sampler
from validation.core.round import Failure, Quantity, Round
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.mcmc.measuring import measure

# The family-wise levels at which a test becomes a suspect, and at which it rejects.
_SUSPECT = 0.01
_REJECT = 1e-4
# One for each round: a retest takes smaller steps, and twice the draws.
_TARGET_ACCEPT = (0.8, 0.9, 0.95)
_TUNE = 400
# Chains that change their value less often cannot show their own autocorrelation.
_FEWEST_MOVES = 20


def sample_and_retest(twin: Twin, sampler: Sampler, settings: Settings) -> Round:
    """Return the last round, with the checks of its quantities."""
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
            rejected = suspects & current.failures(_REJECT / max(len(suspects), 1))
        else:
            flagged = rejected = current.failures(_REJECT / max(current.tests, 1))
        scored = [quantity for quantity in current.quantities if quantity.score is not None]
        rejected = {
            failure
            for quantity in scored
            for failure in quantity.failures(1.0) & rejected
            if _can_reject(quantity, failure[2], current, twin)
        }
        checks = [_check(each, flagged, rejected, twin, settings.widest) for each in scored]
        verdict = worst(check.verdict for check in (*checks, *current.diagnostics))
        exhausted = rounds == len(_TARGET_ACCEPT) or not _fits(draws * 2**rounds, parameters)
        if verdict != Verdict.INCONCLUSIVE or not may_retest or exhausted:
            failed = [c for c, q in zip(checks, scored, strict=True) if q.failures(1.0) & flagged]
            suspect = max(failed, key=lambda check: abs(check.z or 0), default=None)
            return replace(current, checks=checks, suspect=suspect, number=rounds)
        suspects |= flagged
        # A wide model cannot hold two rounds' draws at once.
        del current


def _can_reject(quantity: Quantity, test: int, current: Round, twin: Twin) -> bool:
    """Whether a failed test can be trusted: its ESS is sound, or it needs none."""
    score = quantity.score
    assert score is not None
    if test in score.ess_free:
        # Where a sampler only serves to check a claim, a chain that is stuck far out says nothing
        # of that claim, unless the claim rules its draws out.
        draws_are_tested = twin.tests_sampler or not twin.extendable
        return current.healthy or draws_are_tested or score.p[test, quantity.index] == 0
    return current.healthy and not _seldom_moves(quantity)


def _seldom_moves(quantity: Quantity) -> bool:
    # New data are simulated afresh at every draw, so they never stick.
    if quantity.claim.kind != "parameter" or quantity.draws.independent:
        return False
    values = quantity.values()
    return bool(np.count_nonzero(values[:, 1:] != values[:, :-1]) < _FEWEST_MOVES)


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
    quantity: Quantity, flagged: set[Failure], rejected: set[Failure], twin: Twin, margin: float
) -> Check:
    """Give one quantity its verdict. `flagged` tests failed in this round, `rejected` for good."""
    score, index, mixing = quantity.score, quantity.index, quantity.mixing
    assert score is not None
    assert quantity.claim.null is not None
    tests = quantity.failures(1.0)
    deciding = [test for _, _, test, _ in tests & rejected or tests & flagged]
    eligible = np.isin(np.arange(len(score.z)), deciding) if deciding else True
    telling = quantity.claim.null.telling_test(np.where(eligible, score.z[:, index], 0))
    z, resolution = float(score.z[telling, index]), float(score.resolution[index])
    failed = tests & (flagged | rejected)
    fault, remedy = quantity.claim.null.fault(telling, score, index) if failed else "", ""
    if tests & flagged and quantity.claim.proven:
        verdict = Verdict.INCONCLUSIVE
        detail = f"{fault}, although the density check passed: suspect the sampler"
        remedy = "another sampler, or another parameterisation"
    elif tests & rejected and twin.tests_sampler:
        verdict = Verdict.DISAGREE
        detail = f"{twin.language}'s sampler missed the derived posterior twice: {fault}"
    elif tests & rejected:
        verdict, detail = Verdict.DISAGREE, fault
    elif tests & flagged and _seldom_moves(quantity):
        verdict = Verdict.INCONCLUSIVE
        detail = f"{fault}, but they change too seldom to tell that from slow mixing"
    elif tests & flagged:
        verdict, detail = Verdict.INCONCLUSIVE, f"{fault}, unconfirmed on healthy chains"
    elif np.isnan(z + resolution):
        verdict, detail = Verdict.INCONCLUSIVE, "the draws or their exact values are not finite"
    elif resolution > margin:
        verdict = Verdict.INCONCLUSIVE
        detail = f"the draws leave an error of {resolution:.2f} sd possible (allowed: {margin:g})"
        if np.broadcast_to(score.blur, score.resolution.shape)[index] > resolution / 2:
            detail, remedy = f"{detail}, because they are rounded", "more digits"
    else:
        verdict, detail = Verdict.AGREE, ""
    if estimated := quantity.claim.null.estimated(score, index, quantity.name):
        detail = f"{estimated}{', ' if failed else '; '}{detail}" if detail else estimated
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
        probability=score.probability,
        ess=None if mixing is None else float(mixing[1:].min()),
    )

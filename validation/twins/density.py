"""The density check of the built-in networks, hidden Markov models and hypothesis spaces.

If the closed form q is the posterior of PyMC's model p, then log p - log q is one constant, the log
evidence. The twin evaluates both at random parameters and bounds their rounding. The same
`LogRatio` as in `verify` then decides, and this module words its outcome as a `Finding`.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from analytic.numerics.tolerances import COARSE
from analytic.probing.log_ratio import LogRatio
from analytic.spec import Array
from validation.checks.density.evidence import evidence_check
from validation.checks.finding import Finding
from validation.core.check import Check, Residuals, Verdict
from validation.core.curves import Belief
from validation.core.twin import Twin

#: How many random parameters two densities are compared at.
POINTS = 8
# Fewer points than this could give one log ratio by chance.
_FEWEST_POINTS = 4
# A relative error below this share of the largest may be rounding, or a consequence of that one.
_MINOR_ERROR = 0.01


@np.errstate(invalid="ignore")
def density_finding(ratio: LogRatio, *, equal: bool = False) -> Finding:
    """Judge the log ratio of PyMC's density to the closed form's.

    If they must be `equal`, as two likelihoods must, the constant has to be 0.
    """
    verdict, detail = _outcome(ratio, equal)
    heights = np.where(np.isfinite(ratio.model), ratio.model, ratio.claim)
    shown = Residuals.of(np.fmax.reduce(heights) - heights, abs(ratio.errors), ratio.allowed)
    finding = Finding(verdict, detail, "joint density", residuals=shown, noise=float(ratio.noise))
    return replace(finding, constant=float(ratio.constant)) if finding.holds else finding


def _outcome(ratio: LogRatio, equal: bool) -> tuple[Verdict, str]:
    if np.isnan(ratio.gaps[ratio.one_sided]).any():
        return Verdict.DISAGREE, "one density is not a number where the other is positive"
    if np.isfinite(ratio.model[ratio.one_sided]).any():
        return Verdict.DISAGREE, "the claim rules out values that PyMC's model allows"
    if ratio.one_sided.any():
        return Verdict.DISAGREE, "the claim allows values that PyMC's model rules out"
    usable = ratio.shared & np.isfinite(ratio.allowed)
    if usable.sum() < min(_FEWEST_POINTS, len(usable)):
        return Verdict.INCONCLUSIVE, "the two densities are finite at too few shared points"
    furthest = np.where(usable, abs(ratio.errors) / ratio.allowed, -1).argmax()
    size = f"{abs(ratio.errors[furthest]):.2g} (rounding allows {ratio.allowed[furthest]:.2g})"
    if ratio.varies.any():
        return Verdict.DISAGREE, f"log p - log q should be constant, but varies by {size}"
    if equal and abs(ratio.constant) > ratio.noise:
        return Verdict.DISAGREE, f"log p - log q should be 0, but is {ratio.constant:.2g}"
    return Verdict.AGREE, f"log p - log q is constant at {usable.sum()} points, to {size}"


def exact_twin(
    title: str,
    density: Finding,
    evidence: float | None,
    further: Sequence[Check],
    diagnose: Callable[[], str | None] = lambda: None,
) -> Twin:
    """Begin a twin with the checks of the `density`, of any log `evidence`, and `further` ones.

    If the density is refuted, what `diagnose` finds goes before the detail.
    """
    if density.refutes:
        # The verdict stands whatever goes wrong in explaining it.
        with suppress(Exception), np.errstate(all="ignore"):
            density = replace(density, diagnosis=diagnose())
    checks, constant = [density.check], None if evidence is None else density.constant
    if evidence is not None and constant is not None:
        checks.append(evidence_check(evidence, constant, 2 * density.noise))
    return Twin(
        title=title,
        exact_checks=[*checks, *further],
        joint_checked=density.holds and density.noise < COARSE,
        log_evidence=evidence,
        log_evidence_pymc=constant,
        claimed=not density.holds,
    )


def with_verdict(belief: Belief, density: Finding) -> Belief:
    """Give the density check's verdict to a belief whose `exact` curves are the closed form's.

    A failure refutes the parameters together, and only the draws can say which are wrong.
    """
    if density.holds:
        return replace(belief, verdict=Verdict.AGREE)
    return replace(belief, exact=None, claimed=belief.exact, verdict=Verdict.INCONCLUSIVE)


def first_wrong(right: Array, claimed: Array, describe: Callable[[int], str]) -> str | None:
    """Name the first wrong hyperparameter. `describe` begins the sentence, from a flat index."""
    errors = np.nan_to_num(abs(right - claimed) / (abs(right) + abs(claimed))).ravel()
    if not errors.any():
        return None
    index = int(np.argmax(errors >= _MINOR_ERROR * errors.max()))
    pair = right.flat[index], claimed.flat[index]
    decimals = 3 + int(np.ceil(-np.log10(np.ptp(pair))))
    return "{} {:.15g}, not {:.15g}".format(describe(index), *np.round(pair, decimals))

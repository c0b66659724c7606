"""Puts `derive` to models whose posterior is known."""

import time

import numpy as np

import twinbayes
from trial.records import precision
from trial.running import Outcome, Overdue, crash

# In posterior standard deviations. Rounding alone moves a mean at 1e9 sd from 0 by about 1e-6.
MOMENT_TOLERANCE = 1e-5
MOMENT_TOLERANCE_FLOAT32 = 1e-2
EVIDENCE_TOLERANCE = 1e-6


def outcome(side, model, faults, float32=False):
    start = time.perf_counter()
    try:
        with precision(float32):
            exact = twinbayes.derive(model)
            found, details = list(faults(exact)), str(exact)
    except (Exception, Overdue) as error:
        return crash(side, error, start)
    verdict = "wrong" if found else exact.method
    failed = bool(found)
    return Outcome(side, verdict, "; ".join(found), time.perf_counter() - start, failed, details)


def allowed(exact, tolerance):
    """Quasi-Monte Carlo is held to the error that it states."""
    return exact.error if exact.method == "qmc" else tolerance


def derive_known(case):
    """A marginal that is given must be right, and one from the table must be given."""
    tolerance = MOMENT_TOLERANCE_FLOAT32 if case.float32 else MOMENT_TOLERANCE

    def faults(exact):
        for name, law in case.truth.items():
            if name in exact.marginals:
                yield from marginal_faults(
                    name, exact.marginals[name], law, allowed(exact, tolerance)
                )
            elif exact.method != "partial":
                yield f"{name} has no marginal"

    side = "derive, in the table" if case.tabled else "derive, beyond the table"
    return outcome(side, case.model, faults, case.float32)


def marginal_faults(name, derived, law, tolerance):
    # An angle's mean depends on where the circle is cut, but the mass around its peak does not.
    if law.name == "vonmises":
        loc = law.parameters["loc"]
        step = np.minimum(np.minimum(loc - law.start, law.start + 2 * np.pi - loc), 1)
        step = np.minimum(step, law.parameters["kappa"] ** -0.5)
        mass = law.frozen.cdf(loc + step) - law.frozen.cdf(loc - step)
        errors = {"central mass": derived.cdf(loc + step) - derived.cdf(loc - step) - mass}
    elif np.isfinite(sd := law.sd()).all():
        # A discrete entry that is all but certain has an sd of nearly 0.
        unit = np.maximum(sd, 1e-3) if law.discrete else sd
        errors = {"mean": (derived.mean() - law.mean()) / unit, "sd": (derived.std() - sd) / unit}
    else:
        errors = {"median": derived.cdf(law.median()) - 0.5}
    for quantity, error in errors.items():
        if not np.all(np.abs(error) <= tolerance):
            yield f"{name}'s {quantity} is off by {np.max(np.abs(error)):.2g}"


def derive_nonconjugate(case):
    reference = case.reference

    def faults(exact):
        if exact.closed_forms:
            yield f"a closed form for {', '.join(exact.closed_forms)}"
        if exact.method == "exact" and not case.finite_sum:
            yield "called exact"
        if exact.method == "partial":
            return
        for name, mean in reference.means.items():
            error = (exact.marginals[name].mean() - mean) / reference.sds[name]
            if not abs(error) <= allowed(exact, MOMENT_TOLERANCE):
                yield f"{name}'s mean is off by {error:.2g} sd"
        error = exact.log_evidence - reference.log_evidence
        if not abs(error) <= allowed(exact, EVIDENCE_TOLERANCE):
            yield f"the log evidence is off by {error:.2g}"

    return outcome("derive, not conjugate", case.model, faults)

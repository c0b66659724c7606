"""When the density check fails: what the claim's parameters should have been."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, stats

from analytic.families.multivariate import scaled_normal
from analytic.families.student import MultivariateStudent
from analytic.spec import Array
from validation.exact.comparison import Comparison, Point, Target
from validation.exact.probing import guarded
from validation.laws.marginals import Marginal

type Parameters = Mapping[str, Any]

_MOST_FITTED = 60
_LISTED = 4
_FITS = 1e-6
_SHAPE_NAMES = {"gamma": {"a": "shape"}, "invgamma": {"a": "shape"}, "pareto": {"b": "shape"}}
_MULTIVARIATE = {
    "dirichlet": {"alpha": "positives"},
    "multivariate_normal": {"mean": "reals", "cov": "matrix"},
    "multivariate_t": {"loc": "reals", "shape": "matrix", "df": "positive"},
    "wishart": {"df": "positive", "scale": "matrix"},
    "invwishart": {"df": "positive", "scale": "matrix"},
}


@dataclass(frozen=True)
class Candidate:
    """A family to fit: the claimed parameters, the domain of each free one, and the density."""

    family: str
    claimed: Parameters
    domains: Mapping[str, str]
    log_density: Callable[[Parameters], Callable[[Point], float]]


def scipy_candidate(marginal: Marginal) -> Candidate | None:
    """Describe a SciPy claim's family. Parameters that set its bounds are not fitted."""
    frozen, family, name = marginal.scipy, marginal.family, marginal.name
    if family in _MULTIVARIATE:
        domains = _MULTIVARIATE[family]
        claimed = {key: getattr(frozen, key) for key in domains}
        make: Any = {
            "multivariate_normal": scaled_normal,
            "multivariate_t": MultivariateStudent,
        }.get(family, getattr(stats, family))
        return Candidate(family, claimed, domains, lambda p: lambda x: make(**p).logpdf(x[name]))
    if not family:
        return None
    shapes = (frozen.dist.shapes or "").replace(",", " ").split()
    claimed = {"loc": 0.0} | ({} if marginal.discrete else {"scale": 1.0})
    claimed |= dict(zip([*shapes, "loc", "scale"], frozen.args, strict=False)) | frozen.kwds
    claimed = {key: np.broadcast_to(value, marginal.shape) * 1.0 for key, value in claimed.items()}
    domains = {}
    for key in (*shapes, *sorted(claimed.keys() - shapes)):
        moved = frozen.dist.support(**claimed | {key: claimed[key] * 0.999 + 1e-4})
        if np.array_equal(moved, frozen.dist.support(**claimed)):
            domains[key] = "positives" if key != "loc" and np.all(claimed[key] > 0) else "reals"
    if marginal.circular:
        domains.pop("scale", None)
    density = frozen.dist.logpmf if marginal.discrete else frozen.dist.logpdf
    return Candidate(family, claimed, domains, lambda p: lambda x: density(x[name], **p).sum())


def diagnose(candidate: Candidate | None, comparison: Comparison) -> str | None:
    """Fit the family to PyMC's log density, and say how the best member differs from the claim."""
    if candidate is None or not candidate.domains:
        return None
    usable = np.flatnonzero(comparison.usable)
    size = len(_pack(candidate, candidate.claimed))
    if size > _MOST_FITTED or len(usable) < size + 3 or comparison.noise > 1e6:
        return None
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        fitted = _fit(candidate, comparison, usable)
    if fitted is None:
        return f"no member of the {candidate.family} family fits PyMC's density"
    changes = [
        change
        for key in candidate.domains
        for change in _changes(candidate.family, key, candidate.claimed[key], fitted[key])
    ]
    # What is left of a much smaller size than the main change is the fit's own error.
    largest = max((size for size, _ in changes), default=0.0)
    shown = [text for size, text in changes if size > max(1e-3 * min(largest, 1e-3), 1e-12)]
    more = [f"and {len(shown) - _LISTED} more"] if len(shown) > _LISTED else []
    return "; ".join([*shown[:_LISTED], *more]) or None


def _fit(candidate: Candidate, comparison: Comparison, usable: Array) -> Parameters | None:
    target = comparison.target[usable]
    points = [comparison.points[index] for index in usable]
    depth = target.max() - target
    weights = 1 / (1 + depth + comparison.tolerance[usable] / _FITS)

    weights /= weights.max()

    def misfit(vector: Array) -> Array:
        parameters = _unpack(candidate, vector)
        density = guarded(lambda point: candidate.log_density(parameters)(point))
        gaps = target - np.array([density(point) for point in points])
        gaps -= np.average(gaps, weights=weights**2)
        return np.asarray(np.nan_to_num(gaps * weights, nan=1e100, posinf=1e100, neginf=-1e100))

    claimed = _pack(candidate, candidate.claimed)
    for start in (claimed, np.zeros_like(claimed), -claimed):
        best = optimize.least_squares(
            misfit, start, "3-point", x_scale="jac", xtol=1e-15, ftol=1e-12, gtol=None, max_nfev=60
        )
        if np.abs(best.fun).max() < 2 * _FITS:
            return _unpack(candidate, best.x)
    return None


def _pack(candidate: Candidate, parameters: Parameters) -> Array:
    parts = []
    for key, domain in candidate.domains.items():
        value = np.asarray(parameters[key], dtype=float)
        if domain == "matrix":
            root = np.linalg.cholesky(value)
            np.fill_diagonal(root, np.log(np.diag(root)))
            value = root[np.tril_indices_from(root)]
        parts.append(np.ravel(np.log(value) if domain.startswith("positive") else value))
    return np.concatenate(parts)


def _unpack(candidate: Candidate, vector: Array) -> Parameters:
    parameters = dict(candidate.claimed)
    for key, domain in candidate.domains.items():
        shape = np.shape(parameters[key])
        size = shape[0] * (shape[0] + 1) // 2 if domain == "matrix" else int(np.prod(shape))
        part, vector = vector[:size], vector[size:]
        if domain == "matrix":
            root = np.zeros(shape)
            root[np.tril_indices_from(root)] = part
            np.fill_diagonal(root, np.exp(np.diag(root)))
            parameters[key] = root @ root.T
        else:
            parameters[key] = (np.exp(part) if domain.startswith("positive") else part).reshape(
                shape
            )
    return parameters


def _changes(family: str, key: str, claimed: Any, fitted: Any) -> list[tuple[float, str]]:
    label = _SHAPE_NAMES.get(family, {}).get(key, key)
    changes = []
    for index, right in np.ndenumerate(fitted):
        wrong = float(np.asarray(claimed)[index])
        size = abs(right - wrong) / max(abs(right), abs(wrong), 1e-3)
        digits = int(np.clip(3 - np.log10(size + 1e-300), 6, 12))
        where = f"[{', '.join(map(str, index))}]" if index else ""
        rate = f" (a rate of {1 / right:.{digits}g})" if (family, key) == ("gamma", "scale") else ""
        text = f"{label}{where} is {right:.{digits}g}{rate}, not {wrong:.{digits}g}"
        changes.append((size, text + (_likely_slip(key, wrong, right) if size > 1e-3 else "")))
    return changes


def _likely_slip(key: str, wrong: float, right: float) -> str:
    slips = {}
    if key in ("scale", "sd") and right > 0:
        slips = {
            "a rate given as a scale": 1 / right,
            "a variance given as a standard deviation": right**2,
            "a precision given as a standard deviation": right**-2,
        }
    elif key == "rate":
        slips = {"a scale given as a rate": 1 / right}
    found = [slip for slip, value in slips.items() if np.isclose(wrong, value, rtol=1e-4, atol=0)]
    return f": this looks like {found[0]}" if found else ""


def diagnose_bounds(marginal: Marginal, target: Target, comparison: Comparison) -> str | None:
    """Find where PyMC's support for one number ends, if the claim puts a bound elsewhere."""
    if marginal.shape or marginal.discrete or not np.isfinite(comparison.target).any():
        return None
    name = marginal.name
    values = np.array([point[name] for point in comparison.points], dtype=float)
    alive = np.isfinite(comparison.target)
    base = comparison.points[int(alive.argmax())]
    for side, word, bound in zip((-1, 1), ("lower", "upper"), marginal.bounds(), strict=True):
        inside = side * np.max(side * values[alive])
        dead = values[(comparison.target == -np.inf) & (side * values > side * inside)]
        if not len(dead):
            if side * inside > side * bound:
                return f"PyMC's density goes on past the claim's {word} bound, {bound:.9g}"
            continue
        outside = side * np.min(side * dead)
        for _ in range(80):
            middle = (inside + outside) / 2
            if np.isfinite(target({**base, name: middle})[0]):
                inside = middle
            else:
                outside = middle
        if not np.isclose(inside, bound, rtol=1e-11, atol=1e-12):
            return f"the {word} bound is {round(inside, 12):.9g}, not {bound:.9g}"
    return None

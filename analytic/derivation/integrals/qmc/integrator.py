"""Integrates up to 30 parameters, by importance sampling on scrambled Sobol' points.

It uses no Markov chain, so it stays a second opinion on MCMC. The proposal is fitted first, and
then fixed. Each stratum of it has independent scramblings (Owen, 1997), and the strata that add
most to the error get more points, until the error is within the tolerance or the effort is spent.

Start at `sampled`, which has the steps: find the modes, check the tails, fit, sample and refine.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from scipy import special
from threadpoolctl import threadpool_limits

from analytic.derivation.integrals.nodes import Nodes
from analytic.derivation.integrals.qmc.completion import Completion
from analytic.derivation.integrals.qmc.proposal import (
    SHARES,
    Proposal,
    fitted_proposal,
    safer,
    sobol,
    with_component,
)
from analytic.derivation.integrals.qmc.rays import Rays
from analytic.derivation.integrals.qmc.rescaling import Rescaled
from analytic.derivation.integrals.qmc.sample import (
    SampleEstimate,
    StratifiedSample,
    WeightFunction,
)
from analytic.derivation.integrals.qmc.surrogate import with_surrogate
from analytic.derivation.integrals.qmc.transport import TransportMap
from analytic.derivation.rules.laplace import LaplaceMarginal
from analytic.distributions.base import Concatenated, Distribution
from analytic.distributions.mixture import Weights
from analytic.distributions.replicated import REPLICATES, STANDARD_ERRORS, WeightedMarginal
from analytic.numerics.tolerances import LARGEST_SAMPLING_ERROR, NEGLIGIBLE_MASS, TOLERANCE
from analytic.probing.ascent import Peak, peak_near
from analytic.probing.boundary import find_boundary
from analytic.probing.effort import Stopped, Unconverged
from analytic.probing.multistart import find_modes, missed_modes
from analytic.probing.part import Metered, filled
from analytic.probing.tails import ends_out_of_range
from analytic.probing.unconstrained import Unconstrained
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, repeated, take

type LogTilt = Callable[[Points], Array]

#: The most continuous parameters that are integrated together.
MOST_PARAMETERS = 30
# Of a stratum in one scrambling. The first is for a stratum that has all the mass.
_FIRST_POINTS, _FEWEST_POINTS = 512, 16
# A costly density starts with fewer: about as many as take this effort.
_FIRST_EFFORT = 5e7
# The most nodes, and numbers in them, at the usual effort.
_MOST_NODES, _MOST_NUMBERS = 2**20, 1.6e7
# A stratum grows only if a further point in it gains this share of what one gains on average.
_LEAST_GAIN = 0.2
# An error may fall this much faster than with the root of the number of points.
_BEST_SPEED_UP = 6
_EDGES_TRIED = 3
# The share of the remaining effort that more nodes may take. The rest is for the marginals.
_NODES_EFFORT_SHARE = 0.75
# Maps may be added to those of the modes. Each starts from the moments of some heavy nodes.
_MOST_ADDED_MAPS, _NODES_PER_ADDED_MAP = 2, 256
# None is added if the error is already this share of what exact, independent draws would leave.
_SHARE_OF_IID_ERROR = 0.25
# A proposal with a further map may show a larger error only because it sees more of a tail. So it
# is kept unless its error is this many times as large.
_ALLOWED_ERROR_RATIO = 2.0
_CLOSE_MISFIT = 0.01


def _edges_with_mass(space: Unconstrained, peak: Peak, impossible: Array) -> Iterator[Points]:
    """Go from the mode towards some points without a density, the nearest among them.

    Where the density ends while it still has mass, yield the mode and that edge.
    """
    if len(impossible):
        impossible = impossible[np.argsort(peak.distance(impossible))]
    for outside in impossible[:: len(impossible) // _EDGES_TRIED + 1]:
        edge, _ = find_boundary(
            lambda at: space.safe_log_density(at["x"]) > -np.inf,
            {"x": peak.position},
            {"x": outside},
            {"x": FreeVariable((space.size,))},
        )
        at_edge = space.safe_log_density(edge["x"][None])[0]
        if at_edge > peak.log_density - NEGLIGIBLE_MASS - space.size:
            yield filled(space.density, space.points(np.array([peak.position, edge["x"]])), 2)


def _require_sound_edges(space: Unconstrained, peak: Peak, free: Array) -> None:
    """A point without a density counts as outside the support, unless computing it failed."""
    density, free = space.density, free[np.isfinite(free).all(axis=1)]
    logs = space.log_density_and_noise(free)[0]
    if len(undefined := free[~(logs < np.inf)]):
        points = filled(density, space.points(undefined), len(undefined))
        failed = undefined[density.part.log_density(points) > -np.inf]
        if any(_edges_with_mass(space, peak, failed)):
            raise Stopped(f"the density of {space.names} cannot be computed where it has mass")
    for ends in _edges_with_mass(space, peak, free[~np.isfinite(logs)]):
        if ends_out_of_range(density, take(ends, 0), take(ends, 1)):
            raise Stopped(f"the model overflows or underflows where {space.names} has mass")


def _modes(space: Unconstrained, hints: Points) -> Sequence[Peak]:
    """Return the modes that hold any mass, the heaviest first."""
    density = space.density
    known = np.r_[space.locate(repeated(density.start, 1)), space.locate(hints)]
    known = known[np.isfinite(known).all(axis=1)]
    logs = space.safe_log_density(known)
    if not np.isfinite(logs).any():
        raise Stopped(f"the density of {space.names} could not be computed to enough digits")
    start = known[0 if np.isfinite(logs[0]) else logs.argmax()]
    first = peak_near(space.safe_log_density, start, np.eye(space.size))
    if not np.isfinite(first.log_mass):
        raise Stopped(f"the density of {space.names} has no mode")
    return find_modes(space, space.safe_log_density, first, known)


def _most_nodes(sample: StratifiedSample) -> float:
    density = sample.space.density
    effort, numbers = density.effort, sample.rows.shape[1] * density.copies
    affordable = (
        len(sample.logs)
        + _NODES_EFFORT_SHARE * (effort.most - effort.spent) / sample.integrand.cost
    )
    return min(effort.scale * min(_MOST_NODES, _MOST_NUMBERS / numbers), affordable)


def _tilted(sample: StratifiedSample, found: SampleEstimate) -> tuple[LogTilt, Array]:
    """Return a log factor that stresses the long tails, and the nodes' weights times it."""
    log_tilt, shares = found.log_tilt(sample.space.density.variables), found.weights.fine
    weights = np.where(shares > 0, shares * np.exp(log_tilt(found.points)), 0)
    return log_tilt, weights / weights.sum()


def _log_target(space: Unconstrained, log_tilt: LogTilt, free: Array) -> Array:
    return space.safe_log_density(free) + log_tilt(space.points(free))


def _rescaled(sample: StratifiedSample, found: SampleEstimate) -> StratifiedSample | None:
    """Fit a single map anew, on scales that make the bounded parameters' marginals Normal."""
    log_tilt, weights = _tilted(sample, found)
    free = sample.space.locate(found.points)
    # A value that was rounded onto its bound has no coordinate.
    usable = (weights > 0) & np.isfinite(free).all(axis=1)
    points, weights = take(found.points, usable), weights[usable] / weights[usable].sum()
    single = len(sample.integrand.proposal.maps) == 1
    if not (single and (space := Rescaled.of(sample.space, free[usable], weights))):
        return None
    start = TransportMap.of_moments(space.locate(points).T, weights, first=space.changed)
    target = partial(_log_target, space, log_tilt)
    return _first_sample(space, fitted_proposal(target, [start], np.ones(1), space.density.effort))


def _with_component(sample: StratifiedSample, found: SampleEstimate) -> StratifiedSample:
    """Add a map where the importance weights are largest, and start a new sample."""
    space, (log_tilt, weights) = sample.space, _tilted(sample, found)
    largest = take(found.points, Weights.exact(weights**4).systematic_sample(_NODES_PER_ADDED_MAP))
    target, old = partial(_log_target, space, log_tilt), sample.integrand.proposal
    new = with_component(target, old, space.locate(largest).T, space.density.effort)
    return _first_sample(space, new)


def _may_improve(sample: StratifiedSample, found: SampleEstimate) -> bool:
    """Whether a better proposal could save more than it costs to fit."""
    effort, proposal = sample.space.density.effort, sample.integrand.proposal
    of_independent_draws = STANDARD_ERRORS / np.sqrt(len(sample.logs))
    # What is left of a close fit is the noise of the draws from a Laplace approximation.
    only_noise = sample.integrand.completion and proposal.misfits.max() < _CLOSE_MISFIT
    return bool(
        found.effective_error
        > max(_SHARE_OF_IID_ERROR * of_independent_draws, 2 * effort.tolerance)
        and effort.spent < effort.most / 3
        and not only_noise
    )


def _improved(sample: StratifiedSample, rays: Rays) -> tuple[StratifiedSample, SampleEstimate]:
    """Try other scales, and then more components while more points alone would not do."""
    found, tolerance = sample.estimate(rays), sample.space.density.effort.tolerance

    def adopt(other: StratifiedSample | None, allowed_ratio: float = 1) -> bool:
        nonlocal sample, found
        if other:
            theirs = other.estimate(rays)
            # The errors are compared as if the samples had the same size.
            growth = len(other.logs) / len(sample.logs)
            ratio = theirs.effective_error / found.effective_error * np.sqrt(growth)
            if ratio < allowed_ratio:
                sample, found = other, theirs
        return sample is other

    if _may_improve(sample, found):
        adopt(_rescaled(sample, found))
    for added in range(_MOST_ADDED_MAPS):
        reachable = found.effective_error * np.sqrt(len(sample.logs) / _most_nodes(sample))
        needed = reachable > 2 * 2**added * tolerance and _may_improve(sample, found)
        if not (needed and adopt(_with_component(sample, found), _ALLOWED_ERROR_RATIO)):
            break
    return sample, found


def _refined(sample: StratifiedSample, rays: Rays, found: SampleEstimate) -> SampleEstimate:
    """Double the strata that gain most. Stop early if no affordable sample could do."""
    tolerance, most = sample.space.density.effort.tolerance, _most_nodes(sample)
    while True:
        counts = sample.counts.copy()
        # By what factor the sample may still grow.
        room = most / (REPLICATES * counts.sum())
        error = found.effective_error
        hopeless = found.error > _BEST_SPEED_UP * LARGEST_SAMPLING_ERROR * np.sqrt(room)
        if error <= tolerance or hopeless:
            return found
        variances = found.variances.copy()
        # The error may fall as 1 / n, which is how the variance of independent draws does.
        wanted = variances.sum() * np.clip(tolerance / error, 0.2, 0.7)
        while variances.sum() > wanted:
            gains = variances / counts * (REPLICATES * (counts.sum() + counts) <= most)
            if not gains.max() > _LEAST_GAIN * variances.sum() / counts.sum():
                break
            counts[best := gains.argmax()] *= 2
            variances[best] /= 2
        # A small gain is not worth another pass over the nodes.
        if not variances.sum() < 0.8 * found.variances.sum():
            return found
        sample.grow(counts)
        found = sample.estimate(rays)


def _first_sample(space: Unconstrained, proposal: Proposal) -> StratifiedSample:
    density, completion = space.density, None
    if isinstance(density, LaplaceMarginal):
        completion = Completion.fitted(space, density, proposal)
    sample = StratifiedSample(WeightFunction(space, proposal, completion))
    shares = np.outer(proposal.masses, SHARES / SHARES[0]).ravel()
    first = np.clip(_FIRST_EFFORT / REPLICATES / density.cost, 4 * _FEWEST_POINTS, _FIRST_POINTS)
    sample.grow(2 ** np.log2(np.maximum(first * shares, _FEWEST_POINTS)).round().astype(int))
    if not np.isfinite(sample.log_terms).any():
        raise Unconverged(f"no proposal could be fitted to the density of {space.names}")
    return sample


def _check_the_edges(sample: StratifiedSample, peaks: Sequence[Peak]) -> None:
    """Look at the points without a density that each mode's own map has drawn."""
    space, proposal = sample.space, sample.integrand.proposal
    for stratum in np.unique(sample.stratum[sample.logs == -np.inf]).tolist():
        number, kind = divmod(stratum, len(SHARES))
        if not kind and number < proposal.modes:
            levels = sobol(proposal.levels, 0, REPLICATES * sample.counts[stratum], (2, stratum))
            _require_sound_edges(space, peaks[number], proposal.draw(stratum, levels)[0].T)


def _stated(error: float, tolerance: float) -> float:
    """Return the error to report, which is inflated if it is far above the tolerance.

    There the weights are uneven, and the replicates understate an sd's error. So the excess counts
    twice, up to halfway to the largest error that is allowed.
    """
    excess = max(error - 2 * max(tolerance, TOLERANCE), 0)
    return min(error + excess, (error + LARGEST_SAMPLING_ERROR) / 2)


# Threads would add up in another order, and the fit of a proposal magnifies that rounding.
@threadpool_limits.wrap(limits=1, user_api="blas")  # type: ignore[untyped-decorator]
def sampled(density: Metered, hints: Points) -> Nodes:
    """Return nodes for a density of continuous variables, or raise `Stopped`."""
    space, effort = Unconstrained(density), density.effort
    effort.begin(f"Searching for modes of {space.names}")
    # A collapsed density is costly, and may be of a conditional that will not be confirmed.
    with effort.limited(1.0 if density is density.part else 0.4):
        peaks = _modes(space, hints)
    rays = Rays(space, peaks[0])
    effort.begin(f"Fitting a proposal to {space.names}")
    if not isinstance(density, LaplaceMarginal):
        space = with_surrogate(space, peaks)
    maps = [TransportMap.affine(peak.position, peak.root) for peak in peaks]
    masses = special.softmax([peak.log_mass for peak in peaks])
    proposal = fitted_proposal(space.safe_log_density, maps, masses, effort)
    effort.begin(f"Integrating over {space.names}")
    sample = _first_sample(space, proposal)
    _check_the_edges(sample, peaks)
    sample, found = _improved(sample, rays)
    found = _refined(sample, rays, found)
    # As a last resort, refit on more points and give the defensive strata their largest share.
    if not found.error <= LARGEST_SAMPLING_ERROR or found.out_of_reach:
        proposal = safer(sample.space.safe_log_density, sample.integrand.proposal, effort)
        sample = _first_sample(sample.space, proposal)
        found = _refined(sample, rays, sample.estimate(rays))
    typical = take(found.points, found.weights.systematic_sample(REPLICATES))
    noise = 2 * float(np.median(space.log_density_and_noise(space.locate(typical))[1]))
    if not (error := found.error + noise + space.error) <= LARGEST_SAMPLING_ERROR:
        noisy = noise > LARGEST_SAMPLING_ERROR > found.error
        cause = "the density is too noisy" if noisy else "no proposal fits closely enough"
        if not (found.error < 1 or sample.integrand.completion):
            cause += ", and the posterior may be improper"
        raise Unconverged(
            f"quasi-Monte Carlo leaves an error of {error:.2g} in {found.worst}, "
            f"where {LARGEST_SAMPLING_ERROR:g} is allowed: {cause}"
        )
    if isinstance(density, LaplaceMarginal):
        density.require_one_mode(typical)
    marginals = {n: _marginals(found, n, variable) for n, variable in sample.variables.items()}
    return Nodes(
        found.points,
        found.weights,
        # Each weight was lowered by its rounding.
        found.log_total + noise / 2,
        lambda count, rng: sample.draw(count, rng, error / 8),
        marginals,
        _stated(error, effort.tolerance),
        missed=lambda points: missed_modes(
            space, space.safe_log_density, peaks, space.locate(points)
        ),
        coordinates=None if isinstance(density, LaplaceMarginal) else space.locate,
    )


def _marginals(found: SampleEstimate, name: str, variable: FreeVariable) -> Distribution:
    values, (low, high) = found.points[name].reshape(len(found.weights.fine), -1), variable.bounds
    entries = [
        WeightedMarginal(values[:, k], found.weights, (mean, variance), (low.flat[k], high.flat[k]))
        for k, (mean, variance) in enumerate(found.moments[name])
    ]
    return Concatenated.in_order((len(entries),), entries)

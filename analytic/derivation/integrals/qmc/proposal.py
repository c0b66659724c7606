"""The proposal of the importance sampler: a transport map for each mode, fitted in rounds.

Each round draws from the last one's maps, and fits new ones to the weighted points. That is
population Monte Carlo for a mixture (Cappé et al., 2008), with weights that are tempered for as
long as too few points would count.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from scipy import special
from scipy.stats import qmc

from analytic.derivation.integrals.qmc.fitting import TrainingPoints, fitted
from analytic.derivation.integrals.qmc.transport import TransportMap, normal_log_density
from analytic.probing.ascent import Objective
from analytic.probing.effort import Effort
from analytic.spec import Array


class _Stratum(IntEnum):
    """The kinds of point that a map gives. All but the first are defensive (Hesterberg, 1995)."""

    #: Normal scores through the map.
    NORMAL = 0
    #: The same with one score far out, for a heavy tail or the end of a ridge.
    ONE_FAR = 1
    #: Scores from a multivariate t, for where the map is a little off in many coordinates.
    STUDENT = 2
    #: A multivariate t with the map's matrix alone, for wherever the rest of it is wrong.
    AFFINE = 3


#: The strata's shares of the first points.
SHARES = np.array([8, 2, 1, 1]) / 12
_DEGREES = {_Stratum.STUDENT: 4.0, _Stratum.AFFINE: 2.0}
# The far score has a t on 2 degrees of freedom, with this scale.
_FAR_SCALE = 3.5
# Each defensive stratum's share of a map grows with the map's misfit, within this range.
_DEFENSIVE_RANGE, _SHARE_PER_MISFIT = (1e-3, 0.15), 5
# Veach's (1997) power heuristic. It leaves the bulk to the map, whose weights then stay constant.
_HEURISTIC_POWER = 3
# Points in one call of a map, so that its arrays stay in the processor's cache.
_BLOCK = 2_048
_MOST_ROUNDS, _MOST_POINTS = 20, 2**13
# Fitting ends when this share of the effort is spent, so that some is left to integrate.
_FITTING_EFFORT_SHARE = 0.6
# The effort for each coordinate of a point: to draw it from a map, and to fit a map to it.
_DRAWING_COST, _FITTING_COST = 10, 200
# A misfit is a Kullback-Leibler divergence. A map within this one is done.
_CLOSE_MISFIT = 3e-4
# For each of these that its misfit exceeds, a map may fail to improve in one more round.
_POOR_MISFITS = (0.01, 0.03, 0.1)
# A mode is fitted at the points where its proposal is within this of the highest, in the log.
_OVERLAP = 5.0
_LEAST_MASS_FITTED = 1e-5
# A round fails if it leaves more than this share of the best misfit.
_IMPROVED_RATIO = 0.7
# An added map's least sd in the main map's coordinates, and its first share of the mass.
_ADDED_LEAST_SD, _ADDED_SHARE = 0.3, 0.1


def sobol(size: int, first: int, count: int, seed: Sequence[int]) -> Array:
    """Return some points of one scrambling of Sobol's sequence, none of them on a face."""
    engine = qmc.Sobol(size, rng=np.random.default_rng(seed))
    # SciPy warns of a first batch that is no power of 2.
    drawn = (
        engine.fast_forward(first).random(count)
        if first
        else engine.random_base2((int(count) - 1).bit_length())
    )
    return drawn[:count].T + 2.0**-31


def widening(size: int) -> float:
    """Return a factor on Normal scores that makes the integrand vanish at the cube's faces.

    That speeds convergence in few dimensions, and costs too much in many.
    """
    return 1 + 1.6 / (size * size + 3)


def _scale(kind: _Stratum, size: int) -> float:
    """Return the factor on a stratum's scores. A t begins where the Normal's points end."""
    return np.sqrt(1 + 3 * np.sqrt(2 / size)) if kind in _DEGREES else widening(size)


def _scores(kind: _Stratum, levels: Array) -> Array:
    """Turn uniform numbers into scores. The first row picks a t's radius, or the far score."""
    scores = special.ndtri(levels[1:] if kind else levels[:-1])
    if kind in _DEGREES:
        half = _DEGREES[kind] / 2
        scores *= np.sqrt(half / special.gammaincinv(half, levels[0]))
    elif kind == _Stratum.ONE_FAR:
        row, level = np.divmod(levels[0] * len(scores), 1)
        far = _FAR_SCALE * (2 * level - 1) / np.sqrt(2 * level * (1 - level))
        scores[row.astype(int), np.arange(len(row))] = far
    return scores * _scale(kind, len(scores))


def _log_density_of_scores(kind: _Stratum, scores: Array) -> Array:
    size = len(scores)
    scores, log_scales = scores / _scale(kind, size), size * np.log(_scale(kind, size))
    if kind in _DEGREES:
        degrees, squares = _DEGREES[kind], np.einsum("kn,kn->n", scores, scores)
        constant = special.gammaln((degrees + size) / 2) - special.gammaln(degrees / 2)
        constant -= size / 2 * np.log(degrees * np.pi)
        return constant - (degrees + size) / 2 * np.log1p(squares / degrees) - log_scales
    if kind == _Stratum.NORMAL:
        return normal_log_density(scores) - log_scales
    # Relative to the largest score, whose own Normal density would underflow.
    squares = scores * scores
    largest = squares.argmax(axis=0), np.arange(squares.shape[1])
    ratios = np.exp((squares - squares[largest]) / 2) * (2 + squares / _FAR_SCALE**2) ** -1.5
    scores[largest] = 0
    log_mean = np.log(ratios.mean(axis=0) * np.sqrt(2 * np.pi) / _FAR_SCALE)
    return normal_log_density(scores) + log_mean - log_scales


@dataclass(frozen=True, eq=False)
class Proposal:
    """A mixture of transport maps, each with the strata of `_Stratum`, numbered map by map.

    `masses` are the maps' shares, and `misfits` their Kullback-Leibler divergences. The first
    `modes` maps belong to modes, and any others were added by `with_component`.
    """

    maps: Sequence[TransportMap]
    masses: Array
    misfits: Array
    modes: int

    @property
    def strata(self) -> int:
        return len(SHARES) * len(self.maps)

    @property
    def levels(self) -> int:
        """How many uniform numbers make a point."""
        return len(self.maps[0].centre) + 1

    @property
    def cost(self) -> int:
        """What a point takes besides its density, in the unit of effort."""
        return _DRAWING_COST * self.levels * len(self.maps)

    @property
    def log_shares(self) -> Array:
        defensive = np.clip(_SHARE_PER_MISFIT * self.misfits, *_DEFENSIVE_RANGE)
        shares = np.c_[1 - 3 * defensive, defensive, defensive, defensive] * self.masses[:, None]
        return np.log(shares).reshape(-1, 1)

    def draw(self, stratum: int, levels: Array) -> tuple[Array, Array]:
        """Return a point for each column of `levels`, and each stratum's log density there."""
        blocks = np.split(levels, range(_BLOCK, levels.shape[1], _BLOCK), axis=1)
        points, logs = zip(*(self._draw(stratum, block) for block in blocks), strict=True)
        return np.hstack(points), np.hstack(logs)

    def _draw(self, stratum: int, levels: Array) -> tuple[Array, Array]:
        own, kind = self.maps[stratum // len(SHARES)], _Stratum(stratum % len(SHARES))
        scores = _scores(kind, levels)
        affine = kind == _Stratum.AFFINE
        coordinates, log_jacobian = (scores, None) if affine else own.inverse(scores)
        points, logs = own.points(coordinates), []
        for each in self.maps:
            there = coordinates if each is own else each.coordinates(points)
            known = each is own and not affine
            mapped, log_determinant = (scores, log_jacobian) if known else each.forward(there)[-2:]
            logs += [_log_density_of_scores(k, mapped) + log_determinant for k in [*_Stratum][:-1]]
            logs.append(_log_density_of_scores(_Stratum.AFFINE, there) - each.log_volume)
        return points, np.nan_to_num(logs, nan=-np.inf, posinf=-np.inf, neginf=-np.inf)

    def log_factors(self, stratum: int, logs: Array) -> Array:
        """Return what turns the density into a weight: the stratum's part over its own density.

        The parts add up to 1 everywhere, so each stratum may have any number of points. Maps share
        a point in proportion to their densities, as they did when they were fitted.
        """
        number, kind = divmod(stratum, len(SHARES))
        by_map = (logs + self.log_shares).reshape(len(self.maps), len(SHARES), -1)
        of_map = special.log_softmax(special.logsumexp(by_map, axis=1), axis=0)[number]
        return (
            of_map
            + special.log_softmax(_HEURISTIC_POWER * by_map[number], axis=0)[kind]
            - logs[stratum]
        )


class _Mode:
    """The state of fitting one mode: its current map, and the best so far."""

    def __init__(self, start: TransportMap) -> None:
        self.map = self.best = start
        self.misfit, self.rounds, self.failed_rounds, self.done = np.inf, 0, 0, False
        self._earlier: Sequence[Array] = ()

    def update(self, importance: float, *new: Array) -> None:
        """Judge the map by points that it was not fitted to, and fit the next one.

        `new` is the points, their log densities and those of their proposal. A misfit counts for
        less in a mode of less `importance`.
        """
        points, logs, log_proposal = new
        # With under 8 points of positive density for each coordinate, shrink the map and retry.
        if np.sum(logs > -np.inf) <= 8 * len(points):
            self.map = TransportMap.affine(self.map.centre, self.map.root / 8)
            return
        own = self.map.forward(self.map.coordinates(points)).log_density - log_proposal
        weights, own = special.softmax(logs - log_proposal), np.nan_to_num(np.exp(own))
        misfit = special.kl_div(weights, own + 1e-12 * weights + 1e-300).sum()
        self.rounds += 1
        self.failed_rounds = self.failed_rounds + 1 if misfit > _IMPROVED_RATIO * self.misfit else 0
        if misfit < self.misfit:
            self.best, self.misfit = self.map, misfit
        patience = 1 + np.searchsorted(_POOR_MISFITS, importance * self.misfit)
        self.done = bool(importance * misfit < _CLOSE_MISFIT or self.failed_rounds >= patience)
        if self.done:
            self.map = self.best
            return
        kept = logs > -np.inf
        new = points[:, kept], logs[kept], log_proposal[kept]
        # While the fit is poor, the last round's points are used too.
        pooled = (
            zip(self._earlier, new, strict=True)
            if self._earlier and misfit > _POOR_MISFITS[1]
            else zip(new)
        )
        training, self._earlier = TrainingPoints(*map(np.hstack, pooled)), new
        starts = [min({self.map: 0, self.best: 0}, key=training.loss_of)]
        if importance * self.misfit > _POOR_MISFITS[0] and (self.rounds == 1 or self.failed_rounds):
            starts.append(self._restart(training))
        self.map = min(
            (fitted(start, training, _CLOSE_MISFIT / 4) for start in starts), key=lambda f: f[1]
        )[0]

    def _restart(self, training: TrainingPoints) -> TransportMap:
        """Return an affine map in other coordinates, since a fit cannot change their order."""
        axes = training.principal_axes(self.best)
        order = np.arange(len(axes.centre))
        # Third moments do not tell a funnel from a ridge that bends the other way.
        order[: self.failed_rounds] = np.roll(order[: self.failed_rounds], 1)
        return TransportMap.affine(axes.centre, axes.root[:, order])


def fitted_proposal(
    log_density: Objective, maps: Sequence[TransportMap], masses: Array, effort: Effort
) -> Proposal:
    """Start from a rough map and mass for each mode."""
    start = Proposal(maps, masses, np.ones(len(maps)), len(maps))
    return _adapted(log_density, start, _points_per_map(maps), effort)


def with_component(
    log_density: Objective, proposal: Proposal, points: Array, effort: Effort
) -> Proposal:
    """Add a map at some points that the others serve badly (Raftery and Bao, 2010), and refit."""
    main = proposal.maps[int(proposal.masses.argmax())]
    near = main.coordinates(points)
    offsets = (near - near.mean(axis=1, keepdims=True)) / np.sqrt(near.shape[1])
    root = np.linalg.qr(np.c_[offsets, _ADDED_LEAST_SD * np.eye(len(near))].T, mode="r").T
    new = TransportMap.affine(points.mean(axis=1), main.root @ root)
    masses = np.r_[proposal.masses * (1 - _ADDED_SHARE), _ADDED_SHARE]
    start = replace(proposal, maps=[*proposal.maps, new], masses=masses)
    return _adapted(log_density, start, _points_per_map(start.maps), effort)


def safer(log_density: Objective, proposal: Proposal, effort: Effort) -> Proposal:
    """Refit on more points and defend more, in case a map is too thin in a tail."""
    refitted = _adapted(log_density, proposal, _MOST_POINTS, effort)
    return replace(refitted, misfits=np.ones(len(proposal.maps)))


def _points_per_map(maps: Sequence[TransportMap]) -> int:
    """Return the points of a round, which like the coefficients grow as the dimension squared."""
    return 2 ** int(np.clip(2 * np.log2(len(maps[0].centre)) + 5, 10, 12))


def _adapted(log_density: Objective, start: Proposal, per_map: int, effort: Effort) -> Proposal:
    """Fit the modes' maps in rounds, with `per_map` points from each map itself."""
    size, modes, masses = start.levels - 1, [*map(_Mode, start.maps)], start.masses
    for round_number in range(_MOST_ROUNDS):
        proposal = Proposal([mode.map for mode in modes], masses, np.ones(len(modes)), start.modes)
        # A mode that is done needs points only to measure its mass.
        each = [per_map // 8 if mode.done else per_map for mode in modes]
        counts = np.outer(each, SHARES / SHARES[0]).astype(int).ravel()
        drawn = [
            proposal.draw(stratum, sobol(size + 1, 0, count, (0, per_map, round_number, stratum)))
            for stratum, count in enumerate(counts.tolist())
        ]
        points, logs = map(np.hstack, zip(*drawn, strict=True))
        log_drawn = special.logsumexp(logs + np.log(counts)[:, None], axis=0)
        by_mode = special.logsumexp(
            (logs + proposal.log_shares).reshape(len(modes), len(SHARES), -1), axis=1
        )
        # Each mode takes its part of the density, as in the EM algorithm.
        parts = log_density(points.T) + special.log_softmax(by_mode, axis=0)
        usable = np.isfinite(points).all(axis=0) & np.isfinite(log_drawn)
        for number, mode in enumerate(modes):
            near = usable & (by_mode[number] > by_mode.max(axis=0) - _OVERLAP)
            # A light mode's own t covers it well enough, and so may a heavier mode's.
            mode.done |= (
                bool(masses[number] < _LEAST_MASS_FITTED and round_number > 0)
                or near.sum() < per_map / 8
            )
            if mode.done:
                mode.map = mode.best
            else:
                effort.spend(_FITTING_COST * size * near.sum())
                mode.update(
                    np.sqrt(masses[number] / masses.max()),
                    points[:, near],
                    parts[number, near],
                    log_drawn[near],
                )
        if np.isfinite(totals := special.logsumexp((parts - log_drawn)[:, usable], axis=1)).any():
            masses = np.maximum(special.softmax(totals), 1e-30)
        if all(mode.done for mode in modes) or effort.spent > _FITTING_EFFORT_SHARE * effort.most:
            break
    misfits = np.array([mode.misfit for mode in modes])
    return Proposal([mode.best for mode in modes], masses, misfits, start.modes)

"""Makes a non-conjugate posterior with 3 to 30 dependent parameters from a seed.

Two seeds in three have one kind of difficulty, and the others have two to four. All have
correlations, scales that span orders of magnitude, and no Normal conditional.

No method can find a mode that no uphill climb reaches. So each mode has a basin that holds at least
a few percent of the starting region, which is -2 to 2 in each unconstrained coordinate. The
`basins` command checks that with SciPy's optimiser, and from the prior for a PyMC model.
"""

from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
from scipy import stats

from .latent import BENDS, PARENTS, Latent
from .laws import Law, LogitBeta, SoftplusChi, StudentT
from .operations import Array
from .posterior import ORDER, Component, Posterior
from .variables import Variable

KINDS = ("skew", "heavy", "ridge", "curved", "funnel", "bounds", "labels", "modes")
START = 2.0

type Rng = np.random.Generator


@dataclass(frozen=True)
class Case:
    kinds: tuple[str, ...]
    language: str
    posterior: Posterior


def kinds_of(seed: int) -> tuple[str, ...]:
    if seed % 12 < len(KINDS):
        return (KINDS[seed % 12],)
    rng = np.random.default_rng([seed, 0])
    return tuple(KINDS[i] for i in sorted(rng.permutation(len(KINDS))[: rng.integers(2, 5)]))


def generate(seed: int) -> Case:
    rng, kinds = np.random.default_rng([seed, 1]), kinds_of(seed)
    language = "pymc" if rng.random() < 1 / 8 else "function"
    size = int(_log_uniform(rng, 3, 31))
    variables = _variables(rng, kinds, size, language)
    # A draw of the rest is kept only if the starting region is shared among its modes.
    while not _shares_the_start(posterior := _posterior(rng, kinds, variables, size), rng):
        pass
    return Case(kinds, language, posterior)


def _log_uniform(rng: Rng, low: float, high: float, size: int | None = None) -> Array:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def _signs(rng: Rng, size: int | None = None) -> Array:
    return rng.choice([-1.0, 1.0], size)


def _variables(rng: Rng, kinds: tuple[str, ...], size: int, language: str) -> list[Variable]:
    """The bounded coordinates come first, and the real ones last."""
    names = []
    if "bounds" in kinds:
        needed = max(2 * ("labels" in kinds) + ("modes" in kinds), int(len(kinds) > 1))
        most = size - needed
        count = int(rng.integers((most + 1) // 2, most + 1))
        names = list(rng.choice(["positive", "interval"], count, p=[0.6, 0.4]))
        if count >= 2 and rng.random() < (0.8 if language == "pymc" else 0.35):
            # A function cannot declare an ordering.
            vector = "ordered" if language == "pymc" and rng.random() < 0.6 else "simplex"
            length = min(count, int(rng.integers(2, 4)))
            names[-length:] = [vector] * length
    supports = np.array(names + ["real"] * (size - len(names)))
    variables = [Variable(str(n), np.flatnonzero(supports == n)) for n in np.unique(supports)]
    if language == "function":
        return variables
    # Nor can a function declare any interval but that from 0 to 1.
    width = float(_log_uniform(rng, 0.1, 100))
    low = width * rng.uniform(-1, 1)
    return [replace(v, low=low, high=low + width) if v.name == "interval" else v for v in variables]


def _posterior(rng: Rng, kinds: tuple[str, ...], variables: list[Variable], size: int) -> Posterior:
    supports = np.empty(size, dtype=object)
    for variable in variables:
        supports[variable.places] = variable.name
    latent = _latent(rng, kinds, supports)
    mixing = _mixing(rng, kinds, supports)
    mean, covariance = latent.moments(ORDER)
    mixing /= np.sqrt(np.diag(mixing @ covariance @ mixing.T))[:, None]
    centres, sds = _centres_and_sds(rng, kinds, supports, latent)
    orders = [np.arange(size)]
    if "labels" in kinds:
        orders = _switch_labels(rng, supports[: size - ("modes" in kinds)], centres, sds)
    modes = _modes(rng, supports, centres, sds) if "modes" in kinds else [(1.0, centres, sds)]
    components = tuple(
        Component(weight, centre - sd * (mixing @ mean), sd[:, None] * mixing)
        for weight, centre, sd in modes
    )
    log_evidence = -float(_log_uniform(rng, 1, 3000))
    return Posterior(tuple(variables), latent, components, tuple(orders), log_evidence)


def _latent(rng: Rng, kinds: tuple[str, ...], supports: Array) -> Latent:
    size = len(supports)
    leading = max(PARENTS, int(np.sum(supports != "real")))
    rest = size - leading
    # A parent's tails are light, so that exp(parent) and exp(-parent) have fourth moments.
    df = np.r_[rng.uniform(8, 20, PARENTS), _log_uniform(rng, 1, 12, leading - PARENTS)]
    depths, bends = np.zeros(size), np.zeros((BENDS, size))

    def some(most: int) -> Array:
        return leading + rng.permutation(rest)[: rng.integers(1, min(rest, most) + 1)]

    if "funnel" in kinds:
        # The scale changes by a factor of 3 to 16 over the central 95% of the parent.
        depths[some(12)] = rng.uniform(0.3, 0.7)
    if "curved" in kinds:
        for entry in some(4):
            bends[rng.integers(BENDS), entry] = _signs(rng) * _log_uniform(rng, 0.3, 2)
    return Latent(SoftplusChi(df), _noise(rng, kinds, rest), depths, bends)


def _noise(rng: Rng, kinds: tuple[str, ...], count: int) -> tuple[tuple[Law, int], ...]:
    laws: list[tuple[Law, int]] = []
    if "heavy" in kinds:
        df = rng.uniform(3, 4) if rng.random() < 0.15 else rng.uniform(4.2, 10)
        heavy = int(rng.integers(1, count + 1))
        count -= heavy
        if rng.random() < 0.5:
            laws.append((StudentT(df, heavy), heavy))
        else:
            laws += [(StudentT(df + extra, 1), 1) for extra in np.linspace(0, 6, heavy)]
    skewed = rng.random(count) < 0.6 * ("skew" in kinds)
    skewed[:1] = "skew" in kinds
    logits = int(rng.binomial(count, 0.5))
    if logits:
        a = np.where(skewed, _log_uniform(rng, 0.7, 3, count), rng.uniform(6, 40, count))
        laws.append((LogitBeta(a[:logits], rng.uniform(6, 40, logits)), logits))
    if count > logits:
        df = np.where(skewed, rng.uniform(1, 3, count), rng.uniform(6, 20, count))
        laws.append((SoftplusChi(df[logits:]), count - logits))
    return tuple(laws)


def _mixing(rng: Rng, kinds: tuple[str, ...], supports: Array) -> Array:
    """Return the matrix from the latent entries to the coordinates, up to each row's scale."""
    size, ridge = len(supports), "ridge" in kinds
    bounded = int(np.sum(supports != "real"))
    # A funnel's parent is most often a parameter of its own, such as the log of a group sd.
    aligned = max(bounded, PARENTS if rng.random() < (0.7 if "funnel" in kinds else 0.3) else 0)
    matrix = np.eye(size)
    for row in range(1, aligned):
        # One parent only for a simplex or an ordered vector keeps its rule to four dimensions.
        parents = 1 if supports[row] in ("simplex", "ordered") else min(row, PARENTS)
        strength = _log_uniform(rng, 3, 30) if ridge and rng.random() < 0.3 else 1.0
        matrix[row, :parents] = strength * _signs(rng, parents) * rng.uniform(0.2, 0.9, parents)
    if dense := size - aligned:
        widths = _log_uniform(rng, 0.25, 1, dense)
        if ridge:
            narrow = rng.integers(1, max(2, dense // 2 + 1))
            widths[:narrow] = _log_uniform(rng, 0.002, 0.05, narrow)
        left, right = (stats.ortho_group.rvs(dense, random_state=rng) for _ in range(2))
        matrix[aligned:, aligned:] = np.atleast_2d(left) * widths @ np.atleast_2d(right)
        matrix[aligned:, :aligned] = (
            0.5 * rng.normal(size=(dense, aligned)) / max(aligned, 1) ** 0.5
        )
    return matrix


def _centres_and_sds(
    rng: Rng, kinds: tuple[str, ...], supports: Array, latent: Latent
) -> tuple[Array, Array]:
    """Return the mean and sd of each unconstrained coordinate."""
    size = len(supports)
    sds = _log_uniform(rng, 0.03 if "modes" in kinds else 0.003, 100, size)
    far = 0.5 if "modes" in kinds else _log_uniform(rng, 1, 30, size)
    centres = rng.normal(size=size) * np.maximum(sds * far, 0.7)
    for place in np.flatnonzero(supports != "real"):
        sds[place] = _log_uniform(rng, 0.04, 1.2 if supports[place] == "interval" else 0.6)
        if latent.leading.df[place] < 2:
            # Wide and skewed, so that much of the mass lies against the bound.
            sds[place] = rng.uniform(0.6, 1.0)
        reach = 6 if supports[place] == "positive" and "modes" not in kinds else 2
        centres[place] = rng.uniform(-reach, reach)
    return centres, sds


def _switch_labels(rng: Rng, supports: Array, centres: Array, sds: Array) -> list[Array]:
    """Make groups of like coordinates, in place, and return every order of the groups."""
    real = np.flatnonzero(supports == "real")
    groups = 3 if len(real) >= 3 and rng.random() < 0.4 else 2
    # Each row is one parameter of every group, such as the means of a mixture's components.
    rows = list(rng.permutation(real)[: groups * rng.integers(1, min(3, len(real) // groups) + 1)])
    positive = np.flatnonzero(supports == "positive")
    if len(positive) >= groups:
        rows += list(positive[:groups])
    table = np.reshape(rows, (-1, groups))
    for index, row in enumerate(table):
        sd = sds[row].min()
        sds[row] = sd * rng.uniform(0.6, 1, groups)
        gaps = _log_uniform(rng, 3, 30, groups) if index == 0 else rng.uniform(0, 3, groups)
        offsets = sd * gaps.cumsum()
        centres[row] = centres[row[sds[row].argmin()]] + offsets - offsets.mean()
    orders = []
    for order in permutations(range(groups)):
        orders.append(np.arange(len(centres)))
        orders[-1][table] = table[:, order]
    return orders


def _modes(
    rng: Rng, supports: Array, centres: Array, sds: Array
) -> list[tuple[float, Array, Array]]:
    """Return two or three weights, means and sds, 10 to 60 sds apart in the last coordinate."""
    count = 3 if rng.random() < 0.25 else 2
    weights = rng.permutation(np.r_[1, 1 / _log_uniform(rng, 1, 50, count - 1)])
    reach = rng.uniform(0.8, 1.6)
    places = np.linspace(-reach, reach, count) + rng.uniform(-0.3, 0.3)
    sds[-1] = (places[1] - places[0]) / _log_uniform(rng, 10, 60)
    modes = []
    for weight, place in zip(weights / weights.sum(), places, strict=True):
        centre = centres + sds * rng.normal(size=len(sds))
        centre[-1] = place
        # A bounded coordinate is only narrowed, which keeps its fourth moment.
        widest = np.where(supports == "real", 1.3, 1.0)
        modes.append((float(weight), centre, sds * rng.uniform(0.75, widest)))
    return modes


def _shares_the_start(posterior: Posterior, rng: Rng) -> bool:
    """Say whether each mode has the highest density over a tenth of the starting region."""
    count = len(posterior.modes)
    logs = posterior.component_logs(rng.uniform(-START, START, (400, posterior.size)))
    highest = logs.argmax(axis=0) // len(posterior.permutations)
    return bool(np.bincount(highest, minlength=count).min() >= 0.1 * len(highest))

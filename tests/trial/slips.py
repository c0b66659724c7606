"""Wrong claims: the slips that people make, and proof that a slip changed the law."""

from functools import partial

import numpy as np
from scipy import stats

from trial.laws import Angle, Joint, Law

POINTS = 32
# The least change of the log density ratio across the law's own draws. Rounding in the largest
# float64 cases is about 1e-6, and in the float32 ones about 1e-4.
LEAST_CHANGE = 1e-3
LEAST_CHANGE_FLOAT32 = 0.3
# For draws. A Normal moved by 0.3 sd changes the chance of outranking it by 0.084. Both limits
# add four standard errors of their estimate.
RANKED_POINTS = 2000
LEAST_RANK_CHANGE = 0.12
LEAST_CORRELATION_CHANGE = 0.5

WITH_RATE = {"gamma", "invgamma", "expon", "laplace", "weibull_min"}
WITH_SD = {"norm", "t", "halfnorm", "skewnorm", "logistic"}
WITH_BOUND = {"uniform", "expon", "halfnorm", "halfcauchy", "triang", "geom", "randint"}


def data_slips(update, y):
    """Slips in `update(rows, prior)`, where `prior` is the prior's weight: 1, or 0 for none."""
    if len(y) == 0:
        return {}
    return {
        "one observation dropped": lambda: update(y[:-1], 1),
        "one observation doubled": lambda: update(np.concatenate([y, y[:1]]), 1),
        "the prior left out": lambda: update(y, 0),
    }


def entrywise_slips(law, dice):
    parameters = law.parameters
    key = dice.choose(list(parameters))
    whole = np.issubdtype(np.asarray(parameters[key]).dtype, np.integer)
    typo = parameters[key] + 1 if whole else parameters[key] * dice.choose([0.5, 0.9, 1.1, 2])
    slips = {}
    # A far location times a factor would be no slip, but another problem.
    if key not in ("loc", "mu", "low", "high") and law.name != "Uniform":
        slips["a mistyped parameter"] = lambda: law.but(**{key: typo})
    if {"loc", "scale"} <= set(parameters):
        moved = parameters["loc"] + parameters["scale"] * dice.choose([-0.7, 0.1, 0.7])
        slips["a moved location"] = lambda: law.but(loc=moved)
    if law.name in WITH_RATE:
        slips["a rate for a scale"] = lambda: law.but(scale=1 / parameters["scale"])
    if law.name in WITH_SD:
        slips["a variance for an sd"] = lambda: law.but(scale=parameters["scale"] ** 2)
    if law.name == "Normal":
        slips["a variance for an sd"] = lambda: law.but(sigma=parameters["sigma"] ** 2)
    if law.name in WITH_BOUND:
        step = dice.choose([-1, 1]) * (1 if law.discrete else 0.1 * parameters["scale"])
        slips.pop("a moved location", None)
        slips["a moved bound"] = lambda: law.but(loc=parameters.get("loc", 0) + step)
    if law.name in NEIGHBOURS:
        slips["a neighbouring family"] = lambda: NEIGHBOURS[law.name](law.mean(), law.sd())
    if np.prod(law.shape) > 1:
        order = swap(law.shape[0], dice.rng)
        swapped = {k: np.broadcast_to(value, law.shape)[order] for k, value in parameters.items()}
        slips["two entries swapped"] = lambda: law.but(**swapped)
    return slips


def swap(length, rng):
    order = np.arange(length)
    pair = rng.choice(length, 2, replace=False)
    order[pair] = pair[::-1]
    return order


def like_normal(mean, sd):
    return Law(stats.norm, loc=mean, scale=sd)


def like_t(mean, sd):
    return Law(stats.t, df=30, loc=mean, scale=sd * np.sqrt(28 / 30))


def like_gamma(mean, sd):
    return Law(stats.gamma, a=(mean / sd) ** 2, scale=sd**2 / mean)


def like_lognormal(mean, sd):
    variance = np.log1p((sd / mean) ** 2)
    return Law(stats.lognorm, s=np.sqrt(variance), scale=mean * np.exp(-variance / 2))


def like_poisson(mean, _sd):
    return Law(stats.poisson, mu=mean)


def like_negative_binomial(mean, sd):
    return Law(stats.nbinom, n=mean**2 / (sd**2 - mean), p=mean / sd**2)


# A family, and the maker of another with its mean and, where it can, its sd.
NEIGHBOURS = {
    **dict.fromkeys(["norm", "Normal", "laplace"], like_t),
    **dict.fromkeys(["t", "logistic", "skewnorm", "gumbel_r", "beta", "logit_beta"], like_normal),
    **dict.fromkeys(["invgamma", "lognorm", "weibull_min", "invgauss"], like_gamma),
    **dict.fromkeys(["gamma", "chi2"], like_lognormal),
    **dict.fromkeys(["binom", "nbinom", "Binomial"], like_poisson),
    "betabinom": like_negative_binomial,
}


def joint_slips(law, dice):
    """Slips in a Dirichlet's counts, or in another law's centre and matrix."""
    parameters = law.parameters
    size = law.shape[0]
    order, entry = swap(size, dice.rng), np.arange(size) == dice.rng.integers(size)
    if law.name == "dirichlet":
        alpha = parameters["alpha"]
        return {
            "one entry": lambda: law.but(alpha=alpha + entry),
            "two entries swapped": lambda: law.but(alpha=alpha[order]),
        }
    key = {"multivariate_normal": "cov", "multivariate_t": "shape"}.get(law.name, "scale")
    matrix = parameters[key]
    slips = {
        "a lost correlation": lambda: law.but(**{key: np.diag(np.diag(matrix))}),
        "one entry": lambda: law.but(**{key: matrix + 0.5 * np.diag(np.diag(matrix) * entry)}),
        "two entries swapped": lambda: law.but(**{key: matrix[np.ix_(order, order)]}),
        "a precision for a covariance": lambda: law.but(**{key: np.linalg.inv(matrix)}),
    }
    if "df" in parameters:
        slips["a mistyped parameter"] = lambda: law.but(df=parameters["df"] + 1)
    if law.name == "multivariate_normal":
        mean = parameters["mean"]
        slips["a moved location"] = lambda: law.but(mean=mean + 0.6 * law.sd() * entry)
        slips["a neighbouring family"] = partial(
            Joint, stats.multivariate_t, loc=mean, shape=matrix * 28 / 30, df=30
        )
    return slips


def in_one_entry(right, wrong, rng):
    entry = np.arange(right.shape[0]) == rng.integers(right.shape[0])
    # Only `loc` can be absent on the right side, and it defaults to 0.
    mixed = {
        key: np.where(entry, value, right.parameters.get(key, 0))
        for key, value in wrong.parameters.items()
    }
    return right.but(**mixed)


def wrong_law(problem, dice, differs):
    """A slip that `differs(right, wrong, dice)` confirms, or None if there is none."""
    right = problem.posterior
    slips = dict(problem.slips)
    if right.entrywise:
        slips |= entrywise_slips(right, dice)
    elif isinstance(right, Joint):
        slips |= joint_slips(right, dice)
    for name in dice.rng.permutation(list(slips)).tolist():
        try:
            with np.errstate(all="ignore"):
                wrong = slips[name]()
                is_vector = right.entrywise and np.prod(right.shape) > 1
                can_mix = is_vector and wrong.family is right.family and "swapped" not in name
                confined = can_mix and dice.rng.random() < 0.7
                if confined:
                    wrong = in_one_entry(right, wrong, dice.rng)
                confirmed = differs(right, wrong, dice)
        except (ValueError, np.linalg.LinAlgError):
            continue  # The slip gave no distribution, as when no prior meets too few rows.
        if confirmed:
            dice.note("slip", name)
            if confined:
                dice.note("slip", "in one entry")
            return wrong
    return None


def is_proper(law, points):
    return all(np.isfinite(law.log_densities(points)).mean(axis=0) > 0.9)


def differs_in_density(right, wrong, dice):
    """Whether the densities' ratio varies, far beyond rounding, where either law has its mass."""
    count = POINTS if right.entrywise else POINTS // 4
    wrong_points = wrong.sample(count, dice.rng)
    if not is_proper(wrong, wrong_points):
        return False
    points = np.concatenate([right.sample(count, dice.rng), wrong_points])
    ratios = right.log_densities(points) - wrong.log_densities(points)
    change = np.nanmax(ratios, axis=0) - np.nanmin(ratios, axis=0)
    return np.any(change > (LEAST_CHANGE_FLOAT32 if dice.float32 else LEAST_CHANGE))


def differs_in_draws(right, wrong, dice):
    """Whether an entry's place or spread, or a correlation, is off by more than the resolution."""
    wrong_points = wrong.sample(RANKED_POINTS, dice.rng)
    if not is_proper(wrong, wrong_points[:POINTS]):
        return False
    samples = np.stack([right.sample(RANKED_POINTS, dice.rng), wrong_points])
    if isinstance(right, Angle):
        samples = np.angle(np.exp(1j * (samples - right.parameters["loc"])))
    samples = samples.reshape(2, RANKED_POINTS, -1)
    distances = np.abs(samples - np.median(samples[0], axis=0))
    if max(rank_change(*samples), rank_change(*distances)) > LEAST_RANK_CHANGE:
        return True
    if not isinstance(right, Joint):
        return False
    first, second = (np.corrcoef(stats.rankdata(s, axis=0), rowvar=False) for s in samples)
    return np.abs(first - second).max() > LEAST_CORRELATION_CHANGE


def rank_change(first, second):
    """The most, over the columns, by which the chance that `first` is the larger is not a half."""
    ranks = stats.rankdata(np.concatenate([first, second]), axis=0)
    return np.abs(ranks[: len(first)].mean(axis=0) - len(first) - 0.5).max() / len(first)

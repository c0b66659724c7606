"""Cases from the catalogue: any distribution as a regression's likelihood, or as a prior."""

import numpy as np
import pymc as pm
from scipy import special

from trial import catalogue
from trial.audit import model_density
from trial.catalogue import CATALOGUE
from trial.records import Attempt, Case
from trial.slips import LEAST_CHANGE

# A covariate's centre, in its own sds: a score, an age, a year.
CENTRES = {"0": 3, "5": 1, "700": 2}
OUTLIERS = {"none": 3, "30 times the rest": 1, "1000 times the rest": 2}
NODES, ZOOMS, DEPTH = 81, 6, 12
# PyMC's own formula and the catalogue's may differ by this much where there is mass.
SAME = 1e-6
MOST_TRIES = 50


def bulk(log_density, centre, width):
    """A grid over the mass of a density of one number, and the log density on it."""
    grid = centre + width * np.sinh(np.linspace(-14, 14, NODES)) / 100
    for zoom in range(ZOOMS):
        logs = np.array([log_density(x) for x in grid])
        logs[~np.isfinite(logs)] = -np.inf
        (high,) = np.nonzero(logs >= logs.max() - DEPTH)
        if len(high) > NODES // 2 or zoom == ZOOMS - 1:
            break
        grid = np.linspace(grid[max(high[0] - 1, 0)], grid[min(high[-1] + 1, NODES - 1)], NODES)
    return grid[high], logs[high]


def spread(differences):
    return np.ptp(differences) if np.isfinite(differences).all() else np.inf


def covariates(dice, entry):
    """The values at which the data are drawn, and the same with an outlier, as recorded."""
    centre = float(dice.pick("covariate's centre", CENTRES))
    true = centre + dice.rng.normal(size=dice.rng.integers(3, 200) if entry.rows else ())
    if not entry.rows:
        return true, true
    recorded, outlier = true.copy(), dice.pick("outlier", OUTLIERS)
    if outlier != "none":
        recorded[0] = int(outlier.split()[0]) * np.abs(true).max()
    return true, recorded


def regression(seed, dice, family):
    """A coefficient with a Normal prior. None if PyMC's formula has lost its digits in the mass."""
    entry = CATALOGUE[family]
    true, z = covariates(dice, entry)
    slope = dice.uniform(0.2, 0.8) / np.abs(true).max()
    sd = slope * float(dice.pick("prior sd, in slopes", ["1", "30", "1000"]))
    y = catalogue.draw(family, slope * true, dice.rng)
    with pm.Model() as model:
        x = pm.Normal("x", 0, sd, initval=slope if family == "Uniform" else None)
        catalogue.declare(family, "y", x * z, observed=y)

    def claim(rows=..., sd=sd, z=z):
        def log_density(point):
            terms = entry.log_density(y[rows], point["x"] * z[rows])
            return float(np.sum(terms)) - 0.5 * (point["x"] / sd) ** 2

        return np.errstate(all="ignore")(log_density)

    slips = {
        "a mistyped prior": claim(sd=sd / 10),
        "a rescaled covariate": claim(z=np.asarray(1.1 * z)),
    }
    if entry.rows:
        slips["one observation dropped"] = claim(slice(1, None))
    right, wrong = claim(), slips[dice.pick("slip", list(slips))]
    if not np.isfinite(right({"x": slope})):
        return None
    grid, logs = bulk(lambda x: right({"x": x}), slope, slope)
    density, points = model_density(model), [{"x": x} for x in grid]
    if spread([density(point) for point in points] - logs) > SAME:
        return None
    if spread([wrong(point) for point in points] - logs) < LEAST_CHANGE:
        return None

    def sample(rng):
        return {"x": rng.choice(grid, p=special.softmax(logs))}

    attempts = Attempt({}, right), Attempt({}, wrong)
    return Case(seed, dict(dice.factors), *attempts, {}, model, sample, settled_by_density=True)


def prior(seed, dice, family):
    entry, e = CATALOGUE[family], dice.uniform(-0.9, 0.9)
    with pm.Model() as model:
        catalogue.declare(family, "x", e)

    def claim(e):
        return np.errstate(all="ignore")(lambda v: float(np.sum(entry.log_density(v["x"], e))))

    dice.note("slip", "a mistyped parameter")
    attempts = Attempt({}, claim(e)), Attempt({}, claim(e + 0.6))

    def sampler(e):
        return lambda rng: {"x": catalogue.draw(family, e, rng)}

    samplers = sampler(e), sampler(e + 0.6)
    return Case(seed, dict(dice.factors), *attempts, {}, model, *samplers, settled_by_density=True)


def usable(kind):
    is_prior = kind.endswith("prior")
    return [n for n, e in CATALOGUE.items() if (e.has_a_density if is_prior else e.observable)]


def case(seed, dice, kind, family=None):
    """A case whose right claim is PyMC's density, and whose wrong one is not."""
    family, make = family or dice.choose(usable(kind)), MAKERS[kind]
    for _ in range(MOST_TRIES):
        dice.factors.clear()
        dice.note("claim", kind)
        dice.note("distribution", family)
        if found := make(seed, dice, family):
            return found
    raise RuntimeError(f"no case was found for {family}")


MAKERS = {"any distribution in a regression": regression, "any distribution as a prior": prior}

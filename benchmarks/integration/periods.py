"""Makes a search for the period of a noisy sinusoid from a seed, and writes it in PyMC.

The amplitudes and the level are Normal given the rest, which leaves one or two parameters. The
true period is drawn from its prior.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from scipy import stats

from .operations import Array

FORMS = ("period", "noise", "phase", "two")
PRIORS = ("lognormal", "uniform", "loguniform")


@dataclass(frozen=True)
class Cycle:
    """A period or a frequency with its prior."""

    on_period: bool
    prior: str
    # The range of frequencies; for a log-normal prior, 7 sds to each side.
    low: float
    high: float
    suffix: str

    @property
    def name(self) -> str:
        stem = "period" if self.on_period else "frequency"
        return f"{'log_' * (self.prior == 'loguniform')}{stem}{self.suffix}"

    def value(self, frequency: Array) -> Array:
        """Return the model's parameter at these frequencies."""
        value = 1 / frequency if self.on_period else frequency
        return np.log(value) if self.prior == "loguniform" else value

    def frequency(self, value: Any) -> Any:
        value = np.exp(value) if self.prior == "loguniform" else value
        return 1 / value if self.on_period else value

    @property
    def _ends(self) -> Array:
        return np.sort(self.value(np.array([self.low, self.high])))

    def distribution(self) -> Any:
        low, high = self._ends
        if self.prior == "lognormal":
            return stats.lognorm(np.log(high / low) / 14, scale=np.sqrt(low * high))
        return stats.uniform(low, high - low)

    def log_prior(self, frequency: Array) -> Array:
        """Return the log density of the frequency."""
        power = 1 if self.prior == "loguniform" else 2 * self.on_period
        return self.distribution().logpdf(self.value(frequency)) - power * np.log(frequency)

    def variable(self) -> Any:
        low, high = self._ends
        if self.prior == "lognormal":
            return pm.LogNormal(self.name, np.log(low * high) / 2, np.log(high / low) / 14)
        return pm.Uniform(self.name, low, high)


@dataclass(frozen=True)
class Search:
    form: str
    cycles: tuple[Cycle, ...]
    times: Array
    observed: Array
    # The true sd of the noise. Where it is unknown, its prior is half-Normal with `prior_sd`.
    noise: float
    # The sd of each linear coefficient's prior.
    prior_sd: float

    def model(self) -> pm.Model:
        with pm.Model() as model:
            angles = [2 * np.pi * c.frequency(c.variable()) * self.times for c in self.cycles]
            if self.form == "phase":
                columns = [pm.math.cos(angles[0] - pm.Uniform("phase", 0, 2 * np.pi))]
            else:
                columns = [wave(angle) for angle in angles for wave in (pm.math.cos, pm.math.sin)]
            amplitudes = pm.Normal("amplitudes", 0, self.prior_sd, shape=len(columns))
            mean = pm.Normal("level", 0, self.prior_sd)
            mean += sum(amplitudes[i] * column for i, column in enumerate(columns))
            noise = pm.HalfNormal("noise", self.prior_sd) if self.form == "noise" else self.noise
            pm.Normal("y", mean, noise, observed=self.observed)
        return model


def search_kinds(seed: int) -> tuple[str, ...]:
    return FORMS[seed % 4], PRIORS[seed % 3], "weak" if seed % 5 < 2 else "strong"


def generate_search(seed: int) -> Search:
    rng, (form, prior, strength) = np.random.default_rng([seed, 3]), search_kinds(seed)
    count, span = int(rng.integers(30, 201)), 10 ** rng.uniform(0, 3)
    times = rng.uniform(0, span, count)
    if rng.random() < 0.3:
        # Observing seasons, whose gaps give each peak aliases.
        seasons = rng.integers(3, 9)
        times = (rng.integers(seasons, size=count) + rng.uniform(0, 0.4, count)) * span / seasons
    suffixes = ("_1", "_2") if form == "two" else ("",)
    cycles = tuple(_cycle(rng, form, prior, span, suffix) for suffix in suffixes)
    noise = 10 ** rng.uniform(-1.5, 1.5)
    observed = noise * rng.normal(rng.normal(), 1, count)
    # A weak signal raises the log likelihood by 2 to 12, about as much as the noise's own peaks do.
    ratio = np.sqrt(4 * rng.uniform(2, 12) / count) if strength == "weak" else rng.uniform(1.2, 5)
    for index, cycle in enumerate(cycles):
        frequency = cycle.frequency(cycle.distribution().rvs(random_state=rng))
        amplitude = noise * ratio * (rng.uniform(0.4, 1) if index else 1)
        observed += amplitude * np.cos(2 * np.pi * (frequency * times + rng.random()))
    prior_sd = noise * max(ratio, 1) * rng.uniform(1, 3)
    return Search(form, cycles, times, observed, noise, prior_sd)


def _cycle(rng: np.random.Generator, form: str, prior: str, span: float, suffix: str) -> Cycle:
    """Two periods get fewer cycles over the span, since the reference's grid has their square."""
    if prior == "lognormal":
        sd = rng.uniform(*{"period": (0.4, 0.8), "two": (0.15, 0.25)}.get(form, (0.3, 0.5)))
        median = rng.uniform(5, 15 if form == "two" else 30)
        low, high = median * np.exp(-7 * sd), median * np.exp(7 * sd)
    else:
        low = rng.uniform(1, 4)
        high = rng.uniform(20, {"period": 400, "two": 60}.get(form, 150))
    return Cycle(bool(rng.random() < 0.5), prior, low / span, high / span, suffix)

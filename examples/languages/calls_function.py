"""Calls in each of three hours, as a plain log density."""

from scipy import stats

from twinbayes import from_function


def log_density(values: dict[str, float]) -> float:
    rate = values["rate"]
    return stats.gamma.logpdf(rate, 2, scale=2) + stats.poisson.logpmf([3, 0, 5], rate).sum()


model = from_function(log_density, {"rate": "positive"})

"""Tests of draws against what is claimed of a quantity: its distribution, or some averages.

`health` has the diagnostics of the chains, `measuring` runs the tests, and `retests` repeats them.
"""

from validation.core.claim import NullHypothesis
from validation.mcmc.averages import Frequencies, Moments
from validation.mcmc.base import NullDistribution
from validation.mcmc.betas import LogitBeta, LogitBetaMixture
from validation.mcmc.discrete import Discrete
from validation.mcmc.from_scipy import Continuous
from validation.mcmc.mixing import effective_size

__all__ = [
    "Continuous",
    "Discrete",
    "Frequencies",
    "LogitBeta",
    "LogitBetaMixture",
    "Moments",
    "NullDistribution",
    "NullHypothesis",
    "effective_size",
]

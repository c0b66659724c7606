"""Tests of draws against what is claimed of a quantity: its distribution, or some averages.

`health` has the diagnostics of the chains, `measuring` runs the tests, and `retests` repeats them.

Four words recur. A *level* is the value of a CDF at a draw. A draw's *reach* is how far rounding
may have moved it, and *slack* is how far that may move a mean. The *resolution* is an upper
confidence bound on the error of location or spread, in posterior sds.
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

"""Tests of draws against what is claimed of a quantity: its whole distribution, or its moments.

`health` has the diagnostics of the chains, `measuring` runs the tests, and `retests` repeats them.
"""

from validation.core.null_hypothesis import NullHypothesis, Score
from validation.mcmc.averages import Frequencies, Moments
from validation.mcmc.base import NullDistribution
from validation.mcmc.betas import LogitBeta, LogitBetaMixture
from validation.mcmc.discrete import Discrete
from validation.mcmc.from_scipy import Angle, Continuous
from validation.mcmc.mixing import effective_size
from validation.mcmc.shape import Shape, WithinSupport

__all__ = [
    "Angle",
    "Continuous",
    "Discrete",
    "Frequencies",
    "LogitBeta",
    "LogitBetaMixture",
    "Moments",
    "NullDistribution",
    "NullHypothesis",
    "Score",
    "Shape",
    "WithinSupport",
    "effective_size",
]

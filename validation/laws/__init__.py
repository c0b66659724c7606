"""What a closed form can say about a quantity: its whole distribution, or its moments."""

from validation.core.law import Law, Score
from validation.laws.averages import Frequencies, Moments
from validation.laws.base import CdfLaw
from validation.laws.betas import LogitBeta, LogitBetaMixture
from validation.laws.discrete import Discrete
from validation.laws.from_scipy import Angle, Continuous
from validation.laws.mixing import effective_size
from validation.laws.shape import Shape, WithinSupport

__all__ = [
    "Angle",
    "CdfLaw",
    "Continuous",
    "Discrete",
    "Frequencies",
    "Law",
    "LogitBeta",
    "LogitBetaMixture",
    "Moments",
    "Score",
    "Shape",
    "WithinSupport",
    "effective_size",
]

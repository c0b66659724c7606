"""Hidden Markov models for tables of sequences."""

from twinbayes.hmm.model import MarkovModel, load
from twinbayes.hmm.training import fit, validate

__all__ = ["MarkovModel", "fit", "load", "validate"]

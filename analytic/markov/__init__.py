"""Hidden Markov models with Dirichlet priors."""

from analytic.markov.chain import HiddenMarkov
from analytic.markov.em import baum_welch
from analytic.markov.posterior import MarkovPosterior
from analytic.spec.sequences import Sequences, markov_priors

__all__ = ["HiddenMarkov", "MarkovPosterior", "Sequences", "baum_welch", "markov_priors"]

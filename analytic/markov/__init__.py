"""Hidden Markov models with Dirichlet priors."""

from analytic.markov.chain import HiddenMarkov
from analytic.markov.learning import MarkovPosterior, baum_welch
from analytic.spec.sequences import Sequences, markov_priors

__all__ = ["HiddenMarkov", "MarkovPosterior", "Sequences", "baum_welch", "markov_priors"]

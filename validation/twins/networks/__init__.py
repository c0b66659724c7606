"""The twins of Bayesian networks."""

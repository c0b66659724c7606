"""The exact side of Bayesian networks: counts, posteriors, inference and EM."""

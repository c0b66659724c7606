"""Bayesian networks in PyMC."""

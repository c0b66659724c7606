"""Bayesian network classifiers, from a table to a model and its answers."""

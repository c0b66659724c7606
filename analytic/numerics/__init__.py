"""Arithmetic that knows no model: log space, Dirichlets, mixtures and intervals."""

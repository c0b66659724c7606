"""Adaptive quadrature over one or two continuous parameters.

`plane` makes them unconstrained axes, `panels` integrates along a line, and `nested` does that
along the second axis for each node of the first. `ends` deals with tails that floating point cuts
off, and `marginals` turns the result into CDFs and draws.
"""

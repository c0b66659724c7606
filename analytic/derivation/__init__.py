"""An exact posterior from a density alone, by variable elimination.

`rules` removes the variables whose full conditional is of a known family, and `integrals` sums or
integrates over what is left. `plans` chooses the order. `execution` carries out a plan, which gives
a `solution` that `confirmation` tests. `solve` does this for each independent group of variables,
and `posterior` puts the groups together.
"""

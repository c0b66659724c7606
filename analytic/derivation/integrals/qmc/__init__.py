"""Randomised quasi-Monte Carlo over up to 30 continuous parameters. Start at `integrator`.

`proposal` has a `transport` map for each mode, which `fitting` fits, and `sample` holds the
weighted points. `rays` checks that the tails are integrable. `rescaling` helps the maps with a long
tail, and `surrogate` and `completion` save evaluations of a costly density.
"""

"""The twins of the conjugate catalogue, which `conjugate` checks.

Start at `update.py`. It hands each component of the prior to `twin.py`, which runs the density
check of `verify` on the PyMC model from `pairs.py`. The predictive is checked in `predictive.py`,
and the intervals and summaries that the user sees in `printed.py`.
"""

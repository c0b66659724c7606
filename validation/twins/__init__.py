"""The built-in models as `Twin`s.

Each kind of model pairs its closed form from `analytic` with its PyMC model from `models`. It lists
the checks that need no sampling, and the claims that PyMC's draws must satisfy.
"""

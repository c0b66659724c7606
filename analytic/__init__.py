"""Exact Bayesian answers with NumPy and SciPy. This package never imports PyMC or ArviZ."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

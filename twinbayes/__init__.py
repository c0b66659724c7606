"""Bayesian results computed twice, in closed form and with PyMC, with a verdict on the two."""

import lazy_loader

from twinbayes._shadowing import require_own
from twinbayes.migrations import moved

require_own("analytic", "validation")
moved.install()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

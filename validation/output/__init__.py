"""Text, JSON, JUnit, plots and the report. Each reads a Record.

A module is imported when it is first used, since several need pandas, xarray or Matplotlib.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

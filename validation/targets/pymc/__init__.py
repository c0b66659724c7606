"""A PyMC model as a `Target`."""

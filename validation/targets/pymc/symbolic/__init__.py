"""A PyMC model in symbols."""

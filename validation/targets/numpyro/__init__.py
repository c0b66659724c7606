"""A NumPyro model as a `Target`."""

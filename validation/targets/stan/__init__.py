"""A Stan program as a `Target`."""

"""A file for each way to learn a network's arcs."""

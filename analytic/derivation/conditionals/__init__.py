"""The law of some variables given all the others, read off the density: a file per kind."""

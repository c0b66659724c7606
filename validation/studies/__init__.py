"""One check over many data sets."""

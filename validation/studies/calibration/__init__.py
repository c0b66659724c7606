"""A sampler, or one transition step, tried on data sets that are simulated from the model."""

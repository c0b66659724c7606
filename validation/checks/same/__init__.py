"""Whether two models have one posterior: by their densities if they map one to one, or derived."""

"""The twins of the conjugate catalogue."""

"""The marginals of functions of the variables, such as Deterministics."""

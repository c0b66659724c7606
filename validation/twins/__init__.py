"""One module per kind of model: it pairs `analytic` with `models` and lists the claims."""

"""The density check: log p - log q is constant exactly when the claim q is the posterior."""

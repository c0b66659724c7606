"""The exact methods that decide a claim: by its density, its CDF, a table or a derivation."""

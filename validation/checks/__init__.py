"""What a user can assert.

Each kind of assertion about a model is a file with one function, ``examine(stated, inquiry)``,
that adds its findings to an `Inquiry`. `posterior` turns the inquiry into a `Twin`. The exact ways
to decide a claim, which the kinds share, are in `methods`.
"""

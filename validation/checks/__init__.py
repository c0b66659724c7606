"""What a user can assert.

Each kind of assertion about a model is a file with one function, ``examine(stated, inquiry)``,
that returns `Findings`. `posterior` adds them up to a `Twin`. They share the exact `methods`.
"""

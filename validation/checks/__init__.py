"""What a user can assert.

Each kind of assertion about a model is a file with one function, ``examine(stated, inquiry)``,
that adds to an `Inquiry`. `posterior` makes a `Twin` of that. They share the exact `methods`.
"""

"""What a user can assert.

Each kind of statement about a model is a file with one function, ``examine(stated, inquiry)``,
that returns `Findings`. `posterior` adds them up to a `Twin`. The ``by_`` files are the ways of
deciding that they share.
"""

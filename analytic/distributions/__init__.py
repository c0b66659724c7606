"""Probability distributions behind one protocol, `base.Distribution`.

`families` has the one record of each named family. `parametric` and its subclasses compute with
some of them, `mixture` mixes distributions, and `scipy_adapter` takes SciPy's in.
"""

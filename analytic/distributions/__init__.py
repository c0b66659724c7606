"""Probability distributions behind one protocol, `base.Distribution`.

`parametric` and the files after it have the families, `mixture` and `concatenated` combine
distributions, and `scipy_adapter` takes SciPy's in. `families` names every family's parameters.
"""

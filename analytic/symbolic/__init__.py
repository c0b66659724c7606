"""Posteriors as formulas in a model's own symbols. Only this folder needs SymPy.

`functions` and `arrays` give SymPy whole arrays. A `model` is a sum of log terms in those.
`statistics` collects a variable's coefficients, `conditionals` names its family, and `elimination`
integrates variables out. `confirmation` tests each result on generated `cases`.
"""

"""Posteriors as formulas in a model's own symbols. Only this folder needs SymPy.

`functions`, `axes` and `arrays` let a SymPy symbol stand for a whole array. A `model` is a sum of
log terms in such symbols, from which `branches` removes the checks of parameters. `statistics` and
`entries` collect the coefficients of a variable's sufficient statistics, `conditionals` and
`normal` name its family, and `elimination` integrates variables out. `confirmation` tests each
result numerically on generated `cases`, and `differences` compares it with a user's claim.
"""

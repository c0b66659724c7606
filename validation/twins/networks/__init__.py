"""The twins of Bayesian networks.

Start at `twin.py`, for one conjugate network: `exact.py` has its checks that need no sampling, and
`claims.py` its claims on draws. `averages.py` and `incomplete.py` build on those. Once a posterior
is `proven`, `intervals.py` and `queries.py` check the answers that users get from it.
"""

"""A generated trial of the verdict: a seed gives a model or draws, a right claim and a wrong one.

The right answers are worked out here by hand, and nothing but twinbayes's public calls is used.
To add a distribution, write a recipe in `recipes/`; to add a spelling, extend `writing.py` or a
recipe's `write`. Then run `audit.py`'s check on it, as tests/test_trial.py does.
"""

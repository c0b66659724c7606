"""What a log density's values show: its modes, support, tails and independent parts.

A derivation and the density check both ask these questions, and share the answers here.
"""

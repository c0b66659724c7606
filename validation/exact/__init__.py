"""Checks that need no draws: where to look, the comparison and the diagnosis."""

"""The rules of elimination. Each is a `base.Conditional`: a family of full conditionals.

To add one, subclass `Conditional` in a file of its own and offer it in `search`. `confirm` then
tests it against the density, and `collapse` integrates its variables out.
"""

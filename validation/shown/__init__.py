"""Distributions as a reader sees them: formulas, curves and contours. No verdict rests on these."""

"""Figures: what each shows, how it is drawn, and its style."""

"""Checks of what a user has derived."""

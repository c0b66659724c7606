"""Checks of draws that a user gives, from any sampler."""

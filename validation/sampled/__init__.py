"""Checks of draws: the chains' health, the tests of each claim, and retests."""

"""Why a claim failed the density check: which entry is wrong, and what it should have been."""

"""What every public function and method does at its door."""

from validation.core.keywords import refuses_unknown_keywords

public = refuses_unknown_keywords

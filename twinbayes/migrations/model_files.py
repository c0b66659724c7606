"""Upgrades the content of a model file. A hidden Markov model's file has had only one version."""

from typing import Any


def upgraded(content: dict[str, Any]) -> dict[str, Any]:
    """Versions 1 and 2 read cells by their own rules, and hold any incomplete rows."""
    if (version := content.get("version")) not in (1, 2):
        return content
    return content | {
        "version": 3,
        "cell_rules": version,
        "decimal": None,
        "log_weights": [],
        "keep_rows": content.get("incomplete") is not None,
    }

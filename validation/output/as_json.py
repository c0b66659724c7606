"""Strict JSON."""

import json
import math
from collections.abc import Mapping
from typing import Any

from validation.core.check import Check
from validation.core.files import Destination, write_text
from validation.core.record import Record

FORMAT = 1

_WHY_ABSENT = {
    "resolution": "no draws were compared with an exact result",
    "log_evidence": "nothing that was checked gives the evidence",
    "log_evidence_pymc": "the density check did not cover one whole joint posterior",
}


def strict(value: Any) -> Any:
    """Return plain JSON values. A number that is not finite is null, with ``<key>_reason``."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        plain = {}
        for key, entry in value.items():
            plain[key] = strict(entry)
            if reason := _why_not_finite(entry):
                plain[f"{key}_reason"] = reason
        return plain
    if isinstance(value, list | tuple):
        return [strict(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _why_not_finite(value: Any) -> str | None:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return next(filter(None, map(_why_not_finite, value)), None)
    if not isinstance(value, float) or math.isfinite(value):
        return None
    return "it is undefined" if math.isnan(value) else "it is infinite"


def _entry(check: Check) -> dict[str, Any]:
    fields = dict(vars(check))
    del fields["probability"], fields["residuals"]
    return {key: value for key, value in fields.items() if value not in (None, "")}


def document(result: Record) -> dict[str, Any]:
    settings = result.settings
    numbers = {key: getattr(result, key) for key in _WHY_ABSENT}
    chains, draws = result.traces[0].draws.shape if result.traces else (0, 0)
    fields = {
        "format": FORMAT,
        "title": result.title,
        "verdict": str(result.verdict),
        "reason": result.reason,
        "scope": result.scope,
        "method": result.method,
        "claimed": result.claimed,
        **numbers,
        **{f"{key}_reason": _WHY_ABSENT[key] for key in numbers if numbers[key] is None},
        **result.facts,
        "notes": result.notes,
        "seed": int(settings.seed),
        "margin": settings.widest,
        **({"tolerance": settings.tolerance} if settings.tolerance else {}),
        "sampling": {"rounds": result.rounds, "chains": chains, "draws": draws},
        "versions": result.versions,
        "checks": [_entry(check) for check in result.checks],
    }
    return dict(strict(fields))


def write(value: Any, path: Destination) -> None:
    write_text(
        json.dumps(strict(value), indent=1, ensure_ascii=False, allow_nan=False) + "\n", path
    )

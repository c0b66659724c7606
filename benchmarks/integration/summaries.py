"""Prints each trial's table from its rows, and says whether the trial passed."""

from collections import Counter
from collections.abc import Callable, Iterable
from statistics import median

from .running import Row

# An exact result states no error, and no reference is trusted further than this.
REFERENCE_ERROR = 1e-6


def ratio(row: Row) -> float:
    """Return the true error over the stated one."""
    return row["true_error"] / max(row["stated_error"] or 0.0, REFERENCE_ERROR)


def summarise(rows: list[Row]) -> bool:
    passed = [
        summary(own)
        for trial, summary in _SUMMARIES.items()
        if (own := [row for row in rows if row["trial"] == trial])
    ]
    crashed = [row for row in rows if "exception" in row]
    _list("exception", crashed)
    return bool(rows) and all(passed) and not crashed


def _models(rows: list[Row]) -> bool:
    groups = _by_kind(rows)
    for language in ("function", "pymc"):
        groups[f"as {language}"] = [row for row in rows if row.get("language") == language]
    for low, high in ((3, 5), (6, 12), (13, 30)):
        within = [row for row in rows if low <= row.get("parameters", 0) <= high]
        groups[f"{low} to {high} parameters"] = within
    header = ["Solved", "Within the stated error", "Worst ratio", "Median error", "Median CPU s"]
    _table(header, groups, _model_cells)
    solved = [row for row in rows if row.get("solved")]
    beyond = [row for row in solved if ratio(row) > 1]
    _list("not solved", [row for row in rows if "reason" in row])
    _list("beyond the stated error", beyond)
    honest = len(beyond) <= 0.01 * len(solved) and all(ratio(row) <= 3 for row in beyond)
    return honest and len(solved) >= 0.9 * len(rows)


def _model_cells(rows: list[Row]) -> list[object]:
    solved = [row for row in rows if row.get("solved")]
    seconds = f"{median([row['seconds'] for row in rows if 'seconds' in row] or [0]):.1f}"
    if not solved:
        return ["0%", "", "", "", seconds]
    ratios = [ratio(row) for row in solved]
    return [
        f"{len(solved) / len(rows):.1%}",
        f"{sum(each <= 1 for each in ratios) / len(solved):.1%}",
        f"{max(ratios):.3g}",
        f"{median(row['stated_error'] or 0 for row in solved):.1e}",
        seconds,
    ]


def period_outcome(row: Row) -> str:
    if "exception" in row:
        return "exception"
    if not row["solved"]:
        return "partial"
    if ratio(row) <= 1:
        return "right"
    return "wrong mode" if ratio(row) > 10 and row["true_error"] > 1e-3 else "error understated"


def _periods(rows: list[Row]) -> bool:
    outcomes = ["right", "partial", "error understated", "wrong mode", "exception"]

    def cells(group: list[Row]) -> list[object]:
        counts = Counter(map(period_outcome, group))
        return [counts[outcome] for outcome in outcomes]

    groups = {name.removesuffix(", combined"): group for name, group in _by_kind(rows).items()}
    _table([outcome.capitalize() for outcome in outcomes], groups, cells)
    for outcome in outcomes[1:-1]:
        _list(outcome, [row for row in rows if period_outcome(row) == outcome])
    return all(period_outcome(row) != "wrong mode" for row in rows)


def _draws(rows: list[Row]) -> bool:
    pairs = [(s, v) for s in ("right", "moved") for v in ("agree", "inconclusive", "disagree")]

    def cells(group: list[Row]) -> list[object]:
        return [sum(row.get(side) == verdict for row in group) for side, verdict in pairs]

    _table([f"{side.capitalize()}: {verdict}" for side, verdict in pairs], _by_kind(rows), cells)
    rejected = [row for row in rows if row.get("right") == "disagree"]
    missed = [row for row in rows if row.get("moved") in ("agree", "inconclusive")]
    _list("right draws disagree", rejected)
    _list("moved draws do not disagree", missed)
    return not rejected and not missed


def _basins(rows: list[Row]) -> bool:
    def cells(group: list[Row]) -> list[object]:
        shares = [row["smallest_basin"] for row in group if "smallest_basin" in row] or [0]
        return [f"{min(shares):.0%}", f"{median(shares):.0%}"]

    _table(["Smallest basin", "Median of the smallest"], _by_kind(rows), cells)
    small = [row for row in rows if row.get("smallest_basin", 1) < 0.02]
    _list("small basin", small)
    return not small


def _by_kind(rows: list[Row]) -> dict[str, list[Row]]:
    """A case of several kinds counts under each as combined."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        kinds = row["kind"].split("+")
        for kind in kinds:
            groups.setdefault(kind if len(kinds) == 1 else f"{kind}, combined", []).append(row)
    return dict(sorted(groups.items()))


def _table(
    header: list[str], groups: dict[str, list[Row]], cells: Callable[[list[Row]], list[object]]
) -> None:
    everything = list({row["seed"]: row for group in groups.values() for row in group}.values())
    print(f"\n| Kind | Runs | {' | '.join(header)} |\n|{'---|' * (len(header) + 2)}")
    for name, group in (groups | {"All": everything}).items():
        if group:
            print(f"| {name} | {len(group)} | {' | '.join(map(str, cells(group)))} |")
    print()


def _list(label: str, rows: Iterable[Row]) -> None:
    for row in rows:
        told = ", ".join(f"{key} {value}" for key, value in row.items() if key != "trial")
        print(f"{label}: {told}")


_SUMMARIES = {
    "models": _models,
    "blocks": _models,
    "periods": _periods,
    "draws": _draws,
    "basins": _basins,
}

"""Checks a built-in network against PyMC."""

from typing import Any

import pandas as pd

from analytic.posterior import NetworkPosterior
from analytic.spec import InputError, Network, Rows, unknown_name
from twinbayes._shadowing import require_own
from validation.result import Result
from validation.settings import Settings


def code_table(
    frame: pd.DataFrame, target: str, prior: str = "k2", weight: str | None = None
) -> tuple[Network, Rows]:
    for name in (target, weight or target):
        if name not in frame:
            raise unknown_name("column", name, frame.columns)
    if frame.empty:
        raise InputError("the table has no rows")
    columns = {str(n): frame[n].astype("category").cat for n in frame if n != weight}
    network = Network.naive(
        {n: [*map(str, c.categories)] for n, c in columns.items()}, target, prior
    )
    weights = pd.to_numeric(frame[weight], errors="coerce").to_numpy(float) if weight else None
    return network, Rows(len(frame), {n: c.codes.to_numpy() for n, c in columns.items()}, weights)


def validate(
    frame: pd.DataFrame, *, target: str, prior: str = "k2", weight: str | None = None, **check: Any
) -> Result:
    """Fit a naive network in closed form and with PyMC, and say whether the two agree."""
    settings = Settings(**check)
    network, rows = code_table(frame, target, prior, weight)
    require_own("models")
    from validation.twins.network import network_twin
    from validation.verdict import judge

    title = f"naive network for {target}, {rows.total:,.0f} rows, prior {network.prior}"
    twin = network_twin(title, network, rows, NetworkPosterior.fit(network, rows), settings)
    return judge(twin, settings)

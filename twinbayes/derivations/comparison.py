"""Compares models of the same data, by their evidence and by leave-one-out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from analytic.numerics.quiet import quiet
from analytic.numerics.tolerances import TOLERANCE
from analytic.spec import Array, InputError
from twinbayes._public import public
from twinbayes.derivations.derive import derive
from twinbayes.derivations.posterior import ExactPosterior
from validation.core.settings import Progress
from validation.targets.recognising import as_target, with_an_unknown
from validation.targets.target import Target


def _equal(first: Array, second: Array) -> bool:
    """Whether two data sets are equal up to order and precision, which change no evidence."""
    a, b = (np.sort(np.ravel(each).astype(float)) for each in (first, second))
    single = np.float32 in (first.dtype, second.dtype)
    return a.shape == b.shape and np.allclose(a, b, 1e-6 if single else 1e-13, 0, equal_nan=True)


def _candidates(target: Target) -> list[Array]:
    """Return what may be the observations. Of a Stan program's data, any array may."""
    data = [*target.data.values()]
    if target.observed or not target.unnormalised:
        return [np.concatenate([np.zeros(0, np.float32), *map(np.ravel, data)])]
    return [each for each in data if each.size > 1] or data


def _require_same_data(targets: Mapping[str, Target]) -> None:
    known = {name: own for name, target in targets.items() if (own := _candidates(target))}
    for name, own in known.items():
        first = next(iter(known))
        if not any(_equal(a, b) for a in known[first] for b in own):
            raise InputError(
                f"{first!r} and {name!r} observe different data, so neither their evidences nor "
                "their predictions can be compared"
            )
    counts = {
        name: sum(each.data.size for each in target.observed.values() if each.variable.discrete)
        for name, target in targets.items()
        if target.observed
    }
    if len({*counts.values()}) > 1:
        raise InputError(
            f"{max(counts, key=counts.__getitem__)!r} gives the data a probability, and "
            f"{min(counts, key=counts.__getitem__)!r} a density, which cannot be compared"
        )


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        with quiet():
            yield
    except InputError as error:
        raise InputError(f"{name}: {error}", code=error.code) from None


def _row(exact: ExactPosterior, *, normalised: bool) -> dict[str, Any]:
    row: dict[str, Any] = {"log_evidence": exact.log_evidence, "error": exact.error or 0.0}
    if exact.method == "partial":
        return {"comparable": False, "notes": [f"it is not solved: {exact.stopped[0]}"]}
    causes = "" if normalised else exact.irregularities
    notes = [f"it has {causes}, which may not be normalised"] if causes else []
    try:
        loo = exact.loo()
        row |= {"elpd_loo": loo.elpd, "elpd_se": loo.se}
        notes += ["its leave-one-out errors are large"] if loo.warning else []
    except InputError as error:
        notes.append(str(error))
    return row | {"comparable": not causes, "notes": notes}


@public
def compare_models(
    models: Mapping[str, Any],
    *,
    normalised: bool = False,
    tolerance: float = TOLERANCE,
    effort: float = 1.0,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Compare models of the same data by their exact evidences and by exact leave-one-out.

    Parameters
    ----------
    models
        By name, two or more models in any language, or what `derive` made of them.
    normalised
        State that every density is normalised, or lacks the same constant as the others, as with
        one flat prior that all the models share. Without it, a model that has a flat prior, a
        Potential or a hand-written density gets no Bayes factor.
    tolerance, effort, progress
        As for `derive`.

    Returns
    -------
    pandas.DataFrame
        By name: ``log_evidence`` and its ``error``, ``log_bayes_factor`` against the first model,
        ``probability`` under equal priors, ``elpd_loo`` and its standard error ``elpd_se``. What
        cannot be given is NaN, and ``note`` says why.

    Raises
    ------
    InputError
        If the models observe different data.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as fair:
    ...     heads = pm.Binomial("heads", 20, pm.Beta("p", 50, 50), observed=16)
    >>> with pm.Model() as unknown:
    ...     heads = pm.Binomial("heads", 20, pm.Beta("p", 1, 1), observed=16)
    >>> compare_models({"fair": fair, "unknown": unknown})["probability"].round(4).tolist()
    [0.1396, 0.8604]
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError('give two or more models by name, as in {"null": null, "effect": effect}')
    if not isinstance(normalised, bool):
        raise InputError(f"normalised must be True or False, not {normalised!r:.40}")
    targets, rows = {}, []
    for name, model in models.items():
        with _naming(name):
            derived = isinstance(model, ExactPosterior)
            targets[name] = model.target if derived else as_target(with_an_unknown(model))
    _require_same_data(targets)
    for name, exact in models.items():
        if not isinstance(exact, ExactPosterior):
            with _naming(name):
                exact = derive(targets[name], tolerance, effort=effort, progress=progress)
        rows.append(_row(exact, normalised=normalised))
    names = ["log_evidence", "error", "log_bayes_factor", "probability", "elpd_loo", "elpd_se"]
    frame = pd.DataFrame(rows, pd.Index(models, name="model"), names, dtype=float)
    logs = frame["log_evidence"].where([row["comparable"] for row in rows])
    frame["log_bayes_factor"], frame["probability"] = logs - logs.iloc[0], special.softmax(logs)
    frame["note"] = ["; ".join(row["notes"]) for row in rows]
    return frame

"""Checks a built-in network against PyMC."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Unpack, cast

from analytic.networks.averaged import AveragedPosterior
from analytic.networks.model_average import ModelAverage
from analytic.networks.posterior import NetworkPosterior
from analytic.spec import InputError, Rows, limits
from twinbayes._public import public
from twinbayes._shadowing import require_own
from twinbayes.arguments import TableData
from twinbayes.networks.fit import fit_rows, read_all
from twinbayes.networks.model_file import read_model
from twinbayes.networks.options import FitKeywords, ModelOptions, flag, split_settings
from twinbayes.networks.record import Fit, ModelRecord
from validation.core.settings import CheckOptions, Settings
from validation.result import Result, judge


class ValidateKeywords(FitKeywords, CheckOptions, total=False):
    """The model options and the check options."""


@public
def validate(data: TableData | ModelRecord, **options: Unpack[ValidateKeywords]) -> Result:
    """Compute a network's posterior in closed form and with PyMC, and say whether they agree.

    Parameters
    ----------
    data
        A DataFrame or a table file; or a fitted model, estimator or model file, which is checked
        from its counts.
    **options
        The model options of `fit`, and the check options, such as ``seed``, ``draws`` and
        ``density_only``.

    Returns
    -------
    Result
        The verdict, with every check behind it.

    Examples
    --------
    >>> import pandas as pd, twinbayes
    >>> table = pd.DataFrame({"sky": ["sun", "sun", "rain"], "play": ["yes", "yes", "no"]})
    >>> print(twinbayes.validate(table, target="play", density_only=True).verdict)
    agree
    """
    settings, given = split_settings(options)
    require_own("models")
    if isinstance(data, str | os.PathLike) and _is_model_file(Path(data), given):
        data = read_model(data)
    data = getattr(data, "model_", data)
    if not isinstance(data, ModelRecord):
        return _check_table(data, ModelOptions.of(given), settings)
    if unused := [name for name in given if name != "seed"]:
        raise InputError(f"a fitted model is checked as it is, so {flag(unused[0])} does not apply")
    data.fit.require_rows("validate", "Validate the table, or fit it again with --keep-rows")
    note = "the check starts from the model's stored counts, so the counting was not checked"
    return check_model(replace(data, notes=(note,)), None, settings)


def _check_table(data: TableData, options: ModelOptions, settings: Settings) -> Result:
    options.refuse_unused()
    if options.method == "mcmc":
        # Without a closed form the check samples anyway, so a fit by MCMC would only do it twice.
        options = replace(options, method="em")
    design, rows = read_all(data, options, settings.progress)
    design.network.require_proper_prior()
    fit, fit_notes = fit_rows(design.network, rows, options)
    notes = design.notes + fit_notes if fit.solver == "counts" else design.notes
    return check_model(ModelRecord(design.schema, fit, (), tuple(notes)), rows, settings)


def _is_model_file(path: Path, options: Mapping[str, object]) -> bool:
    if path.suffix.lower() == ".json":
        return True
    if options.get("target") or not path.is_file():
        return False
    with path.open("rb") as file:
        return b'"twinbayes-model"' in file.read(200)


def check_model(model: ModelRecord, rows: Rows | None, settings: Settings) -> Result:
    """Check `model` against PyMC's own counting of `rows`, or against its stored counts."""
    fit, notes = _with_exact_text(model.fit), list(model.notes)
    if fit is not model.fit:
        notes.append(
            "the plug-in text predictive is not exact by design; the exact one was checked"
        )
    if fit.traits.chosen_from_data:
        notes.append("the structure was learned from these data and is validated as given")
    if fit.solver in ("em", "mcmc"):
        hidden = any(node.hidden for node in fit.network.nodes)
        advice = "" if hidden else "; --method counts has a closed form"
        notes.append(f"the fit is approximate, and was not tested as if it were exact{advice}")
    result = _judge(str(model), fit, rows, settings)
    return replace(result, notes=(*notes, *result.notes))


def _with_exact_text(fit: Fit) -> Fit:
    if not any(leaf.plug_in for leaf in fit.network.leaves):
        return fit
    leaves = tuple(replace(leaf, plug_in=False) for leaf in fit.network.leaves)
    members = (replace(m, network=replace(m.network, leaves=leaves)) for m in fit.tally.members)
    return replace(fit, tally=replace(fit.tally, members=tuple(members)))


def _judge(title: str, fit: Fit, rows: Rows | None, settings: Settings) -> Result:
    from validation.twins.networks.averages import aode_twin, averaged_twin
    from validation.twins.networks.incomplete import incomplete_twin
    from validation.twins.networks.twin import network_twin

    members, posterior = fit.tally.members, fit.posterior
    network = members[0].network
    if fit.solver != "counts":
        enumerated = cast(ModelAverage, posterior) if fit.solver == "enumerate" else None
        # Given the rows, PyMC sorts the complete from the incomplete by itself.
        complete = members[0] if rows is None else NetworkPosterior.fit(network, Rows(0, {}))
        summed = fit.tally.incomplete if rows is None else rows.merged()
        limits.SUMMED_TERMS.enforce(summed.size, title)
        return judge(incomplete_twin(title, complete, summed, enumerated, settings), settings)
    data = [member.counts if rows is None else rows for member in members]
    if isinstance(posterior, AveragedPosterior):
        return judge(averaged_twin(title, network, data[0], posterior, settings), settings)
    if isinstance(posterior, ModelAverage):
        networks = [member.network for member in members]
        return judge(aode_twin(title, networks, data, posterior, fit.summary, settings), settings)
    return judge(network_twin(title, network, data[0], members[0], settings), settings)

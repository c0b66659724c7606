"""Checks a built-in network against PyMC."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from analytic.networks.averaged import AveragedPosterior
from analytic.networks.model_average import ModelAverage
from analytic.networks.posterior import NetworkPosterior
from analytic.spec import InputError, Rows, limits
from twinbayes._shadowing import require_own
from twinbayes.networks import fit as fitting
from twinbayes.networks.model import Model
from twinbayes.networks.options import ModelOptions, take_fields
from twinbayes.networks.record import Fit, learn
from twinbayes.networks.tally import HeldRows, all_rows
from validation.core.settings import Settings
from validation.result import Result

_LEARNED = ("tan", "kdb", "augmented", "context", "hierarchical")


def validate(data: Any, **options: Any) -> Result:
    """Compute a network's posterior in closed form and with PyMC, and say whether they agree.

    Parameters
    ----------
    data
        A DataFrame or a table file; or a fitted model or its file, checked from its counts.
    **options
        The model options and the check options of the command line, such as ``target``,
        ``structure``, ``prior``, ``seed``, ``draws`` and ``density_only``.
    """
    settings = Settings(**take_fields(Settings, options))
    require_own("models")
    if isinstance(data, str | os.PathLike) and _is_model_file(Path(data), options):
        from twinbayes.networks.model_file import load

        data = load(data)
    data = getattr(data, "model_", data)
    if isinstance(data, Model):
        for name in (name for name, value in options.items() if value is not None):
            raise InputError(
                f"a fitted model is checked as it is, so --{name.replace('_', '-')} does not apply"
            )
        note = "the check starts from the model's stored counts, so the counting was not checked"
        return check_model(replace(data, notes=(note,)), None, settings)
    chosen = fitting.resolved(ModelOptions.of(options | {"seed": settings.seed}))
    fitting.refuse_unused(chosen)
    # Without a closed form the check samples anyway, so a fit by MCMC would only do it twice.
    chosen = replace(chosen, method="em") if chosen.method == "mcmc" else chosen
    with fitting.open_data(data, chosen.reading, None, settings.progress) as dataset:
        found = fitting.design(dataset, chosen)
        found.naive.require_proper_prior()
        rows, notes = all_rows(fitting.CodedSource(found.schema, dataset)), list[str]()
        fit = learn(found.naive, HeldRows(rows), chosen, notes)
    notes = notes if fit.solver == "counts" else []
    return check_model(
        Model(found.schema, fit, (), (*dataset.notes, *found.notes, *notes)), rows, settings
    )


def _is_model_file(path: Path, options: dict[str, Any]) -> bool:
    if path.suffix.lower() == ".json":
        return True
    if options.get("target") or not path.is_file():
        return False
    with path.open("rb") as file:
        return b'"twinbayes-model"' in file.read(200)


def check_model(model: Model, rows: Rows | None, settings: Settings) -> Result:
    """Check `model` against PyMC's own counting of `rows`, or against its stored counts."""
    fit, notes = _with_exact_text(model.fit), list(model.notes)
    if fit is not model.fit:
        notes.append(
            "the plug-in text predictive is not exact by design; the exact one was checked"
        )
    if fit.structure.partition(":")[0] in _LEARNED:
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
    members = tuple(
        replace(m, network=replace(m.network, leaves=leaves)) for m in fit.tally.members
    )
    return replace(fit, tally=replace(fit.tally, members=members))


def _judge(title: str, fit: Fit, rows: Rows | None, settings: Settings) -> Result:
    from validation.result import judge
    from validation.twins.networks.aode import aode_twin
    from validation.twins.networks.averaged import averaged_twin
    from validation.twins.networks.incomplete import incomplete_twin
    from validation.twins.networks.twin import network_twin

    members, posterior = fit.tally.members, fit.posterior
    network = members[0].network
    if fit.solver != "counts":
        enumerated = (
            posterior if fit.solver == "enumerate" and isinstance(posterior, ModelAverage) else None
        )
        # Given the rows, PyMC sorts the complete from the incomplete by itself.
        complete = members[0] if rows is None else NetworkPosterior.fit(network, Rows(0, {}))
        own = fit.tally.incomplete if rows is None else rows.merged()
        limits.SUMMED_TERMS.enforce(own.size, title)
        return judge(incomplete_twin(title, complete, own, enumerated, settings), settings)
    data = [member.counts if rows is None else rows for member in members]
    if isinstance(posterior, AveragedPosterior):
        return judge(averaged_twin(title, network, data[0], posterior, settings), settings)
    if isinstance(posterior, ModelAverage):
        networks = [member.network for member in members]
        return judge(aode_twin(title, networks, data, posterior, settings), settings)
    return judge(network_twin(title, network, data[0], members[0], settings), settings)

"""Learning over a finite hypothesis space, checked against PyMC."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from analytic.concepts import HypothesisPosterior, HypothesisSpace, mdl_tree, pac
from analytic.spec import MISSING, InputError, Rows
from twinbayes._shadowing import require_own
from twinbayes.advice import advised
from twinbayes.networks import fit as fitting
from twinbayes.networks.answers.evidence import case_chunk, refuse_target
from twinbayes.networks.options import ModelOptions, take_fields
from twinbayes.networks.tally import all_rows
from twinbayes.tables.schema import Schema, listed
from validation.core.settings import Settings
from validation.result import Result

__all__ = ["validate", "validate_space"]

_POSITIVE = ("yes", "true", "1", "+", "positive")
_LISTED = 20


def validate_space(
    space: HypothesisSpace,
    examples: Sequence[Any],
    labels: Sequence[Hashable],
    *,
    prior: Any = "uniform",
    noise: float = 0.0,
    new: Sequence[Any] = (),
    **check: Any,
) -> Result:
    """Check the posterior over `space`, and its prediction for `new` and some `examples`."""
    start = HypothesisPosterior.start(space, prior, noise)
    return _judge(
        start, examples, labels, start.update_all(examples, labels), new, Settings.of(check)
    )


def _judge(*arguments: Any) -> Result:
    require_own("models")
    from validation.result import judge
    from validation.twins.concepts import hypothesis_twin

    return judge(hypothesis_twin(*arguments), arguments[-1])


@advised()
def validate(
    data: Any,
    *,
    positive: Any = None,
    prior: str = "uniform",
    noise: float = 0.0,
    given: Mapping[str, Any] | None = None,
    epsilon: float = 0.1,
    delta: float = 0.05,
    **options: Any,
) -> Result:
    """Learn conjunctions of attribute values from a table, and check the result against PyMC.

    The result's `facts` hold the MAP and ML hypotheses, the version space, the MDL tree, the PAC
    figures and the optimal prediction for `given`. `options` are ``target``, ``ignore``,
    ``categorical``, ``bins``, those for reading a file, and the check options.
    """
    settings = Settings(**take_fields(Settings, options))
    chosen = fitting.resolved(ModelOptions.of(options))
    with fitting.open_data(data, chosen.reading) as dataset:
        found = fitting.design(dataset, chosen)
        rows = all_rows(fitting.CodedSource(found.schema, dataset))
    schema, notes = found.schema, [*dataset.notes, *found.notes]
    for leaf in found.naive.leaves:
        raise InputError(f"{leaf.name!r} is {leaf.kind}; use --bins, --categorical or --ignore")
    if (unlabelled := rows.codes(schema.target) == MISSING).any():
        notes.append(f"{unlabelled.sum()} row(s) without a label say nothing about a hypothesis")
    names = _two_labels(schema, positive)
    examples = _examples(schema, rows.take(~unlabelled))
    labels = [names[example.pop(schema.target) == names[1]] for example in examples]
    space = HypothesisSpace.conjunctions(
        {name: schema.variable(name).levels for name in schema.features}, names
    )
    start = HypothesisPosterior.start(space, prior, noise)
    posterior = start.update_all(examples, labels)
    facts, summary = _findings(posterior, examples, labels, epsilon, delta)
    new = []
    if given:
        refuse_target(schema, given)
        chunk = case_chunk(schema, given)
        new = _examples(schema, schema.code(chunk, chunk.columns, None))
        if absent := [name for name in schema.features if name not in new[0]]:
            notes.append(f"no value was given for {listed(absent)}, so no condition on them is met")
        facts["prediction"] = shares = posterior.predict(new[0])
        summary["prediction"] = ", ".join(f"P({label}) = {p:.6g}" for label, p in shares.items())
    result = _judge(start, examples, labels, posterior, new, settings)
    return replace(
        result,
        title=f"rules for {schema.target}={names[1]}: {result.title}",
        facts=facts,
        summary=summary,
        notes=tuple(notes),
    )


def _two_labels(schema: Schema, positive: Any) -> tuple[str, str]:
    target = schema.variable(schema.target)
    usual = [level for level in target.levels if level.casefold() in _POSITIVE]
    if positive is None and not usual:
        raise InputError(
            f"say with --positive which class a rule should pick out: {listed(target.levels)}"
        )
    chosen = (
        usual[0]
        if positive is None
        else target.levels[target.state(str(positive), schema.spelling)]
    )
    others = [level for level in target.levels if level != chosen]
    return others[0] if len(others) == 1 else f"not {chosen}", chosen


def _examples(schema: Schema, rows: Rows) -> list[dict[str, str]]:
    levels = {name: schema.variable(name).levels for name in rows.columns}
    return [
        {
            name: levels[name][code]
            for name, code in zip(levels, codes, strict=True)
            if code != MISSING
        }
        for codes in zip(*rows.columns.values(), strict=True)
    ]


def _findings(
    posterior: HypothesisPosterior,
    examples: Sequence[Any],
    labels: Sequence[str],
    epsilon: float,
    delta: float,
) -> tuple[dict[str, Any], dict[str, str]]:
    size, probabilities, consistent = (
        len(posterior.space),
        posterior.probabilities,
        posterior.version_space,
    )
    tree, bits = mdl_tree(examples, labels), posterior.description_lengths()
    sizes = [
        own(size, epsilon, delta) for own in (pac.consistent_sample_size, pac.agnostic_sample_size)
    ]
    bounds = [
        own(size, len(examples), delta)
        for own in (pac.consistent_error_bound, pac.agnostic_error_bound)
    ]
    likeliest = [
        {
            "hypothesis": posterior.space.names[k],
            "probability": probabilities[k],
            "errors": posterior.errors[k],
            "bits": bits[k],
        }
        for k in np.argsort(-probabilities, kind="stable")[:_LISTED].tolist()
        if probabilities[k]
    ]
    facts = {
        "hypotheses": size,
        "map": posterior.map,
        "ml": posterior.ml,
        "version_space": consistent,
        "posterior": likeliest,
        "tree": {
            "text": str(tree),
            "leaves": tree.leaves,
            "tree_bits": tree.tree_bits,
            "exception_bits": tree.exception_bits,
        },
        "pac": {"epsilon": epsilon, "delta": delta}
        | dict(zip(("consistent_sample_size", "agnostic_sample_size"), sizes, strict=True))
        | dict(zip(("consistent_error_bound", "agnostic_error_bound"), bounds, strict=True)),
    }
    summary = {
        "MAP": f"{posterior.map} (probability {probabilities.max():.4g}, {bits.min():.1f} bits)",
        "ML": f"{posterior.ml} ({posterior.errors[posterior.log_likelihoods.argmax()]} errors)",
        "version space": f"{len(consistent):,}" + f": {listed(consistent)}" * bool(consistent),
        "MDL tree": f"{tree} ({tree.tree_bits:.1f} + {tree.exception_bits:.1f} bits)",
        "PAC": f"{sizes[0]:,} examples if consistent, else {sizes[1]:,}, for an error of "
        f"{epsilon:g} with probability {1 - delta:g}; here each error is within "
        f"{bounds[1]:.2f} of its estimate",
    }
    return facts, summary

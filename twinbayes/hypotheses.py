"""Learning over a finite hypothesis space, checked against PyMC."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from analytic.concepts import HypothesisPosterior, HypothesisSpace, mdl_tree, pac
from analytic.spec import MISSING, InputError, Rows, limits
from analytic.spec.observations import require
from twinbayes._public import public
from twinbayes._shadowing import require_own
from twinbayes.arguments import Given, TableData
from twinbayes.networks.answers.evidence import case_chunk, refuse_target
from twinbayes.networks.fit import read_all
from twinbayes.networks.options import DesignKeywords, ModelOptions, split_settings
from twinbayes.tables.schema import Schema, listed
from validation.core.settings import CheckOptions, Settings
from validation.result import Result, judge

__all__ = ["validate", "validate_space"]

_POSITIVE = ("yes", "true", "1", "+", "positive")
_LISTED = 20


class HypothesisKeywords(DesignKeywords, CheckOptions, total=False):
    """Which columns to use and how to read them, and the check options."""


@public
def validate_space(
    space: HypothesisSpace,
    examples: Sequence[object],
    labels: Sequence[Hashable],
    *,
    prior: str | ArrayLike = "uniform",
    noise: float = 0.0,
    new: Sequence[object] = (),
    **check: Unpack[CheckOptions],
) -> Result:
    """Check the posterior over `space`, and its prediction for `new` and some `examples`.

    Parameters
    ----------
    space
        The hypotheses, from `analytic.concepts`.
    examples, labels
        Whatever the hypotheses take, and the label of each.
    prior
        ``uniform``, ``occam``, or a weight for each hypothesis.
    noise
        The probability that a label is wrong.

    Returns
    -------
    Result
        The verdict, with every check behind it.

    Examples
    --------
    >>> from analytic.concepts import HypothesisSpace
    >>> from twinbayes.hypotheses import validate_space
    >>> space = HypothesisSpace.of({"even": lambda n: n % 2 == 0, "small": lambda n: n < 5})
    >>> print(validate_space(space, [2, 6], [True, True], noise=0.1, density_only=True).verdict)
    agree
    """
    start = HypothesisPosterior.start(space, prior, noise)
    posterior = start.update_all(examples, labels)
    settings = Settings.of(check)
    require_own("models")
    from validation.twins.concepts import hypothesis_twin

    return judge(hypothesis_twin(start, examples, labels, posterior, new, settings), settings)


@public
def validate(
    data: TableData,
    *,
    positive: object = None,
    prior: str = "uniform",
    noise: float = 0.0,
    given: Given | None = None,
    epsilon: float = 0.1,
    delta: float = 0.05,
    **options: Unpack[HypothesisKeywords],
) -> Result:
    """Learn conjunctions of attribute values from a table, and check the result against PyMC.

    Parameters
    ----------
    data
        A DataFrame or a table file.
    positive
        The class that a rule picks out; by default yes, true or 1.
    prior, noise
        ``uniform`` or ``occam``, and the probability that a label is wrong.
    given
        A case to predict.
    epsilon, delta
        The error for the PAC sample sizes, and the chance that a PAC bound fails.
    **options
        ``target`` and the other options of `fit` that choose columns and levels, those for reading
        a file, and the check options. A ``weight`` must be whole.

    Returns
    -------
    Result
        Its ``facts`` hold the MAP and ML hypotheses, the version space, the MDL tree, the PAC
        figures and the optimal prediction for `given`.

    Examples
    --------
    >>> import pandas as pd, twinbayes
    >>> table = pd.DataFrame({"sky": ["sun", "sun", "rain"], "play": ["yes", "yes", "no"]})
    >>> twinbayes.hypotheses.validate(table, target="play", density_only=True).facts["map"]
    'sky=sun'
    """
    settings, columns = split_settings(options)
    design, rows = read_all(data, ModelOptions.of(columns))
    schema, notes = design.schema, design.notes
    if design.network.leaves:
        leaf = design.network.leaves[0]
        raise InputError(f"{leaf.name!r} is {leaf.kind}; use --bins, --categorical or --ignore")
    if (unlabelled := rows.codes(schema.target) == MISSING).any():
        notes.append(f"{unlabelled.sum()} row(s) without a label say nothing about a hypothesis")
    names = _two_labels(schema, positive)
    examples = _examples(schema, _repeated(rows.take(~unlabelled)))
    labels = [names[example.pop(schema.target) == names[1]] for example in examples]
    attributes = {name: schema.variable(name).levels for name in schema.features}
    space = HypothesisSpace.conjunctions(attributes, names)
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
    require_own("models")
    from validation.twins.concepts import hypothesis_twin

    result = judge(hypothesis_twin(start, examples, labels, posterior, new, settings), settings)
    title = f"rules for {schema.target}={names[1]}: {result.title}"
    scope = f"{result.scope}; the MDL tree and the PAC figures were not checked"
    return replace(result, title=title, scope=scope, facts=facts, summary=summary, notes=(*notes,))


def _two_labels(schema: Schema, positive: object) -> tuple[str, str]:
    target = schema.variable(schema.target)
    if positive is not None:
        chosen = target.levels[target.state(str(positive), schema.spelling)]
    elif usual := [level for level in target.levels if level.casefold() in _POSITIVE]:
        chosen = usual[0]
    else:
        classes = listed(target.levels)
        raise InputError(f"say with --positive which class a rule should pick out: {classes}")
    others = [level for level in target.levels if level != chosen]
    return others[0] if len(others) == 1 else f"not {chosen}", chosen


def _repeated(rows: Rows) -> Rows:
    """Return each row as often as its weight says, since the PAC bounds count examples."""
    if rows.weights is None:
        return rows
    require(rows.weights % 1 == 0, rows.weights, "a weight must be a whole number of examples")
    limits.HELD_CELLS.enforce(rows.total * len(rows.columns), "repeating each row by its weight")
    return rows.take(np.repeat(np.arange(rows.size), rows.weights.astype(int)))


def _examples(schema: Schema, rows: Rows) -> list[dict[str, str]]:
    levels = {name: schema.variable(name).levels for name in rows.columns}
    cases = (zip(levels, codes, strict=True) for codes in zip(*rows.columns.values(), strict=True))
    return [{name: levels[name][code] for name, code in case if code != MISSING} for case in cases]


def _findings(
    posterior: HypothesisPosterior,
    examples: Sequence[Mapping[str, str]],
    labels: Sequence[str],
    epsilon: float,
    delta: float,
) -> tuple[dict[str, object], dict[str, str]]:
    size, probabilities = len(posterior.space), posterior.probabilities
    consistent = posterior.version_space
    tree, bits = mdl_tree(examples, labels), posterior.description_lengths()
    bounds = {
        "consistent_sample_size": pac.consistent_sample_size(size, epsilon, delta),
        "agnostic_sample_size": pac.agnostic_sample_size(size, epsilon, delta),
        "consistent_error_bound": pac.consistent_error_bound(size, len(examples), delta),
        "agnostic_error_bound": pac.agnostic_error_bound(size, len(examples), delta),
    }
    names, errors = posterior.space.names, posterior.errors
    likeliest = [
        {"hypothesis": names[k], "probability": p, "errors": errors[k], "bits": bits[k]}
        for k in np.argsort(-probabilities, kind="stable")[:_LISTED].tolist()
        if (p := probabilities[k])
    ]
    tree_bits = {"tree_bits": tree.tree_bits, "exception_bits": tree.exception_bits}
    facts = {
        "hypotheses": size,
        "map": posterior.map,
        "ml": posterior.ml,
        "version_space": consistent,
        "posterior": likeliest,
        "tree": {"text": str(tree), "leaves": tree.leaves, **tree_bits},
        "pac": {"epsilon": epsilon, "delta": delta} | bounds,
    }
    summary = {
        "MAP": f"{posterior.map} (probability {probabilities.max():.4g}, {bits.min():.1f} bits)",
        "ML": f"{posterior.ml} ({posterior.errors[posterior.log_likelihoods.argmax()]} errors)",
        "version space": f"{len(consistent):,}: {listed(consistent)}" if consistent else "0",
        "MDL tree": f"{tree} ({tree.tree_bits:.1f} + {tree.exception_bits:.1f} bits)",
        "PAC": f"{bounds['consistent_sample_size']:,} examples if consistent, else "
        f"{bounds['agnostic_sample_size']:,}, for an error of {epsilon:g} with probability "
        f"{1 - delta:g}; here each error is within {bounds['agnostic_error_bound']:.2f} of its "
        "estimate",
    }
    return facts, summary

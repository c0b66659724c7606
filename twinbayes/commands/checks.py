"""The commands that check a posterior.

A command that returns a `Result` is a check. Its ``**options`` also hold the check options, and
its caller prints the result and writes the files. `suite/entries.py` makes it a kind of entry.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import twinbayes
from analytic.spec import InputError
from twinbayes import parsing
from twinbayes.arguments import FileKeywords, TableKeywords
from twinbayes.commands import flags
from twinbayes.commands.flags import FamilyFlags
from twinbayes.networks.options import CategoryKeywords, FitKeywords
from twinbayes.parsing import Parsed
from twinbayes.tables.columns import ReadOptions
from validation.core.keywords import split
from validation.core.settings import Settings, refuse_sampling

if TYPE_CHECKING:
    from validation.result import Result

MODEL = "FILE.stan, FILE.py, or FILE.py:NAME of a model or a function for one."
_CLAIM = "Such as 'rate=gamma(shape=10, rate=7/2)', in numbers or the model's symbols; repeat it."
_RENAME = Option(metavar="OLD=NEW", help="Give a name of the second model the first's; repeat it.")
_TOLERANCE = "For an approximation: accept errors of location and spread up to so many sds."
_POSITIVE = "The class that a rule picks out.  [default: yes, true or 1]"

StanData = Annotated[Path | None, Option(metavar="F.json", help="The data of a Stan program.")]


def verify(
    model: Annotated[Path | None, Argument(metavar="[MODEL]", help=MODEL)] = None,
    data: StanData = None,
    claim: Annotated[flags.Repeated, Option(metavar="NAME=FAMILY(...)", help=_CLAIM)] = None,
    digits: Annotated[int | None, Option(help="Take the claims as rounded to so many.")] = None,
    draws_file: flags.DrawsFile = None,
    rename: flags.Rename = None,
    tolerance: Annotated[float | None, Option(metavar="SDS", help=_TOLERANCE)] = None,
    **options: Annotated[Any, FileKeywords],
) -> "Result":
    """Check claims against a model, or any sampler's draws against claims or a model.

    With a model alone, check its language's sampler against the derived posterior.
    """
    from twinbayes.derivations.claim_text import parse_claims, stated
    from twinbayes.derivations.statements import read_for, with_written
    from twinbayes.derivations.user_files import load_model
    from twinbayes.draws.reading import read_draws
    from validation.checks.draws.against_model import named_in
    from validation.checks.posterior import Statements, model_twin
    from validation.result import judge_claims
    from validation.targets.recognising import as_target

    if not (model or (draws_file and claim)):
        raise InputError("give a MODEL, or both --draws-file and --claim")
    if data and not model:
        raise InputError("--data is for a Stan program, and there is no MODEL")
    if digits is not None and not claim:
        raise InputError("--digits is about claims, and there is no --claim")
    if (rename or tolerance is not None) and not draws_file:
        flag = "--rename" if rename else "--tolerance"
        raise InputError(f"{flag} is about draws, and there is no --draws-file")
    if draws_file:
        refuse_sampling(options)
    target = as_target(load_model(model, data)) if model else None
    written = read_for(target, claim or ()) if target else parse_claims(claim or ())
    if draws_file and any(each.given or each.symbolic for each in written):
        raise InputError(
            "a conditional, or a claim in symbols, is checked against the model; "
            "leave out --draws-file"
        )

    files, settings = split(options, ReadOptions, Settings)
    if target and not written and not draws_file:
        return twinbayes.verify(target, **settings)
    if target and not draws_file:
        asked, chosen = (
            with_written(target, written, Statements(digits=digits)),
            Settings.of(settings),
        )
        return judge_claims(model_twin(target, asked, chosen), chosen)
    # Without a model, only the draws tell which variables there are.
    variables = named_in(target) if target else {}
    shapes = {name: variable.shape for name, variable in variables.items()}
    sought = shapes or dict.fromkeys(each.label for each in written)
    stored = read_draws(draws_file, ReadOptions(**files), sought, rename)
    said = stated(written, variables or stored.variables)
    result = twinbayes.verify_draws(
        stored, said.claims or None, model=target, digits=digits, tolerance=tolerance, **settings
    )
    return replace(result, notes=(*said.notes, *result.notes))


def same(
    model: Annotated[Path, Argument(metavar="MODEL", help=MODEL)],
    same_as: Annotated[Path, Argument(metavar="MODEL")],
    data: StanData = None,
    rename: Annotated[dict[str, str] | None, _RENAME, Parsed(parsing.new_names)] = None,
    **options: Any,
) -> "Result":
    """Check that two models have one posterior on the names that they share."""
    from twinbayes.derivations.user_files import load_models

    return twinbayes.verify_same(
        *load_models([model, same_as], data).values(), rename=rename, **options
    )


def validate(
    table: Annotated[Path, Argument(metavar="TABLE|MODEL.json")],
    **options: Annotated[Any, FitKeywords],
) -> "Result":
    """Check a network's closed form against PyMC, from a table or from a model file."""
    return twinbayes.validate(table, **options)


def conjugate(**options: Annotated[Any, FamilyFlags, TableKeywords]) -> "Result":
    """Update a conjugate family, and check the result, your claim or your draws against PyMC.

    A vector is written [1,2] and a matrix [[1,0],[0,1]]. One number stands for a constant vector,
    or for that multiple of the identity matrix.
    """
    from twinbayes.commands.families import check_family

    return check_family(options)


def hypotheses(
    table: flags.TableIn,
    positive: Annotated[str | None, Option(help=_POSITIVE)] = None,
    prior: Annotated[Literal["uniform", "occam"], Option(help="Over the hypotheses.")] = "uniform",
    noise: Annotated[float, Option(help="The probability that a label is wrong.")] = 0.0,
    given: flags.Observations = None,
    epsilon: Annotated[float, Option(help="The error for the PAC sample sizes.")] = 0.1,
    delta: Annotated[float, Option(help="The chance that a PAC bound fails.")] = 0.05,
    **options: Annotated[Any, CategoryKeywords],
) -> "Result":
    """Learn conjunctions of attribute values and an MDL tree, and check the posterior with PyMC."""
    options |= {"positive": positive, "prior": prior, "noise": noise, "given": parsing.case(given)}
    return twinbayes.hypotheses.validate(table, epsilon=epsilon, delta=delta, **options)

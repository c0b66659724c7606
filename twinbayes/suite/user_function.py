"""Calls the function that a suite names, and checks whatever it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from analytic.spec import InputError
from twinbayes.derivations.formula import verify_formula
from twinbayes.derivations.sampler import verify_sampler
from twinbayes.derivations.user_files import blaming, call_function, split_reference
from twinbayes.derivations.verify import verify, verify_draws
from validation.result import Result
from validation.targets.recognising import is_model


@dataclass(frozen=True, kw_only=True)
class _AddedKeys:
    """The keywords that an entry may add to those that its function returns."""

    cases: int | None = None
    digits: int | None = None
    log_evidence: float | None = None
    simulations: int | None = None


def check(function: Path, **options: Annotated[Any, _AddedKeys]) -> Result:
    """Call the `function` that is named as ``FILE.py:NAME``, and check what it returns."""
    file, name = split_reference(function)
    returned = call_function(file, name)
    with blaming(file):
        return _check(returned, options)


def _check(returned: object, options: dict[str, Any]) -> Result:
    if is_model(returned):
        return _by_keywords({"model": returned, **options})
    if isinstance(returned, Mapping):
        # The suite's `sampler` chooses among PyMC's, and must not replace the one under test.
        if callable(returned.get("sampler")):
            options.pop("sampler", None)
        return _by_keywords({str(key): value for key, value in returned.items()} | options)
    if isinstance(returned, Result):
        _refuse_added_keys(options, "a finished result")
        return returned
    if not isinstance(returned, tuple) or len(returned) not in (2, 3):
        pairs = "(model, claims), (model, claims, log_density) or (draws, claims)"
        raise InputError(f"the function must return a result, a model, a dict of keywords, {pairs}")
    subject, claims, *joint = returned
    if is_model(subject) or joint:
        return verify(subject, claims, log_density=joint[0] if joint else None, **options)
    _refuse_added_keys(options, "draws")
    for_draws = {key: options[key] for key in options.keys() & {"margin", "seed"}}
    return verify_draws(subject, claims, **for_draws)


def _by_keywords(keywords: dict[str, Any]) -> Result:
    if "model" in keywords:
        if callable(keywords.get("sampler")) or keywords.keys() & {"step", "simulations"}:
            return verify_sampler(**keywords)
        return verify(**keywords)
    if keywords.keys() >= {"build", "formula", "example"}:
        return verify_formula(**keywords)
    raise InputError(
        "the function's dict must have the key model, for verify or verify_sampler, "
        "or the keys build, formula and example, for verify_formula"
    )


def _refuse_added_keys(options: dict[str, Any], returned: str) -> None:
    """Refuse keys that nothing would read, so that no claim in a suite passes unchecked."""
    if unread := [key.name for key in fields(_AddedKeys) if key.name in options]:
        raise InputError(f"{unread[0]} cannot apply, since the function returns {returned}")

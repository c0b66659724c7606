"""Calls the function that a suite names, and checks whatever it returns."""

from collections.abc import Mapping
from pathlib import Path

from analytic.spec import InputError, unknown_name
from twinbayes.blame import blaming
from twinbayes.derivations.formula import verify_formula
from twinbayes.derivations.sampler import verify_sampler
from twinbayes.derivations.user_files import is_model, running
from twinbayes.derivations.verify import verify, verify_draws
from twinbayes.suite.entries import SuiteEntry
from validation.result import Result


def check(entry: SuiteEntry) -> Result:
    with blaming(Path(entry["function"].rpartition(":")[0])):
        return _check(entry)


def _call(function: str) -> object:
    file, _, name = function.rpartition(":")
    if not Path(file).is_file():
        raise InputError(
            f"the function {function!r} should read FILE.py:NAME, with a file that exists"
        )
    with running(Path(file)) as defined:
        if not callable(called := defined.get(name)):
            known = (n for n in defined if not n.startswith("_"))
            raise unknown_name(f"function in {Path(file).name}:", name, known)
        return called()


def _check(entry: SuiteEntry) -> Result:
    settings = dict(entry)
    returned = _call(settings.pop("function"))
    if is_model(returned):
        return _by_keywords({"model": returned, **settings})
    if isinstance(returned, Mapping):
        # The suite's `sampler` chooses among PyMC's, and must not replace the one under test.
        if callable(returned.get("sampler")):
            settings.pop("sampler", None)
        return _by_keywords({str(key): value for key, value in returned.items()} | settings)
    if isinstance(returned, Result):
        _refuse_statements(settings, "a finished result")
        return returned
    if not isinstance(returned, tuple) or len(returned) not in (2, 3):
        pairs = "(model, claims), (model, claims, log_density) or (draws, claims)"
        raise InputError(f"the function must return a result, a model, a dict of keywords, {pairs}")
    subject, claims, *joint = returned
    if is_model(subject) or joint:
        return verify(subject, claims, log_density=joint[0] if joint else None, **settings)
    _refuse_statements(settings, "draws")
    for_draws = {key: settings[key] for key in settings.keys() & {"margin", "seed"}}
    return verify_draws(subject, claims, **for_draws)


def _by_keywords(keywords: SuiteEntry) -> Result:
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


def _refuse_statements(settings: SuiteEntry, returned: str) -> None:
    """A claim in the suite file must never pass because nothing read it."""
    if unread := sorted(settings.keys() & {"cases", "digits", "log_evidence", "simulations"}):
        raise InputError(f"{unread[0]} cannot apply, since the function returns {returned}")

"""Runs a user's function in a process of its own, where ``import models`` finds their file."""

import json
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from analytic.spec import InputError, unknown_name
from twinbayes.derivations.formula import verify_formula
from twinbayes.derivations.user_files import is_model, running
from twinbayes.derivations.verify import verify, verify_draws
from twinbayes.suite.entries import SuiteEntry
from twinbayes.suite.outcomes import INTERNAL_ERROR, Outcome, Wanted, outcome_of
from validation.result import Result

_INTERRUPTED = 130


def run(number: int, name: str, entry: SuiteEntry, wanted: Wanted) -> Outcome:
    with TemporaryDirectory() as folder:
        job, answer = Path(folder, "job.json"), Path(folder, "answer.json")
        job.write_text(json.dumps([number, name, entry, asdict(wanted)], default=str))
        command = [sys.executable, "-P", "-m", __name__, str(job), str(answer)]
        finished = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        if finished.returncode == _INTERRUPTED:
            raise KeyboardInterrupt
        if not answer.exists():
            ending = f"its process ended with code {finished.returncode}"
            return Outcome.broken(name, INTERNAL_ERROR, f"{finished.stderr[-2000:]}\n{ending}")
        return Outcome(**json.loads(answer.read_text()))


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
        return verify(returned, **settings)
    if isinstance(returned, Mapping):
        return _by_keywords({**returned, **settings})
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
        return verify(**keywords)
    if keywords.keys() >= {"build", "formula", "example"}:
        return verify_formula(**keywords)
    raise InputError(
        "the function's dict must have the key model, for verify, "
        "or the keys build, formula and example, for verify_formula"
    )


def _refuse_statements(settings: SuiteEntry, returned: str) -> None:
    """A claim in the suite file must never pass because nothing read it."""
    if unread := sorted(settings.keys() & {"cases", "digits", "log_evidence"}):
        raise InputError(f"{unread[0]} cannot apply, since the function returns {returned}")


def _main(job: str, answer: str) -> None:
    number, name, entry, given = json.loads(Path(job).read_text())
    paths = {key: given[key] and Path(given[key]) for key in ("plots", "trace")}
    try:
        outcome = outcome_of(number, name, partial(_check, entry), Wanted(**given | paths))
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    Path(answer).write_text(json.dumps(asdict(outcome)))


if __name__ == "__main__":
    _main(*sys.argv[1:])

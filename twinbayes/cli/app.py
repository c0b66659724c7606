"""The list of commands, and what happens between a command's flags and its function."""

import textwrap
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand

from analytic.spec import InputError
from twinbayes.advice import advised
from twinbayes.arguments import TableKeywords
from twinbayes.cli import suite
from twinbayes.commands import checks, demo, hmm, networks, posteriors, signatures
from twinbayes.commands.console import deliver, notes, say
from twinbayes.commands.flags import CheckFlags, Repeated
from twinbayes.commands.results import ResultFiles, take_files
from twinbayes.machine import BAD_INPUT
from twinbayes.parsing import Parsed
from twinbayes.progress import progress_bar
from validation.core.interrupts import interruptible

type Command = Callable[..., Any]

_COMMANDS: list[Command] = [
    demo.demo,
    posteriors.derive,
    posteriors.compare_models,
    checks.verify,
    checks.same,
    posteriors.problems,
    checks.validate,
    checks.conjugate,
    suite.check,
    networks.fit,
    networks.update,
    networks.predict,
    networks.explain,
    networks.query,
    networks.show,
    networks.compare,
    networks.export,
    checks.hypotheses,
]
_MARKOV: list[Command] = [hmm.fit, hmm.show, hmm.decode, hmm.score, hmm.forecast, hmm.validate]
_MARKOV_HELP = "Hidden Markov models, for a table with a row per step or per sequence."


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"twinbayes {version('twinbayes')}")
        raise typer.Exit


def twinbayes(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Compute a Bayesian result twice, in closed form and with PyMC, and say if the two agree.

    Exit codes: 0 done or agree, 1 disagree, 2 bad input, 3 inconclusive, 4 internal error,
    130 interrupted.
    """


class _WithFamilies(TyperCommand):
    """Lists the catalogue under the help, and loads it only then."""

    def format_epilog(self, ctx: object, formatter: Any) -> None:
        from twinbayes.commands.families import describe_families

        formatter.write("\nFamilies:\n")
        for name, model, usage in describe_families():
            lines = textwrap.fill(model, 79, initial_indent=" " * 6, subsequent_indent=" " * 6)
            formatter.write(f"  {name}\n{lines}\n      {usage}\n")


def dispatch(words: list[str]) -> int:
    """Run the command that `words` name, and return its exit code.

    Typer's own main loop is not used, since it would turn a closed pipe or an abort into code 1.
    """
    command = typer.main.get_command(app_for(words[0]))
    try:
        with command.make_context("twinbayes", words) as call:
            return int(command.invoke(call) or 0)
    except typer.Exit as done:
        return done.exit_code
    except InputError as error:
        notes([str(error)], "Error")
    except typer.TyperException as error:
        notes([f"{error.format_message()} See twinbayes --help."], "Error")
    return BAD_INPUT


def app_for(word: str = "") -> typer.Typer:
    """Typer builds every command's flags on each run, so give it only the one that is named."""
    named = [command for command in _COMMANDS if _name(command) == word]
    app = _app(named or _COMMANDS, callback=twinbayes)
    if not named:
        app.add_typer(_app(_MARKOV, help=_MARKOV_HELP), name="hmm")
    return app


def _name(command: Command) -> str:
    return command.__name__.replace("_", "-")


def _app(commands: list[Command], **settings: Any) -> typer.Typer:
    app = typer.Typer(add_completion=False, rich_markup_mode=None, **settings)
    for command in commands:
        kind = _WithFamilies if command is checks.conjugate else None
        app.command(_name(command), cls=kind, help=command.__doc__)(_callback(command))
    return app


def _callback(command: Command) -> Command:
    """Return the function that Typer calls, with a parameter for each of the command's flags."""
    is_check = command.__annotations__["return"] == "Result"
    parameters = signatures.parameters_of(command, *(CheckFlags, ResultFiles) if is_check else ())
    # The help ends with how to read a table, which few users need.
    parameters.sort(key=lambda each: each.name in TableKeywords.__annotations__)
    parsed = signatures.marked(parameters, Parsed)
    written = signatures.marked(parameters, signatures.Output)

    def call(**values: Any) -> int | None:
        options = {
            name: parsed[name].parse(value) if name in parsed else value
            for name, value in values.items()
            if value is not None
        }
        inputs = signatures.paths_in(options[name] for name in options.keys() - written.keys())
        signatures.require_outputs(signatures.outputs_in(parameters, options), inputs)
        with advised([f"--{name.replace('_', '-')}" for name in values]):
            return _run_check(command, options) if is_check else command(**options)

    shown = [_as_texts(each) if each.name in parsed else each for each in parameters]
    call.__dict__["__signature__"] = Signature(shown)
    return call


def _as_texts(parameter: Parameter) -> Parameter:
    """Declare a `Parsed` flag to Typer as a repeated text, which `call` then parses."""
    _, flag, _ = get_args(parameter.annotation)
    return parameter.replace(annotation=Annotated[Repeated, flag])


def _run_check(check: Command, options: dict[str, Any]) -> int:
    files = take_files(options)
    with interruptible(), progress_bar() as progress:
        result = check(**options, progress=progress)
    if files.trace:
        # So that all the files describe the same draws.
        result = result.with_draws
    if files.trace and not result.traces:
        notes([f"nothing was sampled, so {files.trace} was not written"])
    deliver(result, files.writers(result))
    return result.verdict.exit_code

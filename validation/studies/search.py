"""Has Hypothesis generate cases, and shrink the first one that fails."""

from collections.abc import Callable
from contextlib import suppress
from tempfile import TemporaryDirectory

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, configuration, errors

from analytic.spec import InputError
from validation.studies.cases import Cases
from validation.studies.leaves import Case

# Past this many in a run, Hypothesis follows each case with near copies, which hide the same slips.
_CASES_IN_RUN = 10


class Enough(BaseException):
    """Ends a search from inside. Hypothesis would take an `Exception` for a failure, and shrink."""


class _Fails(Exception):
    """The one kind of failure that is shrunk."""


def search(cases: Cases, fails: Callable[[Case], bool], seed: int, most: int) -> Case | None:
    """Return the smallest failing case that was reached before `fails` raised `Enough`."""
    smallest: list[Case] = []

    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=_CASES_IN_RUN,
        database=None,
        deadline=None,
        phases=(Phase.generate, Phase.shrink),
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(cases.strategy)
    def holds(case: Case) -> None:
        try:
            failed = fails(case)
        except Exception as error:
            raise Enough from error
        if failed:
            # Hypothesis ends by running its smallest case once more.
            smallest[:] = [case]
            raise _Fails

    # Hypothesis would leave its caches in the user's working folder.
    with TemporaryDirectory() as folder, suppress(_Fails, errors.Unsatisfiable):
        home = configuration.storage_directory(intent_to_write=False)
        configuration.set_hypothesis_home_dir(folder)
        try:
            for run in range(most // _CASES_IN_RUN):
                hypothesis.seed(f"{seed} {run}")(holds)()
        except Enough as ending:
            if ending.__cause__:
                raise ending.__cause__ from None
        except errors.InvalidArgument as error:
            raise InputError(f"a strategy in the example cannot be drawn from: {error}") from error
        finally:
            configuration.set_hypothesis_home_dir(home.path)
    return smallest[0] if smallest else None

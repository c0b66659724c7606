"""Every public function and method refuses a misspelt keyword, and names the nearest one."""

import inspect
import pkgutil
from dataclasses import fields

import pytest

import twinbayes
from support import ROOT, TENNIS
from twinbayes import InputError, NaiveBayes, fit
from twinbayes._public import keywords_of
from twinbayes.networks.options import FitKeywords, ModelOptions
from twinbayes.tables.cells import Spelling
from twinbayes.tables.columns import ReadOptions


def public_functions():
    """Yield the front's functions and its classes' methods, by the names that users call."""
    for module in (twinbayes, twinbayes.hmm, twinbayes.hypotheses):
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isroutine(thing):
                yield path
            elif inspect.isclass(thing) and thing.__module__.startswith("twinbayes"):
                for key, member in inspect.getmembers(thing, inspect.isroutine):
                    if key[0] != "_" and member.__module__.startswith("twinbayes"):
                        yield f"{path}.{key}"


# The keywords of from_numpyro belong to the user's model, which refuses a misspelt one itself.
WITH_OPTIONS = [path for path in public_functions() if path != "twinbayes.from_numpyro"]


@pytest.mark.parametrize("path", [*WITH_OPTIONS, "twinbayes.NaiveBayes.__init__"])
def test_a_misspelt_keyword_names_the_nearest(path):
    function = pkgutil.resolve_name(path)
    for keyword in keywords_of(function):
        with pytest.raises(InputError, match=f"did you mean '{keyword}'") as refused:
            function(**{f"{keyword}_": None})
        assert isinstance(refused.value, TypeError)
    assert inspect.getdoc(function) or path.endswith("__init__")


def test_the_search_finds_what_was_released():
    released = (ROOT / "tests/released/python.txt").read_text().splitlines()
    called = {line.partition("(")[0] for line in released if "(" in line}
    front = {path for path in called if path.startswith("twinbayes.")}
    others = ("twinbayes.Check", "twinbayes.Result.", "twinbayes.cli.")
    missed = {path for path in front - set(public_functions()) if not path.startswith(others)}
    assert missed == {"twinbayes.NaiveBayes"}


def test_named_parameters_and_options_are_both_suggested():
    model = fit(TENNIS, target="PlayTennis")
    with pytest.raises(InputError, match="'intervl'; did you mean 'interval'"):
        model.predict(TENNIS, intervl=0.9)
    with pytest.raises(InputError, match="'delimeter'; did you mean 'delimiter'"):
        model.predict(TENNIS, delimeter=",")


def test_the_keywords_of_fit_are_the_fields_that_hold_them():
    held = {
        entry.name for group in (ModelOptions, ReadOptions, Spelling) for entry in fields(group)
    }
    internal = {"reading", "spelling", "expected", "model_decimal"}
    assert FitKeywords.__optional_keys__ == held - internal


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(UserWarning, match="Snow") as caught:
        fit(TENNIS, target="PlayTennis").predict({"Outlook": "Snow"})
    with pytest.warns(UserWarning, match="Snow") as from_estimator:
        NaiveBayes().fit([["Sun"], ["Rain"]], [0, 1]).predict([["Snow"]])
    assert {warning.filename for warning in (*caught, *from_estimator)} == {__file__}


def test_the_plot_of_an_answer_names_the_nearest_too():
    explanation = fit(TENNIS, target="PlayTennis").explain({"Outlook": "Sunny"})
    with pytest.raises(InputError, match="did you mean 'ax'"):
        explanation.plot(axs=None)

"""Whatever is written in a suite file or on the command line, it is either read or refused.

Each fuzzer spoils a few parts of an input that works. The check itself, which is slow, is cut off
once the input has been read.
"""

import io
import json
import re
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from analytic.families import FAMILIES
from analytic.spec import InputError
from twinbayes.cli import run

pytestmark = pytest.mark.fuzz
sharing_fixtures = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
)

READ = "the input was read"
NAMES = sorted(
    {name.removeprefix("known_") for family in FAMILIES.values() for name in family.domains()}
    | {"weight", "weights", "trials", "exposure", "censored", "levels", "predictors", "self"}
    | {"n", "sum", "counts", "squares", "xtx", "xty", "yty"}
)
NUMBERS = ["0", "1", "2", "-1", "0.5", "3", "1e308", "1e-320", "nan", "inf", "9" * 400, "9" * 5000]
WORDS = ["flat", "reference", "haldane", "a", "x", "hex", "idna", "", "\0", "tab", ","]

COMMANDS = [
    "gamma-poisson --prior=shape=2,rate=0.5 --data=3,0,5 --known=exposure=[1,2,3] --claim=shape=9",
    "beta-binomial --prior=weight=1,alpha=1,beta=2 --prior=weight=2,alpha=3,beta=1 --data=3 "
    "--known=trials=10 --claim=alpha=4 --claim=weight=0.5",
    "dirichlet-categorical --prior=alpha=[1,1,1] --data=a,b,a --known=levels=a,b,c",
    "dirichlet-multinomial --prior=alpha=1 --data=1,2;3,0 --claim=alpha=[5,3]",
    "normal-normal --prior=flat --data=1,2 --known=sd=[1,2],weights=1",
    "gamma-exponential --prior=shape=0,rate=0 --data=1,2 --known=censored=0,1",
    "normal-inverse-gamma-normal --prior=reference --summary=n=4,mean=1,sd=2",
    "mvnormal-mvnormal --prior=mean=[0,0],cov=[[1,0],[0,1]] --known=cov=1 --data=1,2;2,4",
    "normal-inverse-wishart-mvnormal --prior=df=3,scale=1,mean=0,kappa=1 "
    "--summary=n=5,mean=[1,2],cov=[[2,1],[1,2]] --claim=scale=[[1,0],[0,1]]",
]
ENTRIES = [
    {
        "family": '"gamma-poisson"',
        "data": "[3, 0, 5]",
        "prior": "{shape = 2, rate = 0.5}",
        "claim": "{shape = 9}",
    },
    {"family": '"gamma-poisson"', "table": '"t.csv"', "column": '"x"', "prior": '"flat"'},
    {"family": '"gamma-normal"', "summary": "{n = 4, squares = 5}", "known": "{mean = 0}"}
    | {"prior": "[{weight = 1, shape = 1, rate = 1}, {weight = 1, shape = 2, rate = 1}]"},
    {"family": '"dirichlet-categorical"', "data": '["a", "b"]', "prior": "{alpha = 1}"},
    {"family": '"mvnormal-mvnormal"', "data": "[[1, 2], [2, 4]]", "known": "{cov = 1}"}
    | {"prior": "{mean = [0, 0], cov = 1}"},
    {"table": '"t.csv"', "target": '"a"', "levels": "{a = [1, 'p', 'q']}"},
    {"table": '"t.csv"', "target": '"a"', "structure": '"averaged"', "numeric": '["x"]'},
    {"function": '"mine.py:f"', "name": '"mine"'},
]


def deep(levels):
    return f"{'[' * levels}1{']' * levels}"


def listed(values):
    return st.lists(values, max_size=3).map(lambda entries: f"[{','.join(entries)}]")


def nested(leaves):
    """Return single values, vectors, matrices that may be ragged, and lists that go very deep."""
    too_deep = st.sampled_from([3, 40, 70, 300, 2000]).map(deep)
    return st.one_of(leaves, listed(leaves), listed(leaves | listed(leaves)), too_deep)


def tables(values):
    pairs = st.dictionaries(st.sampled_from([*NAMES, "x", "a"]), values, max_size=3)
    return pairs.map(lambda table: f"{{{', '.join(f'{k} = {v}' for k, v in table.items())}}}")


numbers = st.sampled_from(NUMBERS)
typed = st.one_of(
    nested(numbers), nested(st.sampled_from(WORDS)), st.text("[],;=-.e 01a"), st.text()
)
strings = st.sampled_from(WORDS).map(json.dumps)
scalars = numbers | strings | st.sampled_from(["true", "2020-01-01", "10:00:00", "{}"])
anything = nested(scalars) | tables(nested(scalars)) | listed(tables(scalars))
# A value of the wrong type gets no further than the schema, so most have the right one.
VALUES = {
    "seed draws chains margin time_limit digits cases bins penalty max_parents": numbers,
    "family table model function network name target structure prior weight root method": strings,
    "sampler sheet delimiter decimal encoding column predictor": strings,
    "column missing ignore numeric counts text expert require": listed(strings),
    "data": listed(nested(scalars)),
    "prior claim known summary levels numeric_prior arc_prior": tables(nested(scalars)),
}
KEYS = [(key, values) for keys, values in VALUES.items() for key in keys.split()]


@st.composite
def commands(draw):
    family, *options = draw(st.sampled_from(COMMANDS)).split()
    for _ in range(draw(st.sampled_from([1, 1, 1, 2]))):
        at = draw(st.integers(0, len(options) - 1))
        flag, _, text = options[at].partition("=")
        # The pieces at even places are values, and those between them are names.
        pieces = re.split(r"((?:^|,)[a-z0-9]+=)", text)
        match draw(st.sampled_from(["value", "value", "value", "another", "family"])):
            case "value":
                places = range(2, len(pieces), 2) or [0]
                pieces[draw(st.sampled_from(places))] = draw(typed)
                options[at] = f"{flag}={''.join(pieces)}"
            case "another":
                flag = draw(st.sampled_from(["--prior", "--known", "--claim", "--summary"]))
                options.append(f"{flag}={draw(st.sampled_from(NAMES))}={draw(typed)}")
            case "family":
                family = draw(st.sampled_from(sorted(FAMILIES)))
    return [family, *options]


@st.composite
def suites(draw):
    entry = dict(draw(st.sampled_from(ENTRIES)))
    key, values = draw(st.sampled_from(KEYS))
    match draw(st.sampled_from(["key", "parameter", "type"])):
        case "key":
            entry[key] = draw(values)
        case "parameter":
            key = draw(st.sampled_from(sorted(entry)))
            entry[key] = re.sub(r"\b\d\b", lambda _: draw(nested(scalars)), entry[key], count=1)
        case "type":
            entry[key] = draw(anything)
    text = suite_of(entry).encode()
    if draw(st.integers(0, 9)) == 5:
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(st.binary(max_size=4)) + text[at + draw(st.integers(0, 4)) :]
    return text


def suite_of(entry):
    return "[[check]]\n" + "".join(f"{key} = {value}\n" for key, value in entry.items())


@pytest.fixture(autouse=True)
def _stop_once_read(tmp_path, monkeypatch):
    def stop(*_):
        raise InputError(READ)

    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text("x,a\n1,p\n2,q\n4,p\n3,q\n")
    monkeypatch.setattr("validation.twins.families.update.update_twin", stop)
    monkeypatch.setattr("twinbayes.networks.validate.check_model", stop)
    monkeypatch.setattr("twinbayes.suite.isolated.Isolation.call", stop)


def message(*arguments):
    with redirect_stdout(io.StringIO()) as shown, redirect_stderr(shown):
        code = run(arguments)
    assert code == 2, shown.getvalue()
    return shown.getvalue()


def test_the_unspoilt_inputs_are_read():
    for command in COMMANDS:
        assert READ in message("conjugate", *command.split())
    for entry in ENTRIES:
        Path("s.toml").write_text(suite_of(entry))
        assert READ in message("check", "s.toml")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"dirichlet-categorical --data=a,b --prior=alpha={deep(70)}", "alpha must be one value"),
        (f"gamma-poisson --data=1 --prior=rate=1,shape={deep(2000)}", "shape must be one value"),
        ("dirichlet-categorical --data=a,b --prior=alpha=[1,[2]]", "alpha must be numbers"),
        ("dirichlet-categorical --data=a --prior=alpha=1 --known=levels=[a,[b]]", "one list"),
        ("dirichlet-categorical --data=a,b --prior=alpha=1e308", "finite sum"),
        ("dirichlet-categorical --data=0,1 --prior=alpha=[1,3,1e-310]", "too small"),
        ("gamma-gamma --data=1 --prior=shape=1,rate=1 --known=shape=1e308", "too large"),
        ("normal-normal --data=1e200,-1e200 --prior=mean=0,sd=1 --known=sd=1", "too large"),
        ("normal-normal --data=1 --prior=mean=0,sd=1 --known=sd=1e308", "too large"),
        ("normal-normal --data=1 --prior=mean=0,sd=1 --known=sd=1e-320", "too small"),
        ("normal-inverse-gamma-normal --prior=reference --summary=n=4,mean=1,sd=1e308", "large"),
        ("gamma-poisson --prior=flat --summary=self=1", "unknown statistic 'self'"),
    ],
    ids=lambda text: text[:60],
)
def test_hard_commands(command, cause):
    assert cause in message("conjugate", *command.split())


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"seed": "9" * 5000}, "not valid TOML"),
        ({"delimiter": '"ab"'}, "one character"),
        ({"table": json.dumps("t\0.csv")}, "NUL"),
        ({"prior": f"{{rate = 1, shape = {deep(70)}}}"}, "shape must be one value"),
    ],
)
def test_hard_suites(keys, cause):
    Path("s.toml").write_text(suite_of(ENTRIES[1] | keys))
    assert cause in message("check", "s.toml")


def test_a_mixtures_evidence_that_overflows():
    Path("s.toml").write_text(
        '[[check]]\nfamily = "gamma-normal"\nknown = {mean = 0}\n'
        "summary = {n = 1e308, squares = 5}\n"
        "prior = [{weight = 1, shape = 1, rate = 1}, {weight = 1, shape = 2, rate = 1}]\n"
    )
    assert "too large" in message("check", "s.toml")


@sharing_fixtures
@given(commands())
def test_vectors_matrices_and_priors(words):
    message("conjugate", *words)


@sharing_fixtures
@given(suites())
def test_suite_files(text):
    Path("s.toml").write_bytes(text)
    message("check", "s.toml")

"""Whatever a file holds, it is read or refused with an InputError. `make fuzz` tries many more."""

import json
import tomllib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import ROOT, mixed_table
from twinbayes import InputError, fit, hmm, load, query

pytestmark = [pytest.mark.fuzz, pytest.mark.filterwarnings("ignore::UserWarning")]

SAMPLES = Path(__file__).parents[1] / "samples"
NUMBERS = ["0", "-1", "1.5", "1,234", "1e400", "1e-320", "1e200", "nan", "inf", "9" * 30, "\u0663"]
MARKS = [*'\n\n\r\t ,,;|""\'\\%?{}\0\x1a\x1f\ufeff\u2028é', "", "class"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzed")


@st.composite
def damaged(draw, texts, pieces):
    """Return one of `texts`, with a few stretches replaced by `pieces`."""
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(text)))
        end = start + draw(st.sampled_from([0, 0, 1, 2, 5, 30]))
        text = text[:start] + draw(st.sampled_from(pieces) | st.text(max_size=2)) + text[end:]
    return text


def places(content):
    """Yield each container in a document, with each of its keys."""
    if isinstance(content, dict | list):
        for key in content if isinstance(content, dict) else range(len(content)):
            yield content, key
            yield from places(content[key])


@st.composite
def altered(draw, documents, odd_values):
    """Return one of `documents`, with a few values removed, replaced, moved or renamed."""
    content = json.loads(json.dumps(draw(st.sampled_from(documents))))
    for _ in range(draw(st.integers(1, 3))):
        if not (everywhere := list(places(content))):
            break
        somewhere = st.sampled_from(range(len(everywhere))).map(everywhere.__getitem__)
        (holder, key), (other, other_key) = draw(somewhere), draw(somewhere)
        change = draw(st.sampled_from(["remove", "replace", "replace", "copy", "rename"]))
        if change == "remove":
            del holder[key]
        elif change == "rename" and isinstance(holder, dict):
            holder[str(other_key)] = holder.pop(key)
        else:
            value = other[other_key] if change == "copy" else draw(st.sampled_from(odd_values))
            holder[key] = json.loads(json.dumps(value))
    return content


ODD = [0, 1, -1, 0.5, 7, 1e308, 1e-320, 10**30, True, "", "x", [], [[]], [0], ["x"], {}, {"x": 1}]


def toml_of(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml_of(v)}" for k, v in value.items()) + "}"
    return f"[{', '.join(map(toml_of, value))}]" if isinstance(value, list) else json.dumps(value)


def toml_files(*texts):
    def spelled(content):
        return "\n".join(f"{json.dumps(key)} = {toml_of(value)}" for key, value in content.items())

    documents = [*map(tomllib.loads, texts)]
    by_value = altered(documents, ODD).map(spelled)
    return st.one_of(by_value, by_value, damaged(texts, [*NUMBERS, *MARKS, "[", "]", "=", "#"]))


def assert_probabilities(predictions):
    np.testing.assert_allclose(predictions.iloc[:, 1:].to_numpy(float).sum(axis=1), 1)


def fit_and_predict(path, **options):
    with suppress(InputError):
        model = fit(path, **options)
        assert_probabilities(model.predict(path))
        model.update(path).save(path.with_suffix(".json"))


TABLES = [
    'x,n,class\nred,1.5,a\n"b,\nc",2,b\n,3,a\n',
    "A title\n\nx;n;class\nred;1,5;a\nblue;2;b\n",
    "sep=\t\nclass\tn\na\t1\nb\t2\n",
    '"x" "n" "class"\n"1" "u" 1e+05 "a"\n"2" NA -1 "b"\n',
    "| n | class |\n|---|---|\n| 1 | a |\n| n | class |\n| 2 | b |\n",
    "class\na\nb\n",
    "1,2\n3,4\n",
]
READING = st.fixed_dictionaries(
    {"target": st.sampled_from(["class", "class", "1"])},
    optional={
        "header": st.booleans(),
        "quotes": st.booleans(),
        "missing": st.sampled_from(["-1", "inf", "a"]),
        "delimiter": st.sampled_from(",\t é\\]"),
    },
)
KINDS = [{}, {}, {}, {"weight": "n"}, {"counts": "n"}, {"text": "x"}, {"numeric": "n", "bins": 2}]
ENCODINGS = st.sampled_from(["utf-8", "utf-8", "utf-8", "utf-16", "utf-16-be", "cp1252"])


@given(damaged(TABLES, NUMBERS + MARKS), ENCODINGS, READING, st.sampled_from(KINDS))
def test_delimited_text(folder, text, encoding, reading, kinds):
    (path := folder / "table").write_bytes(text.encode(encoding, "replace"))
    fit_and_predict(path, **reading, **kinds)


def test_a_file_of_invisible_characters_is_empty(folder):
    (path := folder / "table").write_text("\n\ufeff", encoding="utf-8")
    with pytest.raises(InputError, match="is empty"):
        fit(path, target="class")


ARFF_HEAD = (
    "@relation t\n@attribute 'x y' {u,'v w'}\n@attribute n integer\n@attribute s string\n"
    "@attribute d date yyyy-MM-dd\n@attribute class {a,b}\n@data\n"
)
ARFF = [
    ARFF_HEAD + "u,1,'it\\'s',2024-01-05,a,{2}\n'v w',?,x,?,b % c\nu,2.5,y,?,b\n",
    ARFF_HEAD + "{1 3,4 b}, {0.5}\n{}\n{0 u,2 s}\n",
]
ARFF_PIECES = ["@data", "@attribute ", " date ", "\\u", "\\ud800", "\\777", "{1e308}", "yyyy", "Z"]


@given(damaged(ARFF, NUMBERS + MARKS + ARFF_PIECES))
def test_arff(folder, text):
    (path := folder / "table").write_bytes(text.encode())
    fit_and_predict(path, target="class")


WITH_PRIORS = """target = "class"
prior = "bdeu:2"
other_columns = "naive"
nodes.class = {prior = 2}
nodes.h = {states = ["p", "q"], hidden = true, parents = ["class"]}
[nodes.x]
states = ["u", "v"]
parents = ["class"]
rows = [{given = [{class = ["a", "b"]}], prior = {u = 1, v = 2}}]
"""
ROWS = pd.DataFrame({"x": ["u", "v"], "n": [0.5, 2], "class": ["a", "b"]})


@given(toml_files((ROOT / "examples/flu.toml").read_text(), WITH_PRIORS))
def test_network_files(folder, text):
    (path := folder / "network.toml").write_bytes(text.encode())
    with suppress(InputError):
        query(path, "Flu", {"Fever": "yes"})
    with suppress(InputError):
        assert_probabilities(fit(ROWS, network=path).predict(ROWS))


def use_markov_model(path):
    with suppress(InputError):
        model = hmm.load(path)
        model.text()
        steps = pd.DataFrame({"s": [*model.symbols[:2], "unseen"], "of": 1})
        for answer in (model.decode, model.score, model.forecast):
            answer(steps, symbol="s", sequence="of")


@given(toml_files((ROOT / "examples/umbrella.toml").read_text()))
def test_written_markov_models(folder, text):
    (path := folder / "chain.toml").write_bytes(text.encode())
    use_markov_model(path)


def json_files(*paths):
    texts = [path.read_text(encoding="utf-8") for path in paths]
    by_value = altered([*map(json.loads, texts)], [*ODD, None, "em", "ml", "aode", "text"])
    return st.one_of(*[by_value.map(json.dumps)] * 3, damaged(texts, NUMBERS + MARKS))


@given(json_files(SAMPLES / "v1-hmm.json"))
def test_markov_model_files(folder, text):
    (path := folder / "chain.json").write_bytes(text.encode())
    use_markov_model(path)


MODELS = [path for path in sorted(SAMPLES.glob("*.json")) if "hmm" not in path.name]
CASES = mixed_table(4).assign(Outlook="Sunny", size="S", text="hay")


@given(json_files(*MODELS, ROOT / "tests/released/samples/scripts-and-dates-2.json"))
def test_model_files(folder, text):
    (path := folder / "model.json").write_bytes(text.encode())
    with suppress(InputError):
        model = load(path)
        str(model.describe())
        model.save(path)
        model.explain({})
        assert_probabilities(model.predict(CASES))

"""A stored model reads cells by the rules that it was fitted with.

The sample of version 1, its pickle and their answers were written by d8fe99e.
"""

import json
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scripts_and_dates import cases, fitted

from support import as_version_3
from twinbayes import fit, hmm, load

SAMPLES = Path(__file__).with_name("samples")
ANSWERS = json.loads((SAMPLES / "scripts-and-dates-answers-d8fe99e.json").read_bytes())


def sample(version):
    return SAMPLES / f"scripts-and-dates-{version}.json"


def saved(model, folder):
    model.save(folder / "saved.json")
    return json.loads((folder / "saved.json").read_bytes())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("stored", ["file", "pickle", "pickled again"])
def test_version_1_predicts_updates_and_saves_as_it_did(stored, tmp_path):
    model = load(sample(1))
    if stored != "file":
        first = (SAMPLES / "scripts-and-dates-d8fe99e.pickle").read_bytes()
        model = pickle.loads(first if stored == "pickle" else pickle.dumps(model))
    assert saved(model, tmp_path) == as_version_3(json.loads(sample(1).read_bytes()))
    for form, rows in cases(tmp_path).items():
        for reader in (model, model.spelled(keep_case=False)):
            np.testing.assert_allclose(
                reader.predict(rows)["P(good)"], ANSWERS[form]["P(good)"], 1e-12
            )
        updated = saved(model.update(rows), tmp_path) | {"decimal": None}
        assert updated == as_version_3(ANSWERS[form]["updated"]), form


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("cell", [Decimal("2.0"), "2e+00"])
def test_only_version_2_knows_other_spellings_of_a_whole_number(cell):
    case = pd.DataFrame({"stars": [cell]})
    assert load(sample(1)).predict(case)["P(good)"][0] == pytest.approx(1 / 2)
    # Two stars in all 3 good rows, and in neither of the 2 bad ones that have any: 4/5 against 1/4.
    assert load(sample(2)).predict(case)["P(good)"][0] == pytest.approx(16 / 21)


@pytest.mark.parametrize("version", [2, 3])
def test_a_later_version_opens_whole(version, tmp_path):
    content, model = json.loads(sample(version).read_bytes()), load(sample(version))
    assert content["version"] == version
    assert saved(model, tmp_path) == (content if version == 3 else as_version_3(content))
    # Three rows of each class, each on its own day: (3 + 1) / (3 + 2).
    assert model.predict({"day": "2024-03-05T00:00"})["P(good)"][0] == pytest.approx(4 / 5)
    assert "दिन" in model.schema.variable("text").levels


def test_a_fit_writes_the_sample_of_version_3(tmp_path):
    assert saved(fitted(fit, tmp_path), tmp_path) == json.loads(sample(3).read_bytes())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("level", "cell"), [("AaBb", "aabb"), ("1.500", "1,500")])
def test_version_2_matches_the_spellings_that_it_was_fitted_with(level, cell, tmp_path):
    content = (SAMPLES / "em-2.json").read_text().replace('"red"', f'"{level}"')
    (tmp_path / "m.json").write_text(content)
    model = pickle.loads(pickle.dumps(load(tmp_path / "m.json")))
    assert model.predict({"colour": cell}).equals(model.predict({"colour": level}))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("days", [["05.03.2024", "06.03.2024"], ["2024-03-05", "2024-03-06"]])
def test_a_markov_model_reads_its_symbols_as_it_was_fitted(days, tmp_path):
    model = hmm.fit(pd.DataFrame({"day": days, "class": "only"}), symbol="day", state="class")
    scores = model.score(cases(tmp_path)["arff"]).iloc[0]
    # The emissions are Dirichlet(2, 2), and the exact predictive learns from the first step.
    assert scores["log_likelihood"] == pytest.approx(np.log(2 / 4 * 2 / 4))
    assert scores["exact_log_predictive"] == pytest.approx(np.log(2 / 4 * 2 / 5))

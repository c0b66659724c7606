import pickle
import re
from pathlib import Path

import pandas as pd
import pytest

import analytic
import twinbayes
from analytic.spec import InputError, limits, require_known
from twinbayes.advice import ADVICE, advised


def test_every_limit_has_advice():
    codes = {limit.code for limit in vars(limits).values() if isinstance(limit, limits.Limit)}
    assert len(codes) >= 20
    assert codes <= ADVICE.keys()


def test_analytic_names_no_flag():
    sources = Path(analytic.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if re.search(r"\s\(?--[a-z]", path.read_text())] == []


def test_advice_is_added_once_and_survives_pickling():
    with pytest.raises(InputError) as bare:
        limits.LEVELS.enforce(100_001, "'id'")
    assert str(bare.value) == "'id': 100,001 levels, past the limit of 100,000."
    with pytest.raises(InputError) as caught, advised(), advised():
        raise pickle.loads(pickle.dumps(bare.value))
    whole = "'id': 100,001 levels, past the limit of 100,000. Leave the column out."
    assert str(caught.value) == str(pickle.loads(pickle.dumps(caught.value))) == whole


def test_the_public_functions_give_advice():
    table = pd.DataFrame({"x": ["a", "b", "a"], "y": ["p", "q", None], "n": [1, 1, 0.5]})
    with pytest.raises(InputError, match=r"fractional weights.*method='em'"):
        twinbayes.fit(table, target="y", weight="n", method="enumerate")
    contradictory = pd.DataFrame({"x": ["a", "a", "b"], "y": ["yes", "no", "no"]})
    with pytest.raises(InputError, match=r"allow some label noise \(noise=0\.1\)$"):
        twinbayes.hypotheses.validate(contradictory, target="y")


def test_the_first_unknown_name_is_refused_with_the_nearest():
    require_known("option", ["seed"], ["seed", "draws"])
    with pytest.raises(InputError, match="unknown option 'drws'; did you mean 'draws'"):
        require_known("option", ["seed", "drws", "sed"], ["seed", "draws"])

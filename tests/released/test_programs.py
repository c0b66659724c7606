"""Programs that a release's manual describes, beyond what its list of names can pin."""

from dataclasses import dataclass, replace
from math import lgamma, log

import pandas as pd
import pytest
from scipy import stats

from analytic.families.base import Family, parameter
from analytic.families.statistics import Sums
from twinbayes import InputError, compare, fit, hypotheses

DAYS = pd.DataFrame({"sky": ["sun", "sun", "rain"], "play": ["yes", "no", "no"], "n": [3, 1, 2]})


def test_a_family_may_define_predictive_itself():
    @dataclass(frozen=True, kw_only=True, eq=False)
    class Waiting(Family):
        shape: float = parameter("positive")
        rate: float = parameter("positive")

        def _summarise(self, seen):
            return Sums.of(len(seen), seen.values.sum())

        def _updated(self, sums):
            return replace(self, shape=self.shape + sums.totals[0], rate=self.rate + sums.totals[1])

        def log_normaliser(self):
            return lgamma(self.shape) - self.shape * log(self.rate)

        def marginals(self):
            return {"rate": stats.gamma(self.shape, scale=1 / self.rate)}

        def predictive(self):
            return stats.lomax(self.shape, scale=self.rate)

    (law,) = Waiting(shape=2, rate=1).update([3]).predictive_entries()
    assert law.mean() == pytest.approx(4 / (3 - 1))


def rules(table, **options):
    return hypotheses.validate(table, noise=0.1, density_only=True, **options).facts


def test_hypotheses_take_a_network_and_the_other_options_of_fit(tmp_path):
    network = tmp_path / "days.toml"
    network.write_text('target = "play"\n[nodes.play]\n[nodes.sky]\nparents = ["play"]\n')
    expected = rules(DAYS.drop(columns="n"), target="play")
    assert rules(DAYS, network=network) == expected
    assert rules(DAYS, target="play", ignore="n", structure="tan", method="counts") == expected


def test_a_weight_repeats_an_example():
    repeated = DAYS.loc[DAYS.index.repeat(DAYS["n"])].drop(columns="n")
    assert rules(DAYS, target="play", weight="n") == rules(repeated, target="play")
    with pytest.raises(InputError, match="a weight must be a whole number"):
        rules(DAYS.assign(n=0.5), target="play", weight="n")


def test_compare_takes_the_structure_of_fit_and_says_that_it_is_unused():
    compared = compare(DAYS, target="play", structure="tan", structures=["naive"], folds=2)
    assert [row["structure"] for row in compared.rows] == ["naive"]
    assert any("structure was not used" in note for note in compared.notes)


@pytest.mark.parametrize("name", ["BZh", "BZh9"])
def test_text_that_starts_as_bzip2_does_is_text(tmp_path, name):
    (tmp_path / "days.csv").write_text(f"{name},play\nsun,yes\nrain,no\n")
    assert fit(tmp_path / "days.csv", target="play").schema.features == [name]

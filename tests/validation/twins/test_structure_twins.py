from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from analytic import AveragedPosterior, Mixture
from analytic.networks.leaves import NumericPosterior, TextPosterior
from support import TENNIS, failed_kinds, mixed_table, naive, shared
from twinbayes import fit, validate
from twinbayes.networks.validate import check_model
from validation import Settings
from validation.result import judge
from validation.twins.networks.averages import aode_twin, averaged_twin, mixture_twin

STRUCTURES = ["independent", "averaged", "tan", "kdb:2", "aode", "augmented", "context"]
MIXED = {"target": "class", "counts": "visits", "text": "words"}
EXACT_ONLY = Settings(density_only=True)


@pytest.mark.parametrize("table", ["tennis", pytest.param("car", marks=pytest.mark.slow)])
@pytest.mark.parametrize("structure", STRUCTURES)
def test_each_structure_agrees_and_one_lost_row_is_caught(structure, table):
    frame = pd.read_csv(TENNIS if table == "tennis" else shared("tables/car.csv"), dtype="category")
    options = {"target": frame.columns[-1], "structure": structure}
    result = validate(frame, **options)
    result.assert_agrees()
    assert ("validated as given" in str(result)) == (
        structure not in ("independent", "averaged", "aode")
    )
    short = fit(frame[1:], **options)
    assert (
        check_model(short, short.network.code(frame.to_dict("records")), EXACT_ONLY).verdict
        == "disagree"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("titanic", {}),
        ("credit-g", {}),
        ("sms", {"text": "text"}),
        ("splice", {"structure": "averaged"}),
    ],
)
def test_real_tables_agree(name, options):
    result = validate(shared(f"tables/{name}.csv"), target="class", **options)
    result.assert_agrees()
    assert result.log_evidence_pymc == pytest.approx(result.log_evidence, abs=1e-6)
    assert ("pooled" in str(result)) == (name == "sms")


def test_features_that_lose_their_arcs_do_not_widen_the_class_intervals():
    every_combination = pd.MultiIndex.from_product([[*"abcdefgh"], [*"stuvwxyz"], ["no", "yes"]])
    frame = pd.concat([every_combination.to_frame(name=["u", "v", "class"])] * 20)
    result = validate(frame.reset_index(drop=True), target="class", structure="averaged")
    result.assert_agrees()
    assert "class intervals" in [check.name for check in result.checks]


def test_mixed_features_agree_with_rare_words_pooled(monkeypatch):
    monkeypatch.setattr("validation.twins.networks.twin.MOST_SAMPLED_WORDS", 3)
    result = validate(mixed_table(), **MIXED)
    result.assert_agrees()
    assert "the 2 rarest of 5 words were pooled" in str(result)
    assert {"mu_height", "rate_visits", "p_words"} <= set(result.trace.posterior)


@pytest.mark.slow
def test_mixed_features_in_the_readable_form():
    validate(mixed_table(), form="readable", sampler="pymc", **MIXED).assert_agrees()


def test_variables_that_share_a_graph_keep_their_own_priors_and_sizes(tmp_path):
    (tmp_path / "network.toml").write_text(
        """
        target = "PlayTennis"
        nodes.PlayTennis.probabilities = { No = 0.25, Yes = 0.75 }
        nodes.Wind.probabilities = { Strong = 0.125, Weak = 0.875 }
        nodes.Outlook.states = ["Overcast", "Rainy", "Sunny", "Fog"]
        nodes.Outlook.prior = { Overcast = 1, Rainy = 2, Sunny = 3, Fog = 4 }
        nodes.Temperature.parents = ["PlayTennis"]
        nodes.Humidity.parents = ["Outlook"]
        """
    )
    validate(TENNIS, network=tmp_path / "network.toml").assert_agrees()


@pytest.mark.parametrize("structure", ["naive", "averaged", "aode"])
def test_a_model_file_is_checked_from_its_counts(structure, tmp_path):
    frame = mixed_table().assign(n=np.arange(60) % 4, height=lambda f: f.height + 1e9)
    model = fit(frame, structure=structure, weight="n", text_predictive="plug-in", **MIXED)
    model.save(tmp_path / "m.json")
    result = validate(tmp_path / "m.json", density_only=True)
    result.assert_agrees()
    assert "the counting was not checked" in str(result)
    validate(frame, structure=structure, weight="n", density_only=True, **MIXED).assert_agrees()


def test_very_many_rows_are_summed_before_pymc_sees_them(monkeypatch):
    monkeypatch.setattr("models.networks.model._MOST_SEPARATE_ROWS", 10)
    result = validate(mixed_table(), density_only=True, **MIXED)
    assert result.log_evidence_pymc == pytest.approx(
        fit(mixed_table(), **MIXED).log_evidence, abs=1e-8
    )


@pytest.mark.parametrize(
    ("owner", "method", "wrong", "kind"),
    [
        (
            NumericPosterior,
            "log_predictive",
            lambda s, x: s.log_likelihood(s.estimate(), x),
            "predictive",
        ),
        (
            TextPosterior,
            "log_predictive",
            lambda s, x: s.log_likelihood(s.estimate(), x),
            "predictive",
        ),
        (
            NumericPosterior,
            "_rows",
            staticmethod(
                lambda own: np.array([(s.count, s.mean[0], s.scatter[0, 0] * 1.01) for s in own])
            ),
            "density",
        ),
    ],
)
def test_planted_errors_in_leaves(owner, method, wrong, kind, monkeypatch):
    monkeypatch.setattr(owner, method, wrong)
    assert failed_kinds(validate(mixed_table(), density_only=True, **MIXED)) == {kind}


def test_wrong_arc_posteriors_are_caught_exactly_and_by_sampling_the_mixture():
    class IgnoresTheArcPrior(AveragedPosterior):
        @property
        def _log_terms(self):
            return AveragedPosterior.of(self.with_arcs, 0.5)._log_terms

    network, rows = naive(TENNIS, "PlayTennis")
    wrong = IgnoresTheArcPrior.of(fit(TENNIS, target="PlayTennis").posterior, 0.3)
    assert (
        "arc posterior"
        in judge(averaged_twin("", network, rows, wrong, EXACT_ONLY), EXACT_ONLY).reason
    )
    assert judge(mixture_twin(network, rows, wrong, Settings()), Settings()).verdict == "disagree"


def test_unequal_weights_in_aode_are_caught():
    model = fit(TENNIS, target="PlayTennis", structure="aode")
    ensemble, summary = model.posterior, model.fit.summary
    members = ensemble.mixture.components
    wrong = replace(ensemble, mixture=Mixture.of(members, [2, 1, 1, 1]))
    twin = aode_twin(
        "", [m.network for m in members], [m.counts for m in members], wrong, summary, EXACT_ONLY
    )
    assert failed_kinds(judge(twin, EXACT_ONLY)) == {"predictive"}

"""What each figure draws. The model's posterior is Gamma(10, 3.5), by hand."""

import matplotlib as mpl
import numpy as np
import pymc as pm
import pytest
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path
from PIL import Image
from scipy import stats

from analytic.concepts import HypothesisSpace
from support import TENNIS
from twinbayes import InputError, validate, verify, verify_draws
from twinbayes.hypotheses import validate_space
from validation.core.ranks import Ranks
from validation.output.plotting import drawing, plots
from validation.output.plotting.style import Palette

RIGHT, WRONG = stats.gamma(10, scale=1 / 3.5), stats.gamma(9, scale=1 / 3.5)
DRAWS = RIGHT.rvs((4, 500), random_state=0)
COVARIANCE = np.array([[1.0, 1.2], [1.2, 4.0]])
SUNNY, RAINY = (f"P(Outlook={state} | PlayTennis=No)" for state in ("Sunny", "Rainy"))


def calls():
    with pm.Model() as model:
        pm.Poisson("calls", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
    return model


@pytest.fixture(scope="module")
def refuted():
    return verify(calls(), {"rate": WRONG}, density_only=True)


@pytest.fixture(scope="module")
def drawn():
    return verify_draws({"rate": DRAWS}, {"rate": RIGHT})


@pytest.fixture(scope="module")
def tennis():
    return validate(TENNIS, target="PlayTennis")


@pytest.fixture
def ax():
    return Figure().subplots()


def line(ax, label):
    (found,) = (each for each in ax.lines if each.get_label() == label)
    return found.get_xydata().T


def assert_follows(ax, label, law):
    x, heights = line(ax, label)
    assert heights == pytest.approx(law.pdf(x), abs=1e-9)
    assert np.ptp(law.cdf(x)) > 0.75


def test_the_prior_stands_beside_the_posterior(refuted, ax):
    refuted.plot_prior(ax=ax)
    assert_follows(ax, "prior", stats.gamma(2, scale=2))
    assert_follows(ax, "posterior, exact", RIGHT)
    assert_follows(ax, "posterior, claimed", WRONG)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("rate", "density")
    assert len({each.get_linestyle() for each in ax.lines}) == 3


def test_a_wrong_claim_is_drawn_with_the_right_density(refuted, ax):
    refuted.plot_claim(ax=ax)
    assert_follows(ax, "exact", RIGHT)
    assert_follows(ax, "claimed", WRONG)


def test_a_right_claim_is_drawn_once_and_never_called_exact(ax):
    verify(calls(), {"rate": RIGHT}, density_only=True).plot_claim(ax=ax)
    assert [each.get_label() for each in ax.lines] == ["claimed"]


def test_residuals_pass_what_rounding_allows_only_if_the_claim_is_wrong(refuted, tennis, ax):
    refuted.plot_residuals(ax=ax)
    assert (
        np.median(line(ax, "beyond")[1]) > 1e-2 > 1e-6 > np.median(line(ax, "rounding allows")[1])
    )
    right = tennis.plot_residuals(ax=Figure().subplots())
    assert {each.get_label() for each in right.lines} == {"rounding allows", "within"}
    assert np.all(line(right, "within")[1] <= line(right, "rounding allows")[1])


def test_the_predictive_lies_over_the_data(refuted, ax):
    refuted.plot_data(ax=ax)
    shares = {
        round(bar.get_center()[0]): bar.get_height() for bar in ax.patches if bar.get_height()
    }
    assert shares == pytest.approx({0: 1 / 3, 3: 1 / 3, 5: 1 / 3})
    x, heights = line(ax, "predictive, simulated")
    # 9,000 simulated counts, three to a draw, leave an sd of at most 0.005.
    assert heights == pytest.approx(stats.nbinom.pmf(x, 10, 3.5 / 4.5), abs=0.02)
    assert ax.get_xlabel() == "calls"


def test_a_continuous_predictive_is_a_density(ax):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=[1.0, 2.0, 3.0])
    verify(model, {"mu": stats.norm(1.5, 0.5)}, density_only=True).plot_data(ax=ax)
    x, heights = line(ax, "predictive, simulated")
    assert heights == pytest.approx(stats.norm.pdf(x, 1.5, 1.25**0.5), abs=0.03)


def test_a_forest_has_exact_and_sampled_intervals(tennis, ax):
    tennis.plot_forest([SUNNY, RAINY], ax=ax)
    # The five days without tennis were sunny three times and rainy twice.
    laws = stats.beta([4, 3], [4, 5])
    exact, sampled = (np.array(each.get_segments())[..., 0].T for each in ax.collections)
    assert line(ax, "exact")[0] == pytest.approx([4 / 8, 3 / 8])
    assert exact == pytest.approx(np.array(laws.interval(0.95)))
    assert sampled == pytest.approx(exact, abs=0.03)
    assert not np.allclose(sampled, exact)
    names = [text.get_text().replace("\n", " ") for text in ax.get_yticklabels()]
    assert names == [SUNNY, RAINY]


def test_a_forest_of_very_many_marks_the_wrong_one(ax):
    draws = np.random.default_rng(0).normal(size=(4, 300, 40))
    draws[..., 6] += 1
    verify_draws({"x": draws}, {"x": stats.norm(np.zeros(40))}).plot_forest(ax=ax)
    assert line(ax, "2 MCSE")[1] == pytest.approx(draws.mean(axis=(0, 1)))
    assert line(ax, "disagrees")[0].tolist() == [7]


def shares_inside(ax, points):
    (contours,) = ax.collections
    outlines = [Path(level.vertices) for level in contours.get_paths()]
    return [outline.contains_points(points).mean() for outline in outlines]


def test_a_pairs_contours_hold_their_shares_of_the_exact_posterior(tennis, ax):
    tennis.plot_pair(SUNNY, RAINY, ax=ax)
    exact = np.random.default_rng(0).dirichlet([4, 3, 1], 20_000)[:, :2]
    # With a third weight of 1, the density is highest along the edge x + y = 1.
    assert shares_inside(ax, exact) == pytest.approx([0.95, 0.8, 0.5], abs=0.03)
    assert ax.lines[0].get_xydata().mean(axis=0) == pytest.approx([4 / 8, 3 / 8], abs=0.02)
    assert (ax.get_xlabel(), ax.get_ylabel().replace("\n", " ")) == (SUNNY, RAINY)


@pytest.mark.slow
def test_a_pair_of_a_users_model_shows_the_correlation(ax):
    with pm.Model() as model:
        pm.MvNormal("beta", [1, -2], COVARIANCE)
    verify(model).plot_pair("beta[0]", "beta[1]", ax=ax)
    exact = np.random.default_rng(0).multivariate_normal([1, -2], COVARIANCE, 20_000)
    assert shares_inside(ax, exact) == pytest.approx([0.95, 0.8, 0.5], abs=0.015)


def test_a_pair_shows_the_correlation_that_given_draws_have_lost(ax):
    with pm.Model() as model:
        pm.Normal("b", 0.8 * pm.Normal("a"), 0.6)
    a, b = np.random.default_rng(0).normal(size=(2, 4, 5000))
    verify_draws({"a": a, "b": b}, model=model).plot_pair("a", "b", ax=ax)
    exact = np.c_[a.ravel(), (0.8 * a + 0.6 * b).ravel()]
    assert shares_inside(ax, exact) == pytest.approx([0.95, 0.8, 0.5], abs=0.015)


def test_chains_differ_in_grey_and_by_markers_that_no_chain_hides(drawn, ax):
    drawn.plot_trace(ax=ax)
    chains, markers = ax.lines[:4], ax.lines[4:]
    assert np.array([each.get_ydata() for each in chains]) == pytest.approx(DRAWS)
    greys = [np.dot(to_rgb(each.get_color()), [0.299, 0.587, 0.114]) for each in chains]
    assert np.diff(np.sort(greys)).min() > 0.1
    assert len({each.get_marker() for each in markers}) == 4
    for chain, marks in zip(DRAWS, markers, strict=True):
        assert marks.get_ydata() == pytest.approx(chain[marks.get_xdata()])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("draw", "rate")


def test_the_density_is_a_histogram_under_the_claim(drawn, ax):
    drawn.plot_density(ax=ax)
    heights, edges, _ = ax.patches[0].get_data()
    assert heights * np.diff(edges) * DRAWS.size == pytest.approx(np.histogram(DRAWS, edges)[0])
    assert_follows(ax, "claimed", RIGHT)


def test_each_angle_is_drawn_around_its_own_direction(ax):
    directions = np.array([0.0, 3.0])
    angles = np.random.default_rng(0).vonmises(directions, 20, (4, 300, 2))
    verify_draws({"a": angles}, {"a": stats.vonmises(20, directions)}).plot_trace("a[1]", ax=ax)
    assert ax.lines[0].get_ydata() == pytest.approx(angles[0, :, 1] % (2 * np.pi))


def test_ranks_show_a_chain_that_stands_apart(ax):
    apart = DRAWS + np.array([0, 0, 0, 100])[:, None]
    verify_draws({"rate": apart}, {"rate": RIGHT}).plot_rank(ax=ax)
    filled = [patch.get_data().values > chain for chain, patch in enumerate(ax.patches)]
    assert [np.flatnonzero(bins).tolist() for bins in filled] == [[*range(15)]] * 3 + [
        [*range(15, 20)]
    ]


def test_the_ecdf_is_the_sampled_cdf_minus_the_claimed(ax):
    verify_draws({"rate": DRAWS}, {"rate": WRONG}).plot_ecdf(ax=ax)
    levels, difference = line(ax, "sampled - claimed")
    below = (DRAWS.ravel() <= WRONG.ppf(levels)[:, None]).mean(axis=1)
    assert difference == pytest.approx(below - levels)
    assert ax.get_xlabel() == "claimed CDF of rate"


def test_the_ecdf_of_one_cell_of_a_table(tennis, ax):
    draws = np.ravel([each.get_ydata() for each in tennis.plot_trace(RAINY, ax=ax).lines[:4]])
    levels, difference = line(tennis.plot_ecdf(RAINY, ax=Figure().subplots()), "sampled - exact")
    below = (draws <= stats.beta.ppf(levels, 3, 5)[:, None]).mean(axis=1)
    assert difference == pytest.approx(below - levels)


def test_predictive_probabilities_lie_on_the_diagonal(tennis, ax):
    tennis.plot_predictive(ax=ax)
    x, y = np.concatenate([bars.lines[0].get_xydata() for bars in ax.containers]).T
    assert sorted(x) == sorted(
        c.exact for c in tennis.checks if c.kind == "predictive" and c.probability
    )
    assert y == pytest.approx(x, abs=0.03)


def test_the_network_has_each_node_and_arc(tennis, ax):
    drawing.network(ax, tennis.graph)
    features = {"Outlook", "Temperature", "Humidity", "Wind"}
    assert {text.get_text() for text in ax.texts} == {"PlayTennis", *features}
    assert sum(isinstance(each, FancyArrowPatch) for each in ax.patches) == 4


def test_calibration_is_the_ranks_ecdf_minus_the_uniform(ax):
    ranks = Ranks("mu", np.array([0.105, 0.205, 0.305, 0.405]), "rank of the truth")
    plots.calibration(ax, ranks, Palette.of(["navy"]))
    assert line(ax, "4 simulations")[1][[10, 25, 50]] == pytest.approx([-0.1, 0.25, 0.5])
    assert (ax.lines[0].get_color(), ax.get_xlabel()) == ("navy", "mu: rank of the truth")


def test_a_plot_that_the_result_lacks_is_refused_with_the_cause(refuted, drawn):
    with pytest.raises(InputError, match="nothing was sampled"):
        refuted.plot_trace()
    with pytest.raises(InputError, match="no density check"):
        drawn.plot_residuals()


def test_the_users_style_and_colours_prevail(drawn):
    def colours(**options):
        lines = drawn.plot_trace(ax=Figure().subplots(), **options).lines[:4]
        return [to_hex(each.get_color()) for each in lines]

    with mpl.rc_context({"axes.prop_cycle": mpl.cycler(color=["#111111", "#222222"])}):
        assert colours() == ["#111111", "#222222"] * 2
        assert colours(colours=["red", "blue"]) == ["#ff0000", "#0000ff"] * 2
    with pytest.raises(InputError, match="'rde' is no colour"):
        colours(colours=["rde"])


def test_files_take_their_parameters_name_and_the_users_size_and_style(refuted, tmp_path):
    with mpl.rc_context({"savefig.dpi": 50, "figure.facecolor": "yellow"}):
        paths = refuted.write_plots(tmp_path, parameters="rate", size=(3, 2), named=True)
    stems = ["prior-rate", "claim-rate", "forest", "data", "residuals"]
    assert [path.stem for path in paths] == stems
    with Image.open(paths[0]) as image:
        assert (image.size, image.getpixel((0, 0))[:3]) == ((150, 100), (255, 255, 0))


def test_names_that_differ_in_signs_or_case_get_files_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setattr("validation.output.plotting.figures.save", lambda *_: None)
    names = ["../a", "A", "a%"]
    result = verify_draws(dict.fromkeys(names, DRAWS), dict.fromkeys(names, RIGHT))
    paths = result.write_plots(tmp_path, named=True)
    assert {path.parent for path in paths} == {tmp_path}
    assert len({path.name.lower() for path in paths}) == 4 * len(names) + 1


@pytest.mark.slow
def test_draws_that_are_tested_twice_say_against_what():
    result = verify_draws({"rate": DRAWS}, {"rate": WRONG}, model=calls())
    for name, side, law in (("rate", "exact", RIGHT), ("rate, as claimed", "claimed", WRONG)):
        levels, gaps = line(result.plot_ecdf(name, ax=Figure().subplots()), f"sampled - {side}")
        assert gaps[50] == pytest.approx(np.mean(law.ppf(levels[50]) >= DRAWS) - 0.5)


@pytest.mark.slow
def test_a_right_claim_is_not_drawn_as_wrong_because_the_draws_are(ax):
    result = verify_draws({"rate": 1.3 * DRAWS}, {"rate": RIGHT}, model=calls())
    (curve,) = result.plot_claim(ax=ax).lines
    assert (result.verdict, curve.get_linestyle()) == ("disagree", "-")


def test_a_forest_in_sds_keeps_a_parameter_that_cannot_vary(ax):
    space = HypothesisSpace.of({f"above {t}": lambda x, t=t: x > t for t in range(4)})
    validate_space(space, [1], [False], density_only=True).plot_forest(ax=ax)
    assert "in sds" in ax.get_xlabel()
    assert np.isfinite(line(ax, "exact")).all()
    assert "indicator of above 0" in [each.get_text() for each in ax.get_yticklabels()]

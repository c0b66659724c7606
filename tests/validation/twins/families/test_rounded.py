import numpy as np
import pytest
from scipy import stats

from analytic.families import FamilyMixture, GammaPoisson
from twinbayes import conjugate

slow = pytest.mark.slow
GAMMA = ("gamma-poisson", "--data", "3,0,5", "--prior", "shape=2,rate=0.3333333333")
# The odds of the components are (23 * 24 * 25 * 26) / (13 * 14 * 15 * 16).
MIXTURE = (
    *("beta-binomial", "--data", "3", "--known", "trials=10"),
    *("--prior", "alpha=10,beta=20,weight=1", "--prior", "alpha=20,beta=10,weight=1"),
    *("--claim", "weight=0.891", "--claim", "weight=0.109"),
)
ROWS = (
    *("normal-inverse-wishart-mvnormal", "--data", "1,2;0,1;1,-3"),
    *("--prior", "mean=0,kappa=3,df=4,scale=1", "--claim", "mean=[0.333,0]"),
)


@pytest.mark.parametrize(
    ("arguments", "code", "told"),
    [
        ((*GAMMA, "--claim", "rate=3.33", "--digits", 3), 0, "rounded to 3 digits"),
        ((*GAMMA, "--claim", "rate=3.33"), 1, "right to 3 digits"),
        pytest.param(
            (*GAMMA, "--claim", "shape=9,rate=3.33", "--digits", 3), 1, "not 9", marks=slow
        ),
        pytest.param((*MIXTURE, "--digits", 3), 0, "rounded to 3 digits", marks=slow),
        pytest.param((*MIXTURE, "--digits", 5), 1, "digits, not 5", marks=slow),
        pytest.param((*ROWS, "--digits", 3), 0, "rounded to 3 digits", marks=slow),
    ],
)
def test_the_command_takes_digits(cli, arguments, code, told):
    finished = cli("conjugate", *arguments, "--density-only")
    assert (finished.code, told in finished.out) == (code, True), finished


@slow
@pytest.mark.parametrize(("shape", "verdict"), [(10, "agree"), (9, "disagree")])
def test_a_scipy_claim_may_be_rounded(shape, verdict):
    prior, claim = GammaPoisson(shape=2, rate=0.5), stats.gamma(shape, scale=0.286)
    assert conjugate(prior, [3, 0, 5], claim=claim, digits=3, density_only=True).verdict == verdict


@slow
def test_too_few_digits_for_large_counts_are_told():
    data, prior = np.full(10, 1_234_567), GammaPoisson(shape=2, rate=0.5)
    result = conjugate(prior, data, claim={"shape": 1.23e7}, digits=3, density_only=True)
    assert (result.verdict, "moves it by 13 sd" in result.reason) == ("agree", True)


@slow
def test_a_suite_entry_takes_digits(cli, tmp_path):
    (tmp_path / "s.toml").write_text(
        '[[check]]\nfamily = "gamma-poisson"\ndata = [3, 0, 5]\nprior = {shape = 2, rate = 0.504}\n'
        "claim = {rate = 3.5}\ndigits = 3\n"
    )
    assert cli("check", "s.toml", "--density-only").code == 0


def test_too_few_digits_for_a_mixture_are_told():
    prior = FamilyMixture.of([GammaPoisson(shape=2, rate=1), GammaPoisson(shape=3, rate=1)])
    claim = [{"shape": 1.23e6}, {"shape": 1.23e6}]
    result = conjugate(prior, [1_234_567], claim=claim, digits=3, density_only=True)
    assert (result.verdict, "moves it by 4.1 sd" in result.reason) == ("agree", True)


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ([{"shape": 6, "rate": 2, "weight": 5 / 9}, {"shape": 5, "weight": 4 / 9}], "agree"),
        pytest.param([{"shape": 6}, {"shape": 5}], "agree", marks=slow),
        pytest.param([{"shape": 6, "weight": 4 / 9}, {"shape": 5}], "disagree", marks=slow),
        pytest.param([{"weight": 5 / 9}, {"weight": 4 / 9}], "disagree", marks=slow),
        pytest.param([{"shape": 6}, {"shape": 6}], "disagree", marks=slow),
    ],
)
def test_a_mixture_may_be_claimed_in_any_order(claim, verdict):
    """The evidences of a count of 3 are 4/32 and 10/64."""
    prior = FamilyMixture.of([GammaPoisson(shape=2, rate=1), GammaPoisson(shape=3, rate=1)])
    assert conjugate(prior, [3], claim=claim, density_only=True).verdict == verdict

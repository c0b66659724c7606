"""The same check as a pytest test: pytest examples/suite"""

from derivations import defect_rate

from twinbayes import verify


def test_the_posterior_of_the_defect_rate() -> None:
    verify(*defect_rate()).assert_agrees()

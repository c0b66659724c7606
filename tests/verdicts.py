"""The density check of one claim, over several seeds."""

from twinbayes import verify
from validation.targets.pymc.target import PyMCTarget

SEEDS = range(4)


def results(model, claims=None, log_density=None):
    target = PyMCTarget(model)
    return [
        verify(target, claims or {}, log_density=log_density, density_only=True, seed=seed)
        for seed in SEEDS
    ]


def assert_always(verdict, model, claims=None, log_density=None, says=""):
    for result in results(model, claims, log_density):
        assert (result.verdict, says in result.reason) == (verdict, True), result.reason

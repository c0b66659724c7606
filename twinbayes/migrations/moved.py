"""Where the classes in older pickles live now: of models from d8fe99e, and of results."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each module that such a pickle may name, and the modules that now hold its names.
MOVED = {
    "analytic.averaged": ["analytic.networks.averaged"],
    "analytic.classifier": ["analytic.networks.classifier"],
    "analytic.inference": ["analytic.networks.tables"],
    "analytic.leaves": ["analytic.networks.leaves"],
    "analytic.markov.learning": ["analytic.markov.posterior", "analytic.markov.em"],
    "analytic.mixture": ["analytic.numerics.mixture", "analytic.networks.model_average"],
    "analytic.posterior": ["analytic.networks.posterior"],
    "analytic.probability": ["analytic.numerics.probability"],
    "analytic.uncertainty": ["analytic.numerics.intervals"],
    "twinbayes.answers": [],
    "twinbayes.answers.describing": ["twinbayes.networks.answers.describe"],
    "twinbayes.answers.explaining": ["twinbayes.networks.answers.explain"],
    "twinbayes.comparing": ["twinbayes.networks.compare"],
    "twinbayes.estimator": ["twinbayes.networks.estimator"],
    "twinbayes.learning": ["twinbayes.networks.record"],
    "twinbayes.model": ["twinbayes.networks.model"],
    "twinbayes.networks.tally": ["twinbayes.networks.record"],
    "twinbayes.schema": ["twinbayes.tables.schema"],
    "twinbayes.suite.running": ["twinbayes.suite.check"],
    "twinbayes.tally": ["twinbayes.networks.record"],
    "validation.laws": [],
    "validation.laws.betas": ["validation.mcmc.betas"],
    "validation.laws.shown": [],
    "validation.laws.shown.curves": ["twinbayes.migrations.results"],
}
_OLD_NAMES = {"StructureComparison": "Comparison"}


class MovedModules(MetaPathFinder, Loader):
    """Lets `pickle` import a module under the name that it had."""

    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(fullname, self, is_package=True) if fullname in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        for home in MOVED[module.__name__]:
            names = vars(import_module(home))
            vars(module).update({_OLD_NAMES.get(n, n): names[n] for n in names if n[0] != "_"})


def install() -> None:
    sys.meta_path.append(MovedModules())

"""Where the classes in pickles from d8fe99e live now. Later pickles hold a model file instead."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each module that such a pickle may name, and the modules that now hold its names.
MOVED = {
    "analytic.averaged": ["analytic.networks.averaged"],
    "analytic.inference": ["analytic.networks.tables"],
    "analytic.leaves": ["analytic.networks.leaves"],
    "analytic.mixture": ["analytic.numerics.mixture", "analytic.networks.model_average"],
    "analytic.posterior": ["analytic.networks.posterior"],
    "twinbayes.estimator": ["twinbayes.networks.estimator"],
    "twinbayes.learning": ["twinbayes.networks.record"],
    "twinbayes.model": ["twinbayes.networks.model"],
    "twinbayes.schema": ["twinbayes.tables.schema"],
    "twinbayes.tally": ["twinbayes.networks.tally"],
}


class MovedModules(MetaPathFinder, Loader):
    """Lets `pickle` import a module under the name that it had."""

    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        for home in MOVED[module.__name__]:
            names = vars(import_module(home))
            vars(module).update({name: names[name] for name in names if not name.startswith("_")})


def install() -> None:
    sys.meta_path.append(MovedModules())

"""The types that all packages share, and a way to name SciPy without loading it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.stats._multivariate import multi_rv_frozen
    from scipy.stats.distributions import rv_frozen

type Array = NDArray[Any]
#: A SciPy distribution with its parameters given, such as ``stats.beta(2, 3)``.
type Frozen = rv_frozen | multi_rv_frozen


class Deferred:
    """A module that is imported when first used. Unlike a lazy loader, it is thread-safe."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(import_module(self._name), attribute)
        setattr(self, attribute, value)
        return value


sparse = Deferred("scipy.sparse")

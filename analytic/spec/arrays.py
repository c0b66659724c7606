"""The types that all packages share."""

from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.stats._multivariate import multi_rv_frozen
    from scipy.stats.distributions import rv_frozen

type Array = NDArray[Any]
#: A SciPy distribution with its parameters given, such as ``stats.beta(2, 3)``.
type Frozen = rv_frozen | multi_rv_frozen

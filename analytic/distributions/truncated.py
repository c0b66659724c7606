"""A `Parametric` distribution that SciPy lacks, such as a truncated one, in SciPy's interface.

SciPy's own ``truncate`` loses the mass of an interval that is 40 sd out.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from analytic.spec import Array


class Truncated(stats.rv_continuous):  # type: ignore[misc]
    """`kind` takes the parameters and the bounds, which are the last two of SciPy's shapes."""

    def __init__(self, kind: Callable[..., Any], **options: object) -> None:
        self._kind = kind
        super().__init__(**options)

    def _updated_ctor_param(self) -> dict[str, object]:
        return {**super()._updated_ctor_param(), "kind": self._kind}

    def _of(self, shapes: tuple[Array, ...]) -> Any:
        return self._kind(shapes[:-2], *shapes[-2:])

    def _argcheck(self, *shapes: Array) -> Array:
        return shapes[-2] < shapes[-1]

    def _get_support(self, *shapes: Array) -> tuple[Array, ...]:
        return shapes[-2:]

    def _logpdf(self, x: Array, *shapes: Array) -> Array:
        return self._of(shapes).logpdf(x)

    def _pdf(self, x: Array, *shapes: Array) -> Array:
        return self._of(shapes).pdf(x)

    def _cdf(self, x: Array, *shapes: Array) -> Array:
        return self._of(shapes).cdf(x)

    def _ppf(self, q: Array, *shapes: Array) -> Array:
        return self._of(shapes).ppf(q)

    @np.errstate(all="ignore")
    def _stats(self, *shapes: Array) -> tuple[Array | None, ...]:
        return *self._of(shapes).moments(), None, None

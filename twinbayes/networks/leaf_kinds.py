"""An object for each kind of column that is not a node: how it gets its prior from the data."""

from abc import ABC, abstractmethod
from dataclasses import replace
from types import EllipsisType

import numpy as np

from analytic.spec import Array, InputError, Leaf, Rows
from twinbayes.networks.options import ModelOptions
from twinbayes.tables.schema import Variable
from twinbayes.tables.survey import ColumnSurvey

# Worth a tenth of an observation about a class's mean, and two about its variance.
_KAPPA, _SHAPE = 0.1, 1.0
# Worth one event in a hundredth of a case.
_COUNT_PRIOR = (1.0, 0.01)
# A variance below this share of the squared mean is rounding error in a constant column.
_CONSTANT = 1e-24

type Selection = EllipsisType | tuple[slice, Array]


class LeafKind(ABC):
    is_ordered = True

    @abstractmethod
    def leaf(self, variable: Variable, survey: ColumnSurvey, options: ModelOptions) -> Leaf: ...

    def for_fold(self, leaf: Leaf, train: Rows, options: ModelOptions) -> tuple[Leaf, Selection]:
        """Return the leaf that `train` alone would give, and the part of a column that it reads."""
        return leaf, ...


class _Numeric(LeafKind):
    def leaf(self, variable: Variable, survey: ColumnSurvey, options: ModelOptions) -> Leaf:
        name, moments = variable.name, survey.weighted
        if name in options.numeric_prior:
            given = options.numeric_prior[name]
            if len(given) != 2 or not 0 < given[1] < np.inf or not np.isfinite(given[0]):
                raise InputError(f"the prior of {name!r} needs a mean and a positive sd")
            return Leaf(name, "numeric", self._prior(given[0], given[1] ** 2))
        if not np.isfinite(moments.scatter[0, 0]):
            raise InputError(f"{name!r} has numbers too large to square")
        variance = moments.scatter[0, 0] / (moments.count or 1)
        return Leaf(name, "numeric", self._prior(moments.mean[0], variance))

    def for_fold(self, leaf: Leaf, train: Rows, options: ModelOptions) -> tuple[Leaf, Selection]:
        if leaf.name in options.numeric_prior:
            return leaf, ...
        seen = train.shows(leaf.name)
        values = train.columns[leaf.name][seen]
        weights = None if train.weights is None else train.weights[seen]
        mean = float(np.average(values, weights=weights))
        variance = float(np.average((values - mean) ** 2, weights=weights))
        return replace(leaf, prior=self._prior(mean, variance)), ...

    def _prior(self, mean: float, variance: float) -> tuple[float, ...]:
        """Return a weak prior on the column's own scale, so that its units do not matter."""
        if not variance > _CONSTANT * mean**2:
            variance = mean**2 or 1.0
        return float(mean), _KAPPA, _SHAPE, float(_SHAPE * variance)


class _Counts(LeafKind):
    def leaf(self, variable: Variable, survey: ColumnSurvey, options: ModelOptions) -> Leaf:
        return Leaf(variable.name, "counts", _COUNT_PRIOR)


class _Words(LeafKind):
    is_ordered = False

    def leaf(self, variable: Variable, survey: ColumnSurvey, options: ModelOptions) -> Leaf:
        plug_in = options.text_predictive == "plug-in"
        return Leaf(variable.name, "text", words=variable.levels, plug_in=plug_in)

    def for_fold(self, leaf: Leaf, train: Rows, options: ModelOptions) -> tuple[Leaf, Selection]:
        used = np.unique(train.columns[leaf.name].indices)
        return replace(leaf, words=tuple(leaf.words[word] for word in used)), (slice(None), used)


LEAF_KINDS: dict[str, LeafKind] = {"numeric": _Numeric(), "counts": _Counts(), "text": _Words()}

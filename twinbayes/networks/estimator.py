"""The scikit-learn classifier."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from analytic.networks.classifier import class_probabilities
from analytic.numerics.logspace import log_sum
from analytic.spec import Array, InputError
from twinbayes.networks import fit as fitting
from twinbayes.networks.answers.predict import Predictor
from twinbayes.networks.model import Model
from twinbayes.networks.options import KIND_OPTIONS, ModelOptions
from twinbayes.tables.cells import label_of
from twinbayes.tables.columns import Chunk, Column
from twinbayes.tables.dataset import Dataset
from twinbayes.tables.frames import column_of, columns_of
from twinbayes.tables.opening import MemoryPart


class NaiveBayes(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A fully Bayesian network classifier for tables with strings, numbers and gaps.

    The parameters are the model options of the command line. Columns are named by name, or by
    position. In `y`, None or NaN marks a row without a label.

    Attributes
    ----------
    classes_
        The classes, in the order of `predict_proba`'s columns.
    model_
        The fitted `twinbayes.Model`, with intervals, explanations, notes and `validate`.
    """

    def __init__(
        self,
        structure: str = "naive",
        prior: str | None = "k2",
        *,
        categorical: Any = None,
        numeric: Any = None,
        counts: Any = None,
        text: Any = None,
        ignore: Any = None,
        bins: int | None = None,
        numeric_prior: Any = None,
        text_predictive: str = "exact",
        network: Any = None,
        arc_prior: Any = None,
        root: Any = None,
        max_parents: int | None = None,
        method: str = "auto",
        seed: int = 1,
    ) -> None:
        self.structure = structure
        self.prior = prior
        self.categorical = categorical
        self.numeric = numeric
        self.counts = counts
        self.text = text
        self.ignore = ignore
        self.bins = bins
        self.numeric_prior = numeric_prior
        self.text_predictive = text_predictive
        self.network = network
        self.arc_prior = arc_prior
        self.root = root
        self.max_parents = max_parents
        self.method = method
        self.seed = seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model afresh."""
        return self._learn(X, y, None, sample_weight, first=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. The first call settles column kinds and structure; classes may come later."""
        return self._learn(X, y, classes, sample_weight, first=not hasattr(self, "model_"))

    def predict_joint_log_proba(self, X: Any) -> Array:
        """Return the predictive log P(class, features)."""
        check_is_fitted(self, "model_")
        predictor = Predictor(self.model_)
        joint = predictor.log_joint(self._chunk(X, first=False))
        predictor.warn()
        order = self.model_.schema.variable(self.model_.schema.target).find(
            map(label_of, self.classes_), None
        )
        return joint if order == list(range(joint.shape[1])) else joint[:, order]

    def predict_proba(self, X: Any) -> Array:
        return class_probabilities(self.predict_joint_log_proba(X))

    def predict_log_proba(self, X: Any) -> Array:
        joint = self.predict_joint_log_proba(X)
        return np.asarray(joint - log_sum(joint)[:, None])

    def predict(self, X: Any) -> Array:
        joint = self.predict_joint_log_proba(X)
        if not np.isfinite(joint).all():
            class_probabilities(joint)
        return np.asarray(self.classes_[joint.argmax(axis=1)])

    def _chunk(self, X: Any, *, first: bool) -> Chunk:
        if not isinstance(X, pd.DataFrame):
            # NumPy would turn the numbers and gaps in a list with strings into strings.
            mixed = isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U"
            X = check_array(
                np.array(X, dtype=object) if mixed else X, dtype=None, ensure_all_finite=False
            )
        validate_data(self, X, reset=first, skip_check_array=True)
        if first:
            self._names = [*map(str, getattr(X, "columns", (f"x{k}" for k in range(X.shape[1]))))]
        elif isinstance(X, pd.DataFrame) and sorted(own := [*map(str, X.columns)]) == sorted(
            self._names
        ):
            # scikit-learn compares only names that are strings.
            return columns_of(X, own)
        return columns_of(X, self._names)

    def _learn(self, X: Any, y: Any, classes: Any, sample_weight: Any, *, first: bool) -> Self:
        if y is None:
            raise ValueError("NaiveBayes requires y to be passed, but the target y is None")
        chunk = self._chunk(X, first=first)
        given = np.array(y, dtype=object) if isinstance(y, list | tuple) else y
        labels = y if isinstance(y, pd.Series) else column_or_1d(given, warn=True)
        check_consistent_length(np.empty((chunk.size, 0)), labels)
        codes, distinct = pd.factorize(labels)
        if (codes < 0).any() or given is not y:
            # Gaps, or a list, have hidden the labels' own type.
            distinct = np.array(np.asarray(distinct).tolist())
        known = [
            np.asarray(distinct),
            *([] if first else [self.classes_]),
            *([] if classes is None else [classes]),
        ]
        if isinstance(labels.dtype, pd.CategoricalDtype):
            known.append(np.asarray(labels.dtype.categories))
        check_classification_targets(np.repeat(known[0], 3))
        every = np.unique(np.concatenate(known))
        position = np.append(np.searchsorted(every, known[0]), -1).astype(
            np.min_scalar_type(-len(every) - 1)
        )
        target = (
            self._spare(str(getattr(y, "name", None) or "class"))
            if first
            else self.model_.schema.target
        )
        column = Column(position[codes], [*map(label_of, every)], literal=True, declared=True)
        columns, weight = {**chunk.columns, target: column}, None
        if sample_weight is not None:
            weight = self._spare("sample weight")
            columns[weight] = column_of(_weights(sample_weight, chunk.size))
        data = Dataset([MemoryPart(replace(chunk, columns=columns))])
        if first:
            model = fitting.fit_dataset(data, self._options(target, weight), screen=False)
        else:
            weighted = replace(self.model_, schema=replace(self.model_.schema, weight=weight))
            model = fitting.update_dataset(weighted, data, screen=False)
        for note in (note for note in model.notes if note.startswith("left out")):
            warnings.warn(note, stacklevel=3)
        self.model_: Model = replace(model, schema=replace(model.schema, weight=None))
        self.classes_: Array = every
        return self

    def _spare(self, name: str) -> str:
        while name in self._names:
            name += "_"
        return name

    def _options(self, target: str, weight: str | None) -> ModelOptions:
        given = self.get_params() | {"target": target, "weight": weight}
        for key in (key for key in (*KIND_OPTIONS, "root") if given[key] is not None):
            chosen = np.atleast_1d(np.array(given[key], dtype=object))
            is_mask = len(chosen) and all(isinstance(flag, bool | np.bool_) for flag in chosen)
            names = [*map(self._name, np.flatnonzero(chosen) if is_mask else chosen)]
            given[key] = names[0] if key == "root" else names
        options = ModelOptions.of(given)
        # A grid over structures may set options that only some of them read.
        return fitting.resolved(
            ModelOptions.of({k: v for k, v in given.items() if k not in options.unused()})
        )

    def _name(self, column: Any) -> str:
        by_position = isinstance(column, int | np.integer) and -len(self._names) <= column < len(
            self._names
        )
        return (
            self._names[column] if by_position and str(column) not in self._names else str(column)
        )


def _weights(given: Any, size: int) -> Array:
    weights = np.asarray(given, dtype=float)
    if weights.shape not in ((), (size,)):
        raise InputError(f"sample_weight has shape {weights.shape}, not ({size},)")
    return np.broadcast_to(weights, size).copy()

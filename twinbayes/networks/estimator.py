"""The scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from analytic.networks.classifier import class_probabilities
from analytic.networks.structures import DEFAULT
from analytic.numerics.logspace import log_sum
from analytic.spec import Array, InputError
from twinbayes._public import public, warn
from twinbayes.arguments import FilePath
from twinbayes.networks.answers.predict import Predictor
from twinbayes.networks.design import LEFT_OUT
from twinbayes.networks.fit import fit_table
from twinbayes.networks.model import Model
from twinbayes.networks.options import KIND_OPTIONS, ModelOptions
from twinbayes.networks.record import keeping_rows
from twinbayes.networks.update import update_model
from twinbayes.tables.cells import label_of
from twinbayes.tables.columns import Chunk, Column, ReadOptions
from twinbayes.tables.frames import column_of, columns_of
from twinbayes.tables.schema import listed

type Features = pd.DataFrame | ArrayLike
type Labels = pd.Series | ArrayLike
# By name, by position, or as a mask.
type Columns = str | int | Sequence[str | int] | Array | None

# scikit-learn warns of a regression target if most labels differ, as the distinct ones all do.
_LABEL_REPEATS = 3


@dataclass(eq=False, repr=False)
class NaiveBayes(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A fully Bayesian network classifier for tables with strings, numbers and gaps.

    The parameters are the model options of the command line. Columns are named by name, or by
    position. In `y`, None or NaN marks a row without a label.

    Attributes
    ----------
    classes_
        The classes that occur in `y`, in the order of `predict_proba`'s columns.
    model_
        The fitted `twinbayes.Model`, with intervals, explanations, notes and `validate`.

    Examples
    --------
    >>> from twinbayes import NaiveBayes
    >>> NaiveBayes(prior="jeffreys").fit([["sun"], ["rain"]], ["yes", "no"]).model_
    <Model: naive network for class, 2 rows, 1 features, prior jeffreys>
    """

    # The path under which pickles name the class, wherever this file may move.
    __module__ = "twinbayes"

    structure: str = DEFAULT
    prior: str | None = "k2"
    _: KW_ONLY
    categorical: Columns = None
    numeric: Columns = None
    counts: Columns = None
    text: Columns = None
    ignore: Columns = None
    bins: int | None = None
    numeric_prior: Mapping[str, Sequence[float]] | None = None
    text_predictive: str = "exact"
    network: FilePath | None = None
    arc_prior: float | Mapping[str, float] | None = None
    root: str | int | None = None
    max_parents: int | None = None
    method: str = "auto"
    seed: int = 1
    keep_rows: bool = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @public
    def fit(self, X: Features, y: Labels, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model afresh. A row counts `sample_weight` times.

        Returns
        -------
        NaiveBayes
            The estimator itself.

        Examples
        --------
        >>> from twinbayes import NaiveBayes
        >>> estimator = NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["yes", "yes", "no"])
        >>> estimator.classes_.tolist()
        ['no', 'yes']
        """
        return self._learn(X, y, [], sample_weight, first=True)

    @public
    def partial_fit(
        self,
        X: Features,
        y: Labels,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows. The first call settles column kinds and structure; classes may come later.

        Returns
        -------
        NaiveBayes
            The estimator itself.

        Examples
        --------
        >>> from twinbayes import NaiveBayes
        >>> estimator = NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["yes", "yes", "no"])
        >>> estimator.partial_fit([["fog"]], ["maybe"]).classes_.tolist()
        ['maybe', 'no', 'yes']
        """
        first = not self.__sklearn_is_fitted__()
        known = [] if first else [self.classes_]
        declared = [] if classes is None else [np.asarray(classes)]
        return self._learn(X, y, known + declared, sample_weight, first=first)

    @public
    def predict_joint_log_proba(self, X: Features) -> Array:
        """Return the predictive log P(class, features), by row and class."""
        check_is_fitted(self)
        predictor = Predictor(self.model_)
        joint = predictor.log_joint(self._chunk(X, first=False))
        warn(predictor.notes)
        schema = self.model_.schema
        order = schema.variable(schema.target).find(map(label_of, self.classes_), None)
        return joint if order == list(range(joint.shape[1])) else joint[:, order]

    @public
    def predict_proba(self, X: Features) -> Array:
        """Give each class its posterior predictive probability.

        Returns
        -------
        numpy.ndarray
            A row for each case, and a column for each of `classes_`.

        Examples
        --------
        >>> from twinbayes import NaiveBayes
        >>> estimator = NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["yes", "yes", "no"])
        >>> estimator.predict_proba([["sun"]]).round(3).tolist()
        [[0.229, 0.771]]
        """
        return class_probabilities(self.predict_joint_log_proba(X))

    @public
    def predict_log_proba(self, X: Features) -> Array:
        """Return the log of `predict_proba`, which is exact where that underflows."""
        joint = self.predict_joint_log_proba(X)
        return np.asarray(joint - log_sum(joint)[:, None])

    @public
    def predict(self, X: Features) -> Array:
        """Choose the likeliest class.

        Returns
        -------
        numpy.ndarray
            One of `classes_` for each case.

        Examples
        --------
        >>> from twinbayes import NaiveBayes
        >>> estimator = NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["yes", "yes", "no"])
        >>> estimator.predict([["sun"], ["rain"]]).tolist()
        ['yes', 'no']
        """
        joint = self.predict_joint_log_proba(X)
        if not np.isfinite(joint).all():
            class_probabilities(joint)  # Refuses a case that rules out every class.
        return np.asarray(self.classes_[joint.argmax(axis=1)])

    def _chunk(self, X: Features, *, first: bool) -> Chunk:
        if not isinstance(X, pd.DataFrame):
            # NumPy would turn the numbers and gaps in a list with strings into strings.
            if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
                X = np.array(X, dtype=object)
            X = check_array(X, dtype=None, ensure_all_finite=False)
        validate_data(self, X, reset=first, skip_check_array=True)
        if first:
            self._names = [*map(str, getattr(X, "columns", (f"x{k}" for k in range(X.shape[1]))))]
        elif isinstance(X, pd.DataFrame):
            # scikit-learn compares only names that are strings.
            names = [*map(str, X.columns)]
            if sorted(names) == sorted(self._names):
                return columns_of(X, names)
        return columns_of(X, self._names)

    def _learn(
        self, X: Features, y: Labels, known: list[Array], weights: ArrayLike | None, *, first: bool
    ) -> Self:
        if first:
            # If this fit fails, an earlier model must not be left beside the new columns' names.
            for fitted in ("model_", "classes_"):
                self.__dict__.pop(fitted, None)
        if y is None:
            raise ValueError("NaiveBayes requires y to be passed, but the target y is None")
        chunk = self._chunk(X, first=first)
        labels, every_class = _coded_labels(y, chunk.size, known)
        name = str(getattr(y, "name", None) or "class")
        target = self._unused_name(name) if first else self.model_.schema.target
        columns, weight = {**chunk.columns, target: labels}, None
        if weights is not None:
            weight = self._unused_name("sample weight")
            columns[weight] = column_of(_weights(weights, chunk.size))
        table = replace(chunk, columns=columns)
        if first:
            model = fit_table(table, self._options(target, weight), screen=False)
            model = keeping_rows(model, self.keep_rows)
        else:
            weighted = replace(self.model_, schema=replace(self.model_.schema, weight=weight))
            model = update_model(weighted, table, ReadOptions(), screen=False)
        warn(note for note in model.notes if note.startswith(LEFT_OUT))
        schema, notes = replace(model.schema, weight=None), _unused_notes(y, every_class)
        self.model_: Model = Model(schema, model.fit, model.counted_twice, (*model.notes, *notes))
        self.classes_: Array = every_class
        return self

    def _unused_name(self, name: str) -> str:
        while name in self._names:
            name += "_"
        return name

    def _options(self, target: str, weight: str | None) -> ModelOptions:
        given = self.get_params() | {"target": target, "weight": weight}
        del given["keep_rows"]
        for key in (key for key in (*KIND_OPTIONS, "root") if given[key] is not None):
            chosen = np.atleast_1d(np.array(given[key], dtype=object))
            is_mask = len(chosen) and all(isinstance(flag, bool | np.bool_) for flag in chosen)
            names = [*map(self._name, np.flatnonzero(chosen) if is_mask else chosen)]
            given[key] = names[0] if key == "root" else names
        # A grid over structures may set options that only some of them read.
        return ModelOptions.of(given | dict.fromkeys(ModelOptions.of(given).unused()))

    def _name(self, column: object) -> str:
        width = len(self._names)
        if isinstance(column, int | np.integer) and str(column) not in self._names:
            return self._names[column] if -width <= column < width else str(column)
        return str(column)


NaiveBayes.__init__ = public(NaiveBayes.__init__)  # type: ignore[method-assign]

# Doctest looks for examples only in classes that name this module as theirs.
__test__ = {"NaiveBayes": NaiveBayes}


def _coded_labels(y: Labels, size: int, known: list[Array]) -> tuple[Column, Array]:
    """Return the labels as a column, and the sorted classes: theirs, and those in `known`."""
    given = np.array(y, dtype=object) if isinstance(y, list | tuple) else y
    labels = y if isinstance(y, pd.Series) else column_or_1d(given, warn=True)
    check_consistent_length(np.empty((size, 0)), labels)
    codes, distinct = pd.factorize(labels)
    distinct = np.asarray(distinct)
    if (codes < 0).any() or given is not y:
        # Gaps, or a list, have hidden the labels' own type.
        distinct = np.array(distinct.tolist())
    check_classification_targets(np.repeat(distinct, _LABEL_REPEATS))
    classes = np.unique(np.concatenate([distinct, *known]))
    position = np.append(np.searchsorted(classes, distinct), -1)
    position = position.astype(np.min_scalar_type(-len(classes) - 1))
    return Column(position[codes], [*map(label_of, classes)], literal=True, declared=True), classes


def _unused_notes(y: Labels, classes: Array) -> list[str]:
    """scikit-learn's scorers expect a column for each class that occurs, and for no other."""
    dtype = getattr(y, "dtype", None)
    if not isinstance(dtype, pd.CategoricalDtype):
        return []
    unused = [label_of(x) for x in dtype.categories[~dtype.categories.isin(classes)]]
    return [f"no row has the class {listed(unused)}, so it was left out"] if unused else []


def _weights(given: ArrayLike, size: int) -> Array:
    weights = np.asarray(given, dtype=float)
    if weights.shape not in ((), (size,)):
        raise InputError(f"sample_weight has shape {weights.shape}, not ({size},)")
    return np.broadcast_to(weights, size).copy()

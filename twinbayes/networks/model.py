"""`Model`, the facade over a fitted record, and the two functions that return one."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, Unpack

from analytic.numerics.probability import ProbabilityTable
from twinbayes._public import public
from twinbayes.arguments import (
    FilePath,
    Given,
    Scheduler,
    Soft,
    SpellingKeywords,
    TableData,
    TableKeywords,
)
from twinbayes.migrations.fitted import upgraded_model
from twinbayes.networks.answers.describe import Description
from twinbayes.networks.answers.explain import Explanation, explain
from twinbayes.networks.answers.export import export
from twinbayes.networks.answers.predict import Losses, Predictor
from twinbayes.networks.answers.query import query
from twinbayes.networks.fit import fit_table
from twinbayes.networks.model_file import file_text, model_of, read_model
from twinbayes.networks.options import FitKeywords, ModelOptions
from twinbayes.networks.record import ModelRecord, keeping_rows, respelled
from twinbayes.networks.update import update_model
from twinbayes.networks.validate import validate
from twinbayes.tables.cells import Spelling
from twinbayes.tables.columns import ReadOptions
from validation.core.files import Destination, write_text
from validation.core.keywords import split
from validation.core.settings import CheckOptions, Progress, silent
from validation.result import Result

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Model(ModelRecord):
    """What `fit` and `load` return. A model never changes; `update` returns a new one.

    It pickles as the content of its model file, with its notes. Like that file, a pickle holds no
    rows unless the model was fitted with ``keep_rows``.

    Attributes
    ----------
    schema
        Each column's kind and levels.
    fit
        The counts, and how the posterior follows from them.
    counted_twice
        Pairs of features that the network wrongly treats as independent, with the share of
        information that they have in common.
    notes
        What the last fit or update had to say about its data.
    """

    # The path under which pickles name the class, wherever this file may move.
    __module__ = "twinbayes"

    def __getstate__(self) -> dict[str, object]:
        return {"file": file_text(self), "notes": self.notes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgraded_model(state, file_text)
        vars(self).update(vars(model_of(json.loads(state["file"]))), notes=state["notes"])

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        # It never changes, and a copy by way of its file would lose its rows.
        return self

    def __repr__(self) -> str:
        return f"<Model: {self}>"

    def _repr_html_(self) -> str:
        return self.describe()._repr_html_()

    @public
    def save(self, path: Destination, *, keep_rows: bool | None = None) -> None:
        """Write the model file, which `load` reads. An old one stays whole until the new one is.

        `keep_rows` overrides the choice that was made in `fit`.
        """
        write_text(file_text(keeping_rows(self, keep_rows)), path)

    @public
    def update(
        self,
        data: TableData,
        *,
        scheduler: Scheduler = None,
        progress: Progress = silent,
        **reading: Unpack[TableKeywords],
    ) -> "Model":
        """Learn from further rows. Column kinds, bins and the structure stay.

        The parameters are those of `fit`.

        Returns
        -------
        Model
            The model after the old rows and the new.

        Examples
        --------
        >>> import pandas as pd, twinbayes
        >>> table = pd.DataFrame({"sky": ["sun", "sun", "rain"], "play": ["yes", "yes", "no"]})
        >>> model = twinbayes.fit(table, target="play")
        >>> print(model.update(table))
        naive network for play, 6 rows, 1 features, prior k2
        """
        files, spelling = split(reading, ReadOptions, Spelling)
        model = respelled(self, spelling)
        updated = update_model(model, data, ReadOptions(**files), scheduler, progress)
        return as_model(respelled(updated, vars(self.schema.spelling)))

    @public
    def spelled(self, **spelling: Unpack[SpellingKeywords]) -> Self:
        """Return the model with another ``missing`` or ``keep_case`` for reading files."""
        return respelled(self, *split(spelling, Spelling))

    @public
    def predict(
        self,
        data: TableData | Given,
        *,
        interval: float | None = None,
        soft: Soft | None = None,
        loss: Losses | None = None,
        strict: bool = False,
        **reading: Unpack[TableKeywords],
    ) -> "pd.DataFrame":
        """Predict the class of each row of a table, or of one case.

        Parameters
        ----------
        data
            A DataFrame, a table file, or one case as ``{column: value}``.
        interval
            A level, such as 0.95, for credible intervals of each class probability.
        soft
            Likelihoods by column and state, for evidence that is uncertain.
        loss
            ``{decision: {class: loss}}``, or a table of the same; adds the best decision.
        strict
            Refuse an unseen level, which is otherwise treated as unobserved, with a warning.
        **reading
            How to read a file, as in `fit`.

        Returns
        -------
        pandas.DataFrame
            A row for each case, with ``predicted`` and each ``P(class)``.

        Examples
        --------
        >>> import pandas as pd, twinbayes
        >>> table = pd.DataFrame({"sky": ["sun", "sun", "rain"], "play": ["yes", "yes", "no"]})
        >>> model = twinbayes.fit(table, target="play")
        >>> model.predict({"sky": "sun"}).round(3)
          predicted  P(no)  P(yes)
        0       yes  0.229   0.771
        """
        files, spelling = split(reading, ReadOptions, Spelling)
        model = respelled(self, spelling)
        predictor = Predictor(model, interval=interval, soft=soft, loss=loss, strict=strict)
        return predictor.frame(data, ReadOptions(**files))

    @public
    def explain(
        self,
        given: Given,
        *,
        soft: Soft | None = None,
        of: object = None,
        against: object = None,
        strict: bool = False,
    ) -> Explanation:
        """Follow the odds of one class against another, observation by observation.

        Parameters
        ----------
        given, soft, strict
            One case, as in `predict`.
        of, against
            The two classes; by default the likeliest and the next.

        Returns
        -------
        Explanation
            The ``prior_odds``, ``likelihood_ratios`` and ``posterior_odds``, and a ``plot``.

        Examples
        --------
        >>> import pandas as pd, twinbayes
        >>> table = pd.DataFrame({"sky": ["sun", "sun", "rain"], "play": ["yes", "yes", "no"]})
        >>> model = twinbayes.fit(table, target="play")
        >>> round(model.explain({"sky": "sun"}).likelihood_ratios["sky = sun"], 2)
        2.25
        """
        return explain(self, given, soft, of, against, strict)

    @public
    def query(
        self, nodes: str | Sequence[str], given: Given | None = None, *, soft: Soft | None = None
    ) -> ProbabilityTable:
        """Ask about any `nodes`, given any evidence, as `twinbayes.query` does.

        Returns
        -------
        analytic.ProbabilityTable
            Their predictive joint distribution.

        Examples
        --------
        >>> import pandas as pd, twinbayes
        >>> table = pd.DataFrame({"sky": ["sun", "sun", "rain"], "play": ["yes", "yes", "no"]})
        >>> model = twinbayes.fit(table, target="play")
        >>> model.query("sky", {"play": "yes"}).joint.round(2).tolist()
        [0.25, 0.75]
        """
        return query(self, nodes, given, soft=soft)

    @public
    def describe(self, level: float = 0.95) -> Description:
        """Show the tables and odds ratios, with credible intervals at `level`.

        Returns
        -------
        Description
            It prints as ``twinbayes show`` does, and has ``to_dict()``.

        Examples
        --------
        >>> import pandas as pd, twinbayes
        >>> table = pd.DataFrame({"sky": ["sun", "sun", "rain"], "play": ["yes", "yes", "no"]})
        >>> model = twinbayes.fit(table, target="play")
        >>> model.describe().to_dict()["arcs"]
        [['play', 'sky']]
        """
        return Description(self, level)

    @public
    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the network on `ax` or a new figure, with arcs shaded by their posterior."""
        from validation.output.plotting import drawing, figures

        ax = figures.axes_or_new(ax, drawing.height(self.graph))
        drawing.network(ax, self.graph)
        return ax

    @public
    def export(self, path: Destination) -> list[str]:
        """Write the network as ``.bif``, or its graph as ``.dot``.

        Returns
        -------
        list of str
            Notes on any names that had to change.

        Examples
        --------
        >>> import pandas as pd, twinbayes
        >>> table = pd.DataFrame({"sky": ["sun", "sun", "rain"], "play": ["yes", "yes", "no"]})
        >>> model = twinbayes.fit(table, target="play")
        >>> model.export("play.bif")
        []
        """
        return export(self, path)

    @public
    def validate(self, **check: Unpack[CheckOptions]) -> Result:
        """Check the posterior against PyMC, from the stored counts.

        Returns
        -------
        Result
            The verdict, with every check behind it.

        Examples
        --------
        >>> import pandas as pd, twinbayes
        >>> table = pd.DataFrame({"sky": ["sun", "sun", "rain"], "play": ["yes", "yes", "no"]})
        >>> model = twinbayes.fit(table, target="play")
        >>> print(model.validate(density_only=True).verdict)
        agree
        """
        return validate(self, **check)


# Doctest looks for examples only in classes that name this module as theirs.
__test__ = {"Model": Model}


def as_model(record: ModelRecord) -> Model:
    """Put the facade on a record."""
    return Model(**vars(record))


@public
def fit(
    data: TableData,
    *,
    scheduler: Scheduler = None,
    progress: Progress = silent,
    keep_rows: bool = False,
    **options: Unpack[FitKeywords],
) -> Model:
    """Fit a Bayesian network classifier.

    Parameters
    ----------
    data
        A pandas or Dask DataFrame, a table file, a folder of Parquet files, or a list of files.
    scheduler
        ``"local"``, the address of a Dask scheduler, or a Dask client, to count in parallel.
    progress
        Called with the current stage and, if known, the fraction of it that is done.
    keep_rows
        Put the incomplete rows in the model's file and pickle, where `update` and `validate` need
        them. They are records of the data.
    **options
        The flags of ``twinbayes fit``, such as ``target``, ``structure``, ``prior`` and ``sheet``.

    Returns
    -------
    Model
        The fitted model, with notes on how the table was read.

    Examples
    --------
    >>> import pandas as pd, twinbayes
    >>> table = pd.DataFrame({"sky": ["sun", "sun", "rain"], "play": ["yes", "yes", "no"]})
    >>> twinbayes.fit(table, target="play")
    <Model: naive network for play, 3 rows, 1 features, prior k2>
    """
    fitted = fit_table(data, ModelOptions.of(options), scheduler, progress)
    return as_model(keeping_rows(fitted, keep_rows))


@public
def load(path: FilePath) -> Model:
    """Read a model file. One that is damaged, or from a newer twinbayes, is refused.

    Returns
    -------
    Model
        The model that was saved, without its notes.

    Examples
    --------
    >>> import pandas as pd, twinbayes
    >>> table = pd.DataFrame({"sky": ["sun", "sun", "rain"], "play": ["yes", "yes", "no"]})
    >>> twinbayes.fit(table, target="play").save("play.json")
    >>> twinbayes.load("play.json").classes
    ('no', 'yes')
    """
    return as_model(read_model(path))

"""A fitted model, and everything that can be asked of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from analytic.networks.averaged import AveragedPosterior
from analytic.networks.classifier import Posterior
from analytic.spec import Network
from twinbayes.networks.options import take_fields
from twinbayes.networks.record import Fit
from twinbayes.tables.cells import Spelling
from twinbayes.tables.columns import ReadOptions
from twinbayes.tables.schema import Schema
from validation.core.files import Destination
from validation.core.graph import Graph
from validation.core.settings import Progress, silent

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from analytic.numerics.probability import ProbabilityTable
    from twinbayes.networks.answers.describe import Description
    from twinbayes.networks.answers.explain import Explanation
    from validation.result import Result

type Given = Mapping[str, Any]
type Soft = Mapping[str, Mapping[Any, float]]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `fit` and `load` return. A model never changes; `update` returns a new one.

    Attributes
    ----------
    counted_twice
        Pairs of features that the network wrongly treats as independent, with the share of
        information that they have in common.
    notes
        What the last fit or update had to say about its data.
    """

    schema: Schema
    fit: Fit
    counted_twice: tuple[tuple[str, str, float], ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def posterior(self) -> Posterior:
        return self.fit.posterior

    @property
    def network(self) -> Network:
        return self.fit.network

    @property
    def classes(self) -> tuple[str, ...]:
        return self.network.classes

    @property
    def method(self) -> str:
        """How the posterior was got: ``exact``, ``enumerated`` or ``approximate``."""
        return self.fit.quality

    @property
    def log_evidence(self) -> float | None:
        return self.fit.log_evidence()

    @property
    def arc_posterior(self) -> dict[str, float] | None:
        """For ``averaged``, the probability of each feature's arc from the class."""
        averaged = self.fit.arc_priors is not None and self.posterior
        return averaged.arc_posterior if isinstance(averaged, AveragedPosterior) else None

    @property
    def graph(self) -> Graph:
        return Graph.of(self.network, self.arc_posterior)

    def __str__(self) -> str:
        name = "" if self.fit.structure == "network" else f"{self.fit.structure} "
        rows = f"{self.fit.tally.rows:,.10g} rows, {len(self.schema.features)} features"
        return f"{name}network for {self.schema.target}, {rows}, prior {self.network.prior}"

    def __repr__(self) -> str:
        return f"<Model: {self}>"

    def _repr_html_(self) -> str:
        return self.describe()._repr_html_()

    def save(self, path: Destination) -> None:
        """Write the model file; an old one stays whole until the new one is."""
        from twinbayes.networks import model_file

        model_file.save(self, path)

    def update(
        self, data: Any, *, scheduler: Any = None, progress: Progress = silent, **reading: Any
    ) -> "Model":
        """Return the model after further rows. Column kinds, bins and the structure stay."""
        from twinbayes.networks import fit as fitting

        model = self.spelled(**take_fields(Spelling, reading))
        options = ReadOptions(**reading, expected=tuple(self.schema.by_name))
        with fitting.open_data(data, options, scheduler, progress) as dataset:
            return fitting.update_dataset(model, dataset).spelled(**vars(self.schema.spelling))

    def spelled(self, **spelling: Any) -> "Model":
        """Return the model with another ``missing`` or ``keep_case`` for reading files."""
        return replace(
            self, schema=replace(self.schema, spelling=replace(self.schema.spelling, **spelling))
        )

    def predict(
        self,
        data: Any,
        *,
        interval: float | None = None,
        soft: Soft | None = None,
        loss: Any = None,
        strict: bool = False,
        **reading: Any,
    ) -> "pd.DataFrame":
        """Return ``predicted`` and ``P(class)`` for each row of a table, or for one case as a dict.

        Parameters
        ----------
        interval
            A level, such as 0.95, for credible intervals of each class probability.
        soft
            Likelihoods by column and state, for evidence that is uncertain.
        loss
            ``{decision: {class: loss}}``, or a table of the same; adds the best decision.
        strict
            Refuse an unseen level, which is otherwise treated as unobserved, with a warning.
        """
        from twinbayes.networks.answers.predict import Predictor

        model = self.spelled(**take_fields(Spelling, reading))
        predictor = Predictor(model, interval=interval, soft=soft, loss=loss, strict=strict)
        return predictor.frame(data, ReadOptions(**reading))

    def explain(
        self,
        given: Given,
        *,
        soft: Soft | None = None,
        of: Any = None,
        against: Any = None,
        strict: bool = False,
    ) -> "Explanation":
        """Return the odds of one class `against` another, observation by observation."""
        from twinbayes.networks.answers.explain import explain

        return explain(self, given, soft, of, against, strict)

    def query(
        self, nodes: str | Sequence[str], given: Given | None = None, *, soft: Soft | None = None
    ) -> "ProbabilityTable":
        """Return the predictive joint distribution of `nodes`, given any evidence."""
        from twinbayes.networks.answers.query import answer

        return answer(self, nodes, given or {}, soft)

    def describe(self, level: float = 0.95) -> "Description":
        """Return the tables and odds ratios, with credible intervals."""
        from twinbayes.networks.answers.describe import Description

        return Description(self, level)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the network, with arcs shaded by their posterior."""
        from validation.output import drawing, figures

        ax = figures.axes_or_new(ax, drawing.height(self.graph))
        drawing.network(ax, self.graph)
        return ax

    def export(self, path: Destination) -> list[str]:
        """Write a ``.bif`` or ``.dot`` file, and return notes on any names that had to change."""
        from twinbayes.networks.answers.export import export

        return export(self, path)

    def validate(self, **check: Any) -> "Result":
        """Check the posterior against PyMC, from the stored counts."""
        from twinbayes.networks.validate import validate

        return validate(self, **check)

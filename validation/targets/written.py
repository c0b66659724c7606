"""A model as its author wrote it, for a reader."""

from collections.abc import Mapping, Sequence

from validation.core.curves import DensityOf
from validation.core.formula import Formula


class Written:
    """What a language can tell of a model's text. By default it tells nothing."""

    @property
    def prior(self) -> Sequence[Formula]:
        return ()

    @property
    def likelihood(self) -> Sequence[Formula]:
        return ()

    @property
    def data_shapes(self) -> Mapping[str, tuple[int, ...]]:
        """The shape of each observed variable."""
        return {}

    def prior_density(self, name: str) -> DensityOf | None:
        """Return the marginal prior of a variable's entries, if it is proper and can be had."""
        return None

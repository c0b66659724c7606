"""A model as its author wrote it, for a reader."""

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from tokenize import TokenError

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
    def program(self) -> str:
        """The model's source, where it cannot be had as formulas."""
        return ""

    @property
    def data_shapes(self) -> Mapping[str, tuple[int, ...]]:
        """The shape of each observed variable."""
        return {}

    def prior_density(self, name: str) -> DensityOf | None:
        """Return the marginal prior of a variable's entries, if it is proper and can be had."""
        return None


class Program(Written):
    """A model that is shown as its source."""

    def __init__(self, source: str, shapes: Mapping[str, tuple[int, ...]] | None = None) -> None:
        self._source, self._shapes = source, shapes or {}

    @property
    def program(self) -> str:
        return self._source

    @property
    def data_shapes(self) -> Mapping[str, tuple[int, ...]]:
        return self._shapes


def source_of(function: Callable[..., object]) -> str:
    try:
        return textwrap.dedent(inspect.getsource(function))
    except (OSError, SyntaxError, TokenError, TypeError):
        # It was typed at a prompt, is a callable object, or its file has changed.
        return ""

"""A model as its author wrote it, for a reader."""

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from tokenize import TokenError

from validation.core.curves import DensityOf
from validation.core.formula import Formula


@dataclass(eq=False)
class Written:
    """What a language can tell of a model's text. Only PyMC gives formulas.

    Attributes
    ----------
    program
        The model's source, where it cannot be had as formulas.
    data_shapes
        The shape of each observed variable.
    """

    program: str = ""
    data_shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)

    @property
    def prior(self) -> Sequence[Formula]:
        return ()

    @property
    def likelihood(self) -> Sequence[Formula]:
        return ()

    def prior_density(self, name: str) -> DensityOf | None:
        """Return the marginal prior of a variable's entries, if it is proper and can be had."""
        return None


def source_of(function: Callable[..., object]) -> str:
    try:
        return textwrap.dedent(inspect.getsource(function))
    except (OSError, SyntaxError, TokenError, TypeError):
        # It was typed at a prompt, is a callable object, or its file has changed.
        return ""

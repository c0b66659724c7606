"""How plots look. Our own choices apply only where the user's Matplotlib style makes none."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like
from matplotlib.ticker import AutoLocator, MaxNLocator
from matplotlib.typing import ColorType

from analytic.numerics.quiet import quiet
from analytic.spec import InputError
from validation.core.escaping import printable

type Colours = Sequence[ColorType] | None

SIZE = (4.2, 2.7)
#: Okabe and Ito's palette, for the plots of a fitted model.
OKABE_ITO = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999", "#F0E442")
# Each of the first four is much lighter than the one before, so they differ in grey too.
_COLOURS = ("#004488", "#BB5566", "#DDAA33", "#A3DCF2", "#117733", "#AA4499", "#44AA99", "#777777")
_OURS = {"font.size": 9.0, "text.parse_math": False, "pdf.fonttype": 42, "svg.hashsalt": "0"}


def _is_default(key: Any) -> bool:
    return bool(mpl.rcParams[key] == mpl.rcParamsDefault[key])


@dataclass(frozen=True)
class Palette:
    """Colours for the chains in turn. Draws take the first, and a claim the second."""

    colours: Sequence[ColorType]
    ink: ColorType

    @classmethod
    def of(cls, colours: Colours = None) -> Self:
        if colours is None:
            cycle = mpl.rcParams["axes.prop_cycle"].by_key().get("color", _COLOURS)
            colours = _COLOURS if _is_default("axes.prop_cycle") else cycle
        colours = [colours] if isinstance(colours, str) else list(colours)
        if wrong := [colour for colour in colours or [""] if not is_color_like(colour)]:
            raise InputError(f"{wrong[0]!r} is no colour; write it as 'navy' or '#004488'")
        return cls(colours, mpl.rcParams["text.color"])

    def __getitem__(self, number: int) -> ColorType:
        return self.colours[number % len(self.colours)]


def default_size() -> tuple[float, float]:
    width, height = SIZE if _is_default("figure.figsize") else mpl.rcParams["figure.figsize"]
    return width, height


def checked_size(size: Sequence[float] | None) -> tuple[float, float] | None:
    if size is None:
        return None
    sides = size if isinstance(size, Sequence) else ()
    if len(sides) == 2 and all(isinstance(each, Real) and 1 <= each <= 40 for each in sides):
        return float(size[0]), float(size[1])
    raise InputError(f"the size must be a width and a height, from 1 to 40 inches, not {size!r}")


def line_width(share: float = 1.0) -> float:
    return share * float(mpl.rcParams["lines.linewidth"])


@contextmanager
def styled() -> Iterator[None]:
    ours: Any = {key: value for key, value in _OURS.items() if _is_default(key)}
    with mpl.rc_context(ours), quiet():
        yield


#: For text that may hold a user's names.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def label(text: str, width: int = 46) -> str:
    return textwrap.fill(printable(text), width, max_lines=3, placeholder=" ...")


def finish(ax: Axes, x: str, y: str, title: str = "", *, discrete: bool = False) -> None:
    """Label the axes and thin their ticks. The legend goes above them, where it hides nothing."""
    ax.set_title(label(title), fontsize="medium", **LITERAL)
    ax.set_xlabel(label(x), **LITERAL)
    ax.set_ylabel(label(y, 30), **LITERAL)
    if all(map(_is_default, ("axes.edgecolor", "axes.facecolor", "axes.linewidth", "ytick.right"))):
        ax.spines[["top", "right"]].set_visible(False)
    if ax.get_xscale() == "linear":
        ticks = MaxNLocator(6 if discrete else 5, steps=[1, 2, 2.5, 5, 10], integer=discrete)
        ax.xaxis.set_major_locator(ticks)
    if isinstance(heights := ax.yaxis.get_major_locator(), AutoLocator):
        heights.set_params(nbins=5)
    if ax.get_legend_handles_labels()[0]:
        # If the legend is wider than the axes, the room is on the left.
        legend = ax.legend(
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=4,
            frameon=False,
            fontsize="small",
            borderaxespad=0,
            columnspacing=1,
            handlelength=1.8,
            handletextpad=0.5,
        )
        for text in legend.get_texts():
            # LaTeX would take the % of "95%" for the start of a comment.
            text.set_usetex(False)

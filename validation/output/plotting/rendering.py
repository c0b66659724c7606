"""Draws the report's many plots as images, quickly.

Matplotlib spends most of a small plot's time on making axes and ticks, on measuring labels and on
painting letters. So the plots of one kind share their axes, the room for labels is estimated, and
the images are SVG, whose text the browser paints.
"""

import base64
import io
from functools import lru_cache
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from validation.output.plotting.gallery import Plot
from validation.output.plotting.style import SIZE

_SVG: Any = {"svg.fonttype": "none", "font.sans-serif": ["DejaVu Sans"]}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
# A plot of very many points is smaller in pixels.
_LARGEST_SVG, _DPI = 250_000, 130
# In inches, at the report's font size: a line of text, and a character of a tick's label.
_LINE, _CHARACTER = 0.15, 0.068
_LONGEST_TICK = 32
_POINTS_AN_INCH = 72


class Easel:
    def __init__(self) -> None:
        self._figures: dict[str, Figure] = {}

    def image(self, plot: Plot) -> str:
        """Return the plot as a data URI."""
        with mpl.rc_context(_SVG):
            figure = self._blank(plot)
            plot.draw(figure.axes[0])
            _lay_out(figure.axes[0], figure.get_figheight())
            kind, content = "svg+xml", _svg(figure)
            if len(content) > _LARGEST_SVG:
                kind, content = "png", _png(figure)
        return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"

    def _blank(self, plot: Plot) -> Figure:
        if figure := self._figures.get(plot.kind):
            _wipe(figure.axes[0])
        else:
            size = SIZE[0], plot.height or SIZE[1]
            figure = self._figures[plot.kind] = Figure(size, dpi=_POINTS_AN_INCH)
            figure.add_subplot()
        return figure


class _Renderer(RendererSVG):
    """Matplotlib would measure the same ticks and legends again for each image."""

    def get_text_width_height_descent(self, s: str, prop: FontProperties, ismath: Any) -> Any:
        return _measured(s, prop.copy(), ismath)


_measured = lru_cache(maxsize=1024)(text_to_path.get_text_width_height_descent)


def _svg(figure: Figure) -> bytes:
    renderer = _Renderer(*figure.bbox.size, text := io.StringIO(), metadata=_NO_METADATA)
    figure.draw(renderer)
    renderer.finalize()
    return text.getvalue().encode()


def _png(figure: Figure) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=_DPI)
    return buffer.getvalue()


def _wipe(ax: Axes) -> None:
    """Remove what was drawn. `Axes.clear` would make the ticks anew."""
    for artist in filter(None, [*ax.lines, *ax.patches, *ax.collections, ax.get_legend()]):
        artist.remove()
    ax.relim()
    ax.autoscale()


def _lay_out(ax: Axes, height: float) -> None:
    """Place the axes, their labels and the title. Left to itself, each would measure the ticks."""
    width, left, bottom = SIZE[0], 0.05, 0.05
    x_lines, y_lines = (len(text.splitlines()) for text in (ax.get_xlabel(), ax.get_ylabel()))
    if ax.axison:
        ticks = ax.yaxis.get_major_formatter().format_ticks(list(ax.get_yticks()))
        longest = max((len(line) for text in ticks for line in text.splitlines()), default=0)
        # The sign in 1e-09 is wider than a digit.
        longest += ax.get_yscale() == "log"
        left = 0.28 + _CHARACTER * min(longest, _LONGEST_TICK) + _LINE * y_lines
        bottom = 0.32 + _LINE * x_lines
        if ax.xaxis.get_major_ticks(1)[0].label1.get_rotation():
            bottom += _CHARACTER * max(len(text.get_text()) for text in ax.get_xticklabels())
    entries = len(legend.get_texts()) if (legend := ax.get_legend()) else 0
    top = 0.3 + _LINE * (entries > 4)
    wide, tall = width - left - 0.2, height - bottom - top
    ax.set_position((left / width, bottom / height, wide / width, tall / height))
    ax.xaxis.set_label_coords(0.5, (0.06 + _LINE * x_lines - bottom) / tall)
    ax.yaxis.set_label_coords((0.06 + _LINE * y_lines - left) / wide, 0.5)
    ax.set_title(ax.get_title(), y=1, fontsize="medium")

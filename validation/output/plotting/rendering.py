"""Draws the report's many plots as images, quickly.

Matplotlib spends most of a small plot's time on making axes and ticks, on measuring labels and on
painting letters. So the plots of one kind share their axes, the room for labels is estimated, and
the images are SVG, whose text the browser paints.
"""

import base64
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from validation.output.plotting.gallery import Plot
from validation.output.plotting.style import SIZE, Palette, styled

_SVG: Any = {"svg.fonttype": "none", "font.sans-serif": ["DejaVu Sans"]}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
# A plot of very many points is smaller in pixels.
_LARGEST_SVG, _DPI = 250_000, 130
# In inches, at the report's font size: a line of text, and a character of a tick's label.
_LINE, _CHARACTER = 0.15, 0.068
_LONGEST_TICK = 32
_POINTS_AN_INCH = 72


@contextmanager
def image_maker() -> Iterator[Callable[[Plot], tuple[str, int]]]:
    """Yield a function from a `Plot` to its `_image`, on white whatever Matplotlib's style is."""
    with matplotlib.style.context(["default", _SVG]), styled():
        yield partial(_image, {})


def _image(figures: dict[str, Figure], plot: Plot) -> tuple[str, int]:
    """Return the plot as a data URI, and how many plots of the usual height fit beside it."""
    height = plot.height or SIZE[1]
    if plot.kind not in figures:
        figures[plot.kind] = Figure((SIZE[0], height), dpi=_POINTS_AN_INCH)
    figure = figures[plot.kind]
    _remove_artists(ax := figure.gca())
    plot.draw(ax, Palette.of())
    _lay_out(ax, height)
    kind, content = "svg+xml", _svg(figure)
    if len(content) > _LARGEST_SVG:
        figure.savefig(buffer := io.BytesIO(), format="png", dpi=_DPI)
        kind, content = "png", buffer.getvalue()
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return source, round(height / SIZE[1]) or 1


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


def _remove_artists(ax: Axes) -> None:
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

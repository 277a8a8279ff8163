"""What every figure shares. None touches pyplot, or leaves a setting of Matplotlib changed."""

import functools
import inspect
import io
import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from cogfit.errors import InputError

WIDTH = 7.2
"""In inches: both columns of a journal's page."""
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#56b4e9", "#e69f00", "#cc79a7")
"""Okabe and Ito's, which readers with colour blindness can tell apart."""
BLUE, RED, GREEN, SKY = COLOURS[:4]
INK, GREY = "#222222", "#9a9a9a"
GUIDE: dict[str, Any] = {"color": INK, "linewidth": 0.7, "linestyle": "--"}
SETTINGS = {
    "axes.formatter.useoffset": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "font.size": 8.5,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "savefig.dpi": 300,
    "svg.fonttype": "none",
    "svg.hashsalt": "cogfit",
    "text.parse_math": False,  # A dollar sign in a user's label is only that.
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
}


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.style.context(SETTINGS, after_reset=True), warnings.catch_warnings():
        # In the page, text is drawn with the browser's fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        warnings.filterwarnings("ignore", "constrained_layout not applied")  # Plain margins serve.
        yield


class Figure(matplotlib.figure.Figure):
    """A figure that keeps its style when it is saved, and shows itself in a notebook."""

    def savefig(self, *args: Any, **options: Any) -> None:
        with _styled():
            super().savefig(*args, **options)

    def settle(self) -> None:
        """Lay it out for good, which spares each saving a rehearsal."""
        with _styled():
            ConstrainedLayoutEngine().execute(self)
            self.set_layout_engine(None)
        for ax in self.axes:  # The solver's last digits differ from run to run.
            ax.set_position(Bbox(ax.get_position(original=True).get_points().round(5)))

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png", dpi=110)
        return image.getvalue()


class Plot:
    """A function that draws one figure. Its docstring is the caption, then any help."""

    __name__: str

    def __init__(self, title: str, draw: Callable[..., Figure]) -> None:
        functools.update_wrapper(self, draw)
        self.title, self._draw = title, draw
        self.caption = " ".join((inspect.getdoc(draw) or "").split("\n\n")[0].split())

    def __call__(self, result: Any, *args: Any, **options: Any) -> Figure:
        suited: list[Plot] = getattr(result, "figures", list)()
        if self not in suited:
            wanted = next(iter(inspect.signature(self._draw).parameters))
            others = f" For this one there are {', '.join(map(repr, suited))}." if suited else ""
            raise InputError(f"{self!r} needs a {wanted} that has something for it.{others}")
        with _styled():
            return self._draw(result, *args, **options)

    def __repr__(self) -> str:
        return f"plots.{self.__name__}"


def plot(title: str) -> Callable[[Callable[..., Figure]], Plot]:
    """Make a ``Plot`` of a function."""
    return functools.partial(Plot, title)


def panels(count: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    """Axes in reading order. ``height`` is each row's."""
    if not count:
        raise InputError("There is nothing to draw. Ask for at least one.")
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(WIDTH, 0.3 + rows * height), layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    axes = [figure.add_subplot(grid[place]) for place in range(count)]
    for ax in axes:
        for axis, most in [(ax.xaxis, 3 if columns > 3 else 5), (ax.yaxis, 5)]:
            axis.set_major_locator(MaxNLocator(most, steps=[1, 2, *[2.5] * (most < 5), 5, 10]))
    return figure, axes


def legend(figure: Figure, title: str | None = None) -> None:
    """One legend above all panels, with each label once."""
    found = {
        label: handle
        for ax in figure.axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(found.values(), found, loc="outside upper center", ncols=4, title=title)


def label(text: object, longest: int = 34) -> str:
    """A user's words, short enough for a figure, and with nothing that cannot be drawn."""
    shown = "".join(c if c.isprintable() else "?" for c in str(text))
    if len(shown) > longest:
        shown = f"{shown[: longest // 2 - 1]}\N{HORIZONTAL ELLIPSIS}{shown[-longest // 2 :]}"
    return f" {shown}" if shown.startswith("_") else shown  # Legends leave out such labels.


def short(text: object) -> str:
    """A label for a tick or a point."""
    return label(text, 14)


def colours(keys: Iterable[Any]) -> Mapping[Any, str]:
    """A colour for each distinct key, in order of appearance."""
    return dict(zip(dict.fromkeys(keys), itertools.cycle(COLOURS), strict=False))


def names(people: pd.DataFrame) -> np.ndarray:
    """Participants' ids, after their cohort where there are several."""
    ids = people["participant"]
    full = people["cohort"] + "/" + ids if people["cohort"].nunique() > 1 else ids
    return full.map(short).to_numpy()


def intervals(ax: Axes, x: Any, middle: Any, lower: Any, upper: Any, **style: Any) -> None:
    """Points with a vertical bar through each."""
    ax.vlines(x, lower, upper, color=style["color"], linewidth=style.pop("linewidth", 1))
    ax.plot(x, middle, "o", **style)


def annotate(ax: Axes, name: object, point: Any) -> None:
    """Name a point."""
    ax.annotate(short(name), point, (4, 3), textcoords="offset points", size=7, in_layout=False)


def label_ranks(ax: Axes, labels: np.ndarray, noun: str, most: int = 60) -> None:
    """Name the places 1, 2, ... along the x axis, unless there are too many."""
    if len(labels) <= most:
        upright = len(labels) * max(len(short(x)) for x in labels) < 90
        places = 1 + np.arange(len(labels))
        ax.set_xticks(places, map(short, labels), rotation=0 if upright else 90, fontsize=7)
    ax.set(xlabel=noun if len(labels) <= most else f"{noun}, by rank", xlim=(0, len(labels) + 1))

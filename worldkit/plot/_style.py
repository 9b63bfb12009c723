"""The size and dress of a figure, and text that is drawn as typed."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from typing import IO, Any, Literal, cast

import matplotlib as mpl
import matplotlib.pyplot as plt
from matplotlib._pylab_helpers import Gcf
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from worldkit.errors import InvalidValueError

# Given to every Text that may hold a user's name, or "$1 or $2" would be set as mathematics.
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
GREY = "#555555"

_COLUMNS_MM = {"single": 89.0, "double": 183.0}
_MOST_TICKS = 16
_in_paper = ContextVar("in_paper", default=False)


class PlotAxes(Axes):
    """What a plot returns: its Axes, or the first of several. `figure.axes` has them all."""

    def savefig(self, path: str | os.PathLike[str] | IO[Any], **options: Any) -> None:
        """Save the whole figure.

        Parameters
        ----------
        path : str, Path or file
            Where to. Its suffix chooses the format.
        **options
            Passed on to matplotlib's `savefig`, such as `dpi`.
        """
        cast(Figure, self.figure).savefig(path, **options)

    def _ipython_display_(self) -> None:
        from IPython.display import display

        # A figure that pyplot still holds is shown when the cell ends.
        if self.figure.canvas.manager not in Gcf.get_all_fig_managers():
            display(self.figure)  # type: ignore[no-untyped-call]


@contextmanager
def paper(width: Literal["single", "double"] | float = "single") -> Iterator[None]:
    """Draw figures at a journal's column width, with 7-point text that stays editable.

    Draw and save inside the ``with`` block; matplotlib's settings are put back after it.

    Parameters
    ----------
    width : "single", "double" or float
        One column (89 mm), two (183 mm), or a width in millimetres.
    """
    millimetres = _COLUMNS_MM.get(width) if isinstance(width, str) else width
    if not isinstance(millimetres, Real) or not 20 <= float(millimetres) <= 2000:
        raise InvalidValueError(
            f"paper() got width={width!r}. Pass 'single', 'double', "
            "or a width in millimetres from 20 to 2000."
        )
    inches = float(millimetres) / 25.4
    settings: dict[Any, Any] = {
        "figure.figsize": (inches, min(0.7 * inches, 3.0)),
        "figure.constrained_layout.use": True,
        "font.size": 7,
        "axes.titlesize": "medium",
        "axes.linewidth": 0.6,
        "lines.linewidth": 1.0,
        "lines.markersize": 4,
        "xtick.major.width": 0.6,
        "ytick.major.width": 0.6,
        "savefig.dpi": 600,
        # Cropping would change the width.
        "savefig.bbox": "standard",
        "pdf.fonttype": 42,
        "ps.fonttype": 42,
        "svg.fonttype": "none",
    }
    # A notebook's backend starts on first use, by changing settings that the block would put back.
    plt.draw_if_interactive()
    token = _in_paper.set(True)
    try:
        with mpl.rc_context(settings):
            yield
    finally:
        _in_paper.reset(token)


def panels(rows: int, columns: int, **options: Any) -> tuple[Figure, list[Axes]]:
    """A new figure and its axes in reading order. On paper the width is the column's."""
    width, height = mpl.rcParams["figure.figsize"]
    if _in_paper.get():
        if rows * columns > 1:
            height = rows * min(0.75 * width / columns, 1.8) + 0.6
    elif rows * columns > 1:
        width, height = max(width, min(3.0 * columns + 1.5, 14), 8), 2.5 * rows + 0.8
    else:
        height *= 0.85
    figure, grid = plt.subplots(
        rows,
        columns,
        figsize=(width, height),
        layout="constrained",
        squeeze=False,
        subplot_kw={"axes_class": PlotAxes},
        **options,
    )
    for ax in grid.flat:
        ax.spines[["top", "right"]].set_visible(False)
        # Ticks are made when the figure is drawn, which may be after a style's block has ended.
        ax.xaxis.get_major_ticks()
        ax.yaxis.get_major_ticks()
    return figure, list(grid.flat)


def one_panel(ax: Axes | None) -> Axes:
    return panels(1, 1)[1][0] if ax is None else ax


def caption(ax: Axes, text: str, heading: str | None = None) -> None:
    """Say in small type, above the axes, what the marks mean. A heading goes above that."""
    said = ax.set_title(text, loc="left", fontsize="small", color=GREY, wrap=True, **AS_TYPED)
    if heading:
        above: dict[str, Any] = {"xytext": (0, 3), "textcoords": "offset points", "va": "bottom"}
        ax.annotate(heading, (0, 1), xycoords=said, **above, **AS_TYPED)


def say_empty(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color=GREY)


def legend(
    on: Axes | Figure, handles: Sequence[Artist], names: Sequence[str], **options: Any
) -> None:
    """A legend beside an axes or a figure, where it hides no data."""
    if isinstance(on, Figure):
        options = {"loc": "outside right center", **options}
    elif "loc" not in options:
        options = {"loc": "center left", "bbox_to_anchor": (1, 0.5), **options}
    if any(isinstance(handle, Line2D) and handle.is_dashed() for handle in handles):
        # Long enough to show a whole pattern of dashes.
        options = {"handlelength": 3.2, **options}
    # Names are filled in afterwards, since matplotlib drops those that start with "_".
    box = on.legend(handles, ["-"] * len(handles), frameon=False, fontsize="small", **options)
    box.get_title().set(fontsize="small", **AS_TYPED)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **AS_TYPED)


def name_ticks(axis: Axis, names: Sequence[str]) -> None:
    """Put names at 0, 1, 2, …, leaving some out where there are too many to read."""
    places = range(0, len(names), max(1, math.ceil(len(names) / _MOST_TICKS)))
    shown = [names[place] for place in places]
    crowded = axis.axis_name == "x" and len(shown) * max(map(len, shown), default=0) > 40  # type: ignore[attr-defined]
    slant: dict[str, Any] = (
        {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    )
    axis.set_ticks(list(places), shown, **AS_TYPED, **slant)

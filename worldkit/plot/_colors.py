"""Colours that colour-blind readers can tell apart, and patterns that do the same in grey."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np

from worldkit.plot._style import GREY
from worldkit.results.metrics import BASELINE

# Okabe and Ito's palette, without the yellow that vanishes on white.
_ARENAS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
# Paul Tol's muted palette, so that a group of players is not mistaken for an arena.
_OTHERS = ("#332288", "#CC6677", "#44AA99", "#999933", "#882255", "#88CCEE", "#117733")

DASHES = (
    "-",
    "--",
    ":",
    "-.",
    (0, (9, 2)),
    (0, (4, 1.5, 1, 1.5, 1, 1.5)),
    (0, (2.5, 4)),
)
HATCHES = ("", "////", "....", "xxxx", "\\" * 4, "----", "||||")
_MORE_HATCHES = ("++++", "oo", "**", "//", "\\" * 2, "xx", "OO")
_MARKERS = "os^DvPX<>p*hd8"

# More lines than this cannot be told apart by a legend, so they are shaded in order.
MOST_NAMED = 14

arena_colors: dict[str, Any] = {}
"""The colour of each arena, by name. An arena gets one when first drawn; set yours beforehand."""


def line_styles(dim: Hashable, values: Sequence[Any]) -> list[dict[str, Any]]:
    """A colour and dashes for each value along a dimension. Once dashes run out, marks help."""
    styles = []
    for color, place in zip(colors(dim, values), _places(dim, values), strict=True):
        style = {"color": color, "linestyle": DASHES[place % len(DASHES)]}
        if place >= len(DASHES):
            style |= {"marker": _MARKERS[place - len(DASHES)], "markersize": 4, "markevery": 0.1}
        styles.append(style)
    return styles


def point_styles(dim: Hashable, values: Sequence[Any]) -> list[dict[str, Any]]:
    """A colour and a shape for each value along a dimension."""
    return [
        {"color": color, "linestyle": "", "marker": _MARKERS[place]}
        for color, place in zip(colors(dim, values), _places(dim, values), strict=True)
    ]


def fill_styles(dim: Hashable, values: Sequence[Any]) -> list[dict[str, Any]]:
    """A colour and a hatching for each value along a dimension."""
    hatches = HATCHES + _MORE_HATCHES
    return [
        {"facecolor": color, "edgecolor": "white", "hatch": hatches[place]}
        for color, place in zip(colors(dim, values), _places(dim, values), strict=True)
    ]


def _places(dim: Hashable, values: Sequence[Any]) -> list[int]:
    """Which pattern each value gets. The first is plain, as are all in a crowd."""
    if len(values) > MOST_NAMED:
        return [0] * len(values)
    if dim != "branch":
        return list(range(len(values)))
    # The plain one is the baseline's, so a branch looks the same in its futures and its effect.
    others = cycle([*range(1, MOST_NAMED), 0])
    return [0 if value == BASELINE else next(others) for value in values]


def colors(dim: Hashable, values: Sequence[Any]) -> list[Any]:
    if len(values) > MOST_NAMED:
        return list(shades()(np.linspace(0, 1, len(values))))
    if len(values) > 1 and all(type(value) in (int, float) for value in values):
        # A dotted line in the palest shades would vanish in grey.
        return list(shades()(np.linspace(0, 0.7, len(values))))
    if dim == "arena":
        return [_color_of(name, values) for name in values]
    # The baseline takes no colour, so a branch looks the same in its futures and its effect.
    palette = cycle(_OTHERS)
    return [GREY if value == BASELINE else next(palette) for value in values]


def shades() -> mpl.colors.Colormap:
    return mpl.colors.ListedColormap(mpl.colormaps["viridis"](np.linspace(0, 0.85, 256)))


def _color_of(name: str, company: Sequence[str]) -> Any:
    # A place in the dataset would not do: selecting one arena would change its colour.
    if name not in arena_colors:
        here = Counter(str(arena_colors.get(other)) for other in company)
        anywhere = Counter(map(str, arena_colors.values()))
        arena_colors[name] = min(_ARENAS, key=lambda color: (here[color], anywhere[color]))
    return arena_colors[name]

"""Colours that colour-blind readers can tell apart, and that an arena keeps."""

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
_DASHES = ("-", "--", ":", "-.")

# More lines than this cannot be told apart by a legend, so they are shaded in order.
MOST_NAMED = 14

arena_colors: dict[str, Any] = {}
"""The colour of each arena, by name. An arena gets one when first drawn; set yours beforehand."""


def line_styles(dim: Hashable, values: Sequence[Any]) -> list[dict[str, Any]]:
    """A colour for each value along a dimension, with dashes where a colour comes twice."""
    seen: Counter[str] = Counter()
    styles = []
    for color in colors(dim, values):
        repeat = seen[str(color)] if len(values) <= MOST_NAMED else 0
        styles.append({"color": color, "linestyle": _DASHES[repeat % len(_DASHES)]})
        seen[str(color)] += 1
    return styles


def colors(dim: Hashable, values: Sequence[Any]) -> list[Any]:
    ordered = len(values) > 1 and all(type(value) in (int, float) for value in values)
    if ordered or len(values) > MOST_NAMED:
        return list(shades()(np.linspace(0, 1, len(values))))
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

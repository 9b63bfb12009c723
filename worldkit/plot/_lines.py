"""Mean lines with bands round them, and the key to them."""

import warnings
from collections.abc import Hashable
from typing import Any

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from worldkit.plot._colors import MOST_NAMED, line_styles, point_styles, shades
from worldkit.plot._data import names_along
from worldkit.plot._style import AS_TYPED, legend, name_ticks, say_empty


def summarise(data: xr.DataArray, interval: str, level: float) -> xr.Dataset:
    """The `mean` over seeds and, where there are several, a band from `low` to `high`."""
    if "seed" not in data.dims:
        return xr.Dataset({"mean": data}).compute()
    if data.sizes["seed"] < 2 or not data.size:
        return xr.Dataset({"mean": data.mean("seed")}).compute()
    with warnings.catch_warnings():
        # An arena that is absent from every run is all NaN, and is simply not drawn.
        warnings.simplefilter("ignore", RuntimeWarning)
        mean = data.mean("seed")
        if interval == "error":
            runs = data.count("seed").compute()
            counts, places = np.unique(runs, return_inverse=True)
            errors = np.array([_student(level, count - 1) for count in counts.tolist()])
            margin = runs.copy(data=errors[places]) * data.std("seed", ddof=1) / runs**0.5
            low, high = mean - margin, mean + margin
        else:
            runs = (
                data.chunk(dict.fromkeys(data.dims, "auto") | {"seed": -1}) if data.chunks else data
            )
            # Skipping NaN makes quantiles many times slower, so only do it where there is some.
            gaps = bool(runs.isnull().any())
            ends = runs.quantile([0.5 - level / 2, 0.5 + level / 2], "seed", skipna=gaps)
            low, high = (ends.isel(quantile=end, drop=True) for end in (0, 1))
        return xr.Dataset({"mean": mean, "low": low, "high": high}).compute()


def meaning(runs: int, interval: str, level: float) -> str:
    if runs < 2:
        return ""
    if interval == "error":
        return f"Mean of {runs:,} runs. Band: error of the mean ({100 * level:g}% confidence)"
    return f"Mean of {runs:,} runs. Band: spread of runs (middle {100 * level:g}%)"


def _student(level: float, freedom: int) -> float:
    """How many standard errors either side hold this share of Student's t distribution.

    SciPy is only an extra. With t = √freedom · tan(angle), the density is a power of the cosine.
    """
    if freedom < 1:
        return np.nan
    angles = np.linspace(0, min(np.pi / 2, 10 / freedom**0.5), 10_001)
    middles = (angles[1:] + angles[:-1]) / 2
    covered = np.append(0, np.cumsum(np.cos(middles) ** (freedom - 1)))
    return float(freedom**0.5 * np.tan(np.interp(level * covered[-1], covered, angles)))


def draw(ax: Axes, summary: xr.Dataset, x: Hashable, hue: Hashable | None) -> None:
    """One line for each value of `hue`."""
    if not summary["mean"].size:
        say_empty(ax, "Nothing to show")
        return
    styles = _styles(summary, x, hue)
    along = summary[x].to_numpy()
    named = along.dtype.kind not in "iuf"
    if named:
        name_ticks(ax.xaxis, names_along(summary[x], x))
        ax.set_xlim(-0.5, len(along) - 0.5)
        along = np.arange(len(along))
    else:
        summary, along = summary.sortby(x), np.sort(along)
        if len(along) == 1:
            ax.set_xticks(along)
        elif along.dtype.kind != "f":
            ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    table = {
        name: values.transpose(..., x).to_numpy().reshape(-1, len(along))
        for name, values in summary.data_vars.items()
    }
    crowd: dict[str, Any] = {"linewidth": 0.5, "alpha": 0.7} if len(styles) > MOST_NAMED else {}
    for line, style in enumerate(styles):
        ends = [table[end][line] for end in ("low", "high") if end in table]
        if _has_points(summary[x]):
            at = along + (0.5 * ((line + 0.5) / len(styles) - 0.5) if named else 0)
            ax.plot(at, table["mean"][line], **style)
            if ends:
                ax.vlines(at, ends[0], ends[1], color=style["color"], alpha=0.4, linewidth=3)
            continue
        ax.plot(along, table["mean"][line], **style, **crowd)
        if ends:
            shade = 0.05 if crowd else 0.2
            ax.fill_between(along, ends[0], ends[1], color=style["color"], alpha=shade, linewidth=0)


def _has_points(x: xr.DataArray) -> bool:
    """Nothing lies between two names, so they are drawn as points, as a lone number is."""
    return x.dtype.kind not in "iuf" or x.size == 1


def _styles(
    data: xr.Dataset | xr.DataArray, x: Hashable, hue: Hashable | None
) -> list[dict[str, Any]]:
    styles = point_styles if _has_points(data[x]) else line_styles
    if hue is not None:
        return styles(hue, data[hue].to_numpy().tolist())
    if "arena" in data.coords and data["arena"].ndim == 0:
        return styles("arena", [data["arena"].item()])
    return styles("", [""])


def key(
    on: Axes | Figure, data: xr.Dataset | xr.DataArray, x: Hashable, hue: Hashable, **options: Any
) -> None:
    """Name the lines: in a legend, or on a colour bar where there are too many."""
    along = data[hue]
    names = names_along(along, along.name)
    if len(names) > MOST_NAMED:
        scale = ScalarMappable(mpl.colors.Normalize(0, len(names) - 1), shades())
        axes = on.axes if isinstance(on, Figure) else [on]
        bar = axes[0].figure.colorbar(scale, ax=axes, aspect=30)
        places = np.linspace(0, len(names) - 1, 5).astype(int).tolist()
        bar.set_ticks(places, labels=[names[place] for place in places], **AS_TYPED)
        bar.set_label(str(along.name), **AS_TYPED)
    elif names:
        lines = [Line2D([], [], **style) for style in _styles(data, x, hue)]
        legend(on, lines, names, title=str(along.name), **options)

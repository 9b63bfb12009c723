"""The mean of many runs, with a band round it."""

import math
from itertools import product
from numbers import Real
from typing import Literal

import xarray as xr
from matplotlib.axes import Axes

from worldkit.errors import InvalidValueError, LimitError
from worldkit.plot._data import (
    by_columns,
    checked_label,
    keep_dims,
    names_along,
    one_variable,
    title_of,
    with_dim,
)
from worldkit.plot._lines import draw, key, meaning, summarise
from worldkit.plot._style import AS_TYPED, GREY, caption, one_panel, panels, say_empty

MOST_PANELS = 64
_WRAP = 4


def band(
    data: xr.DataArray,
    *,
    x: str = "round",
    hue: str | None = None,
    col: str | None = None,
    row: str | None = None,
    interval: Literal["spread", "error"] = "spread",
    level: float = 0.95,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean over seeds with a band round it, and say on the figure what the band is.

    Parameters
    ----------
    data : DataArray
        One variable, such as ``runs.total_stock``. Without a `seed` dimension there is no band.
    x : str
        The dimension along the bottom.
    hue, col, row : str, optional
        The dimensions that get a line, a column of panels and a row of panels for each
        value. A dimension left over becomes `hue`. These and `x` may also be columns of a
        sweep's table of samples, and samples that agree in them are pooled.
    interval : "spread" or "error"
        Whether the band holds the middle runs, or is the error of their mean (a confidence
        interval, by Student's t).
    level : float
        The share that the band covers.
    label : str, optional
        What to call the quantity. By default it goes by its name.
    ax : Axes, optional
        Where to draw, if there is no `col` or `row`.

    Returns
    -------
    Axes
        With `col` or `row`, the first panel. Its `savefig` saves them all.
    """
    data = one_variable(data, "band")
    label = checked_label(label, "band")
    _check_interval(interval, level)
    if ax is not None and (col or row):
        raise InvalidValueError("band() makes its own panels for col= and row=. Leave out ax=.")
    seeds, samples = data.sizes.get("seed", 1), by_columns(data, [x, hue, col, row])
    pooled = samples.sizes["run"] if samples is not data else 1
    data = data if samples is data else _pool(samples, interval)
    data, hue = _arrange(data, {"x": x, "hue": hue, "col": col, "row": row})
    count = math.prod(data.sizes[dim] for dim in (row, col) if dim)
    if count > MOST_PANELS:
        raise LimitError(
            f"band() draws up to {MOST_PANELS} panels, and this would be {count:,}. "
            "Select fewer with .sel(), or use hue= instead."
        )
    summary = summarise(data, interval, level)
    note = meaning(data.sizes.get("seed", 1), interval, level)
    if pooled > 1:
        band_is = note.partition(". ")[2]
        note = f"Mean of up to {pooled:,} samples × {seeds:,} seeds. {band_is}".rstrip(". ")
    labels = title_of(data[x]), title_of(data, label)
    if col or row:
        return _facets(summary, x, hue, col, row, labels, note)
    ax = one_panel(ax)
    _panel(ax, summary, x, hue)
    ax.set_xlabel(labels[0], **AS_TYPED)
    ax.set_ylabel(labels[1], **AS_TYPED)
    if note:
        caption(ax, note)
    if hue:
        key(ax, data, x, hue)
    return ax


def _check_interval(interval: object, level: object) -> None:
    if interval not in ("spread", "error"):
        raise InvalidValueError(
            f"band() got interval={interval!r}. Pass 'spread' for the spread of runs, "
            "or 'error' for the error of their mean."
        )
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InvalidValueError(
            f"band() got level={level!r}, but it is a share between 0 and 1. For 90%, pass 0.9."
        )


def _pool(data: xr.DataArray, interval: str) -> xr.DataArray:
    """Count the samples along `run` among the seeds."""
    if data.sizes["run"] == 1:
        return data.squeeze("run", drop=True)
    data = data if "seed" in data.dims else data.expand_dims("seed")
    if interval == "error":
        # Samples share their seeds, so only the seeds are independent.
        return data.mean("run", keep_attrs=True)
    runs = data.drop_vars(["run", "seed"], errors="ignore").stack(
        both=("run", "seed"), create_index=False
    )
    return runs.rename(both="seed")


def _arrange(data: xr.DataArray, roles: dict[str, str | None]) -> tuple[xr.DataArray, str | None]:
    """Give every dimension a role, and say which one is the hue."""
    dims = [dim for dim in roles.values() if dim is not None]
    if len(set(dims)) < len(dims):
        raise InvalidValueError(f"x, hue, col and row must be different dimensions, not {dims}.")
    if "seed" in dims:
        raise InvalidValueError(
            "band() averages over 'seed'. To see single runs, use data.plot(hue='seed')."
        )
    for option, dim in roles.items():
        if dim is not None:
            data = with_dim(data, dim, option)
    hue = roles["hue"]
    spare = [str(dim) for dim in data.dims if dim not in (*dims, "seed")]
    if hue is None and spare:
        hue = max(spare, key=lambda dim: data.sizes[dim] != 1)
    return keep_dims(data, [*dims, hue, "seed"], "band", ", or pass it as col= or row="), hue


def _panel(ax: Axes, summary: xr.Dataset, x: str, hue: str | None) -> None:
    draw(ax, summary, x, hue)
    # An effect is read against zero.
    if (summary.get("low", summary["mean"]) < 0).any():
        ax.axhline(0, color=GREY, linewidth=0.6, zorder=0)


def _facets(
    summary: xr.Dataset,
    x: str,
    hue: str | None,
    col: str | None,
    row: str | None,
    labels: tuple[str, str],
    note: str,
) -> Axes:
    dims = [dim for dim in (row, col) if dim]
    cells = list(product(*(range(summary.sizes[dim]) for dim in dims)))
    columns = summary.sizes[col] if col and cells else 1
    if not row and columns > _WRAP + 1:
        columns = max(_WRAP, math.ceil(columns**0.5))
    figure, axes = panels(
        max(1, math.ceil(len(cells) / columns)), columns, sharex=True, sharey=True
    )
    for ax, cell in zip(axes, cells, strict=False):
        where = dict(zip(dims, cell, strict=True))
        _panel(ax, summary.isel(where), x, hue)
        title = "\n".join(_facet_title(summary[dim], at) for dim, at in where.items())
        ax.set_title(title, fontsize="medium", **AS_TYPED)
    if not cells:
        say_empty(axes[0], "Nothing to show")
    for spare in range(max(len(cells), 1), len(axes)):
        axes[spare].remove()
        axes[spare - columns].tick_params(labelbottom=True)
    figure.supxlabel(labels[0], fontsize="medium", **AS_TYPED)
    figure.supylabel(labels[1], fontsize="medium", **AS_TYPED)
    if note:
        figure.suptitle(note, x=0.01, ha="left", fontsize="small", color=GREY)
    if hue:
        key(figure, summary, x, hue)
    return axes[0]


def _facet_title(along: xr.DataArray, at: int) -> str:
    name = names_along(along, along.name)[at]
    return name if along.name in ("arena", "branch", "link") else f"{along.name} = {name}"

"""Who moved: when, from a dataset, or where to, from a world's events."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from worldkit.errors import InvalidValueError
from worldkit.plot._colors import MOST_NAMED, fill_styles
from worldkit.plot._data import checked_label, has_no_arenas, keep_dims, mean_run, whole_dataset
from worldkit.plot._heat import heat_map
from worldkit.plot._style import AS_TYPED, GREY, caption, legend, one_panel, say_empty

_MOST_BARS = 60


def migrations(
    data: xr.Dataset | pd.DataFrame, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the moves of players between arenas.

    Parameters
    ----------
    data : xarray.Dataset or DataFrame
        A dataset gives arrivals above the line and departures below it, round by round and
        averaged over seeds. ``world.events()`` gives a table of moves from arena to arena.
    label : str, optional
        What to call the moves, on their axis or colour bar.
    ax : Axes, optional
        Where to draw. By default in a new figure.
    """
    label = checked_label(label, "migrations")
    if isinstance(data, pd.DataFrame):
        return _between_arenas(data, label, ax)
    if has_no_arenas(data):
        ax = one_panel(ax)
        say_empty(ax, "No arenas")
        return ax
    ds = whole_dataset(data, "migrations", ["arena_arrivals", "arena_departures"])
    ds = ds[["arena_arrivals", "arena_departures"]]
    ds = ds.expand_dims([dim for dim in ("arena", "round") if dim not in ds.dims])
    arrivals, departures = (
        keep_dims(mean_run(moves), ["arena", "round"], "migrations").transpose("arena", "round")
        for moves in ds.data_vars.values()
    )
    ax = one_panel(ax)
    notes = [f"mean of {ds.sizes['seed']:,} runs"] if ds.sizes.get("seed", 1) > 1 else []
    ax.set_xlabel("Round")
    ax.set_ylabel("Players leaving (−) and arriving (+)" if label is None else label, **AS_TYPED)
    if arrivals.any() or departures.any():
        notes += _over_time(ax, arrivals, departures)
    else:
        say_empty(ax, "Nobody moved")
    if notes:
        caption(ax, ", ".join(notes).capitalize())
    return ax


def _over_time(ax: Axes, arrivals: xr.DataArray, departures: xr.DataArray) -> list[str]:
    names, rounds = arrivals["arena"].to_numpy().tolist(), arrivals["round"].to_numpy()
    moves = np.stack([arrivals.to_numpy(), -departures.to_numpy()])
    notes = []
    fills: list[dict[str, Any]]
    if len(names) > MOST_NAMED:
        moves = moves.sum(axis=1, keepdims=True)
        fills = [{"facecolor": GREY}]
        notes.append(f"all {len(names):,} arenas together")
    else:
        fills = fill_styles("arena", names)
        legend(ax, [Patch(**fill) for fill in fills], names, title="arena")
    # A recorded round holds the moves since the one before it.
    edges = np.concatenate([rounds[:1] - 1, rounds]) + 0.5
    step = max(1, math.ceil((len(rounds) - 1) / _MOST_BARS))
    starts = [0, *range(1, len(rounds), step)]
    moves, edges = np.add.reduceat(moves, starts, axis=2), edges[[*starts, -1]]
    if (widest := np.diff(edges).max()) > 1:
        notes.append(f"up to {widest:.0f} rounds a bar")
    ax.use_sticky_edges = False
    for side in moves:
        tops = side.cumsum(axis=0)
        for top, height, fill in zip(tops, side, fills, strict=True):
            ax.stairs(top, edges, baseline=top - height, fill=True, linewidth=0, **fill)
    ax.axhline(0, color="black", linewidth=0.6)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    return notes


def _between_arenas(events: pd.DataFrame, label: str | None, ax: Axes | None) -> Axes:
    if missing := {"kind", "arena", "target"} - set(events.columns):
        raise InvalidValueError(
            f"migrations() takes a dataset or world.events(), but the table lacks "
            f"{sorted(missing)}."
        )
    moves = events[events["kind"].isin(["migrated", "excluded"])]
    ax = one_panel(ax)
    if moves.empty:
        ax.set(xlabel="To", ylabel="From", xticks=[], yticks=[])
        say_empty(ax, "Nobody moved")
        return ax
    ends, names = pd.factorize(moves[["arena", "target"]].to_numpy(dtype=object).ravel())
    counts = np.zeros((len(names), len(names)))
    np.add.at(counts, (ends[0::2], ends[1::2]), 1)
    table = xr.DataArray(counts, coords={"From": names, "To": names}, name="Moves")
    heat_map(ax, table.where(table > 0), label, MaxNLocator(5, integer=True), cmap="Blues", vmin=0)
    ax.invert_yaxis()
    return ax

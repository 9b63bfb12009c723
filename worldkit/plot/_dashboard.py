"""One figure that tells the story of a run."""

import math

import xarray as xr
from matplotlib.axes import Axes

from worldkit.errors import InvalidValueError
from worldkit.plot._colors import colors
from worldkit.plot._data import checked_label, has_no_arenas, keep_dims, whole_dataset
from worldkit.plot._lines import draw, key, meaning, summarise
from worldkit.plot._style import AS_TYPED, GREY, panels, say_empty

_LEVEL = 0.95


def dashboard(ds: xr.Dataset, *, label: str | None = None) -> Axes:
    """Draw stock, harvest and players by arena, and wealth by group of players.

    A cross marks where an arena collapsed. Where no arena has a stock, payoff and wealth
    take the place of stock and harvest.

    Parameters
    ----------
    ds : xarray.Dataset
        One run, or the seeds of one cell of a sweep, which are drawn as a mean and a band.
    label : str, optional
        A heading for the figure. By default the world's name.
    """
    label = checked_label(label, "dashboard")
    if has_no_arenas(ds):
        figure, axes = panels(1, 1)
        say_empty(axes[0], "No arenas")
        return axes[0]
    ds = whole_dataset(ds, "dashboard", ["round"])
    if "round" not in ds.dims:
        ds = ds.expand_dims("round")
    series = {
        title: (keep_dims(values.astype(float), ["round", "seed", hue], "dashboard"), hue)
        for title, (values, hue) in _series(ds).items()
    }
    if not series:
        raise InvalidValueError(
            "dashboard() needs arena_stock, arena_harvest or arena_players, and the dataset has "
            "none of them. In a sweep, add them to `variables`."
        )
    columns = min(2, len(series))
    figure, axes = panels(math.ceil(len(series) / columns), columns, sharex=True)
    for at, (title, (values, hue)) in enumerate(series.items()):
        ax = axes[at]
        draw(ax, summarise(values, "spread", _LEVEL), "round", hue if hue in values.dims else None)
        ax.set_ylabel(title)
        ax.update_datalim([(0, 0)], updatex=False)
        if title == "Players":
            ax.yaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
        if title == "Stock" and "arena_collapsed" in ds and "seed" not in ds.dims:
            _mark_collapses(ax, values, keep_dims(ds["arena_collapsed"], values.dims, "dashboard"))
        if at + columns >= len(series):
            ax.set_xlabel("Round")
            ax.tick_params(labelbottom=True)
        # The arenas are named once, beside the top row.
        if hue in values.dims and (hue == "label" or at == columns - 1 or len(series) == 2):
            key(ax, values, "round", hue, ncols=1 if values.sizes[hue] <= 8 else 2)
    for ax in axes[len(series) :]:
        ax.remove()
    figure.suptitle(str(ds.attrs.get("name", "")) if label is None else label, **AS_TYPED)
    if note := meaning(ds.sizes.get("seed", 1), "spread", _LEVEL):
        figure.supxlabel(note, fontsize="small", color=GREY)
    return axes[0]


def _series(ds: xr.Dataset) -> dict[str, tuple[xr.DataArray, str]]:
    """What each panel shows, by its axis label."""
    wanted = {"Stock": "arena_stock", "Harvest": "arena_harvest", "Players": "arena_players"}
    capacity = ds.get("arena_capacity")
    if capacity is not None and capacity.size and not (capacity > 0).any():
        wanted = {"Payoff": "arena_payoff", "Wealth": "arena_wealth", "Players": "arena_players"}
    series = {}
    for title, name in wanted.items():
        if name in ds:
            # Nothing has flowed by round 0, and a line up from that zero would only mislead.
            flow = title in ("Harvest", "Payoff") and ds.sizes["round"] > 1
            series[title] = (ds[name].where(ds["round"] > 0) if flow else ds[name], "arena")
    if "label_wealth" in ds and "label_players" in ds:
        players = ds["label_players"]
        series["Wealth per player"] = (ds["label_wealth"] / players.where(players > 0), "label")
    return series


def _mark_collapses(ax: Axes, stock: xr.DataArray, collapsed: xr.DataArray) -> None:
    if "arena" not in stock.dims:
        stock, collapsed = stock.expand_dims("arena"), collapsed.expand_dims("arena")
    stocks = stock.transpose("arena", "round").to_numpy()
    flags = collapsed.transpose("arena", "round").to_numpy()
    rounds = stock["round"].to_numpy()
    for arena, color in enumerate(colors("arena", stock["arena"].to_numpy().tolist())):
        if flags[arena].any():
            at = flags[arena].argmax()
            ax.scatter(rounds[at], stocks[arena, at], marker="x", color=color, zorder=3)

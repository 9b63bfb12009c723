"""The figure of a solved game: the equilibrium beside the optimum."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from worldkit.errors import InvalidValueError, unknown
from worldkit.plot._colors import DASHES, HATCHES
from worldkit.plot._data import checked_label, title_of
from worldkit.plot._style import AS_TYPED, GREY, caption, legend, name_ticks, one_panel, panels
from worldkit.results.solutions import check_solved

# In grey, too, the two differ: by dashes, by hatching and by how dark they are.
_LINES: dict[str, dict[str, Any]] = {
    "optimum": {"color": "#0B3C78", "linestyle": "-"},
    "equilibrium": {"color": "#E6780A", "linestyle": "--"},
}
_MOST_EQUILIBRIA = 6
_VARIABLES = ("action", "next_stock", "value", "payoff", "regret")


def solution(
    solved: xr.Dataset,
    variable: str | None = None,
    *,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the equilibrium beside the optimum: what players do, what is left, and what they get.

    With a stock they are lines along it, one for each player if players differ. With none they are
    bars. A game with an end is shown in its first round, and `solved.sel(round=)` gives another.

    Parameters
    ----------
    solved : Dataset
        From `solve`.
    variable : {"action", "next_stock", "value", "payoff", "regret"}, optional
        Draw this alone. By default the first three have a panel each, or with `ax` it is "action".
    label : str, optional
        What to call the first panel's quantity, on its axis.
    ax : Axes, optional
        Where to draw.
    """
    solved = check_solved("solution", solved)
    label = checked_label(label, "solution")
    known = [name for name in _VARIABLES if name in solved]
    if variable is not None and variable not in known:
        raise unknown("variable", variable, known, "to draw")
    if solved.sizes.get("equilibrium", 1) > _MOST_EQUILIBRIA:
        raise InvalidValueError(
            f"solution() can tell {_MOST_EQUILIBRIA} equilibria apart, and there are "
            f"{solved.sizes['equilibrium']}. Choose some, as in solved.isel(equilibrium=[0, -1])."
        )
    solved = solved.isel(round=0, missing_dims="ignore")
    names = [name for name in _VARIABLES[:3] if name in solved]
    if variable or ax:
        names = [variable or "action"]
    answers = _answers(solved)
    axes = [one_panel(ax)] if len(names) == 1 else panels(1, len(names))[1]
    draw = _lines if "stock" in solved.dims else _bars
    for place, (name, panel) in enumerate(zip(names, axes, strict=True)):
        handles = draw(panel, {title: answer[name] for title, answer in answers.items()})
        panel.set_ylabel(title_of(solved[name], None if place else label), **AS_TYPED)
        if name == "next_stock" and "stock" in solved.dims:
            ends = solved["stock"].values[[0, -1]]
            panel.plot(ends, ends, color=GREY, linewidth=0.6, zorder=1)
            caption(panel, "Steady on the grey line")
    if "round" in solved.coords:
        caption(axes[0], f"In round {solved['round'].item()}")
    legend(axes[0] if len(axes) == 1 else axes[0].figure, handles, list(answers))  # type: ignore[arg-type]
    return axes[0]


def _answers(solved: xr.Dataset) -> dict[str, xr.Dataset]:
    solved = solved if "solution" in solved.dims else solved.expand_dims("solution")
    answers = {}
    for name in solved["solution"].values.tolist():
        answer = solved.sel(solution=name)
        if name == "equilibrium" and "equilibrium" in answer.dims:
            for number in answer["equilibrium"].values.tolist():
                answers[f"equilibrium {number}"] = answer.sel(equilibrium=number)
        else:
            answers[name] = answer.isel(equilibrium=0, missing_dims="ignore")
    return answers


def _parts(data: xr.DataArray) -> tuple[list[str], Any]:
    """The name of each player or option, and their values, with any stock along the last axis."""
    dims = [dim for dim in ("player", "option") if dim in data.dims]
    if not dims:
        return [""], data.values[None]
    stacked = data.stack(part=dims).transpose("part", ...)
    return [" ".join(map(str, names)) for names in stacked["part"].values], stacked.values


def _lines(ax: Axes, answers: dict[str, xr.DataArray]) -> list[Any]:
    handles = []
    for place, (title, data) in enumerate(answers.items()):
        style = _LINES[title.split()[0]]
        if title != "optimum":
            style = style | {"linestyle": DASHES[1 + place % _MOST_EQUILIBRIA]}
        names, rows = _parts(data)
        stocks = data["stock"].values
        handles.append(ax.plot(stocks, rows.T, **style)[0])
        for name, row in zip(names, rows, strict=True) if len(names) > 1 else ():
            beside: dict[str, Any] = {
                "xytext": (3, 0),
                "textcoords": "offset points",
                "va": "center",
            }
            at = stocks[-1], row[-1]
            ax.annotate(name, at, fontsize="x-small", color=style["color"], **beside, **AS_TYPED)
    ax.set_xlabel("Stock")
    # A value that plunges near a stock of 0, as a logarithm does, would flatten all the rest.
    ordinary = [data.values[data["stock"] >= stocks[-1] / 100] for data in answers.values()]
    low = min(map(np.min, ordinary))
    high = max(map(np.max, ordinary))
    if ax.get_ylim()[0] < low - (high - low) / 2 < low:
        ax.set_ylim(low - (high - low) / 10, high + (high - low) / 10)
    return handles


def _bars(ax: Axes, answers: dict[str, xr.DataArray]) -> list[Any]:
    handles = []
    width = 0.8 / len(answers)
    for place, (title, data) in enumerate(answers.items()):
        names, heights = _parts(data)
        middles = np.arange(len(names)) + (place + 0.5) * width - 0.4
        hatch = None if title == "optimum" else HATCHES[1 + place % _MOST_EQUILIBRIA]
        color = _LINES[title.split()[0]]["color"]
        bars = ax.bar(middles, heights, 0.9 * width, color=color, hatch=hatch, edgecolor="white")
        if len(names) * len(answers) <= 12:
            ax.bar_label(bars, fmt="%.4g", fontsize="small")
        handles.append(bars)
    name_ticks(ax.xaxis, names)
    ax.tick_params(axis="x", length=0)
    ax.margins(y=0.1)
    return handles

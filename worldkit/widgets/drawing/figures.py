"""Turn datasets into what the live charts draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

COLOURS = 8
# About a point a pixel, so that a frame costs the same however long the run.
MAX_POINTS = 400

Drawing = dict[str, Any]


def colour(dimension: str, index: int) -> str:
    if not dimension:
        return "wk-total"
    return f"wk-{'label' if dimension == 'label' else 'arena'}-{index % COLOURS}"


def thin(length: int) -> NDArray[np.intp]:
    """Evenly spaced positions, the first and last among them."""
    return np.unique(np.append(np.arange(0, length, -(-length // MAX_POINTS)), length - 1))


def points(values: NDArray[Any]) -> list[float | None]:
    """JSON has no NaN, so a gap in a line is None."""
    listed: list[float | None] = np.where(np.isfinite(values), values, np.array(None)).tolist()
    return listed


def _names(data: xr.DataArray, dimension: str | None) -> list[str]:
    return [str(name) for name in data[dimension].values] if dimension else [""]


def lines(data: xr.DataArray, order: Sequence[str] = ()) -> list[Drawing]:
    """A line per arena or label, coloured by its place in `order` where it has one."""
    dimension = next((str(each) for each in data.dims if each != "round"), None)
    values = data.transpose("round", ...).values[thin(data.sizes["round"])]
    names = _names(data, dimension)[:COLOURS]
    values = values if dimension else values[:, None]
    return [
        {
            "name": name,
            "colour": colour(dimension or "", order.index(name) if name in order else index),
            "y": points(values[:, index]),
        }
        for index, name in enumerate(names)
    ]


def chart(title: str, data: xr.DataArray, abandoned: xr.DataArray | None = None) -> Drawing:
    drawn = lines(data)
    names = [line["name"] for line in drawn]
    faint = [] if abandoned is None else lines(abandoned, names)
    hidden = data.size // data.sizes["round"] - len(drawn)
    return {"title": title, "lines": drawn, "abandoned": faint, "hidden": hidden}


def band_chart(title: str, data: xr.DataArray) -> Drawing:
    """The mean over seeds, in a band that holds the middle 95% of runs, as `plot.band` draws."""
    dimension = next((str(each) for each in data.dims if each not in ("round", "seed")), None)
    names = _names(data, dimension)
    values = np.moveaxis(data.values, data.get_axis_num(("round", "seed")), (0, -1))
    values = values[:, :COLOURS] if dimension else values[:, None]
    summary = _summarise(values[thin(len(values))])
    drawn = [
        {"name": name, "colour": colour(dimension or "", index)}
        | {part: points(each[:, index]) for part, each in summary.items()}
        for index, name in enumerate(names[:COLOURS])
    ]
    return {"title": title, "lines": drawn, "abandoned": [], "hidden": len(names) - len(drawn)}


def _summarise(values: NDArray[Any]) -> dict[str, NDArray[np.float64]]:
    """Over the last axis, skipping NaN. `np.nanquantile` would take longer than the ensemble."""
    ordered = np.sort(np.ascontiguousarray(values, dtype=float), axis=-1)
    counts = np.count_nonzero(~np.isnan(ordered), axis=-1, keepdims=True)
    with np.errstate(invalid="ignore"):
        summary = {"y": np.nansum(ordered, axis=-1) / counts[..., 0]}
    for part, share in (("low", 0.025), ("high", 0.975)):
        place = np.maximum(counts - 1, 0) * share
        below, above = (
            np.take_along_axis(ordered, snap(place).astype(np.intp), axis=-1)
            for snap in (np.floor, np.ceil)
        )
        summary[part] = (below + (above - below) * (place % 1))[..., 0]
    return summary


def figure(
    charts: list[Drawing],
    rounds: NDArray[Any],
    *,
    until: int,
    abandoned: NDArray[Any] | None = None,
    marks: Sequence[Drawing] = (),
    keys: Sequence[tuple[str, str]] = (),
) -> Drawing:
    """Charts on one axis that runs at least to round `until`."""
    past = [] if abandoned is None else abandoned[thin(len(abandoned))].tolist()
    first = int(rounds[0])
    return {
        "charts": charts,
        "rounds": rounds[thin(len(rounds))].tolist(),
        "pastRounds": past,
        "span": [first, max(until, first + 1, int(rounds[-1]), *past[-1:])],
        "marks": list(marks),
        "keys": list(keys),
    }


def roomy(round: int) -> int:
    """An axis end a little past `round`, so that the axis seldom moves during play."""
    step = max(20, 10 ** (len(str(round)) - 1) // 2)
    return int(max(1, -(-round // step)) * step)

"""The ground of a map: arenas drawn as an image, as shapes or as points."""

import json
import math
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from worldkit.results.places import Raster, outlines, positions_in, raster_of

Array = NDArray[Any]
# The marks that take the arenas' colours, each with the places of the arenas that it shows.
Painted = list[tuple[Any, Any]]

ABSENT = "#e4e4e4"
_LEAST_FILLED = 0.7
_HALO = [withStroke(linewidth=2.6, foreground="white")]


def _joined(paths: list[Array], closed: bool) -> Path:
    return Path.make_compound_path(*(Path(each, closed=closed) for each in paths))


class Ground:
    """Arenas as their shapes, and those without one as points."""

    def __init__(self, places: Array, shapes: list[dict[str, Any] | None]) -> None:
        self.places = places
        self._in_degrees = any(each and each.get("units") == "degrees" for each in shapes)
        drawn = [outlines(each) if each else ([], []) for each in shapes]
        self._areas = {at: _joined(rings, True) for at, (rings, _) in enumerate(drawn) if rings}
        self._lines = {
            at: _joined(lines, False)
            for at, (rings, lines) in enumerate(drawn)
            if lines and not rings
        }
        self._points = np.array([not rings and not lines for rings, lines in drawn], bool)
        paths = (*self._areas.values(), *self._lines.values())
        self._corners = np.concatenate([places, *(np.asarray(each.vertices) for each in paths)])
        # A degree of longitude is shorter away from the equator.
        latitude = math.radians(min(abs(places[:, 1].mean()), 80)) if self._in_degrees else 0
        self._aspect = 1 / math.cos(latitude)

    @property
    def tallness(self) -> float:
        """Its height over its width, kept to what a panel can be."""
        width, height = np.ptp(self._corners, axis=0) + 1e-12
        return float(np.clip(self._aspect * height / width, 0.3, 1.3))

    def spacing(self, ax: Axes) -> float:
        """About how far apart the arenas are drawn, in points."""
        side = min(ax.bbox.size) * 72 / ax.figure.dpi
        return float(np.clip(0.5 * side / math.sqrt(len(self.places)), 1, 22))

    def draw(self, ax: Axes, **shading: Any) -> Painted:
        painted: Painted = []
        if self._areas:
            edge = min(0.5, 6 / math.sqrt(len(self._areas)))
            areas = PathCollection(
                list(self._areas.values()), edgecolors="white", linewidths=edge, **shading
            )
            painted.append((ax.add_collection(areas), list(self._areas)))
        if self._lines:
            lines = PathCollection(
                list(self._lines.values()), facecolors="none", linewidths=2.5, **shading
            )
            painted.append((ax.add_collection(lines), list(self._lines)))
        if self._points.any():
            x, y = self.places[self._points].T
            size = self.spacing(ax) ** 2
            dots = ax.scatter(x, y, size, x * 0, edgecolors="0.3", linewidths=0.3, **shading)
            dots.set_zorder(2)
            painted.append((dots, self._points))
        ax.update_datalim(self._corners)
        ax.margins(0.07 if self._points.any() else 0.02)
        ax.set_aspect(self._aspect, "box" if np.ptp(self._corners, axis=0).all() else "datalim")
        if self._in_degrees:
            ax.set(xlabel="Longitude", ylabel="Latitude")
            ax.locator_params(nbins=4)
        else:
            ax.set_axis_off()
        return painted

    def paint(self, painted: Painted, values: Array) -> None:
        for marks, shown in painted:
            marks.set_array(np.ma.masked_invalid(values[shown]))

    def outline(self, ax: Axes, chosen: Array, color: str) -> list[Any]:
        style: dict[str, Any] = {"facecolors": "none", "edgecolors": color, "linewidths": 1.2}
        paths = [path for at, path in (self._areas | self._lines).items() if chosen[at]]
        x, y = self.places[chosen & self._points].T
        marks = [
            ax.add_collection(PathCollection(paths, **style), autolim=False),
            ax.scatter(x, y, (self.spacing(ax) + 3) ** 2, **style),
        ]
        for each in marks:
            each.set(zorder=3, path_effects=_HALO)
        return marks


class GridCells(Ground):
    """Arenas as the cells of an image."""

    def __init__(self, places: Array, raster: Raster) -> None:
        self.places, self._raster, self._aspect = places, raster, 1.0
        steps = [each[1] - each[0] for each in raster[:2] if len(each) > 1] or [1.0]
        self._half = np.array([steps[0], steps[-1]]) / 2
        self._corners = np.array([places.min(axis=0) - self._half, places.max(axis=0) + self._half])

    def spacing(self, ax: Axes) -> float:
        cells = (
            np.array(ax.bbox.size) * 72 / ax.figure.dpi / [len(self._raster.x), len(self._raster.y)]
        )
        return float(np.clip(0.9 * cells.min(), 1, 22))

    def draw(self, ax: Axes, **shading: Any) -> Painted:
        blank, extent = self._raster.filled(self.places[:, 0]), tuple(self._corners.T.ravel())
        image = ax.imshow(blank, origin="lower", extent=extent, interpolation="nearest", **shading)
        ax.set(xlabel="x", ylabel="y")
        ax.spines[:].set_visible(True)
        for axis, half in zip((ax.xaxis, ax.yaxis), self._half, strict=True):
            axis.set_major_locator(
                MaxNLocator(5, steps=[1, 2, 5, 10], integer=half >= 0.5, min_n_ticks=1)
            )
        return [(image, None)]

    def paint(self, painted: Painted, values: Array) -> None:
        painted[0][0].set_data(self._raster.filled(values))

    def outline(self, ax: Axes, chosen: Array, color: str) -> list[Any]:
        inside, sides = np.pad(self._raster.filled(chosen, False), 1), []
        for axis, step in ((1, (0, 1)), (0, (1, 0))):
            starts = np.argwhere(np.diff(inside, axis=axis))[:, ::-1] - step
            sides.append(np.stack([starts, starts + step], axis=1))
        lines = self._corners[0] + 2 * self._half * np.concatenate(sides)
        style: dict[str, Any] = {"capstyle": "projecting", "zorder": 3, "clip_on": False}
        # All of the white goes first, or one side's would cut into the next.
        return [
            ax.add_collection(LineCollection(list(lines), colors=c, linewidths=w, **style), False)
            for c, w in (("white", 2.6), (color, 1.2))
        ]


def ground_of(data: xr.DataArray, caller: str) -> Ground:
    places, names = positions_in(data, caller), data["arena"].to_numpy().tolist()
    texts = data["arena_shape"].to_numpy().tolist() if "arena_shape" in data.coords else []
    shapes = [json.loads(each) if each else None for each in texts] or [None] * len(names)
    raster = None if any(shapes) else raster_of(places)
    if raster is not None:
        # A small tree may happen to lie on whole numbers, and is no grid for that.
        cells = len(raster.x) * len(raster.y)
        is_filled = min(len(raster.x), len(raster.y)) > 1 and len(names) >= _LEAST_FILLED * cells
        if is_filled or names == [f"{y:g},{x:g}" for x, y in places.tolist()]:
            return GridCells(places, raster)
    return Ground(places, shapes)

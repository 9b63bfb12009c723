"""Sliders over an ensemble."""

import asyncio
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import ipywidgets
import xarray as xr

import worldkit as wk
from worldkit.errors import InvalidTypeError, InvalidValueError
from worldkit.widgets import controls
from worldkit.widgets.drawing import figures, markup
from worldkit.widgets.drawing.picture import ensemble_picture
from worldkit.widgets.drawing.views import ChartsView
from worldkit.widgets.panel import Panel, running_loop
from worldkit.widgets.panels.sliders import start_of, stops_of

VARIABLES = ("arena_stock", "total_wealth")
# Slider moves that arrive within this time of each other are one request.
GATHER_SECONDS = 0.01


class Explorer(Panel):
    """Sliders that run a whole ensemble again, and redraw its bands as they move.

    Parameters
    ----------
    build : callable
        Takes the parameters as keywords and returns a `World`, as for `sweep`.
    params : dict
        For each slider, a list of values, a dict of labelled objects, or a tuple
        ``(low, high)`` or ``(low, high, step)``. A slider starts at `build`'s default.
    seeds : int or sequence of int
    rounds : int
    variables : sequence of str, optional
        The dataset variables to chart. By default `arena_stock` and `total_wealth`.

    Examples
    --------
    >>> from worldkit.scenarios import river
    >>> explorer = Explorer(river, {"rate": (0.0, 0.2), "greedy": [2, 3, 4]}, seeds=20, rounds=30)
    >>> explorer.values
    {'rate': 0.05, 'greedy': 3}
    >>> explorer.dataset.total_stock.shape
    (20, 31)
    >>> explorer.close()
    """

    def __init__(
        self,
        build: Callable[..., wk.World],
        params: Mapping[str, Any],
        *,
        seeds: int | Iterable[int] = 100,
        rounds: int = 100,
        variables: str | Sequence[str] | None = None,
    ) -> None:
        if not callable(build) or not isinstance(params, Mapping):
            raise InvalidTypeError(
                "Explorer needs a function that builds a world and a dict of sliders, such as "
                f"Explorer(river, {{'rate': (0.0, 0.2)}}), but got {type(build).__name__} and "
                f"{type(params).__name__}."
            )
        self._build, self._rounds = build, rounds
        self._seeds = seeds if isinstance(seeds, Integral | int) else list(seeds)
        self._variables = [variables] if isinstance(variables, str) else [*(variables or VARIABLES)]
        defaults = {name: p.default for name, p in inspect.signature(build).parameters.items()}
        self._stops = {name: stops_of(name, params[name], defaults.get(name)) for name in params}
        starts = {name: start_of(self._stops[name], defaults.get(name)) for name in params}
        self._labelled = {name: v for name, v in params.items() if isinstance(v, Mapping)}
        # A mistake in the arguments belongs in the cell's output, so this run is not guarded.
        self._values = {name: self._stops[name][index] for name, index in starts.items()}
        runs = self._sweep(self._values, self._variables)
        self._dataset: xr.Dataset | None = None
        self._first: list[figures.Drawing] = []
        self._first_values = self._values
        self._pending: asyncio.TimerHandle | None = None

        super().__init__()
        self._sliders = {name: self._slider(name, index) for name, index in starts.items()}
        self._charts = ChartsView(height=220, columns=3 if len(self._variables) == 3 else 2)
        size = f"{markup.count(runs.sizes['seed'], 'seed')} × {markup.count(rounds, 'round')}"
        self.children = (
            controls.bar(ipywidgets.HTML(markup.title(self._name, size)), self._notice),
            controls.styled(ipywidgets.Box(list(self._sliders.values())), "sliders"),
            self._charts,
        )
        self._show(runs)

    @property
    def values(self) -> dict[str, Any]:
        """The parameters of the ensemble that is drawn."""
        return dict(self._values)

    @property
    def world(self) -> wk.World:
        """A new, unplayed world built from `values`."""
        arguments = self.values
        arguments |= {name: v[arguments[name]] for name, v in self._labelled.items()}
        if "seed" in inspect.signature(self._build).parameters:
            arguments["seed"] = int(self._runs["seed"][0])
        return self._build(**arguments)

    @property
    def dataset(self) -> xr.Dataset:
        """Every variable of the ensemble that is drawn, by seed and round."""
        if self._dataset is None:
            self._dataset = self._sweep(self._values, None)
        return self._dataset

    def refresh(self) -> None:
        """Run the ensemble again, for when a cell has changed something that `build` uses."""
        self._attempt(self._update)

    def __repr__(self) -> str:
        return f"Explorer({self._name}, {list(self._stops)})"

    @property
    def _name(self) -> str:
        return getattr(getattr(self._build, "func", self._build), "__name__", "build")

    def _slider(self, name: str, index: int) -> Any:
        options = [(_caption(value), at) for at, value in enumerate(self._stops[name])]
        slider = ipywidgets.SelectionSlider(options=options, value=index, description=name)
        slider.observe(lambda _: self._guard(self._request)(), "value")
        return slider

    def _request(self) -> None:
        loop = running_loop()
        if loop is None:
            self._update()
        elif self._pending is None:
            # The update reads the sliders when it starts, which drops every stale position.
            self._pending = loop.call_later(GATHER_SECONDS, self.refresh)

    def _update(self) -> None:
        self._pending = None
        values = {name: self._stops[name][each.value] for name, each in self._sliders.items()}
        try:
            runs = self._sweep(values, self._variables)
        except Exception:
            controls.styled(self._charts, "stale")
            raise
        self._values, self._dataset = values, None
        self._show(runs)

    def _sweep(self, values: dict[str, Any], variables: list[str] | None) -> xr.Dataset:
        grid: dict[str, Any] = {name: [value] for name, value in values.items()}
        grid |= {name: {values[name]: v[values[name]]} for name, v in self._labelled.items()}
        size: dict[str, Any] = {"seeds": self._seeds, "rounds": self._rounds}
        runs = wk.sweep(self._build, grid, **size, variables=variables, progress=False)
        for name in variables or ():
            if "round" not in runs[name].dims:
                raise InvalidValueError(
                    f"Explorer charts variables by round, and {name!r} has one value a run. "
                    "Read it from the explorer's dataset instead."
                )
        return runs.isel(dict.fromkeys(grid, 0))

    def _show(self, runs: xr.Dataset) -> None:
        self._runs = runs
        charts = [figures.band_chart(_title(runs[name]), runs[name]) for name in self._variables]
        keys = [("line", "mean of the runs"), ("band", "middle 95% of the runs")]
        self._first = self._first or charts
        if self._values != self._first_values:
            keys.append(("faint", "mean at the starting values"))
            charts = [
                chart
                | {"abandoned": [{"colour": x["colour"], "y": x["y"]} for x in first["lines"]]}
                for chart, first in zip(charts, self._first, strict=True)
            ]
        rounds = runs["round"].values
        self._charts.remove_class("wk-stale")
        self._charts.figure = figures.figure(charts, rounds, until=0, abandoned=rounds, keys=keys)

    def _picture(self) -> bytes:
        return ensemble_picture(self._runs[self._variables[0]], repr(self))


def _title(data: xr.DataArray) -> str:
    name = str(data.attrs.get("long_name", data.name))
    return name[:1].upper() + name[1:]


def _caption(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)

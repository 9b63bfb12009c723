"""What the builders of landscapes have in common."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from worldkit import checks
from worldkit.checks import shorten
from worldkit.definitions.functions import Definition, as_engine
from worldkit.errors import InvalidTypeError, InvalidValueError, unknown
from worldkit.kernel.columns import Array
from worldkit.model.handles import bulk
from worldkit.model.handles.bulk import Sites
from worldkit.model.world import World

F = TypeVar("F", bound=Callable[..., Any])

_HELP = {
    "engine": """engine : Engine
    Every arena's. Each starts full.""",
    "diffusion": """diffusion : float
    The rate of the diffusion link between each pair of neighbours. An arena's may add up to 1 at
    most. With 0 there are no such links.""",
    "mobility": """mobility : float
    The probability of the route each way between neighbours. With 0 there are no routes.
when : str or RouteChoice
    What makes a player take a route, as for `World.add_route`.""",
    "values": """values : dict, optional
    For some of the engine's parameters, or for `"stock"`, a value for each arena: an array in the
    arenas' order, or a dict or Series by name. One number serves all.
**world_options
    Those of `World`, such as `seed`.""",
}


def explained(builder: F) -> F:
    """Put the help on shared options into a docstring, wherever it has `<option>`."""
    text = inspect.getdoc(builder) or ""
    for name, each in _HELP.items():
        text = text.replace(f"<{name}>", each)
    builder.__doc__ = text
    return builder


def name_for(label: Any) -> str:
    """A node's or a row's label as an arena's name. 3, 3.0 and " 3" are all "3"."""
    if isinstance(label, tuple):
        return ",".join(map(name_for, label))
    if label is None or label is pd.NA or label != label:
        raise InvalidValueError("A label is missing, and every arena needs a name.")
    is_whole = isinstance(label, float | np.floating) and float(label).is_integer()
    return str(int(label) if is_whole else label).strip()


def by_name(what: str, given: Mapping[Any, Any] | pd.Series, names: list[str]) -> list[Any]:
    """What is given for each arena, or None."""
    found, known = {name_for(key): value for key, value in given.items()}, set(names)
    if len(found) < len(given):
        raise InvalidValueError(f"{what} has an arena more than once.")
    for name in (each for each in found if each not in known):
        raise unknown("arena", name, names[:5000], f"for {what}")
    return [found.get(name) for name in names]


def given_positions(given: Any, names: list[str]) -> Array:
    if isinstance(given, pd.DataFrame):
        given = given[["x", "y"]] if {"x", "y"} <= set(given) else given
        is_labelled = not isinstance(given.index, pd.RangeIndex)
        given = pd.Series(list(given.to_numpy()), given.index) if is_labelled else given.to_numpy()
    pairs = by_name("positions", given, names) if hasattr(given, "items") else given
    if not hasattr(pairs, "__len__") or len(pairs) != len(names):
        raise InvalidValueError(f"positions needs an (x, y) for each of {len(names):,} arenas.")
    return np.array([checks.position(f"Arena {n!r}", p) for n, p in zip(names, pairs, strict=True)])


def _column(name: str, given: Any, sites: Sites) -> list[Any]:
    what, names = f"values[{name!r}]", sites.names
    if isinstance(given, xr.DataArray):
        is_grid = set(given.dims) == {"x", "y"}
        given = (
            given.transpose("y", "x")
            if is_grid
            else given.to_series()
            if given.ndim == 1
            else given
        )
    if isinstance(given, pd.Series) and isinstance(given.index, pd.RangeIndex):
        given = given if set(map(str, given.index)) <= set(names) else given.to_numpy()
    if isinstance(given, Mapping | pd.Series):
        return by_name(what, given, names)
    if not isinstance(given, Iterable) or isinstance(given, str) or getattr(given, "ndim", 1) == 0:
        return [given] * len(names)
    cells: Array = np.ma.asarray(given, object).filled(np.nan)
    wanted = [(len(names),), *([sites.lattice[:2]] if sites.lattice else [])]
    if cells.shape not in wanted:
        raise InvalidValueError(f"{what} has the shape {cells.shape}, but it needs {wanted[-1]}.")
    return list(cells.ravel().tolist())


def settable(engine: Any, labels: Iterable[Any]) -> dict[Any, str]:
    """Which of some attributes or columns stand for a parameter or the stock, in any case."""
    definition = engine if isinstance(engine, Definition) else as_engine(engine).definition
    known = ["stock", *(each.name for each in definition.parameters)]
    folded, found = {name.casefold(): name for name in known}, dict[Any, str]()
    for label in labels:
        if name := label if label in known else folded.get(str(label).strip().casefold()):
            if name in found.values():
                raise InvalidValueError(f"More than one attribute or column stands for {name!r}.")
            found[label] = name
    return found


def new_world(
    sites: Sites,
    engine: Any,
    values: Mapping[str, Any] | None,
    options: Mapping[str, Any],
    found: Mapping[str, list[Any]] = {},
) -> World:
    """A world with the arenas alone. `values` go before what was `found` in the user's data."""
    known = inspect.signature(World).parameters
    for name in options.keys() - known.keys():
        raise InvalidTypeError(
            f"{unknown('option', name, known, 'of a World')} Parameters go in the engine or in "
            "values=, and the rest to each of world.arenas, with update, add_stage or set."
        )
    if not sites.names:
        raise InvalidValueError("The landscape has no arenas.")
    if not isinstance(values, Mapping | pd.DataFrame | None):
        raise InvalidTypeError(f"values is {shorten(values)}, but it must be a dict by parameter.")
    columns = dict(found)
    for name, given in () if values is None else values.items():
        column = _column(str(name), given, sites)
        pairs = zip(column, columns.get(str(name), column), strict=True)
        columns[str(name)] = [other if own is None else own for own, other in pairs]
    if isinstance(engine, Definition):
        needed = (p.name for p in engine.parameters if p.default is None and p.name in columns)
        first = {name: columns[name][0] for name in needed}
        for name in (name for name in first if any(each is None for each in columns[name])):
            raise InvalidValueError(f"Some arenas have no {name!r}, which has no default.")
        engine = engine(**first)
    world = World(**options)
    bulk.add_arenas(world, sites)
    bulk.equip(world, np.arange(len(sites.names)), as_engine(engine), columns)
    return world


def share(name: str, value: Any) -> float:
    return checks.number("The landscape", name, value, 0, 1)

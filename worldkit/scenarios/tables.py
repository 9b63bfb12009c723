"""Build a world from tables, such as the sheets of a spreadsheet."""

import os
from typing import Any

import pandas as pd

from worldkit import checks
from worldkit.definitions.functions import catalogue
from worldkit.errors import FormatError, unknown
from worldkit.limits import MAX_ARENAS, MAX_PLAYERS
from worldkit.model.handles.arena import Arena
from worldkit.model.world import World
from worldkit.scenarios.reading import Role, check_count, definition_of, located
from worldkit.scenarios.sheets import Row, Spellings, fold, read_sheet

_ARENA = ("name", "engine", "stock", *Arena._settings)
_PLAYERS = ("arena", "strategy", "n", "name", "label", "wealth")
_LINKS = ("source", "target", "rate")


def _parameters(role: Role) -> list[str]:
    return [each.name for one in catalogue(role).values() for each in one.parameters]


def _function(role: Role, kinds: Spellings, row: Row, own: tuple[str, ...]) -> Any:
    definition = definition_of(role, kinds.match(row.text(role) or "logistic"))
    parameters = {fold(each.name): each for each in definition.parameters}
    for column in row.cells:
        if column in own and column in parameters:
            raise FormatError(
                f"{column!r} is both a column of this table and a parameter of {definition.name}. "
                "Rename the parameter."
            )
        if column not in own and column not in parameters:
            problem = unknown("parameter", column, parameters, f"in {definition.name}")
            raise FormatError(f"{problem} Or leave that cell empty.")
    given = {}
    for column, each in parameters.items():
        if column in row.cells:
            given[each.name] = row.series(column) if each.series else row.number(column)
        elif each.default is None:
            raise FormatError(f"The {role} {definition.name!r} needs a value for {each.name!r}.")
    return definition(**given)


def _add_arenas(world: World, rows: list[Row]) -> None:
    kinds = Spellings(catalogue("engine"))
    for row in rows:
        with located(row.where):
            numbers = {"stock", *Arena._settings} - {"scheduler"}
            settings = {name: row.number(name) for name in row.cells if name in numbers}
            if scheduler := row.text("scheduler"):
                settings["scheduler"] = fold(scheduler)
            world.add_arena(
                Arena(row.text("name"), _function("engine", kinds, row, _ARENA), **settings)
            )


def _count(row: Row) -> int:
    with located(row.where):
        n = checks.whole("The group", "n", row.number("n", 1))
        if n != 1 and "name" in row.cells:
            raise FormatError(f"One name cannot serve n={n} players. Name a group with `label`.")
        return n


def _add_players(world: World, arenas: Spellings, rows: list[Row]) -> None:
    kinds = Spellings(catalogue("strategy"))
    for row in rows:
        n = _count(row)
        with located(row.where):
            arena = world.arenas[arenas.match(row.text("arena"))]
            strategy = _function("strategy", kinds, row, _PLAYERS)
            wealth, label = row.number("wealth", 0.0), row.text("label") or None
            if name := row.text("name"):
                arena.add_player(strategy, name=name, wealth=wealth, label=label)
            else:
                arena.add_players(strategy, n, wealth=wealth, label=label)


def from_tables(
    arenas: pd.DataFrame,
    players: pd.DataFrame | None = None,
    links: pd.DataFrame | None = None,
    *,
    name: str = "world",
    seed: int = 0,
    record: str = "arenas",
    portable_reputation: bool = False,
    log_dir: str | os.PathLike[str] | None = None,
) -> World:
    """Build a world from a row for each arena, group of players and link.

    Letter case, surrounding spaces, the order of columns and blank rows make no difference, and
    an empty cell means the default. Names keep the spelling of the row that gives them.

    Parameters
    ----------
    arenas : DataFrame
        `name`; optionally `engine`, `stock`, any setting of `Arena`, and the engines' parameters.
    players : DataFrame, optional
        `arena`, `strategy` and the strategies' parameters; optionally `n`, `label`, `wealth`, and
        `name` for a single player.
    links : DataFrame, optional
        `source`, `target` and `rate`.
    name, seed, record, portable_reputation, log_dir
        As for `World`.

    Raises
    ------
    FormatError, LimitError
        Each names the table, the row and the cause.

    Examples
    --------
    >>> import pandas as pd
    >>> arenas = pd.DataFrame({"name": ["lake", "marsh"], "capacity": [100, 40]})
    >>> players = pd.DataFrame([{"arena": "lake", "strategy": "constant", "n": 4, "amount": 3}])
    >>> wk.from_tables(arenas, players).arenas["lake"]
    <Arena 'lake': logistic, stock 100 of 100, 4 players, running>
    """
    world = World(
        name, seed=seed, record=record, portable_reputation=portable_reputation, log_dir=log_dir
    )
    places = read_sheet("arenas", arenas, _ARENA[:1], [*_ARENA, *_parameters("engine")], MAX_ARENAS)
    groups = read_sheet(
        "players", players, _PLAYERS[:2], [*_PLAYERS, *_parameters("strategy")], MAX_PLAYERS
    )
    flows = read_sheet("links", links, _LINKS, _LINKS)
    if not places:
        raise FormatError("The arenas table has no rows. Give it one for each arena.")
    check_count("players", sum(map(_count, groups)), MAX_PLAYERS)
    _add_arenas(world, places)
    names = Spellings(world.arenas)
    _add_players(world, names, groups)
    for row in flows:
        with located(row.where):
            source, target = (names.match(row.text(end)) for end in ("source", "target"))
            world.add_link(source, target, rate=row.number("rate"))
    return world

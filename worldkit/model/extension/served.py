"""Pools that hold nothing: each serves one column of the world's tables as a component."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from worldkit.components import Capacity, Harvest, Reputation, Residence, Stock, Wealth
from worldkit.ecs.layout import Arrays, Keys, columns_of
from worldkit.ecs.storage.backend import Undo, read_only
from worldkit.errors import InvalidValueError
from worldkit.kernel.columns import Array
from worldkit.model.state.entities import entity_of
from worldkit.model.state.store import Store

if TYPE_CHECKING:
    from worldkit.model.world import World

# A key is one of these plus a row, so queries give arenas, then players, then users' entities.
# Snapshots hold them.
FIRST_KEYS = {"arena": -(2**62), "player": -(2**61)}


class Source(NamedTuple):
    owner: str
    table: str
    column: str
    field: str


SOURCES: dict[type, Source] = {
    Wealth: Source("player", "players", "wealth", "amount"),
    Reputation: Source("player", "standing", "reputation", "score"),
    Harvest: Source("player", "players", "harvest", "amount"),
    Residence: Source("player", "players", "arena", "arena"),
    Stock: Source("arena", "arenas", "stock", "amount"),
    Capacity: Source("arena", "arenas", "capacity", "amount"),
}
READ_ONLY = {
    Harvest: "It is the outcome of a turn.",
    Residence: "To move a player, use wk.Migrate.",
    Capacity: "To change it, use wk.SetParameter.",
}


def check_writable(kind: type) -> None:
    if kind in READ_ONLY:
        raise InvalidValueError(f"{kind.__name__} is read-only. {READ_ONLY[kind]}")


class ServedPool:
    """It looks its column up on every call: tables move as they grow, and in a restore."""

    def __init__(self, world: "World", kind: type) -> None:
        self.world, self.kind = world, kind
        self.owner, self.table, self.column, self.field = SOURCES[kind]
        self.first = FIRST_KEYS[self.owner]

    @property
    def store(self) -> Store:
        return self.world._store

    @property
    def values(self) -> Array:
        values: Array = getattr(self.store, self.table).rows[self.column]
        return values

    def __len__(self) -> int:
        return int(self.store.arenas.rows["players" if self.owner == "player" else "alive"].sum())

    def __contains__(self, key: int) -> bool:
        row = key - self.first
        return row < len(self.values) and self.store.is_alive(self.owner, row)

    def keys(self) -> Keys:
        return self.store.alive(self.owner) + self.first

    def holds(self, keys: Keys) -> Array:
        rows, table = keys - self.first, self.store.table(self.owner).rows
        held = (rows >= 0) & (rows < len(table))
        rows = rows[held]
        held[held] = table["arena"][rows] >= 0 if self.owner == "player" else table["alive"][rows]
        return held

    def get(self, key: int, copy: bool) -> Any:
        return self._component(self.values.item(key - self.first)) if key in self else None

    def copies(self, keys: Keys) -> Iterator[Any]:
        return map(self._component, self.values[keys - self.first].tolist())

    def gather(self, keys: Keys) -> Arrays:
        return read_only({self.field: self.values[keys - self.first]})

    def put(self, keys: list[int], values: list[Any]) -> None:
        self.scatter(np.array(keys, np.int64), columns_of(self.kind).arrays(values))

    def scatter(self, keys: Keys, arrays: Arrays) -> None:
        rows, values = keys - self.first, arrays[self.field]
        for place in np.flatnonzero(~np.isfinite(values))[:1]:
            name = self.store.name_of(self.owner, rows[place])
            raise InvalidValueError(
                f"The {self.kind.__name__} of {name!r} must be a finite number, not "
                f"{values[place]}."
            )
        if self.kind is Reputation:
            values = values.clip(0, 1)
        elif self.kind is Stock:
            arenas = self.store.arenas.rows
            values = values.clip(0, arenas["capacity"][rows])
            arenas["perturbed"][rows] += values - self.values[rows]
        self.values[rows] = values

    def discard(self, key: int) -> None:
        raise InvalidValueError(
            f"Every {self.owner} has a {self.kind.__name__}, and it cannot be removed."
        )

    def save(self, keys: list[int] | Keys) -> Undo:
        rows = np.asarray(keys, np.int64) - self.first
        names = [self.column, "perturbed"] if self.kind is Stock else [self.column]
        table = getattr(self.store, self.table)
        saved = {name: table.rows[name][rows] for name in names}

        def undo() -> None:
            for name, values in saved.items():
                table.rows[name][rows] = values

        return undo

    def _component(self, value: Any) -> Any:
        return self.kind(entity_of("arena", value) if self.kind is Residence else value)

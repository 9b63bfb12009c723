"""Storage in this process's memory: a pool for each component type."""

import warnings
from collections.abc import Iterator
from typing import Any, TypeVar, cast

import numpy as np

from worldkit.ecs.components import from_cell, namesakes
from worldkit.ecs.identity import EntityId, absence
from worldkit.ecs.layout import Arrays, Keys, layout_of
from worldkit.ecs.query import Query
from worldkit.ecs.storage import saving
from worldkit.ecs.storage.backend import Backend
from worldkit.ecs.storage.entities import RESERVED_KEYS, Entities
from worldkit.ecs.storage.pools import ArrayPool, ColumnPool, ObjectPool, Pool
from worldkit.ecs.values import kind_of, unwrapped

T = TypeVar("T")


class PooledStorage(Backend):
    """The workings of `LocalStorage`. A subclass may add entities and pools of its own."""

    def __init__(self, shard: int = 0) -> None:
        if not isinstance(shard, int) or not 0 <= shard < 2**63:
            raise ValueError(f"shard={shard!r} must be a whole number, 0 or more.")
        self._entities = Entities(shard)
        self._pools: dict[type, Pool] = {}

    def create_entity(self) -> EntityId:
        return self._entities.create(self._journal)

    def destroy_entity(self, entity: EntityId) -> None:
        self.check_destroy(entity)
        key = self.key_of(entity)
        if key is not None:
            for pool in self._pools.values():
                self._discard(pool, key)
            self._entities.destroy(entity, self._journal)

    def entity_exists(self, entity: EntityId) -> bool:
        return entity in self._entities.keys

    def get_component(
        self, entity: EntityId, component_type: type[T], copy: bool = True
    ) -> T | None:
        key, pool = self.key_of(entity), self._pools.get(component_type)
        return None if key is None or pool is None else pool.get(key, copy)

    def set_component(self, entity: EntityId, component: Any) -> None:
        kind = kind_of(component)
        layout = layout_of(kind)
        value = unwrapped(component) if layout is None else layout.checked(component)
        self.set_many(kind, [entity], [value])

    def remove_component(self, entity: EntityId, component_type: type) -> bool:
        key, pool = self.key_of(entity), self._pools.get(component_type)
        return key is not None and pool is not None and self._discard(pool, key)

    def has_component(self, entity: EntityId, component_type: type) -> bool:
        key, pool = self.key_of(entity), self._pools.get(component_type)
        return key is not None and pool is not None and key in pool

    def get_component_types(self, entity: EntityId) -> frozenset[type]:
        key = self.key_of(entity)
        return frozenset(k for k, pool in self._pools.items() if key is not None and key in pool)

    def snapshot(self) -> bytes:
        return saving.dump(self._entities, self._pools)

    def restore(self, data: bytes) -> None:
        self._entities, self._pools = saving.load(data)

    def key_of(self, entity: EntityId) -> int | None:
        return self._entities.keys.get(entity)

    def entities_of(self, keys: Keys) -> list[EntityId]:
        return list(map(self._entities.ids.__getitem__, keys.tolist()))

    def select(self, query: Query) -> Keys:
        pools = sorted(map(self._pool, query.required), key=len)
        keys = pools[0].keys() if pools else self._all_keys()
        if not pools or any(key in pools[0] for key in RESERVED_KEYS):
            keys = keys[~np.isin(keys, RESERVED_KEYS)]
        for pool in pools[1:]:
            held = pool.holds(keys)
            keys = keys if held.all() else keys[held]
        for kind in query.excluded:
            held = self._pool(kind).holds(keys)
            keys = keys[~held] if held.any() else keys
        return keys

    def count(self, kind: type) -> int:
        return len(self._pool(kind))

    def copies(self, kind: type, keys: Keys) -> Iterator[Any]:
        return self._pool(kind).copies(keys)

    def set_many(self, kind: type, entities: list[EntityId], values: list[Any]) -> None:
        keys: list[Any] = list(map(self.key_of, entities))
        if None in keys:
            raise KeyError(absence(entities[keys.index(None)]))
        pool = self._pool(kind)
        if self._journal is not None:
            self._journal.append(pool.save(keys))
        pool.put(keys, values)

    def gather(self, kind: type, keys: Keys) -> Arrays:
        return cast(ArrayPool, self._pool(kind)).gather(keys)

    def scatter(self, kind: type, keys: Keys, arrays: Arrays) -> None:
        pool = cast(ArrayPool, self._pool(kind))
        # Only a change from outside, made while the system ran, can leave a row with no component.
        strays = keys[~pool.holds(keys)]
        if len(strays) and not np.isin(strays, self._all_keys()).all():
            raise KeyError(f"An entity whose {kind.__name__} was written does not exist any more.")
        if self._journal is not None:
            self._journal.append(pool.save(keys))
        pool.scatter(keys, arrays)

    def _all_keys(self) -> Keys:
        return np.array(sorted(self._entities.ids), np.int64)

    def _discard(self, pool: Pool, key: int) -> bool:
        if key not in pool:
            return False
        if self._journal is not None:
            self._journal.append(pool.save([key]))
        pool.discard(key)
        return True

    def _pool(self, kind: type) -> Pool:
        if kind not in self._pools:
            stale = (pool for other, pool in self._pools.items() if namesakes(kind, other))
            if from_cell(kind) and any(map(len, stale)):
                warnings.warn(
                    f"{kind.__name__} was redefined, and this world holds components of the "
                    "earlier class, which count as another type. Build the world again.",
                    stacklevel=2,
                )
            self._pools[kind] = ObjectPool(kind) if layout_of(kind) is None else ColumnPool(kind)
        return self._pools[kind]


class LocalStorage(PooledStorage):
    """The default `Storage`, in memory. `shard` is the first part of every id that it makes."""

    def __repr__(self) -> str:
        return f"LocalStorage(shard={self._entities.shard})"

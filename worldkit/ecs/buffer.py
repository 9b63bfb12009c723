"""The world as one system sees it: the state when its group began, plus its own changes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from worldkit.ecs.columns import Columns, Sheet
from worldkit.ecs.identity import EntityId, absence
from worldkit.ecs.layout import Arrays, Keys, Layout
from worldkit.ecs.query import Query
from worldkit.ecs.result import Log, OpKind, SystemChanges, each_op
from worldkit.ecs.storage.backend import Backend, read_only
from worldkit.ecs.values import Bundle, by_name, copied, unwrapped


class Buffer:
    """Records changes and answers reads. Its caller has checked access and copied the values."""

    def __init__(self, backend: Backend, name: str, run: int) -> None:
        self.backend = backend
        self._stored = backend.entity_exists
        self.name = name
        self.run = run
        self.log: Log = []
        # The latest value by type and entity; None once it has been removed.
        self.latest: defaultdict[type, dict[EntityId, Any]] = defaultdict(dict)
        self.spawned: set[EntityId] = set()
        self.destroyed: set[EntityId] = set()
        self.touched: set[EntityId] = set()
        self.sheets: dict[type, Sheet] = {}
        self.closed = False
        # Which stored entities gained or lost each type, worked out only if a query follows.
        self._reshaped: defaultdict[type, set[EntityId]] = defaultdict(set)
        self._surveyed = 0

    def check_open(self) -> None:
        if self.closed:
            raise RuntimeError(
                f"The run of system {self.name!r} is over, and its access ended with it. "
                "Outside a system, use the World."
            )

    def alive(self, entity: EntityId) -> bool:
        if entity in self.destroyed:
            return False
        return entity in self.spawned or self.backend.entity_exists(entity)

    def has(self, entity: EntityId, kind: type) -> bool:
        if entity in self.destroyed:
            return False
        if entity in self.latest.get(kind, ()):
            return self.latest[kind][entity] is not None
        return self.backend.has_component(entity, kind)

    def read(self, entity: EntityId, kind: type) -> Any:
        """A copy of a component, or None."""
        if kind in self.sheets and self.has(entity, kind):
            value = self.sheets[kind].pull(self.backend.key_of(entity))
            if value is not None:
                return value
        if entity in self.destroyed:
            return None
        if entity in self.latest.get(kind, ()):
            return copied(unwrapped(self.latest[kind][entity]))
        return self.backend.get_component(entity, kind)

    def kinds(self, entity: EntityId) -> list[type]:
        candidates = {*self.backend.get_component_types(entity), *self.latest}
        return by_name(kind for kind in candidates if self.has(entity, kind))

    def write(self, op: OpKind, entity: EntityId, kind: type, value: Any) -> None:
        # This is `alive`, less a call: it runs for every entity in a loop.
        if entity in self.destroyed or not (self._stored(entity) or entity in self.spawned):
            raise KeyError(absence(entity))
        if kind in self.sheets:
            sheet, key = self.sheets[kind], self.backend.key_of(entity)
            earlier = sheet.pull(key)
            if earlier is not None and self.has(entity, kind):
                self.log.extend((OpKind.UPDATE, entity, kind, earlier))
            sheet.push(key, value)
        self.log.extend((op, entity, kind, value))
        self.latest[kind][entity] = value
        self.touched.add(entity)

    def remove(self, entity: EntityId, kind: type) -> None:
        if self.has(entity, kind):
            self.log.extend((OpKind.REMOVE, entity, kind, None))
            self.latest[kind][entity] = None
            self.touched.add(entity)

    def spawn(self, bundle: Bundle) -> EntityId:
        # The run's number in the generation keeps another run from taking the id for its own.
        entity = EntityId(0, -1 - len(self.spawned), self.run)
        self.spawned.add(entity)
        self.log.extend((OpKind.SPAWN, entity, None, bundle))
        for kind, value in bundle.items():
            self.latest[kind][entity] = value
        return entity

    def destroy(self, entity: EntityId) -> None:
        self.backend.check_destroy(entity)
        if self.alive(entity):
            self.log.extend((OpKind.DESTROY, entity, None, None))
            self.destroyed.add(entity)
            self.touched.add(entity)

    def select(self, query: Query) -> Keys:
        """The keys of the stored entities that match now."""
        self._survey()
        backend = self.backend
        groups = [self.destroyed, *(self._reshaped[k] for k in query.required + query.excluded)]
        count = sum(map(len, groups))
        if not count:
            return backend.select(query)
        if query.required:
            sizes = {k: backend.count(k) + len(self._reshaped[k]) for k in query.required}
            rarest = min(sizes, key=sizes.__getitem__)
            if sizes[rarest] < count:
                stored = backend.entities_of(backend.select(Query(rarest)))
                return self._keys(self._reshaped[rarest].union(stored), query)
        affected = set().union(*groups)
        keys = backend.select(query)
        keys = keys[~np.isin(keys, self._keys(affected))]
        return np.sort(np.concatenate([keys, self._keys(affected, query)]), kind="stable")

    def rows(self, query: Query) -> Iterator[tuple[Any, ...]]:
        """Rows of copies. Each shows the changes made up to the moment that it is reached."""
        self.check_open()
        keys = self.select(query)
        entities = self.backend.entities_of(keys)
        touched, sheets = self.touched, self.sheets
        if any(self._reshaped[kind] for kind in query.required):
            stored: Iterator[tuple[Any, ...]] = zip(entities, strict=True)
            touched = set(entities)
        else:
            values = [self.backend.copies(kind, keys) for kind in query.required]
            stored = zip(entities, *values, strict=True)
        for row in stored:
            if row[0] in touched or sheets or self.closed:
                self.check_open()
                if self._matches(row[0], query):
                    yield row[0], *[self.read(row[0], kind) for kind in query.required]
            else:
                yield row

    def columns(self, kind: type, keys: Keys, refusal: Exception | None) -> Columns:
        sheet = self.sheets.get(kind) or Sheet(self.backend, kind, refusal)
        self.sheets[kind] = sheet
        window = sheet.find(keys) or sheet.open(keys, self._gather(sheet.layout, keys))
        return Columns(sheet, window)

    def finish(self) -> SystemChanges:
        blocks = []
        for kind, sheet in self.sheets.items():
            removed = {entity for entity, value in self.latest[kind].items() if value is None}
            blocks += list(sheet.blocks(self._keys(removed).tolist()))
        return SystemChanges(self.log, tuple(blocks))

    def close(self) -> None:
        self.closed = True
        for sheet in self.sheets.values():
            sheet.close()

    def _survey(self) -> None:
        for _, entity, kind, value in each_op(self.log[self._surveyed :]):
            if kind is None or entity in self.spawned:
                continue
            if value is None or not self.backend.has_component(entity, kind):
                self._reshaped[kind].add(entity)
        self._surveyed = len(self.log)

    def _matches(self, entity: EntityId, query: Query) -> bool:
        return (
            entity not in self.destroyed
            and all(self.has(entity, kind) for kind in query.required)
            and not any(self.has(entity, kind) for kind in query.excluded)
        )

    def _keys(self, entities: set[EntityId], query: Query | None = None) -> Keys:
        chosen = (each for each in entities if query is None or self._matches(each, query))
        return np.array(sorted(self.backend.listed_keys(chosen)), np.int64)

    def _gather(self, layout: Layout, keys: Keys) -> Arrays:
        latest = self.latest[layout.kind]
        if not latest:
            return self.backend.gather(layout.kind, keys)
        own = np.isin(keys, self._keys(set(latest)))
        written = layout.arrays([latest[entity] for entity in self.backend.entities_of(keys[own])])
        arrays = {}
        for name, stored in self.backend.gather(layout.kind, keys[~own]).items():
            arrays[name] = np.empty((len(keys), *stored.shape[1:]), stored.dtype)
            arrays[name][own], arrays[name][~own] = written[name], stored
        return read_only(arrays)

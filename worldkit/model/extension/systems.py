"""Tick a commons' systems within its round, and undo what they did if the round fails."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import combinations, takewhile
from typing import Any, cast

import numpy as np

from worldkit import ecs
from worldkit.ecs.identity import RESERVED
from worldkit.ecs.result import OpKind, SystemChanges, each_op
from worldkit.ecs.storage.entities import Entities
from worldkit.errors import RoundError, StateError
from worldkit.kernel.columns import Array
from worldkit.kernel.random import Rng
from worldkit.mechanisms.perturbations import Perturbation
from worldkit.mechanisms.state import is_state
from worldkit.model.extension.served import FIRST_KEYS, SOURCES, check_writable
from worldkit.model.extension.storage import CommonsStorage
from worldkit.runtime.rounds.deciding import Steps
from worldkit.runtime.rounds.failures import round_error
from worldkit.runtime.rounds.viewing.governor_view import rng_for
from worldkit.runtime.store.owner import Owner
from worldkit.runtime.store.store import Store


def named_by(systems: Iterable[ecs.SystemDescriptor]) -> set[type]:
    """The types that they say they read or write."""
    grants = (getattr(each, part, None) for each in systems for part in ("reads", "writes"))
    return {kind for grant in grants if isinstance(grant, frozenset) for kind in grant}


def _is_overwritten(kind: type) -> bool:
    return (kind in SOURCES or is_state(kind)) and not hasattr(kind, "__combine__")


class _CommonsEcs(ecs.World):
    """It notes which system did what, for the round's errors and events."""

    def __init__(self, storage: CommonsStorage) -> None:
        super().__init__(storage)
        self._commons = storage
        self._systems: list[ecs.SystemDescriptor] = []
        # By id(), with the perturbation itself so that the id stays its own.
        self._issuers: dict[int, tuple[Perturbation, str]] = {}

    def set(self, entity: ecs.EntityId, component: Any) -> None:
        check_writable(type(component))
        super().set(entity, component)

    def register_systems(self, *descriptors: ecs.SystemDescriptor) -> None:
        self._commons.world._store.check_editable()
        self._commons.join(named_by(descriptors), partial(super().register_systems, *descriptors))
        self._systems += descriptors

    @contextmanager
    def _open(self, descriptor: ecs.SystemDescriptor) -> Iterator[ecs.ScopedAccess]:
        with super()._open(descriptor) as access:
            access._make_rng = partial(self._rng_for, descriptor)
            yield access

    def _rng_for(self, descriptor: ecs.SystemDescriptor) -> Rng:
        earlier = takewhile(lambda each: each is not descriptor, self._systems)
        namesakes = sum(each.name == descriptor.name for each in earlier)
        return rng_for(self._commons.world._store, "system", descriptor.name, str(namesakes))

    def execute_system(self, descriptor: ecs.SystemDescriptor) -> ecs.SystemResult:
        with self._blaming(descriptor):
            return self._noted(descriptor, super().execute_system(descriptor))

    async def execute_system_async(self, descriptor: ecs.SystemDescriptor) -> ecs.SystemResult:
        with self._blaming(descriptor):
            return self._noted(descriptor, await super().execute_system_async(descriptor))

    def apply_result(self, result: ecs.SystemResult) -> list[ecs.EntityId]:
        if len(result._parts) > 1:
            self._check_no_write_is_lost(result)
        return super().apply_result(result)

    def _check_no_write_is_lost(self, result: ecs.SystemResult) -> None:
        """Two taxes would each start from the same wealth, and only the last would be paid."""
        writers = defaultdict(list)
        for changes in result._parts:
            for kind, keys in self._keys_written(changes).items():
                writers[kind].append(keys)
        for kind, written in writers.items():
            if any(np.isin(a, b).any() for a, b in combinations(written, 2)):
                raise StateError(
                    f"Two systems wrote {kind.__name__} on the same entity in one group, so one "
                    "change would be lost. Make both changes in one system, or declare the first "
                    "with @system.dev() so that the second sees it."
                )

    def _keys_written(self, changes: SystemChanges) -> dict[type, Array]:
        """For each of the commons' own components and state that does not say how to combine."""
        entities = defaultdict(list)
        for op, entity, kind, _ in each_op(changes.log):
            if op in (OpKind.UPDATE, OpKind.INSERT):
                entities[kind].append(entity)
        written: dict[type, Array] = {}
        for kind in filter(_is_overwritten, entities):
            keys = map(self._commons.key_of, entities[kind])
            written[kind] = np.array([key for key in keys if key is not None], np.int64)
        for block in changes.blocks:
            if _is_overwritten(block.kind):
                earlier = written.get(block.kind, block.keys[:0])
                written[block.kind] = np.concatenate([earlier, block.keys])
        return written

    @contextmanager
    def _blaming(self, descriptor: ecs.SystemDescriptor) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._commons.asked is None:
                raise
            store = self._commons.world._store
            raise round_error(store, f"the system {descriptor.name}", error) from error

    def _noted(self, system: ecs.SystemDescriptor, result: ecs.SystemResult) -> ecs.SystemResult:
        for part in result._parts if self._commons.asked is not None else ():
            for op, _, _, value in each_op(part.log):
                for each in value.values() if op is OpKind.SPAWN else (value,):
                    if isinstance(each, Perturbation):
                        self._issuers[id(each)] = each, system.name
        return result


class Extension:
    """What a world needs of its entity-component-system layer."""

    def __init__(self, world: Owner) -> None:
        self.storage = CommonsStorage(world)
        self.ecs = _CommonsEcs(self.storage)

    @property
    def active(self) -> bool:
        """Whether any system is registered."""
        return bool(self.ecs._systems)

    def adopt(self, entities: Entities, pools: dict[type, Any]) -> None:
        """The world has been restored. Its systems stay, and ask for their state again."""
        self.storage.adopt(entities, pools)
        self.storage.join(named_by(self.ecs._systems))

    def serve_state(self) -> None:
        """The store has gained a class of state."""
        self.storage.serve_state()

    def begin(self) -> None:
        """A round starts, and may have to be undone."""
        self.storage._journal = []

    def tick(self) -> Steps[list[tuple[Perturbation, str]]]:
        """Run the systems, and give the perturbations they spawned, each with its system's name."""
        storage, systems = self.storage, self.ecs._systems
        storage.asked = {}
        try:
            if any(each.is_async for each in systems):
                yield self.ecs.tick_async()
            else:
                self.ecs.tick()
            return [each for place in storage.asked for each in self._take(*place)]
        except RoundError:
            raise
        except Exception as error:
            names = ", ".join(dict.fromkeys(each.name for each in systems))
            who = f"applying the changes of the systems ({names})"
            raise round_error(storage.world._store, who, error) from error
        finally:
            storage.asked = None
            self.ecs._issuers.clear()

    def end(self, undo: bool) -> None:
        """The round is over."""
        journal, self.storage._journal = self.storage._journal, None
        if undo and journal is None:
            # This layer was first touched during the round, so all that it holds is the round's.
            self.storage.adopt(Entities(0), {})
        while undo and journal:
            journal.pop()()

    def forget(self, kind: str, rows: Array) -> None:
        """These players or arenas are leaving the world."""
        # By key, since one who has been retired is no entity any longer.
        keys = rows.astype(int) + FIRST_KEYS[kind]
        for pool in self.storage.own_pools().values():
            for key in keys[pool.holds(keys)].tolist():
                self.storage._discard(pool, key)

    def _take(self, entity: ecs.EntityId, kind: type) -> Iterator[tuple[Perturbation, str]]:
        """Take a perturbation off its entity, unless a later system has, and drop a bare entity."""
        storage = self.storage
        change: Any = storage.get_component(entity, kind, copy=False)
        if change is not None:
            storage.remove_component(entity, kind)
            if not storage.get_component_types(entity) and entity not in RESERVED:
                storage.destroy_entity(entity)
            yield self.ecs._issuers.get(id(change), (change, "system"))


def extension_of(store: Store) -> Extension | None:
    """The extension of a store's world, if it has a world and that has been extended."""
    return cast(Extension | None, store.world and store.world._extension)


def extended(store: Store) -> Extension:
    """The extension of a store's world, which is made when it is first wanted."""
    world: Any = store.owner
    world._extension = extension = extension_of(store) or Extension(world)
    return extension

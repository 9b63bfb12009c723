"""Handing out entity ids."""

from functools import partial

from worldkit.ecs.identity import RESERVED, EntityId
from worldkit.ecs.storage.backend import Undo

FIRST_INDEX = 1000
RESERVED_KEYS = tuple(range(len(RESERVED)))


class Entities:
    """The live ids, each with its key, and the indices that are free to be used again."""

    def __init__(self, shard: int) -> None:
        self.shard = shard
        self.keys: dict[EntityId, int] = dict(zip(RESERVED, RESERVED_KEYS, strict=True))
        self.ids: dict[int, EntityId] = dict(zip(RESERVED_KEYS, RESERVED, strict=True))
        # The ids that the next entities get, last first.
        self.free: list[EntityId] = []
        self.next_index = FIRST_INDEX
        self.next_key = len(RESERVED)

    def create(self, journal: list[Undo] | None) -> EntityId:
        entity = self.free[-1] if self.free else EntityId(self.shard, self.next_index, 0)
        key = self.next_key
        if journal is not None:
            journal.append(partial(self._uncreate, entity, key, self.next_index, len(self.free)))
        if self.free:
            self.free.pop()
        else:
            self.next_index += 1
        self.next_key += 1
        self.keys[entity], self.ids[key] = key, entity
        return entity

    def destroy(self, entity: EntityId, journal: list[Undo] | None) -> None:
        key = self.keys[entity]
        if journal is not None:
            journal.append(partial(self._undestroy, entity, key, len(self.free)))
        del self.keys[entity], self.ids[key]
        self.free.append(EntityId(entity.shard, entity.index, entity.generation + 1))

    # An interrupt can cut a change short, so these two assume nothing about how far it got.

    def _uncreate(self, entity: EntityId, key: int, next_index: int, free: int) -> None:
        self.keys.pop(entity, None)
        self.ids.pop(key, None)
        self.next_key, self.next_index = key, next_index
        if len(self.free) < free:
            self.free.append(entity)

    def _undestroy(self, entity: EntityId, key: int, free: int) -> None:
        self.keys[entity], self.ids[key] = key, entity
        del self.free[free:]

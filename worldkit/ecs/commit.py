"""Net a group's changes and apply them, all or nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from worldkit.ecs.identity import EntityId
from worldkit.ecs.result import ColumnUpdate, Op, OpKind, SystemResult, each_op
from worldkit.ecs.storage.backend import Backend
from worldkit.ecs.values import Bundle, combined, kept, unwrapped

Writes = dict[EntityId, Any]


class _Net:
    """What one system's operations come to, taken in the order issued."""

    def __init__(self, ops: Iterable[Op]) -> None:
        self.updates: defaultdict[type, Writes] = defaultdict(dict)
        self.inserts: defaultdict[type, Writes] = defaultdict(dict)
        self.blocks: list[ColumnUpdate] = []
        # Dicts stand in for sets, because the order of destruction decides the next ids.
        self.removes: dict[tuple[EntityId, type], None] = {}
        self.destroys: dict[EntityId, None] = {}
        self.spawns: dict[Any, Bundle] = {}
        self.add(ops)

    def add(self, ops: Iterable[Op]) -> None:
        updates, inserts, removes, update = self.updates, self.inserts, self.removes, OpKind.UPDATE
        for op, entity, kind, value in ops:
            if op is update and not inserts and not removes:
                writes = updates[kind]
                writes[entity] = combined(writes[entity], value) if entity in writes else value
            elif op is update or op is OpKind.INSERT:
                earlier = self._withdraw(entity, kind)
                removes.pop((entity, kind), None)
                writes = (updates if op is update else inserts)[kind]
                writes[entity] = value if earlier is None else combined(earlier, value)
            elif op is OpKind.REMOVE:
                self._withdraw(entity, kind)
                removes[entity, kind] = None
            elif op is OpKind.SPAWN:
                self.spawns[entity or object()] = dict(value)
            else:
                self.destroys[entity] = None

    def finish_spawns(self) -> None:
        """Move what was done to provisional ids into the spawns themselves."""
        if not self.spawns:
            return
        for kind, writes in (*self.updates.items(), *self.inserts.items()):
            for entity in writes.keys() & self.spawns.keys():
                self.spawns[entity][kind] = writes.pop(entity)
        for entity, kind in self.removes:
            self.spawns.get(entity, {}).pop(kind, None)
        for entity in self.destroys:
            self.spawns.pop(entity, None)

    def _withdraw(self, entity: EntityId, kind: type) -> Any:
        for by_kind in (self.updates, self.inserts):
            if entity in by_kind.get(kind, ()):
                return by_kind[kind].pop(entity)
        return None


def commit(backend: Backend, result: SystemResult) -> list[EntityId]:
    """Apply updates, inserts, removes, spawns and destroys, and return the spawned ids."""
    nets = _netted(backend, result)
    writes = _folded(nets)
    spawns = [bundle for net in nets for bundle in net.spawns.values()]
    if not result._private:
        writes = [w if isinstance(w, ColumnUpdate) else (w[0], _copies(w[1])) for w in writes]
        spawns = list(map(_copies, spawns))
    destroys = [entity for net in nets for entity in net.destroys]
    for entity in destroys:
        backend.check_destroy(entity)
    with backend.transaction():
        for write in writes:
            if isinstance(write, ColumnUpdate):
                backend.scatter(write.kind, write.keys, write.arrays)
            elif write[1]:
                backend.set_many(write[0], list(write[1]), list(map(unwrapped, write[1].values())))
        for net in nets:
            for entity, kind in net.removes:
                backend.remove_component(entity, kind)
        spawned = [backend.spawn(bundle) for bundle in spawns]
        for entity in destroys:
            backend.destroy_entity(entity)
    return spawned


def _netted(backend: Backend, result: SystemResult) -> list[_Net]:
    nets = [_Net(each_op(part.log)) for part in result._parts]
    writers = Counter(kind for net in nets for kind in (*net.updates, *net.inserts))
    writers.update(block.kind for part in result._parts for block in part.blocks)
    for net, part in zip(nets, result._parts, strict=True):
        for block in part.blocks:
            folds = hasattr(block.kind, "__combine__") and writers[block.kind] > 1
            # Arrays go in whole unless their rows have to meet other writes one by one.
            if folds or block.kind in net.inserts or block.backend is not backend:
                net.add(block.ops())
            else:
                net.blocks.append(block)
        net.finish_spawns()
    return nets


def _folded(nets: list[_Net]) -> list[ColumnUpdate | tuple[type, Writes]]:
    """The group's writes in the order to apply them, so that the last one wins."""
    ordered: list[ColumnUpdate | tuple[type, Writes]] = []
    for net in nets:
        ordered += [*net.updates.items(), *net.blocks]
    for net in nets:
        ordered += net.inserts.items()
    folds: defaultdict[type, Writes] = defaultdict(dict)
    plain: list[ColumnUpdate | tuple[type, Writes]] = []
    for write in ordered:
        if isinstance(write, ColumnUpdate) or not hasattr(write[0], "__combine__"):
            plain.append(write)
            continue
        fold = folds[write[0]]
        for entity, value in write[1].items():
            fold[entity] = combined(fold[entity], value) if entity in fold else value
    return [*plain, *folds.items()]


def _copies(values: dict[Any, Any]) -> dict[Any, Any]:
    return {key: kept(value) for key, value in values.items()}

"""One run of one system, from handing it an access to collecting its result."""

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from worldkit.ecs.access import ScopedAccess
from worldkit.ecs.buffer import Buffer
from worldkit.ecs.identity import EntityId
from worldkit.ecs.result import OpKind, SystemResult
from worldkit.ecs.storage.backend import Backend
from worldkit.ecs.systems import SystemDescriptor, SystemMode, check_descriptor


@contextmanager
def opened(backend: Backend, declared: SystemDescriptor, run: int) -> Iterator[ScopedAccess]:
    check_descriptor(declared)
    access = ScopedAccess(declared, Buffer(backend, declared.name, run))
    try:
        yield access
    finally:
        access._buffer.close()
        access._keepers.clear()


def collect(access: ScopedAccess, returned: Any) -> SystemResult:
    """The system's buffered changes, followed by those it returned, under the same checks."""
    access._may_change = access._declared.mode is not SystemMode.READONLY
    if isinstance(returned, SystemResult):
        _replay(access, returned)
    elif returned is not None:
        for entity, value in _pairs(access._declared.name, returned):
            if isinstance(returned, dict) and isinstance(value, dict):
                for kind, component in value.items():
                    access[entity, kind] = component
            else:
                access.update(entity, value)
    result = SystemResult()
    result._parts.append(access._buffer.finish())
    return result


def _pairs(name: str, returned: Any) -> list[tuple[EntityId, Any]]:
    pairs = list(returned.items()) if isinstance(returned, dict) else returned
    if not isinstance(pairs, list) or not all(
        isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[0], EntityId)
        for pair in pairs
    ):
        raise TypeError(
            f"System {name!r} returned {reprlib.repr(returned)}. Return None, a SystemResult, "
            "{entity: component}, {entity: {Type: component}} or [(entity, component)]."
        )
    return pairs


def _replay(access: ScopedAccess, returned: SystemResult) -> None:
    renamed: dict[Any, Any] = {}
    for op, given, kind, value in returned._flat():
        entity: Any = renamed.get(given, given)
        if op is OpKind.UPDATE:
            access.update(entity, value)
        elif op is OpKind.INSERT:
            access.insert(entity, value)
        elif op is OpKind.REMOVE:
            access.remove(entity, kind)
        elif op is OpKind.SPAWN:
            renamed[given] = access.spawn(*value.values())
        else:
            access.destroy(entity)

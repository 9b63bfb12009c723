"""Pools: all the components of one type, by entity key."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from worldkit.ecs.layout import Arrays, Keys, Layout, columns_of
from worldkit.ecs.storage.backend import Undo, read_only
from worldkit.ecs.values import copied, copier


class Pool(Protocol):
    def __len__(self) -> int: ...
    def __contains__(self, key: int) -> bool: ...
    def keys(self) -> Keys: ...
    def holds(self, keys: Keys) -> NDArray[np.bool_]: ...
    def get(self, key: int, copy: bool) -> Any: ...
    def copies(self, keys: Keys) -> Iterator[Any]: ...
    def put(self, keys: list[int], values: list[Any]) -> None: ...
    def discard(self, key: int) -> None: ...
    def save(self, keys: list[int] | Keys) -> Undo:
        """A call that puts these entities' components back as they are now."""


class ArrayPool(Pool, Protocol):
    def gather(self, keys: Keys) -> Arrays: ...
    def scatter(self, keys: Keys, arrays: Arrays) -> None: ...


class ObjectPool:
    """Components kept as the objects that they are."""

    def __init__(self, kind: type, values: dict[int, Any] | None = None) -> None:
        self.kind = kind
        self.values = values or {}

    def __len__(self) -> int:
        return len(self.values)

    def __contains__(self, key: int) -> bool:
        return key in self.values

    def keys(self) -> Keys:
        return np.array(sorted(self.values), np.int64)

    def holds(self, keys: Keys) -> NDArray[np.bool_]:
        return np.fromiter(map(self.values.__contains__, keys.tolist()), bool, len(keys))

    def get(self, key: int, copy: bool) -> Any:
        value = self.values.get(key)
        return copied(value) if copy and value is not None else value

    def copies(self, keys: Keys) -> Iterator[Any]:
        return map(copier(self.kind), list(map(self.values.__getitem__, keys.tolist())))

    def put(self, keys: list[int], values: list[Any]) -> None:
        self.values.update(zip(keys, values, strict=True))

    def discard(self, key: int) -> None:
        self.values.pop(key, None)

    def save(self, keys: list[int] | Keys) -> Undo:
        return partial(_put_back, self, list(keys), list(map(self.values.get, keys)))


class ColumnPool:
    """Components kept as arrays in key order.

    The arrays are replaced and never changed, so they are lent to systems and kept for undoing
    without a copy. Single changes wait in a dict until something needs the arrays whole.
    """

    def __init__(self, kind: type, keys: Keys | None = None, arrays: Arrays | None = None) -> None:
        self.kind = kind
        self._adopt(np.empty(0, np.int64) if keys is None else keys, arrays)

    @property
    def layout(self) -> Layout:
        return columns_of(self.kind)

    def __len__(self) -> int:
        return self._count

    def __contains__(self, key: int) -> bool:
        if key in self._waiting:
            return self._waiting[key] is not None
        return self._row(key) is not None

    def keys(self) -> Keys:
        self._settle()
        return self._keys

    def holds(self, keys: Keys) -> NDArray[np.bool_]:
        if self._few(keys):
            return np.fromiter(map(self.__contains__, keys.tolist()), bool, len(keys))
        if self._all(keys):
            return np.ones(len(keys), bool)
        return np.isin(keys, self._keys, assume_unique=True)

    def get(self, key: int, copy: bool) -> Any:
        if key in self._waiting:
            return copied(self._waiting[key])
        row = self._row(key)
        if row is None:
            return None
        return self.layout.at(self._arrays.values(), row)

    def copies(self, keys: Keys) -> Iterator[Any]:
        return self.layout.components(self.gather(keys), len(keys))

    def gather(self, keys: Keys) -> Arrays:
        if self._few(keys):
            return read_only(self.layout.arrays([self.get(key, False) for key in keys.tolist()]))
        if self._all(keys):
            # A view of a read-only array cannot be made writable.
            return {name: array.view() for name, array in self._arrays.items()}
        rows = self._keys.searchsorted(keys)
        return read_only({name: array[rows] for name, array in self._arrays.items()})

    def put(self, keys: list[int], values: list[Any]) -> None:
        if not self._few(keys):
            self._settle()
            self._merge(np.array(keys, np.int64), self.layout.arrays(values))
            return
        for key, value in zip(keys, values, strict=True):
            self._count += key not in self
            self._waiting[key] = value
        if len(self._waiting) > max(1024, len(self._keys)):
            self._settle()

    def scatter(self, keys: Keys, arrays: Arrays) -> None:
        self._settle()
        self._merge(keys, arrays)

    def discard(self, key: int) -> None:
        if key in self:
            self._count -= 1
            self._waiting[key] = None

    def save(self, keys: list[int] | Keys) -> Undo:
        if isinstance(keys, list) and self._few(keys):
            return partial(_put_back, self, keys, [self.get(key, False) for key in keys])
        self._settle()
        return partial(self._adopt, self._keys, self._arrays)

    def __reduce__(self) -> Any:
        # A copied array is writable again, and `__init__` puts that right.
        return ColumnPool, (self.kind, self.keys(), self._arrays)

    def _adopt(self, keys: Keys, arrays: Arrays | None) -> None:
        arrays = read_only(self.layout.arrays([]) if arrays is None else arrays)
        self._keys, self._arrays, self._count = keys, arrays, len(keys)
        self._waiting: dict[int, Any] = {}

    def _row(self, key: int) -> int | None:
        keys = self._keys
        if not len(keys) or key > keys.item(-1):
            return None
        row = int(keys.searchsorted(key))
        return row if keys.item(row) == key else None

    def _few(self, keys: list[int] | Keys) -> bool:
        """Whether going one by one is cheaper than a pass over the arrays."""
        return len(keys) <= 1 + self._count // 256

    def _all(self, keys: Keys) -> bool:
        return keys is self.keys() or np.array_equal(keys, self._keys)

    def _settle(self) -> None:
        if self._waiting:
            present = {key: value for key, value in self._waiting.items() if value is not None}
            gone = [key for key, value in self._waiting.items() if value is None]
            arrays = self.layout.arrays(list(present.values()))
            self._merge(np.array(list(present), np.int64), arrays, gone)

    def _merge(self, keys: Keys, arrays: Arrays, gone: list[int] | None = None) -> None:
        old = self._keys
        if not gone and (keys is old or np.array_equal(keys, old)):
            self._adopt(old, arrays)
            return
        new = keys[~np.isin(keys, old, assume_unique=True)]
        if gone or len(new):
            stay = ~np.isin(old, gone or [], assume_unique=True)
            every = np.concatenate([old[stay], new])
            order = every.argsort(kind="stable")
            every = every[order]
            merged = {
                name: np.concatenate([array[stay], np.zeros(len(new), array.dtype)])[order]
                for name, array in self._arrays.items()
            }
        else:
            every, merged = old, {name: array.copy() for name, array in self._arrays.items()}
        rows = every.searchsorted(keys)
        for name, array in merged.items():
            array[rows] = arrays[name]
        self._adopt(every, merged)


def _put_back(pool: Pool, keys: list[int], values: list[Any]) -> None:
    for key, value in zip(keys, values, strict=True):
        if value is None:
            pool.discard(key)
        else:
            pool.put([key], [value])

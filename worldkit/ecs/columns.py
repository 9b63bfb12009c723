"""Arrays over the entities of a query, kept in step with a system's other reads and writes."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldkit.ecs.identity import EntityId
from worldkit.ecs.layout import Arrays, Keys, Layout, columns_of
from worldkit.ecs.result import ColumnUpdate
from worldkit.ecs.storage.backend import Backend


class Window:
    """One type's columns for one set of entities.

    NumPy cannot report a change made in place, so `arrays`, which the system holds, are compared
    with `seen`, their values when last looked at.
    """

    def __init__(self, keys: Keys, seen: Arrays) -> None:
        self.keys = keys
        self.seen = seen
        self.arrays: Arrays = {}
        self.written = np.zeros(len(keys), bool)

    @cached_property
    def rows(self) -> dict[int, int]:
        return {key: row for row, key in enumerate(self.keys.tolist())}

    def array(self, name: str) -> NDArray[Any]:
        if name not in self.arrays:
            self.arrays[name] = self.seen[name].copy()
        return self.arrays[name]

    def current(self, name: str) -> NDArray[Any]:
        return self.arrays.get(name, self.seen[name])

    def changed(self, name: str, rows: Any = slice(None)) -> Any:
        now, before = self.arrays[name], self.seen[name]
        # Compared as bits, so that a NaN that stays NaN is no change.
        bits = f"u{now.itemsize}"
        differs = now.view(bits)[rows] != before.view(bits)[rows]
        return differs if now.ndim == 1 else differs.any(axis=tuple(range(1 - now.ndim, 0)))

    def patch(self, name: str, rows: Any, values: Any) -> None:
        self.array(name)[rows] = values
        if not self.seen[name].flags.writeable:
            self.seen[name] = self.seen[name].copy()
        self.seen[name][rows] = values

    def copy_from(self, other: "Window", name: str, mask: NDArray[np.bool_]) -> None:
        _, here, there = np.intersect1d(self.keys, other.keys[mask], True, return_indices=True)
        self.patch(name, here, other.current(name)[mask][there])


class Sheet:
    """Every window that one run of a system has opened on one type."""

    def __init__(self, backend: Backend, kind: type, refusal: Exception | None) -> None:
        self.backend = backend
        self.layout: Layout = columns_of(kind)
        # Why the system may not write this type, if it may not.
        self.refusal = refusal
        self.windows: list[Window] = []
        self.active: Window | None = None
        self.closed = False

    def find(self, keys: Keys) -> Window | None:
        return next((each for each in self.windows if np.array_equal(each.keys, keys)), None)

    def open(self, keys: Keys, arrays: Arrays) -> Window:
        self.reconcile()
        window = Window(keys, arrays)
        for other in self.windows:
            if other.written.any():
                for name in self.layout.fields:
                    window.copy_from(other, name, other.written)
        self.windows.append(window)
        return window

    def touch(self, window: Window) -> None:
        if self.closed:
            raise RuntimeError("Columns last only for the run of the system that asked for them.")
        if self.active is not window and len(self.windows) > 1:
            self.reconcile()
        self.active = window

    def reconcile(self) -> None:
        """Carry the changes made through each window to the others."""
        for window in self.windows:
            for name in list(window.arrays):
                mask = window.changed(name)
                if mask.any():
                    window.written |= mask
                    for other in self.windows:
                        other.copy_from(window, name, mask)

    def pull(self, key: int | None) -> Any:
        """An entity's component if it has been written through a column, or else None."""
        places = self._places(key)
        for window, row in places:
            for name in list(window.arrays):
                if window.changed(name, row):
                    window.written[row] = True
                    for other, other_row in places:
                        other.patch(name, other_row, window.arrays[name][row])
        for window, row in places:
            if window.written[row]:
                return self.layout.at(map(window.current, self.layout.fields), row)
        return None

    def push(self, key: int | None, value: Any) -> None:
        """Show in the columns what was written to one entity directly."""
        for window, row in self._places(key):
            window.written[row] = False
            for name in self.layout.fields:
                window.patch(name, row, getattr(value, name))

    def blocks(self, removed: list[int]) -> Iterator[ColumnUpdate]:
        """The rows that were written, each once, as copies that the system cannot reach."""
        if len(self.windows) > 1:
            self.reconcile()
        skip = np.array(removed, np.int64)
        for window in self.windows:
            mask = window.written
            if not mask.all():
                for name in window.arrays:
                    mask |= window.changed(name)
            if len(skip):
                mask &= ~np.isin(window.keys, skip)
            if not mask.any():
                continue
            if mask.all():
                keys = window.keys
                arrays = {name: window.current(name).copy() for name in self.layout.fields}
            else:
                keys = window.keys[mask]
                arrays = {name: window.current(name)[mask] for name in self.layout.fields}
            yield ColumnUpdate(self.backend, self.layout.kind, keys, arrays)
            if window is not self.windows[-1]:
                skip = np.concatenate([skip, keys])

    def close(self) -> None:
        self.closed = True
        for window in self.windows:
            for array in window.arrays.values():
                array.flags.writeable = False

    def _places(self, key: int | None) -> list[tuple[Window, int]]:
        return [(w, w.rows[key]) for w in self.windows if key is not None and key in w.rows]


class Columns:
    """One component type over many entities. Each field is an array, with a row for each."""

    __slots__ = ("__sheet", "__window")
    __sheet: Sheet
    __window: Window

    def __init__(self, sheet: Sheet, window: Window) -> None:
        object.__setattr__(self, "_Columns__sheet", sheet)
        object.__setattr__(self, "_Columns__window", window)

    def entities(self) -> list[EntityId]:
        """The entity of each row."""
        self.__sheet.touch(self.__window)
        return self.__sheet.backend.entities_of(self.__window.keys)

    def __getattr__(self, name: str) -> NDArray[Any]:
        sheet, window = self.__field(name)
        return window.seen[name] if sheet.refusal else window.array(name)

    def __setattr__(self, name: str, value: Any) -> None:
        sheet, window = self.__field(name)
        if sheet.refusal:
            raise sheet.refusal
        # `view.x += 1` assigns the array that it has just changed.
        if value is not window.arrays.get(name, self):
            window.arrays[name] = sheet.layout.column(name, value, len(self))
        window.written[:] = True

    def __len__(self) -> int:
        return len(self.__window.keys)

    def __dir__(self) -> list[str]:
        return ["entities", *self.__sheet.layout.fields]

    def __repr__(self) -> str:
        layout = self.__sheet.layout
        return f"<{layout.kind.__name__} columns ({', '.join(layout.fields)}): {len(self)} rows>"

    def __field(self, name: str) -> tuple[Sheet, Window]:
        # `copy` and `pickle` look for hooks on an instance whose slots are still unset.
        if name.startswith(("__", "_Columns__")):
            raise AttributeError(name)
        layout = self.__sheet.layout
        if name not in layout.fields:
            raise AttributeError(
                f"{layout.kind.__name__} has no field {name!r}. It has {', '.join(layout.fields)}."
            )
        self.__sheet.touch(self.__window)
        return self.__sheet, self.__window

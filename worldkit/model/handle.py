"""Handles: the objects that users hold, each standing for one row of a store."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast

from worldkit._support import checks
from worldkit._support.checks import shorten
from worldkit.ecs import EntityId
from worldkit.errors import (
    InvalidTypeError,
    StateError,
    unknown,
)
from worldkit.kernel.columns import Array, Setting, declared
from worldkit.mechanisms.settings import Settings, encode
from worldkit.model.editing import edit
from worldkit.runtime.store.references import Reference, entity_of
from worldkit.runtime.store.sealing import keeps_numbers_hidden
from worldkit.runtime.store.store import Store

if TYPE_CHECKING:
    from worldkit.model.arena import Arena


class Handle(Reference):
    """A row has at most one handle at a time, so `is` tells whether two are the same thing."""

    _settings: ClassVar[Settings] = {}
    _changed_by: ClassVar[dict[str, str]] = {}
    _classes: ClassVar[dict[str, type["Handle"]]] = {}

    def __init_subclass__(cls) -> None:
        if "_kind" in vars(cls):
            Handle._classes[cls._kind], cls._settings = cls, declared(cls, Setting)

    @classmethod
    def _at(cls, store: Store, row: int, key: str | None = None) -> Self:
        key = store.name_of(cls._kind, row) if key is None else key
        handle = store.handles.get((cls._kind, key))
        if not isinstance(handle, cls) or handle._store is not store:
            handle = cls.__new__(cls)
        handle._point_at(store, row, key)
        return handle

    def __setattr__(self, name: str, value: object) -> None:
        call = f".update({name}={{}})" if name in self._settings else self._changed_by.get(name)
        if call:
            raise AttributeError(f"To change {name}, call {call.format(shorten(value))}.")
        # Handles are made on demand, so a new attribute would do nothing and then vanish.
        ours = type(self) is self._classes[self._kind]
        if ours and not name.startswith("_") and not hasattr(type(self), name):
            raise AttributeError(
                f"{self._title} has no {name!r} to set. Keep values of your own in a dict by name, "
                "or in components of world.ecs."
            )
        super().__setattr__(name, value)

    @property
    def _record(self) -> Any:
        store = self._store
        return store.table(self._kind).rows[self._row_in(store)]

    @property
    def _entity(self) -> EntityId:
        row = self._live_row
        if self._store.world is None:
            raise StateError(f"{self._title} is in no world, so it has no entity. Use add_arena.")
        return entity_of(self._kind, row)

    def _arena_at(self, row: int) -> "Arena":
        return cast("Arena", self._classes["arena"]._at(self._store, int(row)))

    def __reduce__(self) -> Any:
        # cloudpickle would write out a method's bytecode, which only this Python can read.
        return _handle_at, (type(self), self._store, self._row, self._key)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # An agent copied for each player still means the same arena. A fork's means the fork's.
        if id(self._store) not in memo:
            return self
        return self._at(deepcopy(self._store, memo), self._row, self._key)

    def _describe(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{self._title}: {self._describe() if self._alive else 'removed'}>"


def _handle_at(cls: type[Handle], store: Store, row: int, key: str) -> Handle:
    return cls._at(store, row, key)


class Adjustable(Handle):
    """A handle with options."""

    @classmethod
    def _encode(cls, owner: str, settings: Mapping[str, Any]) -> dict[str, Any]:
        for name in settings.keys() - cls._settings.keys():
            raise InvalidTypeError(f"{owner}: {unknown('setting', name, cls._settings)}")
        return {name: encode(owner, name, cls._settings[name], v) for name, v in settings.items()}

    @classmethod
    def _stored(cls, store: Store, owner: str, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The fields for some settings, once it is certain that they will be stored."""
        return cls._encode(owner, settings)

    @property
    def settings(self) -> dict[str, Any]:
        """The options that `update` can change, with their values."""
        return {name: getattr(self, name) for name in self._settings}

    @edit(placeholders=True)
    def update(self, **settings: Any) -> None:
        """Change some of the `settings` from the next round on: all of them, or on error none.

        Parameters
        ----------
        **settings
            New values for any of those that `settings` lists.
        """
        row = self._live_row
        fields = self._stored(self._store, self._title, settings)
        self._store.table(self._kind).put(row, **fields)

    def _describe(self) -> str:
        return ", ".join(f"{k}={v!r}" for k, v in self.settings.items() if v is not None)


class ArenaPart(Adjustable):
    """A pact or a stage, whose key is its arena's name and then its own."""

    @property
    def name(self) -> str:
        """Its name, which is unique in its arena."""
        return self._key.split("\0")[1]

    @property
    def _title(self) -> str:
        return f"{self._kind.capitalize()} {self.name!r}"

    @property
    @keeps_numbers_hidden
    def arena(self) -> "Arena":
        """The arena that it belongs to."""
        return self._arena_at(self._record["arena"])


H = TypeVar("H", bound=Handle)


class Directory(Mapping[str, H]):
    """A live, read-only mapping from names to handles."""

    def __init__(self, owner: Any, handle: type[H]) -> None:
        self._owner, self._handle, self._kind = owner, handle, handle._kind

    @property
    def _store(self) -> Store:
        store: Store = self._owner._store
        return store

    def _rows(self) -> Array:
        return self._store.alive(self._kind)

    def _find(self, name: object) -> int:
        return self._store.find(self._kind, checks.scalar(name))

    def _where(self) -> str:
        in_arena = isinstance(self._owner, Handle)
        return f"in arena {self._owner.name!r}" if in_arena else self._store.where

    @keeps_numbers_hidden
    def __contains__(self, name: object) -> bool:
        if isinstance(name, self._handle):
            return name._store is self._store and name._key in self
        return self._store.is_alive(self._kind, self._find(name))

    @keeps_numbers_hidden
    def __getitem__(self, name: Any) -> H:
        if name not in self:
            raise unknown(self._kind, checks.scalar(name), self, self._where())
        if isinstance(name, self._handle):
            return name
        return self._handle._at(self._store, self._find(name))

    def get(self, name: Any, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    @keeps_numbers_hidden
    def __iter__(self) -> Iterator[str]:
        store, rows = self._store, self._rows()
        for start in range(0, len(rows), 4096):
            yield from store.names_of(self._kind, rows[start : start + 4096])

    @keeps_numbers_hidden
    def __len__(self) -> int:
        if self._kind == "player":
            return int(self._store.arenas.rows["players"].sum())
        return len(self._rows())

    def __repr__(self) -> str:
        names = [repr(name) for name, _ in zip(self, range(8), strict=False)]
        return f"<{len(self)} by name: {', '.join(names)}{', …' if len(self) > 8 else ''}>"

"""What a system is given in place of the world."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, Protocol, TypeVar, runtime_checkable

from worldkit.ecs.buffer import Buffer
from worldkit.ecs.columns import Columns
from worldkit.ecs.identity import EntityId, SystemEntity, absence, check_id
from worldkit.ecs.layout import columns_of
from worldkit.ecs.query import Query, as_query
from worldkit.ecs.result import OpKind
from worldkit.ecs.systems import AccessViolationError, SystemDescriptor, SystemMode
from worldkit.ecs.values import Bundle, bundle, halves, keeper, kept, kind_of, merged

T = TypeVar("T")
# Looking up an enum's member costs a tenth of a whole write.
_UPDATE = OpKind.UPDATE


@runtime_checkable
class ReadOnlyAccess(Protocol):
    """The reading half of `ScopedAccess`, for annotating pure and read-only systems."""

    def query(self, *types: type | Query) -> Iterable[tuple[Any, ...]]:
        """Go through the entities that have all these components, each with its components.

        Parameters
        ----------
        *types : class
            Classes of components.
        """

    def get(self, entity: EntityId, component_type: type[T]) -> T:
        """An entity's component of this class.

        Parameters
        ----------
        entity : EntityId
            The entity.
        component_type : class
            The class of the component.
        """

    def has(self, entity: EntityId, component_type: type | None = None) -> bool:
        """Whether an entity has a component of this class.

        Parameters
        ----------
        entity : EntityId
            The entity.
        component_type : class
            The class of the component.
        """

    def singleton(self, component_type: type[T]) -> T:
        """The world's own component of this class.

        Parameters
        ----------
        component_type : class
            The class of the component.
        """

    def entities(self) -> Iterator[EntityId]:
        """Go through every entity."""


class Rows:
    """The `(entity, component, ...)` rows of a query. Each pass sees the latest changes."""

    def __init__(self, buffer: Buffer, query: Query) -> None:
        self._buffer = buffer
        self._query = query

    def entities(self) -> Iterator[EntityId]:
        self._buffer.check_open()
        return iter(self._buffer.backend.entities_of(self._buffer.select(self._query)))

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return self._buffer.rows(self._query)

    def __len__(self) -> int:
        self._buffer.check_open()
        return len(self._buffer.select(self._query))

    def __repr__(self) -> str:
        return f"<rows of {self._query}>"


class EntityHandle:
    """One entity, indexed by component type, under the rules of the access that gave it."""

    def __init__(self, access: "ScopedAccess", entity: EntityId) -> None:
        self._access = access
        self.id = entity

    def __getitem__(self, component_type: type[T]) -> T:
        return self._access.get(self.id, component_type)

    def __setitem__(self, component_type: type[T], component: T) -> None:
        self._access[self.id, component_type] = component

    def __delitem__(self, component_type: type) -> None:
        self._access.remove(self.id, component_type)

    def __contains__(self, component_type: type) -> bool:
        return self._access.has(self.id, component_type)

    def __repr__(self) -> str:
        return f"<handle on {self.id}>"


class ScopedAccess:
    """The world for one run of one system.

    It shows the state when the system's group began, plus the system's own changes. Reads return
    copies, so a change counts only once it is written back. Touching a type that was not declared
    raises `AccessViolationError`.

    Parameters
    ----------
    declared : SystemDescriptor
        The system, whose reads and writes it enforces.
    buffer : object
        Where the system's changes wait. The world makes this.
    """

    _make_rng: Callable[[], Any] | None = None

    def __init__(self, declared: SystemDescriptor, buffer: Buffer) -> None:
        self._declared = declared
        self._buffer = buffer
        self._may_change = declared.mode is SystemMode.INTERACTIVE
        # The types whose write access has been checked already, each with its way of copying.
        self._keepers: dict[type, Callable[[Any], Any]] = {}

    @cached_property
    def rng(self) -> Any:
        """Draws that follow from the commons' seed, the round and the system's name.

        It has `random()`, `uniform(a, b)` and `normal(mean, sd)`, as a strategy's `rng` has.
        """
        if self._make_rng is None:
            raise RuntimeError("Only the systems of a commons have an rng: this world has no seed.")
        return self._make_rng()

    def get(self, entity: EntityId, component_type: type[T]) -> T:
        """A copy of a component. Raises `KeyError` if it, or the entity, is missing.

        Parameters
        ----------
        entity : EntityId
            The entity.
        component_type : class
            The class of the component.
        """
        self._check_read(component_type)
        value: T | None = self._buffer.read(entity, component_type)
        if value is not None:
            return value
        if not self._buffer.alive(entity):
            raise KeyError(absence(entity))
        name = component_type.__name__
        raise KeyError(f"{entity} has no {name}. Check first with has(entity, {name}).")

    get_copy = get

    def singleton(self, component_type: type[T]) -> T:
        """The world's own component of this class.

        Parameters
        ----------
        component_type : class
            The class of the component.
        """
        return self.get(SystemEntity.WORLD, component_type)

    def has(self, entity: EntityId, component_type: type | None = None) -> bool:
        """Whether the entity has a component or, with no type, whether it is alive.

        Parameters
        ----------
        entity : EntityId
            The entity.
        component_type : class
            The class of the component.
        """
        self._buffer.check_open()
        check_id(entity)
        if component_type is None:
            return self._buffer.alive(entity)
        self._check_read(component_type)
        return self._buffer.has(entity, component_type)

    def query(self, *types: type | Query) -> Rows:
        """Rows of `(entity, component, ...)` in creation order. `w(...)` is the same.

        Parameters
        ----------
        *types : class
            Classes of components.
        """
        query = as_query(types)
        self._check_read(*query.required)
        return Rows(self._buffer, query)

    __call__ = query

    def columns(self, *types: type | Query) -> tuple[Columns, ...]:
        """One view for each columnar type, aligned on the entities that have them all.

        Each field of a view is an array. Assigning a field writes every row, and changing it in
        place writes the rows that changed. Fields of types that may not be written are read-only.

        Parameters
        ----------
        *types : class
            Classes of components.
        """
        query = as_query(types)
        self._check_read(*query.required)
        for kind in query:
            columns_of(kind)
        keys = self._buffer.select(query)
        return tuple(self._buffer.columns(kind, keys, self._refusal(kind)) for kind in query)

    def entities(self) -> Iterator[EntityId]:
        """Go through every entity."""
        return self.query().entities()

    __iter__ = entities

    def entity(self, entity: EntityId) -> EntityHandle:
        """A handle by which to read and write one entity's components.

        Parameters
        ----------
        entity : EntityId
            The entity.
        """
        self._buffer.check_open()
        check_id(entity)
        return EntityHandle(self, entity)

    def update(self, entity: EntityId, component: Any) -> None:
        """Add or replace a component. Raises `KeyError` if the entity is not alive.

        Parameters
        ----------
        entity : EntityId
            The entity.
        component : component
            An instance of a class marked with `@component`.
        """
        self[entity, kind_of(component)] = component

    def insert(self, entity: EntityId, component: Any) -> None:
        """Like `update`, but applied after the group's updates.

        Parameters
        ----------
        entity : EntityId
            The entity.
        component : component
            An instance of a class marked with `@component`.
        """
        kind = kind_of(component)
        self._check_write(kind)
        self._buffer.write(OpKind.INSERT, entity, kind, kept(component))

    def update_singleton(self, component: Any) -> None:
        """Ask for the world's one component of this class to be replaced.

        Parameters
        ----------
        component : component
            An instance of a class marked with `@component`.
        """
        self.update(SystemEntity.WORLD, component)

    def remove(self, entity: EntityId, component_type: type) -> None:
        """Take a component away, if it is there.

        Parameters
        ----------
        entity : EntityId
            The entity.
        component_type : class
            The class of the component.
        """
        self._check_write(component_type)
        check_id(entity)
        self._buffer.remove(entity, component_type)

    def spawn(self, *components: Any) -> EntityId:
        """Create an entity when the group commits. The id returned works only in this run.

        Parameters
        ----------
        *components : component
            Instances of classes marked with `@component`, one of each at most.
        """
        made = bundle(components)
        self._check_write(*made)
        return self._buffer.spawn(made)

    def destroy(self, entity: EntityId) -> None:
        """Ask for an entity to be destroyed, with all its components.

        Parameters
        ----------
        entity : EntityId
            The entity.
        """
        self._check_write()
        self._buffer.destroy(entity)

    def merge_entities(self, entity1: EntityId, entity2: EntityId) -> EntityId:
        """As `World.merge_entities`. It needs write access to every component of the two.

        Parameters
        ----------
        entity1 : EntityId
            The first entity.
        entity2 : EntityId
            The second entity.
        """
        first, second = self._whole(entity1), self._whole(entity2)
        check_distinct(entity1, entity2)
        entity = self._buffer.spawn(merged(first, second))
        self._buffer.destroy(entity1)
        self._buffer.destroy(entity2)
        return entity

    def split_entity(self, entity: EntityId) -> tuple[EntityId, EntityId]:
        """As `World.split_entity`. It needs write access to every component of the entity.

        Parameters
        ----------
        entity : EntityId
            The entity.
        """
        left, right = map(self._buffer.spawn, halves(self._whole(entity)))
        self._buffer.destroy(entity)
        return left, right

    def __getitem__(self, key: tuple[EntityId, type[T]]) -> T:
        value: T = self.get(*_pair(key))
        return value

    def __setitem__(self, key: tuple[EntityId, type], component: Any) -> None:
        entity, kind = key if type(key) is tuple and len(key) == 2 else _pair(key)
        if type(component) is kind and kind in self._keepers:
            self._buffer.write(_UPDATE, entity, kind, self._keepers[kind](component))
            return
        self._check_write(kind)
        if kind_of(component) is not kind:
            raise TypeError(f"Cannot store {component!r} as the {kind.__name__} of {entity}.")
        self._keepers[kind] = keeper(kind)
        self._buffer.write(_UPDATE, entity, kind, kept(component))

    def __delitem__(self, key: tuple[EntityId, type]) -> None:
        self.remove(*_pair(key))

    def __contains__(self, key: EntityId | tuple[EntityId, type]) -> bool:
        return self.has(key) if isinstance(key, EntityId) else self.has(*_pair(key))

    def __repr__(self) -> str:
        return f"<ScopedAccess of system {self._declared.name!r}>"

    def _check_read(self, *kinds: type) -> None:
        self._buffer.check_open()
        for kind in kinds:
            self._declared._check_read(kind)

    def _check_write(self, *kinds: type) -> None:
        self._buffer.check_open()
        name = self._declared.name
        for kind in kinds:
            self._declared._check_write(kind)
            if kind in self._buffer.backend.read_only_types:
                raise AccessViolationError(
                    f"System {name!r} cannot write {kind.__name__}: this world keeps it up to "
                    "date, and has it declared as read-only."
                )
        if self._may_change:
            return
        if self._declared.mode is SystemMode.PURE:
            raise AccessViolationError(
                f"System {name!r} is pure, so its access is declared as read-only. Return the "
                "changes, as in `return {entity: component}`."
            )
        raise AccessViolationError(f"System {name!r} is declared as read-only: it changes nothing.")

    def _refusal(self, kind: type) -> Exception | None:
        try:
            self._check_write(kind)
        except AccessViolationError as error:
            return error.with_traceback(None)
        return None

    def _whole(self, entity: EntityId) -> Bundle:
        self._check_write()
        if not self._buffer.alive(entity):
            raise ValueError(absence(entity))
        self._buffer.backend.check_destroy(entity)
        kinds = self._buffer.kinds(entity)
        self._check_write(*kinds)
        return {kind: self._buffer.read(entity, kind) for kind in kinds}


def check_distinct(entity1: EntityId, entity2: EntityId) -> None:
    if entity1 == entity2:
        raise ValueError(f"Cannot merge {entity1} with itself. Pass two different entities.")


def _pair(key: Any) -> tuple[EntityId, Any]:
    if not isinstance(key, tuple) or len(key) != 2:
        raise TypeError(f"Index with an entity and a type, as in w[entity, Position], not {key!r}.")
    return key

"""The public `Storage` protocol, and the richer interface that a World works through."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar, runtime_checkable

from worldkit.ecs.identity import RESERVED, EntityId, check_id
from worldkit.ecs.layout import Arrays, Keys
from worldkit.ecs.query import Query
from worldkit.ecs.values import Bundle, by_name, unwrapped

T = TypeVar("T")
Undo = Callable[[], object]


@runtime_checkable
class Storage(Protocol):
    """All that a World needs from a place to keep entities.

    A storage keeps the very object that it is given, and returns a deep copy unless `copy` is
    false. It lists entities in creation order, and never gives two live entities the same id.
    """

    def create_entity(self) -> EntityId:
        """Make an entity with no components, and return it."""

    def destroy_entity(self, entity: EntityId) -> None:
        """Remove an entity and all its components.

        Parameters
        ----------
        entity : EntityId
            The entity.
        """

    def entity_exists(self, entity: EntityId) -> bool:
        """Whether the entity has been made, and not destroyed.

        Parameters
        ----------
        entity : EntityId
            The entity.
        """

    def all_entities(self) -> Iterable[EntityId]:
        """Go through every entity."""

    def get_component(
        self, entity: EntityId, component_type: type[T], copy: bool = True
    ) -> T | None:
        """An entity's component of this class, or None.

        Parameters
        ----------
        entity : EntityId
            The entity.
        component_type : class
            The class of the component.
        copy : bool
            Whether to give copies, which can be changed without changing the world.
        """

    def set_component(self, entity: EntityId, component: Any) -> None:
        """Give an entity a component, in place of any of its class.

        Parameters
        ----------
        entity : EntityId
            The entity.
        component : component
            An instance of a class marked with `@component`.
        """

    def remove_component(self, entity: EntityId, component_type: type) -> bool:
        """Take a component off an entity, and say whether it was there.

        Parameters
        ----------
        entity : EntityId
            The entity.
        component_type : class
            The class of the component.
        """

    def has_component(self, entity: EntityId, component_type: type) -> bool:
        """Whether an entity has a component of this class.

        Parameters
        ----------
        entity : EntityId
            The entity.
        component_type : class
            The class of the component.
        """

    def get_component_types(self, entity: EntityId) -> frozenset[type]:
        """The classes of an entity's components.

        Parameters
        ----------
        entity : EntityId
            The entity.
        """

    def query(self, *types: type, copy: bool = True) -> Iterable[tuple[EntityId, tuple[Any, ...]]]:
        """Go through the entities that have all these components, each with its components.

        Parameters
        ----------
        *types : class
            Classes of components.
        copy : bool
            Whether to give copies, which can be changed without changing the world.
        """

    def snapshot(self) -> bytes:
        """All the entities and components, as bytes for `restore`."""

    def restore(self, data: bytes) -> None:
        """Become what a snapshot holds.

        Parameters
        ----------
        data : bytes
            What `snapshot` gave.
        """


class Backend(Storage, ABC):
    """A storage with transactions and bulk access.

    Bulk access names entities by key: an integer that is never used twice and grows with each
    new entity, so that sorted keys are in creation order and a million of them are one array.
    """

    read_only_types: frozenset[type] = frozenset()
    _journal: list[Undo] | None = None

    @abstractmethod
    def key_of(self, entity: EntityId) -> int | None:
        """The key of a live entity."""

    @abstractmethod
    def entities_of(self, keys: Keys) -> list[EntityId]: ...

    @abstractmethod
    def select(self, query: Query) -> Keys:
        """The sorted keys of the matching entities, leaving out the reserved ones."""

    @abstractmethod
    def count(self, kind: type) -> int: ...

    @abstractmethod
    def copies(self, kind: type, keys: Keys) -> Iterator[Any]:
        """Copies of the components that these entities hold now, made as they are needed."""

    @abstractmethod
    def set_many(self, kind: type, entities: list[EntityId], values: list[Any]) -> None: ...

    @abstractmethod
    def gather(self, kind: type, keys: Keys) -> Arrays:
        """Read-only columns, which no later write will change."""

    @abstractmethod
    def scatter(self, kind: type, keys: Keys, arrays: Arrays) -> None:
        """Write columns, which the caller must not change afterwards."""

    def query(self, *types: type, copy: bool = True) -> Iterator[tuple[EntityId, tuple[Any, ...]]]:
        """Go through the entities that have all these components, each with its components.

        Parameters
        ----------
        *types : class
            Classes of components.
        copy : bool
            Whether to give copies, which can be changed without changing the world.
        """
        for entity in self.entities_of(self.select(Query(*types))):
            values: tuple[Any, ...] = tuple(self.get_component(entity, t, copy) for t in types)
            if self.entity_exists(entity) and all(value is not None for value in values):
                yield entity, values

    def all_entities(self) -> Iterator[EntityId]:
        """Go through every entity."""
        return iter(self.entities_of(self.select(Query())))

    def listed_keys(self, entities: Iterable[EntityId]) -> list[int]:
        """The keys of those among the entities that can appear in a query.

        Parameters
        ----------
        entities : list of EntityId
            The entities.
        """
        keys = (self.key_of(entity) for entity in entities if entity not in RESERVED)
        return [key for key in keys if key is not None]

    def spawn(self, bundle: Bundle) -> EntityId:
        """Make an entity that has these components, and return it.

        Parameters
        ----------
        bundle : dict
            The components, by class.
        """
        entity = self.create_entity()
        for value in bundle.values():
            self.set_component(entity, unwrapped(value))
        return entity

    def bundle_of(self, entity: EntityId) -> Bundle:
        """All of an entity's components, by class.

        Parameters
        ----------
        entity : EntityId
            The entity.
        """
        kinds = by_name(self.get_component_types(entity))
        return {kind: self.get_component(entity, kind) for kind in kinds}

    def check_destroy(self, entity: EntityId) -> None:
        """Raise if this entity may not be destroyed.

        Parameters
        ----------
        entity : EntityId
            The entity.
        """
        check_id(entity)
        if entity in RESERVED:
            raise ValueError(f"{entity} is reserved, and cannot be destroyed, merged or split.")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Undo the block's changes if it raises, in time proportional to them. These nest."""
        outer = self._journal
        journal = self._journal = [] if outer is None else outer
        mark = len(journal)
        try:
            yield
        except BaseException:
            self._journal = None
            while len(journal) > mark:
                journal.pop()()
            raise
        finally:
            self._journal = outer


def read_only(arrays: Arrays) -> Arrays:
    for array in arrays.values():
        array.flags.writeable = False
    return arrays

"""Copy a world, together with whatever of the user's refers to it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import TYPE_CHECKING, Any

from worldkit.definitions.functions import Definition, Strategy
from worldkit.definitions.meta_agents import META_AGENTS
from worldkit.definitions.references import is_users
from worldkit.errors import StateError
from worldkit.model.handles.handle import Handle
from worldkit.model.state import rebinding
from worldkit.model.state.copying import deepcopy
from worldkit.model.state.store import Store

if TYPE_CHECKING:
    from worldkit.model.world import World


def _users_objects(world: "World") -> tuple[list[Any], Iterable[type]]:
    """What the user gave a world that may be or have code, and the types of their components."""
    store, extension = world._store, world._extension
    found = [each for each in store.policies if not isinstance(each, Strategy | None)]
    found += [agent for agent, _ in store.meta_agents if type(agent) not in META_AGENTS.values()]
    found += [*store.governance.values(), *store.tracks.values()]
    found += [each[0] for each in store.functions if each and not each[0].built_in]
    if not extension:
        return found, ()
    pools = extension.storage.own_pools()
    return [*found, *(each.run for each in extension.ecs._systems), *pools.values()], pools


def holds_objects(world: "World") -> bool:
    """Whether it has agents, systems or components, which can change with no call on the world."""
    found = _users_objects(world)[0]
    return bool(world._extension) or not all(isinstance(each, Definition) for each in found)


def users_code(world: "World") -> set[Any]:
    """The functions and classes of the user's that a world runs."""
    found = (
        each.function if isinstance(each, Definition) else each for each in _users_objects(world)[0]
    )
    code = {each if isinstance(each, FunctionType) else type(each) for each in found}
    return set(filter(is_users, code))


def _world_of(thing: Any) -> "World | None":
    """The world that it is, or is a part of."""
    store = thing if isinstance(thing, Store) else None
    if isinstance(thing, Handle) or getattr(type(thing), "_is_world", False) is True:
        store = vars(thing).get("_store")
    return store.world if store else None


def _is_boundary(thing: Any) -> bool:
    return isinstance(thing, Store | Handle) or _world_of(thing) is not None


def copy_world(world: "World", memo: dict[int, Any]) -> "World":
    twin = memo[id(world)] = type(world).__new__(type(world))
    state, (roots, components) = world.__getstate__(), _users_objects(world)
    if not roots:
        twin.__setstate__(deepcopy(state, memo))
        return twin
    reach = rebinding.Reach(roots, _is_boundary)
    parts = [each for each in reach.found.values() if _world_of(each) is world]
    leading = reach.leading_to([*parts, *rebinding.state_of(roots)], rebinding.names_a_class)
    with rebinding.rebinding(leading, components, memo):
        twin.__setstate__(deepcopy(state, memo))
    return twin


def strays(world: "World", original: "World | None" = None) -> list[str]:
    """Warnings about the user's code in a copy that still reads another world.

    With `original`, only that world counts. Otherwise any does that has the same thing by name.
    """
    if not (roots := _users_objects(world)[0]):
        return []
    reach, store = rebinding.Reach(roots, _is_boundary), world._store
    replaced = {
        rebinding.stand_in_for(each) for each in reach.found.values() if isinstance(each, type)
    }

    def is_stray(thing: Any) -> bool:
        home = _world_of(thing)
        if home is None or home is world or original is not None:
            return home is not None and home is original
        return isinstance(thing, Handle) and store.find(thing._kind, thing._key) >= 0

    for stray in filter(is_stray, reach.found.values()):
        leading = reach.leading_to(
            [stray], lambda _, held: isinstance(held, type) and held in replaced
        )
        for root in (each for each in roots if id(each) in leading):
            name = getattr(root, "__qualname__", type(root).__qualname__)
            what = stray._title if isinstance(stray, Handle) else "the World"
            return [
                f"{name} refers to {what[0].lower() + what[1:]} of another world, so it does not "
                "see the copy that is being run. Look things up in the world, view or snapshot "
                "that it is given, as in world.arenas[name]."
            ]
    return []


@contextmanager
def protected(world: "World") -> Iterator[None]:
    """Refuse edits to a world while a user's function is meant to be editing its fork."""
    store = world._store
    store.busy = True
    try:
        yield
    except StateError as error:
        if "middle of a round" not in str(error):
            raise
        raise StateError(
            "A branch may edit only the fork that it is given, as in fork.arenas['lake'], and not "
            "the original world or its arenas and players."
        ) from None
    finally:
        store.busy = False

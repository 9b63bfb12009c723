"""A world as bytes: its tables, the rest of its state as JSON, and a pickle of users' objects."""

import json
import pickle
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from .. import governance
from ..ecs import archive
from ..ecs.storage import saving
from ..ecs.storage.entities import Entities
from ..errors import FormatError, InvalidTypeError
from ..kernel.tables import TABLES, Array
from ..results.recorder import Block
from . import history, perturbations
from .containers import Names, Table, zeroed
from .definitions import Strategy, catalogue
from .handle import Handle
from .messages import Message
from .roster import Roster
from .store import GROWING, Store

if TYPE_CHECKING:
    from .world import World

SNAPSHOT_FORMAT = 1
_AS_THEY_ARE = ("name", "record", "started", "close_reason", "scenario")
_ECS = "ecs."
_BY_ROW = ("parties", "departed")


def _pickled(world: "World", objects: Any) -> bytes:
    """Users' objects may hold the world or its handles, and get the restored ones back."""

    def refer(thing: object) -> str | None:
        if isinstance(thing, Handle) and thing._store is world._store:
            return f"{thing._kind} {thing._key}"
        return "world" if thing is world else None

    try:
        return archive.pickled(objects, refer)
    except (TypeError, pickle.PicklingError) as error:
        raise InvalidTypeError(
            f"World {world.name!r} holds an agent, component or function that cannot be pickled: "
            f"{error}."
        ) from error


def _unpickled(world: "World", store: Store, data: Array) -> Any:
    held = _reclaimed(world)

    def look_up(reference: str) -> Any:
        kind, _, key = reference.partition(" ")
        if kind == "world":
            return world
        return held.get((kind, key)) or Handle._classes[kind]._at(store, store.find(kind, key), key)

    return archive.unpickled(data, look_up)


def _reclaimed(world: "World") -> dict[tuple[str, str], Handle]:
    """The handles that are this world's, or left it and have joined no other."""
    handles = world._store.handles.items()
    return {key: handle for key, handle in handles if handle._store.world in (world, None)}


def _tagged(value: Any) -> list[Any]:
    return [type(value).__name__, asdict(value)]


def _state(store: Store) -> tuple[dict[str, Any], dict[Any, Any]]:
    """What is not a table, as plain data, and apart from it the objects that users made."""
    objects: dict[Any, Any] = {"tracks": store.tracks, "governance": store.governance}

    def function(slot: int, entry: Any) -> Any:
        if not entry[0].built_in:
            objects["function", slot] = entry[0]
        return [entry[0].role, entry[0].name, entry[1]]

    def meta_agent(place: int, agent: Any) -> Any:
        if type(agent).__module__ == governance.__name__:
            return _tagged(agent)
        objects["meta_agent", place] = agent
        return None

    objects["agents"] = {r: m for r, m in enumerate(store.minds) if not isinstance(m, Strategy)}
    state = {name: getattr(store, name) for name in (*_AS_THEY_ARE, "seeds")}
    state |= {name: list(getattr(store, name).items()) for name in (*_BY_ROW, "terms")}
    state |= {
        "signatures": list(store.signatories().items()),
        "names": {kind: names.texts for kind, names in store.names.items()},
        "words": store.words.texts,
        "stems": store.roster.stems.texts,
        "functions": [function(*each) for each in enumerate(store.functions) if each[1]],
        "meta_agents": [[meta_agent(i, a), bit] for i, (a, bit) in enumerate(store.meta_agents)],
        "schedule": [[at, _tagged(change)] for at, change in store.schedule if at > store.round],
        "transcript": [asdict(message) for message in store.transcript],
        "mail": [[row, [[asdict(m), n] for m, n in mail]] for row, mail in store.mail.items()],
        "tracked": {
            name: store.recorder.tracked(name, 0, store.round).tolist()
            for name in (store.tracks if store.round else ())
        },
    }
    return state, objects


def _unpadded(rows: Array) -> Array:
    """NumPy would save stray memory between fields, so that no two snapshots were the same."""
    names = rows.dtype.names
    return rows.astype([(name, rows.dtype[name]) for name in names]) if names else rows


def dump(world: "World") -> bytes:
    store = world._store
    state, objects = _state(store)
    arrays = {name: getattr(store, name).rows for name in GROWING}
    arrays |= {name: getattr(store, name)[: store.clock[name][0]] for name in ("events", "bans")}
    arrays |= {"clock": store.clock, "roster": store.roster.names.rows}
    arrays = {name: _unpadded(rows) for name, rows in arrays.items()}
    if store.round:
        arrays |= store.recorder.read(
            history.recorded(store), history.widths(store), 0, store.round
        )
    if world._extension:
        storage = world._extension.storage
        plain, objects["components"] = saving.flatten(storage._entities, storage.own_pools())
        arrays |= {_ECS + name: each for name, each in plain.items()}
    arrays |= {"state": json.dumps(state).encode(), "objects": _pickled(world, objects)}
    return archive.pack("commons", SNAPSHOT_FORMAT, arrays)


def _in_layout(name: str, saved: Array) -> Array:
    """Fields are matched by name, so that a table may gain or reorder them in a later release."""
    rows = zeroed(len(saved), TABLES[name])
    if rows.dtype.names is None:
        rows[:] = saved
    for field in set(rows.dtype.names or ()) & set(saved.dtype.names or ()):
        rows[field] = saved[field]
    return rows


def _load_plain(arrays: dict[str, Array], state: dict[str, Any]) -> Store:
    store = Store()
    vars(store).update({name: Table(_in_layout(name, arrays[name])) for name in GROWING})
    vars(store).update({n: _in_layout(n, arrays[n]) for n in ("clock", "events", "bans")})
    vars(store).update({name: state[name] for name in _AS_THEY_ARE})
    vars(store).update({n: {row: tuple(each) for row, each in state[n]} for n in _BY_ROW})
    store.seeds, store.terms = [tuple(each) for each in state["seeds"]], dict(state["terms"])
    store.adopt_signatories(dict(state["signatures"]))
    store.names = {kind: Names(texts) for kind, texts in state["names"].items()}
    store.words, store.roster = (
        Names(state["words"]),
        Roster(Names(state["stems"]), arrays["roster"]),
    )
    store.schedule = [(at, getattr(perturbations, n)(**f)) for at, (n, f) in state["schedule"]]
    store.transcript = [Message(**fields) for fields in state["transcript"]]
    store.mail = {row: [(Message(**m), n) for m, n in mail] for row, mail in state["mail"]}
    store.edited_in = store.round
    if store.round:
        store.recorder.add(Block(0, {v.name: arrays[v.name] for v in history.recorded(store)}))
        store.recorder.tracks = state["tracked"]
    return store


def _load_objects(store: Store, state: dict[str, Any], objects: dict[Any, Any]) -> None:
    for slot, (role, name, kinds) in enumerate(state["functions"], 1):
        store.functions.append(
            (objects.get(("function", slot)) or catalogue(role)[name], tuple(kinds))
        )
    for place, (tagged, bit) in enumerate(state["meta_agents"]):
        agent = (
            getattr(governance, tagged[0])(**tagged[1]) if tagged else objects["meta_agent", place]
        )
        store.meta_agents.append((agent, bit))
    agents = objects["agents"]
    store.minds = [
        agents[row] if row in agents else store.rule_at(record)
        for row, record in enumerate(store.strategies.rows)
    ]
    store.tracks, store.governance = objects["tracks"], objects["governance"]


def restore(world: "World", data: bytes) -> None:
    try:
        arrays = archive.unpack("commons", SNAPSHOT_FORMAT, data)
        state = json.loads(arrays["state"].tobytes())
        store = _load_plain(arrays, state)
        objects = _unpickled(world, store, arrays["objects"])
        plain = {k.removeprefix(_ECS): v for k, v in arrays.items() if k.startswith(_ECS)}
        components = saving.rebuild(plain, objects["components"]) if plain else (Entities(0), {})
    except TypeError as error:
        raise InvalidTypeError(str(error)) from error
    except ValueError as error:
        raise FormatError(f"{error} Nothing was restored.") from error
    _load_objects(store, state, objects)
    for (kind, key), handle in _reclaimed(world).items():
        row = store.find(kind, key)
        # An arena that has left stays as it is, unless the snapshot has it in the world.
        if handle._store is world._store or store.is_alive(kind, row):
            handle._point_at(store, row, key)
        else:
            store.handles[kind, key] = handle
    world._store.world, store.world, world._store = None, world, store
    if plain or world._extension:
        world._extended().storage.adopt(*components)

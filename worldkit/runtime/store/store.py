"""All the state of one world, or of one arena that is outside any world."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, Self, cast
from uuid import UUID

import numpy as np

from worldkit._support import copying
from worldkit.ecs import EntityId
from worldkit.errors import StateError, unknown
from worldkit.kernel.columns import Array, TableSpec, declared
from worldkit.kernel.events import EVENTS, FIRST_WORDS
from worldkit.kernel.machine import Machine, set_apart
from worldkit.kernel.tables import SPECS, STATE
from worldkit.mechanisms.functions import Definition, Engine, Strategy
from worldkit.mechanisms.parameters import Parameter, unpack
from worldkit.mechanisms.perturbations import Perturbation
from worldkit.results.outcomes import Outcome, read_outcomes
from worldkit.results.recorder import Block, Recorder
from worldkit.results.schema import DIMENSIONS, RECORDED, Variable, with_defaults
from worldkit.runtime.store import extras, networks, originals, parts, sealing
from worldkit.runtime.store.containers import Names, Table, WeakValues, copy_rows, enlarged, raw
from worldkit.runtime.store.extras import Extra
from worldkit.runtime.store.lookup import Lookup
from worldkit.runtime.store.messages import Message
from worldkit.runtime.store.owner import Owner
from worldkit.runtime.store.parts import StorePart, by_row, part, same, users_objects, value
from worldkit.runtime.store.references import Reference, row_named
from worldkit.runtime.store.roster import NameRun, Roster

Function = tuple[Definition[Any], tuple[str, ...]]
# A player's strategies or agents for stages, by name. PLAYS_ALL means their own in every one.
StagePolicies = tuple[tuple[str, Any], ...]
MAIN = extras.MAIN
ALL = "all"
PLAYS_ALL: StagePolicies = ((ALL, None),)
ROWS = {name: spec for name, spec in STATE.items() if spec.kept == "rows"}
LOGS = [name for name, spec in STATE.items() if spec.kept == "log"]
# The tables in which each kind of thing has a row. The first says whether it is in the world.
TABLES_OF = {s.of: [n for n in ROWS if ROWS[n].of == s.of] for s in ROWS.values() if s.of}
_NAMED = [spec.of for spec in SPECS.values() if spec.of not in ("", "player")]


def _names(texts: Mapping[str, Iterable[str]] = {}) -> dict[str, Names]:
    return {kind: Names(texts.get(kind, ())) for kind in _NAMED}


def _texts(names: Mapping[str, Names]) -> dict[str, list[str]]:
    return {kind: each.texts for kind, each in names.items()}


def _each_copied(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: copy(each) for key, each in values.items()} if values else {}


class PastNeeded(BaseException):
    """The user's code has asked for what a sweep was dropping. It passes their `except`s."""


class Prepared(Protocol):
    """What has been worked out from a store for playing it. The store keeps it until it changes."""

    machine: Machine
    block: Block | None  # The one that the machine records into.
    stale: bool


class Store:
    """The tables of `kernel/tables.py`, and beside them what is not a number.

    Copies, snapshots and the undoing of a round all follow from the declarations here.
    """

    clock: Array
    events: Array
    bans: Array
    if TYPE_CHECKING:

        def __getattr__(self, table: str) -> Table: ...

    world: Owner | None = users_objects(type(None), saved=None)
    name: str = value("")
    record: str = value("arenas")
    # The names of all that is still recorded, once a run has left the rest out.
    only_recorded: list[str] | None = value(None)
    # Each seed, after the last round that was played before it applied.
    seeds: list[tuple[int, int]] = part(list, saved=(same, lambda each: [*map(tuple, each)]))
    started: bool = value(False)
    close_reason: str = value("all_arenas_ended")
    names: dict[str, Names] = part(_names, copy=_names, shared=True, saved=(_texts, _names))
    words: Names = part(lambda: Names(FIRST_WORDS), shared=True, saved=(list, Names))
    roster: Roster = part(Roster, shared=True, saved=None)
    # Python agents share the first function, which has no definition.
    functions: list[Function | None] = users_objects(lambda: [None], saved=None)
    # A Strategy or a Python agent for each row of `strategies`.
    policies: list[Any] = users_objects(list, saved=None, formerly="minds")
    # For a row of `strategies` that comes with others for stages, those rows by name.
    stage_policies: dict[int, dict[str, int]] = by_row(same)
    extras: dict[str, Extra] = part(dict, copy=_each_copied, saved=None)
    networks: dict[int, Array] = by_row(networks.as_network, np.ndarray.tolist)
    governance: dict[int, Any] = users_objects(dict)
    # Each with its bit in `arena.moratoria`.
    meta_agents: list[tuple[Any, int]] = users_objects(list, saved=None)
    schedule: list[tuple[int, Perturbation]] = part(list, shared=True, saved=None)
    # Each signed pact's members, in order of signing.
    signatures: dict[int, dict[int, None]] = by_row(dict.fromkeys, list, copy, undone=True)
    parties: dict[int, tuple[int, ...]] = by_row(tuple)
    terms: dict[int, str] = by_row(same)  # JSON
    departed: dict[int, tuple[int, float]] = by_row(tuple, shared=True)  # (round, last stock)
    # How many of the first arenas came as a landscape, and for a grid its `Lattice`.
    landscape: int = value(0)
    lattice: "list[Any] | None" = value(None)
    shapes: dict[int, str] = by_row(same, shared=True)  # GeoJSON
    transcript: list[Message] = part(
        list, shared=True, undone=True, saved=(same, lambda sent: [Message(**m) for m in sent])
    )
    mail: dict[int, list[tuple[Any, ...]]] = by_row(
        lambda letters: [(Message(**m), *rest) for m, *rest in letters], copy=copy, undone=True
    )
    # For players whose agents want them, those of this round and of the last that had any.
    outcomes: dict[int, tuple[Outcome, ...]] = by_row(read_outcomes, undone=True)
    # Where each player was when recent mail was sent, for any who have been seated elsewhere since.
    # By the clock's `arrivals` at the time, it has the latest such round and each row's arena.
    addresses: dict[int, tuple[int, Array]] = by_row(
        lambda sent: (sent[0], np.array(sent[1], np.int32)),
        lambda sent: (sent[0], sent[1].tolist()),
        undone=True,
    )
    tracks: dict[str, Any] = users_objects(dict)
    recorder: Recorder = part(Recorder, copy=same, saved=None)
    scenario: str | None = value(None, undone=True)  # Kept only while it reproduces the record.
    # Why an agent first played its fallback, until the user has been told.
    fallback: str | None = value(None, undone=True, saved=None)
    edited_in: int = value(0, saved=None)  # The last round after which a user changed something.

    # The rest are for an arena outside any world.
    logged_under: str | None = value(None, saved=None)
    # Its handle has to last as long as its players', to be known when it returns.
    lone_arena: Reference | None = users_objects(type(None), saved=None, formerly="keeps")
    former_players: int = value(0, saved=None, formerly="founders")  # They left a world with it.
    # Users' components, by kind and row, that it and its players left a world with.
    carried_components: dict[tuple[str, int], Any] = part(dict, saved=None, formerly="luggage")

    # These are worked out again, and belong to no copy.
    handles: "WeakValues[tuple[str, str], Reference]"
    strategy_rows: dict[tuple[Strategy, int, StagePolicies], int]
    lookup: Lookup
    made_at: int  # A stamp from `originals`, as is `copied_at` for a copy.
    copied_at = 0
    claim: dict[str, int]  # Under "thread", the one that is playing it.
    plan: Prepared | None = None
    busy = False
    _seats: Array | None = None
    _vacant_seats = False  # Some who are in `_seats` have left, and nobody has come.
    most_players: int | None = None  # A limit below the usual, on a server.
    forgetful = False  # Its past is being dropped as it runs, by a sweep that keeps few rounds.

    # What differs between two stores that will run alike.
    _incidental = ("logged_under", "scenario", "fallback", "outcomes")

    def __new__(cls, *_: object) -> Self:
        # Here and not in `__init__`, because handles reach a store while it is being unpickled.
        store = super().__new__(cls)
        store.handles = WeakValues()
        store.strategy_rows = {}
        store.lookup = Lookup()
        store.claim = {}
        store.made_at = originals.next_stamp()
        sealing.seal_if_tracing(store)
        return store

    def __init__(self, name: str = "") -> None:
        vars(self).update({key: each.make() for key, each in PARTS.items()}, name=name)

    @property
    def round(self) -> int:
        return int(self.clock["round"].item(0))

    @property
    def seed(self) -> int:
        """The seed of the next round."""
        return self.seeds[-1][1]

    @property
    def owner(self) -> Owner:
        """Its `world`, where it is known to have one."""
        assert self.world is not None
        return self.world

    @property
    def closed(self) -> bool:
        return bool(self.clock["closed"].item(0))

    @property
    def variables(self) -> list[Variable]:
        known = (*RECORDED, *(each for extra in self.extras.values() for each in extra.variables))
        if self.only_recorded is not None:
            return [variable for variable in known if variable.name in self.only_recorded]
        return [each for each in known if each.dim != "player" or self.record == "players"]

    @property
    def public_variables(self) -> dict[str, Variable]:
        return {each.name: each for each in self.variables if each.column.recorded}

    def is_staged(self, slots: Iterable[int] | None = None) -> bool:
        """Whether it needs `kernel/staged/`, with the functions in these slots or else in any."""
        functions = self.functions if slots is None else map(self.functions.__getitem__, slots)
        settings = (self.arenas.rows[name] for name in ("imitate", "mutation", "in_order"))
        staged = any(each and each[0]._staged for each in functions)
        return bool(staged or self.extras or self.networks or any(map(np.count_nonzero, settings)))

    def widths(self) -> dict[str, int]:
        """How many columns each recorded dimension has, those that have left included."""
        sizes = {"": 1} | {dim: len(self.names[dim]) for dim in DIMENSIONS if dim != "player"}
        return sizes | ({"player": len(self.players)} if self.record == "players" else {})

    def check_editable(self, even_if_closed: bool = False) -> None:
        if self.busy:
            raise StateError(
                f"World {self.name!r} is in the middle of a round. An agent acts by returning a "
                "Decision, a meta-agent by returning perturbations, and a system by spawning them."
            )
        if self.closed and not even_if_closed:
            raise StateError(
                f"World {self.name!r} is closed ({self.close_reason}). Build a new one, or "
                "restore a snapshot."
            )

    def check_remembers(self) -> None:
        if self.forgetful:
            raise PastNeeded

    def editing(
        self,
        *,
        replan: bool = True,
        reseat: bool = False,
        even_if_closed: bool = False,
        changes: bool = True,
    ) -> "_Editing":
        """Refuse a change, or give a context for it that drops what was worked out before.

        Parameters
        ----------
        replan : bool
            False keeps the plan, for a change only to numbers that no plan depends on.
        reseat : bool
            The kernel moves players in it.
        even_if_closed : bool
            A closed world allows it.
        changes : bool
            False for a call that leaves the run as it would have been.
        """
        self.check_editable(even_if_closed)
        return _Editing(self, replan, reseat, changes)

    def note_write(self) -> None:
        """Its scenario no longer gives its run, and round 0 may have to be recorded again."""
        self.scenario = None
        self.edited_in = now = self.round
        if now == 0:
            self.recorder = Recorder()

    @contextmanager
    def held_still(self) -> Iterator[None]:
        """Refuse edits, as in a round, while the user's code looks at it."""
        was_busy = self.busy
        self.busy = True
        try:
            yield
        finally:
            self.busy = was_busy

    def close(self, reason: str) -> None:
        self.check_editable()
        self.close_reason = reason
        self.clock["closed"] = 1

    def reseed(self, seed: int) -> None:
        """Play with this seed from the next round on."""
        earlier = [entry for entry in self.seeds if entry[0] < self.round]
        if earlier and earlier[-1][1] == seed:
            self.seeds = earlier
        else:
            self.seeds = [*earlier, (self.round, seed)]
        self.clock["seed"] = seed
        if not self.round:
            self.plan = None
            self.note_write()

    def table(self, kind: str) -> Table:
        return cast(Table, getattr(self, TABLES_OF[kind][0]))

    def tables(self, kind: str) -> list[tuple[TableSpec, Table]]:
        """All those in which each thing of a kind has a row."""
        tables = [(ROWS[name], getattr(self, name)) for name in TABLES_OF[kind]]
        if not self.extras:
            return tables
        return tables + [(x.spec, x.table) for x in self.extras.values() if x.spec.of == kind]

    def reset(self, kind: str, rows: int | Array) -> None:
        """Give some rows their declared defaults."""
        for spec, table in self.tables(kind):
            raw(table.rows)[rows] = spec.default_bytes

    def add(self, kind: str, name: str, /, **fields: Any) -> int:
        """Start a row for anything but a player. A name that was here before has its old row."""
        row = self.names[kind].add(name)
        for _, table in self.tables(kind):
            table.grow(row == len(table))
        self.reset(kind, row)
        self.table(kind).put(row, **fields)
        return row

    def add_all(self, kind: str, names: list[str], /, **fields: Any) -> Array:
        """As `add`, for many. A field has one value, or one for each."""
        rows = self.names[kind].add_all(names)
        for _, table in self.tables(kind):
            table.grow(len(self.names[kind]) - len(table))
        self.reset(kind, rows)
        for field, values in fields.items():
            self.table(kind).rows[field][rows] = values
        self.lookup = Lookup()
        return rows

    def vacate(self, kind: str, rows: int | Array) -> None:
        """Mark some rows as out of the world. They stay, for the record."""
        for spec, table in self.tables(kind):
            for field, absent in spec.absent.items():
                table.rows[field][rows] = absent
        self._vacant_seats |= kind == "player"

    def is_alive(self, kind: str, row: int) -> bool:
        if row < 0:
            return False
        rows = self.table(kind).rows
        if kind == "player":
            return bool(rows["arena"].item(row) >= 0)
        return bool(rows["alive"].item(row))

    def alive(self, kind: str) -> Array:
        rows = self.table(kind).rows
        return np.flatnonzero(rows["arena"] >= 0 if kind == "player" else rows["alive"])

    def name_of(self, kind: str, row: int) -> str:
        return self.roster.name(row) if kind == "player" else self.names[kind].texts[row]

    def names_of(self, kind: str, rows: Array) -> list[str]:
        if kind == "player":
            return self.roster.names_of(rows)
        return list(map(self.names[kind].texts.__getitem__, rows.tolist()))

    def find(self, kind: str, name: object) -> int:
        """The row that has or had this name, or -1."""
        if isinstance(name, EntityId):
            return row_named(kind, name, len(self.table(kind)))
        if kind != "player":
            return self.names[kind].rows.get(name, -1) if isinstance(name, str) else -1
        row = self.roster.overlap(NameRun.of(name)) if isinstance(name, str) else -1
        if row < 0 and isinstance(name, str | UUID):
            with suppress(ValueError):
                return self.roster.row_with_uuid(self.players.rows["key"], UUID(str(name)))
        return row

    def row_of(self, kind: str, name: object) -> int:
        """The row of something that is here now."""
        row = self.find(kind, name)
        if not self.is_alive(kind, row):
            raise unknown(kind, name, self.names_of(kind, self.alive(kind)[:5000]), self.where)
        return row

    @property
    def where(self) -> str:
        return f"in {'world' if self.world else 'arena'} {self.name!r}"

    def seats(self) -> Array:
        """Players' rows by arena and then arrival. An arena's are from its `first` to `last`."""
        if self._seats is None or self._vacant_seats:
            self._vacant_seats = False
            rows, arenas = self.alive("player"), self.arenas.rows
            keys = self.player_details.rows["arrival"][rows], self.players.rows["arena"][rows]
            arenas["last"] = np.cumsum(arenas["players"])
            arenas["first"] = arenas["last"] - arenas["players"]
            self._seats = rows[np.lexsort(keys)].astype(np.uint32)
        return self._seats

    def seat_last(self, rows: Array) -> None:
        """Make these players the latest to arrive, in this order."""
        first = int(self.clock["arrivals"][0])
        self.player_details.rows["arrival"][rows] = np.arange(first, first + len(rows))
        self.clock["arrivals"] = first + len(rows)
        self._seats = None

    def count_wealth(self) -> None:
        """Add up each arena's wealth, which the kernel does only for what it changes itself."""
        players, arenas, alive = self.players.rows, self.arenas.rows, self.alive("arena")
        sums = np.bincount(players["arena"] + 1, players["wealth"], len(arenas) + 1)
        arenas["wealth"][alive] = sums[alive + 1]

    def residents(self, arena: int) -> Array:
        if not len(self.players.rows):
            return np.zeros(0, np.int64)
        seats, record = (
            self.seats() if self._seats is None else self._seats,
            self.arenas.rows[arena],
        )
        rows: Array = seats[record["first"] : record["last"]].astype(np.int64)
        return rows[self.players.rows["arena"][rows] >= 0] if self._vacant_seats else rows

    def pacts_of(self, arena: int) -> Array:
        if not len(self.pacts.rows):
            return np.zeros(0, int)
        rows = np.array(self.lookup.find(self, "pact", arena), int)
        return rows.compress(self.pacts.rows["alive"][rows] == 1)

    def configured_at(self, record: Any) -> Any:
        """The function, with its values, of a row that has a `function` and `parameters`."""
        function = self.functions[record["function"]]
        assert function is not None
        values = unpack(self.parameters.rows[record["parameters"] :], function[1])
        if function[0]._staged:
            pairs: Any = zip(function[0].parameters, values, strict=False)
            values = tuple(self._as_given(parameter, value) for parameter, value in pairs)
        return function[0]._makes(function[0], values)

    def _as_given(self, parameter: Parameter, value: Any) -> Any:
        if parameter.arena and parameter.series:
            return tuple(self.words.texts[int(word)] for word in value)
        if parameter.arena:
            return self.words.texts[value]
        return parameter.options[value] if parameter.options else value

    def with_functions(self) -> list[Array]:
        """Copies of the rows that use a function, other than players': a table for each kind."""
        kinds = ("arena", "stage", "route")
        tables = (self.table(kind).rows.take(self.alive(kind)) for kind in kinds)
        return [*tables, self.rules.rows.copy()]

    def engine(self, arena: int) -> Engine:
        return cast(Engine, self.configured_at(self.arenas.rows[arena]))

    def policies_for_stages(self, strategy: int) -> StagePolicies:
        """The policies for other stages that go with a row of `strategies`."""
        rows = self.stage_policies.get(strategy, {})
        return (
            PLAYS_ALL if ALL in rows else tuple((k, self.policies[row]) for k, row in rows.items())
        )

    def make_room(self, name: str, n: int) -> None:
        """Let `events` or `bans` take `n` more rows."""
        rows, used = getattr(self, name), int(self.clock[name][0])
        if used + n > len(rows):
            setattr(self, name, enlarged(rows, used, used + n + max(n, 64)))
            if self.plan:
                self.plan.machine.attach(**{name: getattr(self, name)})

    def log(
        self,
        kind: str,
        arena: int = -1,
        player: int = -1,
        target: str | None = None,
        value: float = math.nan,
        cause: str = "manual",
    ) -> None:
        """Add an event from Python. `arena` and `player` are rows."""
        self.make_room("events", 1)
        now = int(self.plan.machine.job["round"]) if self.busy and self.plan else self.round
        where = self.arenas.rows["word"][arena] if arena >= 0 else -1
        to = -1 if target is None else self.words.add(target)
        event = value, now, where, player, to, self.words.add(cause), list(EVENTS).index(kind), 0
        self.events[self.clock["events"][0]] = event
        self.clock["events"] += 1

    def kernel_tables(self) -> dict[str, Array]:
        tables = {n: getattr(self, n).rows if n in ROWS else getattr(self, n) for n in STATE}
        if self.extras:
            tables |= extras.kernel_tables(self.extras, len(self.names["label"]))
        return tables | {"labels": set_apart(len(self.names["label"]), SPECS["labels"].dtype)}

    def load_tables(self, stored: Mapping[str, Array]) -> None:
        """Take on stored tables, with defaults for the fields and tables that they lack."""
        for name, spec in STATE.items():
            n = len(stored.get(TABLES_OF.get(spec.of, [name])[0], ()))
            given = stored.get(name, np.zeros(n, []))
            rows = parts.in_layout(spec, given)
            setattr(self, name, Table(rows) if name in ROWS else rows)
            for field in spec.absent.keys() - set(given.dtype.names or ()):
                rows[field][np.setdiff1d(np.arange(n), self.alive(spec.of))] = spec.absent[field]
        for block in self.recorder.blocks:
            block.columns = with_defaults(block.columns, self.variables)

    def checkpoint(self) -> list[Any]:
        """Note what Python can change in a round. The kernel saves the tables."""
        return [(len if each.shared else each.copy)(getattr(self, n)) for n, each in _UNDONE]

    def roll_back(self, checkpoint: list[Any]) -> None:
        for (name, each), noted in zip(_UNDONE, checkpoint, strict=True):
            setattr(self, name, getattr(self, name)[:noted] if each.shared else noted)

    def as_it_stands(self) -> "Store":
        """A quick copy for reading later. It shares what rounds only ever add to."""
        twin, seats = Store.__new__(Store), copy_rows(self.seats())
        for name, each in PARTS.items():
            held = getattr(self, name)
            setattr(twin, name, held if each.shared else each.copy(held))
        twin.world, twin._seats = None, seats
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = {name: getattr(self, name) for name in PARTS}
        # With no room to spare, a copy moves to arrays of its own before it writes.
        used = {name: state[name][: self.clock[name][0]] for name in LOGS}
        return state | used | {"recorder": self.recorder.up_to(self.round)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        found = {n: state[k] for n, each in PARTS.items() for k in (n, each.formerly) if k in state}
        vars(self).update({name: each.make() for name, each in PARTS.items()} | found)
        self.names = _names(self.names)
        self.load_tables({n: getattr(found[n], "rows", found[n]) for n in STATE if n in found})

    def __deepcopy__(self, memo: dict[int, Any]) -> "Store":
        twin = memo[id(self)] = Store.__new__(Store)
        state = self.__getstate__()
        # Users' objects come last, since they may hold handles that read the copy.
        vars(twin).update({n: PARTS[n].copy(state[n]) for n in PARTS if n not in _DEEP})
        vars(twin).update({name: copying.deepcopy(state[name], memo) for name in _DEEP})
        return twin


# This is a class because `contextmanager` would add a tenth to the time of a small edit.
@dataclass(slots=True)
class _Editing:
    store: Store
    replan: bool
    reseat: bool
    changes: bool

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        store = self.store
        if error is not None:
            # A refusal has changed no value, but may have moved a table that the plan points to.
            store.plan = store._seats = None
            # Ctrl-C may have left half of a change.
            if not isinstance(error, Exception):
                store.note_write()
        elif self.changes:
            store.note_write()
            if self.replan:
                store.plan = None
            if self.reseat:
                store._seats = None


PARTS = declared(Store, StorePart) | {name: parts.table_part(spec) for name, spec in STATE.items()}
# Left on the class, they would slow every read of an attribute.
for _name in declared(Store, StorePart):
    delattr(Store, _name)
_UNDONE = [(name, each) for name, each in PARTS.items() if each.undone]
_DEEP = [name for name, each in PARTS.items() if each.copy is deepcopy]

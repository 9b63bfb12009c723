"""All the state of one world, or of one arena that is outside any world."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy, deepcopy
from typing import TYPE_CHECKING, Any, Self
from uuid import UUID

import numpy as np

from ..ecs import EntityId
from ..errors import StateError, unknown
from ..kernel.events import FIRST_WORDS, KINDS
from ..kernel.machine import set_apart
from ..kernel.tables import TABLES, Array
from ..results.recorder import Recorder
from .containers import Names, Table, WeakValues, copy_rows, enlarged
from .definitions import Definition, Engine, Rule, Strategy
from .entities import row_named
from .parameters import pack, unpack
from .roster import Roster, Run

if TYPE_CHECKING:
    from .handle import Handle
    from .messages import Message
    from .perturbations import Perturbation
    from .plan import Plan
    from .world import World

TABLE_OF = {
    "arena": "arenas",
    "player": "players",
    "link": "links",
    "route": "routes",
    "pact": "pacts",
    "treaty": "treaties",
}
GROWING = (*TABLE_OF.values(), "standing", "dossiers", "strategies", "parameters")
_EMPTY = {name: np.zeros(0, layout) for name, layout in TABLES.items()}
_TRANSIENT = ("handles", "plan", "busy", "_seats", "_strategy_rows")
# A fork needs copies of these, which hold users' objects.
_DEEP = ("world", "keeps", "minds", "governance", "meta_agents", "tracks")


class Store:
    """Tables, and beside them what is not a number.

    Containers here hold values that are replaced and never changed, so that a shallow copy of
    each is a copy of the store. The exceptions are `mail`, `signatures` and users' own objects.
    """

    handles: "WeakValues[tuple[str, str], Handle]"
    plan: "Plan | None"
    busy: bool
    _seats: Array | None
    _strategy_rows: dict[tuple[Strategy, int], int]

    def __new__(cls) -> Self:
        # Here and not in `__init__`, because handles reach a store while it is being unpickled.
        store = super().__new__(cls)
        store.handles, store._strategy_rows = WeakValues(), {}
        store.plan, store.busy, store._seats = None, False, None
        return store

    def __init__(self) -> None:
        self.world: World | None = None
        self.name, self.record = "", "arenas"
        self.seeds: list[tuple[int, int]] = []  # (the round after which it applies, seed)
        self.started, self.close_reason = False, "all_arenas_ended"
        self.clock: Array = np.zeros(1, TABLES["clock"])
        self.arenas, self.players, self.links, self.routes, self.pacts, self.treaties = (
            Table(_EMPTY[name]) for name in TABLE_OF.values()
        )
        self.standing, self.dossiers = Table(_EMPTY["standing"]), Table(_EMPTY["dossiers"])
        self.strategies, self.parameters = Table(_EMPTY["strategies"]), Table(_EMPTY["parameters"])
        # The kernel appends to these two, and the clock holds their lengths.
        self.events, self.bans = _EMPTY["events"], _EMPTY["bans"]
        self.names = {
            kind: Names() for kind in ("arena", "link", "route", "pact", "treaty", "label")
        }
        self.roster, self.words = Roster(), Names(FIRST_WORDS)
        # Python agents share the first function, which has no definition.
        self.functions: list[tuple[Definition[Any], tuple[str, ...]] | None] = [None]
        self.minds: list[Any] = []  # a Strategy or a Python agent for each row of `strategies`
        self.governance: dict[int, Any] = {}
        self.meta_agents: list[tuple[Any, int]] = []  # each with its bit in `arena.moratoria`
        self.schedule: list[tuple[int, Perturbation]] = []
        self.signatures: dict[int, dict[int, None]] = {}  # in order of signing
        self.parties: dict[int, tuple[int, ...]] = {}
        self.terms: dict[int, str] = {}  # JSON
        self.departed: dict[int, tuple[int, float]] = {}  # (round, last recorded stock)
        self.transcript: list[Message] = []
        self.mail: dict[int, list[tuple[Message, int]]] = {}
        self.tracks: dict[str, Any] = {}
        self.recorder = Recorder()
        self.scenario: str | None = None  # kept only while it reproduces the record
        self.edited_in = 0  # the last round after which something was changed by hand
        self.logged_under: str | None = None
        # A lone arena's handle has to last as long as its players', to be known when it returns.
        self.keeps: Handle | None = None
        self.founders = 0  # how many of a lone arena's players left a world with it
        # Users' components, by kind and row, that a lone arena and its players left a world with.
        self.luggage: dict[tuple[str, int], dict[type, Any]] = {}

    @property
    def round(self) -> int:
        return int(self.clock["round"][0])

    @property
    def closed(self) -> bool:
        return bool(self.clock["closed"][0])

    @property
    def per_player(self) -> tuple[Table, Table, Table]:
        """The tables in which each player has the same row."""
        return self.players, self.standing, self.dossiers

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

    def edited(self, *, replan: bool = True, reseat: bool = False) -> None:
        """Drop whatever was worked out from the state before a change between rounds."""
        self.scenario, self.edited_in = None, self.round
        if replan:
            self.plan = None
        if reseat:
            self._seats = None
        if self.round == 0:
            self.recorder = Recorder()

    def table(self, kind: str) -> Table:
        table: Table = getattr(self, TABLE_OF[kind])
        return table

    def is_alive(self, kind: str, row: int) -> bool:
        if row < 0:
            return False
        rows = self.table(kind).rows
        return bool(rows["arena"][row] >= 0 if kind == "player" else rows["alive"][row])

    def alive(self, kind: str) -> Array:
        rows = self.table(kind).rows
        return np.flatnonzero(rows["arena"] >= 0 if kind == "player" else rows["alive"])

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
        row = self.roster.overlap(Run.of(name)) if isinstance(name, str) else -1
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
        if self._seats is None:
            rows, arenas = self.alive("player"), self.arenas.rows
            keys = self.dossiers.rows["arrival"][rows], self.players.rows["arena"][rows]
            arenas["last"] = np.cumsum(arenas["players"])
            arenas["first"] = arenas["last"] - arenas["players"]
            self._seats = rows[np.lexsort(keys)].astype(np.uint32)
        return self._seats

    def count_wealth(self) -> None:
        """Add up each arena's wealth, which the kernel does only for what it changes itself."""
        players, arenas, alive = self.players.rows, self.arenas.rows, self.alive("arena")
        sums = np.bincount(players["arena"] + 1, players["wealth"], len(arenas) + 1)
        arenas["wealth"][alive] = sums[alive + 1]

    def residents(self, arena: int) -> Array:
        seats, record = self.seats(), self.arenas.rows[arena]
        return seats[record["first"] : record["last"]].astype(np.int64)

    def pacts_of(self, arena: int) -> Array:
        pacts = self.pacts.rows
        return np.flatnonzero((pacts["arena"] == arena) & (pacts["alive"] == 1))

    def signatories(self) -> dict[int, tuple[int, ...]]:
        return {pact: tuple(members) for pact, members in self.signatures.items()}

    def adopt_signatories(self, signatories: Mapping[int, Iterable[int]]) -> None:
        self.signatures = {pact: dict.fromkeys(rows) for pact, rows in signatories.items()}

    def install(self, rule: Rule) -> tuple[int, int]:
        """Keep a rule's function and values, and say where each is."""
        function = (rule.definition, rule._kinds)
        if function not in self.functions:
            self.functions.append(function)
        packed = pack(rule.values)
        start = self.parameters.grow(len(packed))
        self.parameters.rows[start:] = packed
        return self.functions.index(function), start

    def rule_at(self, record: Any) -> Any:
        """The inverse of `install`, for a row of `arenas` or `strategies`."""
        function = self.functions[record["function"]]
        assert function is not None
        values = unpack(self.parameters.rows[record["parameters"] :], function[1])
        return function[0]._makes(function[0], values)

    def engine(self, arena: int) -> Engine:
        engine: Engine = self.rule_at(self.arenas.rows[arena])
        return engine

    def strategy_row(self, mind: Any, origin: int) -> int:
        """The row of `strategies` for a mind that begins in the group `origin`."""
        row = len(self.strategies)
        if isinstance(mind, Strategy):
            if (mind, origin) in self._strategy_rows:
                return self._strategy_rows[mind, origin]
            function, start = self.install(mind)
            self.strategies.put(row, function=function, parameters=start, imitable=1)
            self._strategy_rows[mind, origin] = row
        self.strategies.put(row, origin=origin)
        self.minds.append(mind)
        return row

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
        event = value, now, where, player, to, self.words.add(cause), KINDS.index(kind), 0
        self.events[self.clock["events"][0]] = event
        self.clock["events"] += 1

    def kernel_tables(self) -> dict[str, Array]:
        tables = {name: getattr(self, name).rows for name in GROWING}
        labels = set_apart(len(self.names["label"]), TABLES["labels"])
        return tables | {
            "clock": self.clock,
            "events": self.events,
            "bans": self.bans,
            "labels": labels,
        }

    def as_it_stands(self) -> "Store":
        """A quick copy for reading later. It shares what rounds only ever add to."""
        twin = Store.__new__(Store)
        vars(twin).update({k: v for k, v in vars(self).items() if k not in _TRANSIENT}, world=None)
        for name in (
            *TABLE_OF.values(),
            "standing",
            "dossiers",
            "parameters",
            "parties",
            "terms",
        ):
            setattr(twin, name, copy(getattr(self, name)))
        twin.mail = {arena: list(letters) for arena, letters in self.mail.items()}
        twin.adopt_signatories(self.signatures)
        twin.clock, twin._seats = copy_rows(self.clock), copy_rows(self.seats())
        twin.arenas = copy(self.arenas)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in _TRANSIENT}
        # With no room to spare, a copy moves to arrays of its own before it writes.
        used = {name: state[name][: self.clock[name][0]] for name in ("events", "bans")}
        return state | used | {"recorder": self.recorder.up_to(self.round)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, clock=copy_rows(state["clock"]))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Store":
        twin = memo[id(self)] = Store.__new__(Store)
        state = self.__getstate__()
        for name, value in state.items():
            if name not in (*_DEEP, "events", "bans", "recorder"):
                state[name] = copy(value)
        state["names"] = {kind: copy(names) for kind, names in self.names.items()}
        state["mail"] = {arena: list(letters) for arena, letters in self.mail.items()}
        vars(twin).update(state)
        twin.adopt_signatories(self.signatures)
        vars(twin).update({name: deepcopy(state[name], memo) for name in _DEEP})
        return twin

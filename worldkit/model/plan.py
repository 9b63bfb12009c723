"""Lay a store out for the kernel. A plan lasts until the world's structure changes."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import chain
from operator import itemgetter

import numpy as np

from ..governance import BuiltIn, EnforceTreaties, ExcludeViolators, Redistribute
from ..kernel.lanes import PADDING
from ..kernel.machine import Machine
from ..kernel.tables import FUNCTION, GOVERNOR, NEVER, URGES_AT_ONCE, Array
from ..results.recorder import Block
from .orders import as_table, translate_scheduled
from .store import Store

# All that a round can change. Events and bans only grow, and the clock holds their lengths.
_PER_PLAYER = ("players", "standing", "dossiers", "seats")
_STATE = ("clock", "arenas", *_PER_PLAYER, "parameters", "links", "treaties")
SCHEDULE_RANK = 2**30
_SCHEDULED_AHEAD = 4
_when = itemgetter(0)


def _spans(rows: Array, members: Mapping[int, Collection[int]]) -> Array:
    """Lay the members of each row end to end, and tell each row where its own are."""
    sizes = np.zeros(len(rows), int)
    sizes[list(members)] = [len(each) for each in members.values()]
    rows["last"] = np.cumsum(sizes)
    rows["first"] = rows["last"] - sizes
    return np.fromiter(chain.from_iterable(members[row] for row in sorted(members)), np.uint32)


def _index_pacts(store: Store) -> Array:
    arenas, pacts, alive = store.arenas.rows, store.pacts.rows, store.alive("pact")
    sizes = np.bincount(pacts["arena"][alive], minlength=len(arenas))
    arenas["last_pact"] = np.cumsum(sizes)
    arenas["first_pact"] = arenas["last_pact"] - sizes
    arenas["tightest"], arenas["signed"], arenas["worst"] = -1, 0, 2**31 - 1
    for row in alive[np.argsort(pacts["quota"][alive], kind="stable")][::-1].tolist():
        field, value = ("signed", 1) if pacts["signed"][row] else ("tightest", row)
        arenas[field][pacts["arena"][row]] = value
    return alive[np.argsort(pacts["arena"][alive], kind="stable")].astype(np.uint32)


def _governors(store: Store) -> Array:
    rows = []
    for rank, (agent, bit) in enumerate(store.meta_agents):
        if isinstance(agent, BuiltIn):
            kind, first, second = agent._terms()
            target = store.row_of("arena", agent.to) if isinstance(agent, ExcludeViolators) else -1
            rows.append((first, second, bit, kind, target, store.words.add(repr(agent)), rank))
    return np.array(rows, GOVERNOR)


class Plan:
    """A machine with the indexes and scratch for whole rounds, and a list of what needs Python.

    With `compiled=False` no strategy or engine is called, and every player is briefed instead.
    It holds the schedule at least up to the round `last`.
    """

    def __init__(self, store: Store, compiled: bool = True, last: int = NEVER) -> None:
        seats, arenas = store.seats(), store.arenas.rows
        alive = store.alive("arena")
        played = store.strategies.rows["function"][store.players.rows["strategy"][seats]]
        counts = np.bincount(played, minlength=len(store.functions))
        functions = np.zeros(len(store.functions), FUNCTION)
        for slot in {*np.flatnonzero(counts).tolist(), *arenas["function"][alive].tolist()}:
            function = store.functions[slot]
            if function and compiled:
                functions["address"][slot] = function[0]._address(function[1])
        functions["played"] = counts > 0
        in_python = functions["address"] == 0
        self.python_players = bool(counts[in_python].any())
        self.python_engines: list[int] = alive[in_python[arenas["function"][alive]]].tolist()
        self.python_governors = bool(store.governance) or any(
            not isinstance(agent, BuiltIn) for agent, _ in store.meta_agents
        )
        self.block: Block | None = None
        self.machine = Machine(
            **store.kernel_tables(),
            seats=seats,
            functions=functions,
            pact_order=_index_pacts(store),
            signatures=_spans(store.pacts.rows, store.signatures),
            parties=_spans(store.treaties.rows, store.parties),
            governors=_governors(store),
        )
        self._scheduled_to = -1
        self.load_schedule(store, last)
        self.machine.job["until"] = NEVER
        self._size_scratch(store, len(seats))
        if compiled:
            self.machine.back_up(_STATE)

    def load_schedule(self, store: Store, last: int) -> None:
        """Hand over what is due by round `last`. The rest can wait, or every edit would redo it."""
        if last <= self._scheduled_to:
            return
        waiting = store.schedule[bisect_right(store.schedule, store.round, key=_when) :]
        few = len(waiting) <= _SCHEDULED_AHEAD
        last = NEVER if few else max(last, waiting[_SCHEDULED_AHEAD][0])
        cause = store.words.add("schedule")
        due = [
            translate_scheduled(store, change)._replace(round=at, cause=cause, rank=SCHEDULE_RANK)
            for at, change in waiting[: bisect_right(waiting, last, key=_when)]
        ]
        self.machine.attach(schedule=as_table(due))
        store.schedule, store.clock["scheduled"], self._scheduled_to = waiting, 0, last

    def _size_scratch(self, store: Store, n: int) -> None:
        """Make room for the most that one round can need."""
        agents, arenas = [agent for agent, _ in store.meta_agents], store.arenas.rows
        scheduled = max(Counter(map(_when, store.schedule)).values(), default=0)
        exclusions = n * sum(isinstance(agent, ExcludeViolators) for agent in agents)
        transfers = n * sum(isinstance(agent, Redistribute | EnforceTreaties) for agent in agents)
        self.orders = exclusions + transfers + len(agents) * len(arenas) + scheduled
        wishes = n if len(store.routes) or self.python_players else 0
        judged = n * int((arenas["last_pact"] - arenas["first_pact"]).max(initial=0))
        briefs = n if self.python_players else 0
        padded = n + PADDING
        self.machine.scratch(
            **dict.fromkeys(("actions", "harvests", "payoffs", "queue", "spare_seats"), padded),
            others=padded,
            slots=padded,
            callers=n // 64 + 1,
            keys=padded if len(store.routes) or judged else 0,
            spare_keys=padded if store.signatures else 0,
            marks=len(store.players),
            moved=len(store.players),
            moves=self.orders + n,
            orders=self.orders,
            urges=wishes + URGES_AT_ONCE,
            wishes=wishes,
            briefs=briefs,
            sights=briefs,
            rng=1,
        )
        rest = len(arenas) + len(store.treaties) + len(agents)
        self.event_room = judged + self.orders + 2 * wishes + rest
        self.ban_room = exclusions + scheduled
        self.machine.job["event_room"], self.machine.job["ban_room"] = (
            self.event_room,
            self.ban_room,
        )

    @property
    def needs_python(self) -> bool:
        return self.python_players or bool(self.python_engines) or self.python_governors

    def make_room(self, store: Store, orders: int = 0) -> None:
        """Let the events and bans take a whole round's worth, and `orders` more."""
        store.make_room("events", int(self.machine.job["event_room"]) + orders)
        store.make_room("bans", self.ban_room + orders)
        self.machine.attach(events=store.events, bans=store.bans)


def plan_for(store: Store, last: int = 0) -> Plan:
    """The plan for playing up to the round `last`."""
    if store.plan is None:
        store.plan = Plan(store, last=last)
    store.plan.load_schedule(store, last)
    return store.plan

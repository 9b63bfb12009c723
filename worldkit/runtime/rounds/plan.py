"""Lay a store out for the kernel. A plan lasts until the world's structure changes."""

from bisect import bisect_right
from collections.abc import Collection, Mapping
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from worldkit.kernel.columns import Array, Row
from worldkit.kernel.directory import CANDIDATES_AT_ONCE, TABLES
from worldkit.kernel.machine import Machine
from worldkit.kernel.steps import queue
from worldkit.kernel.tables import NEVER, STATE, UNCOUNTED
from worldkit.limits import MAX_ORDERS
from worldkit.mechanisms.functions import Definition
from worldkit.mechanisms.meta_agents import is_compiled
from worldkit.mechanisms.perturbations import Retire, Spawn
from worldkit.results.recorder import Block
from worldkit.runtime.rounds import playable, staging, turnover
from worldkit.runtime.rounds.orders import as_table, translate_scheduled
from worldkit.runtime.rounds.overseeing import matching, rule_calls
from worldkit.runtime.store import links, rules
from worldkit.runtime.store.store import Store
from worldkit.user_code.references import reads_argument

# All that a round can change. A log only grows, and the clock holds its length.
_ROLLED_BACK = [n for n, spec in STATE.items() if spec.kept != "log" and not spec.fixed_in_rounds]
_SCHEDULED_AHEAD = 4
# A round with no more orders than this seldom has to stop for room.
_FEW_ORDERS = 64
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
    arenas["tightest"], arenas["signed"], arenas["most_offences"] = -1, 0, UNCOUNTED
    for row in alive[np.argsort(pacts["quota"][alive], kind="stable")][::-1].tolist():
        field, value = ("signed", 1) if pacts["signed"][row] else ("tightest", row)
        arenas[field][pacts["arena"][row]] = value
    return alive[np.argsort(pacts["arena"][alive], kind="stable")].astype(np.uint32)


def _gives_orders(store: Store, slot: int) -> bool:
    function = store.functions[slot]
    return function is not None and function[0]._gives_orders


def _choose_checks(row: Row, definition: Definition[Any]) -> None:
    """Fill in what the kernel needs in order to check a function's results."""
    if definition.role == "engine":
        row["has_capacity"] = any(taken.name == "capacity" for taken in definition.parameters)
        row["grows_first"] = definition.grows_first
    elif definition.role == "strategy":
        # The others are spared the cost of checking it.
        row["remembers"] = not definition.built_in and definition._mentions("memory")
        row["ignores_me"] = not reads_argument(definition.function, 0)


class Plan:
    """A machine with the indexes and scratch for whole rounds, and a list of what needs Python.

    With `compiled=False` no strategy or engine is called, and every player is briefed instead.
    It holds the schedule at least up to the round `last`. With `staged`, it plays the staged turn
    even if the plain one would do.
    """

    has_been_stepped = False
    is_reported = False  # Whether an agent wants to be told how each stage came out.

    def __init__(
        self, store: Store, compiled: bool = True, last: int = NEVER, staged: bool = False
    ) -> None:
        seats, arenas = store.seats(), store.arenas.rows
        alive = store.alive("arena")
        arenas["index"][alive] = np.arange(len(alive))
        played, engines = store.players.rows["strategy"][seats], arenas["function"][alive]
        # Those of rules and route choices.
        others: set[int] = set()
        founders = matching.note_founders(store) if compiled else []
        if (store.extras or founders) and compiled:
            played = staging.strategies_in_use(store)
            engines = np.append(engines, store.stages.rows["function"][store.alive("stage")])
        if compiled and any(f and f[0].role in ("rule", "route_choice") for f in store.functions):
            choices = store.routes.rows["function"][store.alive("route")]
            others = {*store.rules.rows["function"].tolist(), *choices.tolist()} - {0}
        # The functions of meta-agents come after the store's.
        n_functions = len(store.functions) + len(store.meta_agents)
        counts = np.bincount(store.strategies.rows["function"][played], minlength=n_functions)
        slots = {*np.flatnonzero(counts).tolist(), *engines.tolist(), *others}
        rule_rows = store.rules.rows
        only_at_end = {*rule_rows["function"].tolist()}
        only_at_end -= {*rule_rows["function"][~rule_rows["at_end"]].tolist()}
        self._has_staged_part = compiled and (staged or store.is_staged(slots - only_at_end))
        self.staged = self._has_staged_part and (staged or staging.needs_staged_turns(store, slots))
        # Users' functions, each with the version of it that this plan calls.
        self._versions: list[tuple[Definition[Any], str]] = []
        functions = np.zeros(n_functions, TABLES["functions"])
        for slot in slots:
            function = store.functions[slot]
            if function and compiled:
                is_staged = self.staged or slot in others
                functions["address"][slot] = function[0]._address(function[1], is_staged)
                self._versions += [(function[0], function[0]._seen)] * (not function[0].built_in)
                _choose_checks(functions[slot], function[0])
        functions["played"] = counts > 0
        in_python = functions["address"] == 0
        self.python_players = bool(counts[in_python].any())
        self.python_engines = bool(in_python[engines].any())
        # The stepped driver gives these addresses, by which the kernel calls back into Python.
        self.called_back = [slot for slot in others if in_python[slot]]
        all_compiled = all(is_compiled(agent) for agent, _ in store.meta_agents)
        self.python_governors = bool(store.governance) or not all_compiled
        self.block: Block | None = None
        self.has_births = False  # Whether anybody has been spawned or retired under it.
        self.stale = False  # It will do for the rest of this round, and no further.
        self.machine = Machine(
            **store.kernel_tables(),
            seats=seats,
            functions=functions,
            pact_order=_index_pacts(store),
            signatures=_spans(store.pacts.rows, store.signatures),
            parties=_spans(store.treaties.rows, store.parties),
        )
        self._scheduled_to = -1
        self.load_schedule(store, last)
        self.machine.job["until"] = NEVER
        self.machine.job["staged"] = self.staged
        self.machine.job["only_diffusion"] = links.all_diffuse(store)
        governed = store.meta_agents or store.governance or store.schedule or len(store.treaties)
        special = self._has_staged_part or store.extras or self.machine.job["only_diffusion"]
        if governed or others or special or len(store.pacts) or arenas["imitation"].any():
            self.machine.link_institutions()
        if store.extras:
            self.machine.attach(carried=links.carried(store))
        if self._has_staged_part:
            staging.lay_out(store, self.machine)
        elif others:
            staging.name_arenas(store, self.machine)
        rule_calls.note_breaches(store)
        if compiled and (len(store.rules) or store.meta_agents):
            rule_calls.lay_out(store, self.machine)
        givers = {slot for slot in slots if compiled and _gives_orders(store, slot)}
        self._most_orders = MAX_ORDERS if givers else 0
        self.machine.job["orders_in_turns"] = bool(givers - only_at_end)
        if any(not store.functions[slot][0].built_in for slot in givers):  # type: ignore[index]
            rule_calls.let_orders_name_things(store, self.machine)
        if givers:
            matching.lay_out(store, self.machine, givers, founders)
        self._size_scratch(store, len(seats))
        if compiled:
            self.machine.back_up([*_ROLLED_BACK, *store.extras, "seats"])
        turns_over = any(isinstance(change, Spawn | Retire) for _, change in store.schedule)
        # Whether a round may add or retire players.
        self.may_spawn = bool(turns_over or givers)

    def load_schedule(self, store: Store, last: int) -> None:
        """Hand over what is due by round `last`. The rest can wait, or every edit would redo it."""
        if last <= self._scheduled_to:
            return
        waiting = store.schedule[bisect_right(store.schedule, store.round, key=_when) :]
        few = len(waiting) <= _SCHEDULED_AHEAD
        last = NEVER if few else max(last, waiting[_SCHEDULED_AHEAD][0])
        cause = store.words.add("schedule")
        due = [
            order._replace(round=at, cause=cause)
            for at, change in waiting[: bisect_right(waiting, last, key=_when)]
            for order in translate_scheduled(store, change)
        ]
        self.machine.attach(schedule=as_table(due))
        if due:
            queue.reserve(self.machine.job, 1)
        store.schedule, store.clock["scheduled"], self._scheduled_to = waiting, 0, last

    def _size_scratch(self, store: Store, n: int) -> None:
        """Make room for the most that one round with `n` players is known to need."""
        arenas = store.arenas.rows
        # A built-in meta-agent gives at most one order for each player and arena.
        by_meta_agents = len(store.meta_agents) * (n + len(arenas))
        self.machine.job["most_orders"] = self._most_orders + by_meta_agents
        move_requests = n if len(store.routes) or self.python_players else 0
        judged = n * int((arenas["last_pact"] - arenas["first_pact"]).max(initial=0))
        briefs = n if self.python_players else 1
        self.machine.scratch(
            **dict.fromkeys(("actions", "harvests", "payoffs", "queue"), n),
            # `reseat` writes down a mover before it passes over them.
            spare_seats=n + 1,
            others=n,
            strategies_by_place=n,
            # One for each seat at worst, and as many again for lists that are out of date.
            cohorts=0 if self.staged else 2 * n,
            listings=len(arenas),
            keys=n if len(store.routes) or judged else 0,
            spare_keys=n if store.signatures else 0,
            marks=len(self.machine.tables["players"]),
            moved=len(self.machine.tables["players"]),
            moves=n + _FEW_ORDERS,
            move_candidates=move_requests + CANDIDATES_AT_ONCE,
            move_requests=move_requests,
            briefs=briefs,
            arena_views=briefs,
            rng=1,
        )
        if "rule_calls" in self.machine.tables:
            draws = self.machine.tables["rule_calls"]["draws"].any()
            self.machine.scratch(player_draws=n if draws else 0, arena_draws=len(arenas))
        if self._has_staged_part:
            staging.size_scratch(store, self.machine, n)
        events = judged + 2 * move_requests + len(arenas) + len(store.treaties)
        self.machine.job["event_room"] = 0 if self.machine.job["quiet"] else events

    @property
    def is_outdated(self) -> bool:
        """Whether something that a user's function reads has changed since it was compiled."""
        return any(definition._version() != version for definition, version in self._versions)

    @property
    def needs_python(self) -> bool:
        plays = self.python_players or self.python_engines
        return plays or self.python_governors or bool(self.called_back)

    def make_room(self, store: Store, orders: int = 0) -> None:
        """Let the events, bans and moves take a whole round's worth, and what `orders` do."""
        job = self.machine.job
        if store.schedule:
            queue.reserve(job, 1)
        self.machine.scratch(moves=len(self.machine.tables["seats"]) + orders)
        store.make_room("events", int(job["event_room"]) + (0 if job["quiet"] else orders))
        store.make_room("bans", orders)
        self.machine.attach(events=store.events, bans=store.bans)
        if self._has_staged_part:
            staging.make_room_for_ties(store, self.machine)

    def make_room_for_births(self, store: Store) -> None:
        """The round has come to orders that spawn or retire."""
        machine, spawns = self.machine, int(self.machine.job["spawns"])
        seats = machine.tables["seats"]
        listed = machine.tables["census"]["listed"][0] if self.has_births else 0
        needed = max(int(listed), int(store.arenas.rows["players"].sum())) + spawns
        n = len(seats) if needed <= len(seats) else needed + needed // 2
        turnover.make_room(store, machine, spawns, n)
        machine.scratch(seats=n)
        self.has_births = True
        self._size_scratch(store, n)
        of_players = [spec.name for spec, _ in store.tables("player")]
        machine.back_up([*_ROLLED_BACK, *store.extras, "seats", "census", "living"], of_players)

    def catch_up(self, store: Store) -> None:
        """Bring the store up to date with any births and retirements."""
        if self.has_births:
            turnover.catch_up(store, self.machine)
            store._seats = self.machine.tables["seats"][: store.arenas.rows["last"][-1]]


def plan_for(store: Store, last: int = 0, staged: bool = False) -> Plan:
    """The plan for playing up to the round `last`. A new one is made with `staged`."""
    plan = store.plan
    if not isinstance(plan, Plan) or (plan._versions and plan.is_outdated):
        playable.check(store)
        rules.put_in_order(store)  # An earlier release's snapshot may have them otherwise.
        plan = store.plan = Plan(store, last=last, staged=staged)
    elif len(store.rules):
        playable.check_prices(store)
    plan.load_schedule(store, last)
    return plan

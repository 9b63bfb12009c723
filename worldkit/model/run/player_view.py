"""What Python agents see."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import rename_fields

from worldkit.kernel.columns import Array
from worldkit.kernel.machine import Machine
from worldkit.kernel.random import Rng
from worldkit.kernel.round import DECIDE, OPEN
from worldkit.kernel.views import ArenaView, Me
from worldkit.model.handles.pact import pact_name
from worldkit.model.run.decisions import Decision, check_decision
from worldkit.model.run.plan import Plan
from worldkit.model.state.containers import copy_rows
from worldkit.model.state.messages import Message, inbox
from worldkit.model.state.store import Store


class PactView(NamedTuple):
    """A pact of the player's arena. It is `signed` if it binds only those who sign it."""

    name: str
    quota: float
    monitoring: float
    fine: float
    escalation: float
    fee: float
    signed: bool
    binds_me: bool


class RouteView(NamedTuple):
    """A route out of the player's arena, and the state of the arena that it leads to."""

    target: str
    cost: float
    min_reputation: float
    stock: float
    capacity: float
    n_players: int
    last_mean_payoff: float


class Neighbour(NamedTuple):
    """Another player in the same arena, as the turn opens."""

    name: str
    label: str
    wealth: float
    reputation: float
    last_action: float
    last_harvest: float


PactView._kind = "pact"  # type: ignore[attr-defined]
Neighbour._kind = "player"  # type: ignore[attr-defined]
_new_me, _new_arena_view = partial(tuple.__new__, Me), partial(tuple.__new__, ArenaView)


class Briefing:
    """What the kernel told Python's players in one round. The rest is looked up when asked for."""

    def __init__(self, store: Store, machine: Machine) -> None:
        self.store = store
        self.briefs = copy_rows(machine.tables["briefs"][: machine.job["briefs"]])
        self.arena_views = machine.tables["arena_views"][: machine.job["arena_views"]].tolist()
        self.everybody: list[Me] = []
        self.rngs: dict[int, Rng] = {}
        self._neighbours: dict[int, list[Neighbour]] = {}
        self._pacts: dict[int, list[tuple[int, tuple[Any, ...]]]] = {}
        self._routes: dict[int, tuple[RouteView, ...]] = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # In an old snapshot, a view that an agent kept has this field under its first name.
        briefs = rename_fields(state["briefs"], {"luck": "stream"})
        vars(self).update(state, briefs=briefs)

    def views(self) -> Iterator["View"]:
        # Built without a Python call for each, as this is most of a simple agent's cost.
        arena_views = list(map(_new_arena_view, self.arena_views))
        seen = map(arena_views.__getitem__, self.briefs["arena_view"].tolist())
        return map(_new_view, zip(seen, repeat(self), count()))

    def meet_everybody(self) -> list[Me]:
        columns = [self.briefs[field].tolist() for field in Me._fields[:-1]]
        self.everybody = list(map(_new_me, zip(*columns, self.briefs["memory"], strict=True)))
        return self.everybody

    def neighbours(self, arena: int) -> list[Neighbour]:
        if arena not in self._neighbours:
            store, rows = self.store, self.store.residents(arena)
            players = store.players.rows[rows]
            columns: list[Iterable[Any]] = [
                store.names_of("player", rows),
                store.names_of("label", players["label"]),
                players["wealth"].tolist(),
                store.standing.rows["reputation"][rows].tolist(),
                players["action"].tolist(),
                players["harvest"].tolist(),
            ]
            self._neighbours[arena] = list(map(Neighbour, *columns))
        return self._neighbours[arena]

    def pacts(self, arena: int) -> list[tuple[int, tuple[Any, ...]]]:
        """Each pact's row, and those of its view's fields that are the same for everybody."""
        if arena not in self._pacts:
            store = self.store
            terms = store.pacts.rows[list(PactView._fields[1:6])]
            self._pacts[arena] = [
                (row, (pact_name(store, row), *terms[row].item(), row in store.signatures))
                for row in store.pacts_of(arena).tolist()
            ]
        return self._pacts[arena]

    def routes(self, arena: int) -> tuple[RouteView, ...]:
        if arena not in self._routes:
            store = self.store
            routes: Array = store.routes.rows
            routes = routes[(routes["source"] == arena) & (routes["alive"] == 1)]
            states = store.arenas.rows[["stock", "capacity", "players", "mean_payoff"]]
            self._routes[arena] = tuple(
                RouteView(store.name_of("arena", target), cost, least, *states[target].item())
                for target, cost, least in routes[["target", "cost", "min_reputation"]].tolist()
                if store.arenas.rows["running"][target]
            )
        return self._routes[arena]


class _Seen(NamedTuple):
    arena: ArenaView
    briefing: Briefing
    place: int


class View(_Seen):
    """All that a Python agent may know as its turn opens. Only `me.memory` can be written to.

    It has `me`, `arena`, `rng`, `inbox`, `pacts`, `routes` and `others`, and the player's `name`,
    the `arena_name` and the `round` being played.
    """

    __slots__ = ()

    def _brief(self, field: str) -> int:
        return int(self.briefing.briefs[field][self.place])

    @property
    def me(self) -> Me:
        return (self.briefing.everybody or self.briefing.meet_everybody())[self.place]

    @property
    def rng(self) -> Rng:
        rngs = self.briefing.rngs
        return rngs.get(self.place) or rngs.setdefault(self.place, Rng([self._brief("stream")]))

    @property
    def name(self) -> str:
        return self.briefing.store.roster.name(self._brief("row"))

    @property
    def arena_name(self) -> str:
        return self.briefing.store.name_of("arena", self._brief("arena"))

    @property
    def round(self) -> int:
        return self.briefing.store.round + 1

    @property
    def inbox(self) -> tuple[Message, ...]:
        return inbox(self.briefing.store, self._brief("row"))

    @property
    def others(self) -> tuple[Neighbour, ...]:
        name = self.name
        return tuple(p for p in self.briefing.neighbours(self._brief("arena")) if p.name != name)

    @property
    def pacts(self) -> tuple[PactView, ...]:
        signatures, me = self.briefing.store.signatures, self._brief("row")
        return tuple(
            PactView._make((*fields, me in signatures.get(row, (me,))))
            for row, fields in self.briefing.pacts(self._brief("arena"))
        )

    @property
    def routes(self) -> tuple[RouteView, ...]:
        return self.briefing.routes(self._brief("arena"))

    def check(self, decision: Decision | float) -> None:
        """Raise a `WorldkitError` if this answer would fail the round. Nothing is carried out.

        It lets an agent that passes on somebody else's answers catch a bad one and choose again.
        """
        check_decision(self.briefing.store, self._brief("row"), decision)

    def __repr__(self) -> str:
        return f"<View of {self.name!r} in {self.arena_name!r}, round {self.round}>"


_new_view = partial(tuple.__new__, View)


def preview(store: Store) -> dict[str, View]:
    """Every player's view of the coming turn, worked out on a copy."""
    twin = store.as_it_stands()
    twin.meta_agents, twin.schedule = [], []
    running = twin.arenas.rows["running"].copy()
    twin.arenas.rows["running"], twin.clock["closed"] = twin.arenas.rows["alive"], 0
    machine = Plan(twin, compiled=False).machine
    machine.job["quiet"], machine.job["event_room"], machine.job["ban_room"] = 1, 0, 0
    machine.run(OPEN | DECIDE)
    twin.arenas.rows["running"] = running
    briefing = Briefing(twin, machine)
    names = twin.names_of("player", np.asarray(briefing.briefs["row"]))
    return dict(zip(names, briefing.views(), strict=True))

"""What the views of one round share, and the rows in which they show it."""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from worldkit.kernel.columns import Array
from worldkit.kernel.directory import TABLES
from worldkit.kernel.fields import AGENTS, PlayerFields
from worldkit.kernel.machine import Machine
from worldkit.kernel.random import Rng
from worldkit.kernel.sights import Viewed, showing
from worldkit.kernel.views import ArenaView, Me
from worldkit.runtime.rounds.looking import as_views, without_a_plan
from worldkit.runtime.rounds.needs import Scene
from worldkit.runtime.store import networks, population
from worldkit.runtime.store.containers import copy_rows
from worldkit.runtime.store.pacts import pact_name
from worldkit.runtime.store.store import Store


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
    fine_per_unit: float = 0.0


class Companion(NamedTuple):
    """Somebody with whom a player played the last round, and what they did and got in it."""

    name: str
    label: str
    last_action: float
    last_harvest: float
    last_payoff: float


class RouteView(NamedTuple):
    """A route out of the player's arena, and the state of the arena that it leads to."""

    target: str
    cost: float
    min_reputation: float
    stock: float
    capacity: float
    n_players: int
    last_mean_payoff: float


@showing(
    PlayerFields,
    to=AGENTS,
    first="name label wealth reputation last_action last_harvest offences last_payoff main_action "
    "place acted",
)
class Neighbour(Viewed):
    """A neighbour as the stage opens: their name and label, and all that `wk.Other` has."""


PactView._kind = "pact"  # type: ignore[attr-defined]
Neighbour._kind = "player"  # type: ignore[attr-defined]
_new_arena_view = partial(tuple.__new__, ArenaView)


class Opening(NamedTuple):
    """What stages are shown as the round found it, since arenas do not keep in step."""

    arenas: Array
    signatures: Mapping[int, Any]
    players: Array | None = None


class Briefing:
    """What the kernel told Python's players in one round. The rest is looked up when asked for."""

    def __init__(self, store: Store, machine: Machine, opening: Opening | None = None) -> None:
        self.store = store
        self._opening = opening
        self._machine: Machine | None = machine
        self._scenes: dict[int, Scene] = {}
        self.briefs = copy_rows(machine.tables["briefs"][: machine.job["briefs"]])
        arena_views = machine.tables["arena_views"][: machine.job["arena_views"]]
        self.arena_views = arena_views[list(ArenaView._fields)].tolist()
        self.turns = None if opening is None else copy_rows(machine.tables["turns"])
        self.destinations: dict[int, int] = {}
        if len(machine.tables.get("agent_moves", ())):
            self.destinations.update(machine.tables["agent_moves"][["subject", "word"]].tolist())
        self.everybody: list[Me] = []
        self.rngs: dict[int, Rng] = {}
        self._neighbours: dict[int, list[Neighbour]] = {}
        self._pacts: dict[int, list[tuple[int, tuple[Any, ...]]]] = {}
        self._routes: dict[int, tuple[RouteView, ...]] = {}

    def __getstate__(self) -> dict[str, Any]:
        # A machine holds addresses, which would mean nothing in a copy.
        return vars(self) | {"_machine": None, "_scenes": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A view that an agent kept in an old snapshot lacks some fields, and had "luck".
        old = state["briefs"]
        briefs = np.zeros(len(old), TABLES["briefs"])
        for name, field in Me._sight.fields.items():
            briefs[name] = field.default
        briefs["stage"] = -1
        briefs["main_action"] = old["last_action"]
        for name in old.dtype.names:
            new_name = "stream" if name == "luck" else name
            if new_name in (briefs.dtype.names or ()):
                briefs[new_name] = old[name]
        vars(self).update(
            {"_opening": None, "turns": None, "_machine": None, "destinations": {}} | state,
            briefs=briefs,
            _scenes={},
            _neighbours={},
        )

    def keep(self) -> None:
        """Go on showing this moment, for a view that an agent has kept."""
        self.store = self.store.as_it_stands()
        vars(self).pop("last_round", None)
        self._machine = None
        self._scenes = {}

    def scene(self, place: int) -> Scene:
        arena, stage = self.briefs["arena"].item(place), self.briefs["stage"].item(place)
        if arena not in self._scenes:
            self._machine = self._machine or without_a_plan(self.store)
            self._scenes[arena] = Scene(self.store, self._machine, arena, stage)
        return self._scenes[arena]

    def targeted(self) -> Array:
        """For each brief, whether its stage is."""
        return np.append(self.store.stages.rows["targeted"] == 1, False).take(self.briefs["stage"])

    def _place_in_arena(self, place: int) -> int:
        seat, arena = self.briefs[["seat", "arena"]][place].item()
        return int(seat - self.store.arenas.rows["first"][arena])

    def neighbours_rows(self, place: int) -> list[int]:
        scene = self.scene(place)
        return list(scene.around(self._place_in_arena(place), scene.rows.tolist()))

    def arenas_seen(self) -> Iterator[ArenaView]:
        arena_views = list(map(_new_arena_view, self.arena_views))
        return map(arena_views.__getitem__, self.briefs["arena_view"].tolist())

    def meet_everybody(self) -> list[Me]:
        self.everybody = as_views(Me._sight, self.briefs)
        return self.everybody

    def neighbours(self, place: int) -> list[Neighbour]:
        store, scene = self.store, self.scene(place)
        if scene.arena not in self._neighbours:
            rows = scene.look_at_players(Neighbour._sight)
            self._neighbours[scene.arena] = as_views(
                Neighbour._sight,
                rows,
                name=store.names_of("player", rows["name"]),
                label=store.names_of("label", rows["label"]),
            )
        return list(scene.around(self._place_in_arena(place), self._neighbours[scene.arena]))

    @cached_property
    def last_round(self) -> tuple[Array, Array]:
        """The players' rows as the last round left them, and the arena in which each played it."""
        players = self._opening.players if self._opening else None
        players = self.store.players.rows if players is None else players
        return players, population.played_in(self.store, slice(None), players["action"])

    @cached_property
    def _last_groups(self) -> tuple[Array, Array]:
        """The arenas of the last round in order, and the row of the player in each."""
        arenas = self.last_round[1]
        rows = np.argsort(arenas, kind="stable")
        return arenas[rows], rows

    def companions(self, row: int) -> Iterator[Companion]:
        store = self.store
        players, arenas = self.last_round
        arena = arenas.item(row)
        if arena < 0:
            return
        ranked, rows = self._last_groups
        first, last = ranked.searchsorted([arena, arena + 1])
        for other in rows[first:last].tolist():
            if other != row and networks.are_neighbours(store, arena, row, other):
                label, *turn = players[["label", "action", "harvest", "payoff"]][other].item()
                yield Companion(store.roster.name(other), store.name_of("label", label), *turn)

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
            arenas = store.arenas.rows if self._opening is None else self._opening.arenas
            states = arenas[["stock", "capacity", "players", "mean_payoff"]]
            self._routes[arena] = tuple(
                RouteView(store.name_of("arena", target), cost, least, *states[target].item())
                for target, cost, least in routes[["target", "cost", "min_reputation"]].tolist()
                if arenas["running"][target]
            )
        return self._routes[arena]

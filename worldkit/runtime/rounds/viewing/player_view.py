"""What Python agents see."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, repeat, takewhile
from typing import Any, NamedTuple, TypeVar

import numpy as np

from worldkit.errors import InvalidValueError
from worldkit.kernel.columns import Setting, declared
from worldkit.kernel.random import Rng, scramble_int
from worldkit.kernel.round import DECIDE, OPEN
from worldkit.kernel.staged.views import Other
from worldkit.kernel.tables import ArenaSettings, TreatySettings
from worldkit.kernel.views import ArenaView, Me
from worldkit.mechanisms.actions import ActionSpace
from worldkit.mechanisms.functions import Strategy
from worldkit.mechanisms.state import State, declaration_of, is_built_in
from worldkit.results.outcomes import Outcome
from worldkit.runtime.rounds.acting.answers import AnswerTaker, filled_in
from worldkit.runtime.rounds.decisions import Abstention, Decision, check_decision
from worldkit.runtime.rounds.needs import StateRow
from worldkit.runtime.rounds.plan import Plan
from worldkit.runtime.rounds.viewing.briefing import (
    Briefing,
    Companion,
    Neighbour,
    PactView,
    RouteView,
)
from worldkit.runtime.store import extras, stages
from worldkit.runtime.store.messages import Message, inbox
from worldkit.runtime.store.store import Store
from worldkit.runtime.store.user_state import get_state, labelled

S = TypeVar("S", bound=State)


class Pending(NamedTuple):
    """What a player asked in the earlier stages of this round, and can still take back.

    They `move_to` an arena at the end of the round. The pacts that they `sign` bind them from the
    next round, and those that they `leave` bind them until then.
    """

    move_to: str | None
    sign: tuple[str, ...]
    leave: tuple[str, ...]


class Surroundings(NamedTuple):
    """The rules of a player's arena. A stage has its engine, `before`, `every` and `repeat`.

    `treaties` has the terms of each that binds it. If it `is_linked`, stock flows in or out.
    """

    engine: Any
    settings: dict[str, Any]
    is_paused: bool
    stages: dict[str, tuple[Any, bool, int, int]]
    rules: list[Any]
    meta_agents: list[Any]
    treaties: dict[str, dict[str, Any]]
    is_linked: bool


_SETTINGS = declared(ArenaSettings, Setting)
_TERMS = declared(TreatySettings, Setting)


class _Seen(NamedTuple):
    arena: ArenaView
    briefing: Briefing
    place: int


class View(_Seen):
    """All that a Python agent may know as it decides. Only `me.memory` can be written to.

    It has `me`, `arena`, `rng`, `inbox`, `pacts`, `routes` and `others`, and the player's `name`,
    the `arena_name`, and the `round` and `stage` being played. `get` gives state.
    """

    __slots__ = ()
    # Whether the stage wants an action for each neighbour.
    targeted = False

    def _brief(self, field: str) -> int:
        return int(self.briefing.briefs[field][self.place])

    @property
    def me(self) -> Me:
        """The player's own numbers, as a strategy's `me` has them."""
        return (self.briefing.everybody or self.briefing.meet_everybody())[self.place]

    @property
    def rng(self) -> Rng:
        """Random numbers that follow from the seed, the round and the player."""
        rngs = self.briefing.rngs
        return rngs.get(self.place) or rngs.setdefault(self.place, Rng([self._brief("stream")]))

    @property
    def name(self) -> str:
        """The player's name."""
        return self.briefing.store.roster.name(self._brief("row"))

    @property
    def arena_name(self) -> str:
        """The name of the player's arena."""
        return self.briefing.store.name_of("arena", self._brief("arena"))

    @property
    def round(self) -> int:
        """The round being played, counting from 1."""
        return self.briefing.store.round + 1

    @property
    def stage(self) -> str:
        """The name of the stage being played, or "main"."""
        return stages.name_of(self.briefing.store, self._brief("stage"))

    @property
    def action_space(self) -> ActionSpace:
        """What the player may do in this stage, given the stock and the arena's limit."""
        return self._asked.now

    @property
    def _asked(self) -> AnswerTaker:
        return AnswerTaker(self.briefing.store, self._brief("arena"), self._brief("stage"))

    def get(self, state: type[S]) -> S:
        """A copy of the player's, their arena's or the world's state of the class `state`.

        Parameters
        ----------
        state : class
            A subclass of `PlayerState`, `ArenaState` or `WorldState`.
        """
        of = declaration_of(state).shape.of
        row = 0 if of == "world" else self._brief("row" if of == "player" else "arena")
        return get_state(self.briefing.store, of, row, state)

    def all_state(self) -> list[State]:
        """A copy of each state that `get` can give, less what built-in strategies keep private."""
        classes = extras.state_classes(self.briefing.store).values()
        return [self.get(cls) for cls in classes if cls._declaration.record or not is_built_in(cls)]

    @property
    def surroundings(self) -> Surroundings:
        """The arena's engine, settings and stages, and the world's rules and meta-agents."""
        store, row = self.briefing.store, self._brief("arena")
        own, tables = stages.rows_in(store, row), store.stages.rows
        links = store.links.rows[store.lookup.find(store, "link", row)]
        return Surroundings(
            store.engine(row),
            {name: each.decode(store.arenas.rows[name][row]) for name, each in _SETTINGS.items()},
            bool(store.arenas.rows["moratoria"][row]),
            {
                name: (
                    store.configured_at(tables[at]),
                    *tables[["before", "every", "repeat"]][at].item(),
                )
                for name, at in own.items()
            },
            [store.configured_at(each) for each in store.rules.rows],
            [agent for agent, _ in store.meta_agents],
            {
                store.name_of("treaty", treaty): {
                    name: term.decode(store.treaties.rows[name][treaty])
                    for name, term in _TERMS.items()
                }
                for treaty in store.alive("treaty").tolist()
                if row in store.parties[treaty]
            },
            bool(((links["alive"] == 1) & (links["carries"] < 0) & (links["rate"] > 0)).any()),
        )

    @property
    def moment(self) -> tuple[int, int, int]:
        """The round, the stage's place in the turn, and how often it has been played so far."""
        if (turns := self.briefing.turns) is None:
            return self.round, 0, 0
        act, first, repeated = turns[["act", "first_act", "repeated"]][self._brief("arena")].item()
        return self.round, act - first, repeated

    @property
    def world_seed(self) -> int:
        """The seed that the world is being played with."""
        return self.briefing.store.seeds[-1][1]

    @property
    def world_players(self) -> tuple[str, ...]:
        """The names of all the players in the world."""
        store = self.briefing.store
        return tuple(store.names_of("player", store.alive("player")))

    @property
    def heard(self) -> tuple[Message, ...]:
        """The inbox, after the last turn's closing words, which came too late to be read."""
        closing = None if any(self.moment[1:]) else self._closing_stage()
        late = inbox(self.briefing.store, self._brief("row"), closing) if closing else ()
        return (*late, *self.inbox)

    def _closing_stage(self) -> str | None:
        store = self.briefing.store
        own = stages.rows_in(store, self._brief("arena"))
        later = [name for name, at in own.items() if not store.stages.rows["before"][at]]
        return later[-1] if later else None

    @property
    def conversation(self) -> tuple[Message, ...]:
        """All that the player has `heard` in this turn, with their own messages, as it was sent."""
        store = self.briefing.store
        closing = self._closing_stage()
        late = inbox(store, self._brief("row"), closing) if closing else ()
        heard = {*late, *self.inbox}
        since = min([self.round - 1, *(message.round for message in heard)])
        me = self.name
        found = []
        for message in takewhile(lambda sent: sent.round >= since, reversed(store.transcript)):
            is_current = message.round == self.round or message.stage in ("main", closing)
            if message in heard or (message.sender == me and is_current):
                found.append(message)
        return tuple(reversed(found))

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        """How the stages of this round and the last came out, if the agent `wants_outcomes`."""
        return self.briefing.store.outcomes.get(self._brief("row"), ())

    @property
    def shown(self) -> dict[str, dict[str, Any]]:
        """The fields of all state with `shown=True`, under "player", "arena" and "world"."""
        shown: dict[str, dict[str, Any]] = {"player": {}, "arena": {}, "world": {}}
        for cls in extras.state_classes(self.briefing.store).values():
            if cls._declaration.shown:
                shown[cls._of] |= labelled(self.get(cls))
        return shown

    def abstain(self) -> Abstention:
        """An answer by which the player sits out this stage. In the main one it is the default."""
        return Abstention()

    def _play(self, strategy: Strategy) -> Any:
        """Run a strategy that asks for more than the view, or that is aimed at each neighbour."""
        scene, me, play = self.briefing.scene(self.place), self.me, strategy.definition._as_python

        def action(rng: Rng, other: Other | None) -> Any:
            supply = partial(scene.supply, "strategy", place=me.place, given=other)
            return play(me, self.arena, rng, *strategy._supplied(supply))

        if cls := strategy.definition._fills:
            # It writes to a row of its own, so that an agent may try several strategies.
            own = cls._declaration.default_row.copy()
            row = StateRow(cls._declaration.shape, own, 0, writable=True)
            others = partial(scene.supply, "strategy", place=me.place)
            arguments = strategy._supplied(lambda need: row if need is cls else others(need))
            returned = play(me, self.arena, self.rng, *arguments)
            return filled_in(cls, own[0], returned)
        if not self.targeted:
            if strategy.definition.targeted:
                raise InvalidValueError(f"{strategy.name} can be played only in a targeted stage.")
            return action(self.rng, None)
        keys, stream = scene.store.players.rows["key"], self._brief("stream")
        return {
            scene.store.roster.name(row := scene.rows.item(other.place)): action(
                Rng([stream ^ scramble_int(keys.item(row))]), other
            )
            for other in scene.around(me.place, scene.players)
        }

    @property
    def inbox(self) -> tuple[Message, ...]:
        """The messages that the player can read now."""
        return inbox(self.briefing.store, self._brief("row"))

    @property
    def others(self) -> tuple[Neighbour, ...]:
        """The player's neighbours, each with a `name`, a `label` and the fields of `Other`."""
        return tuple(self.briefing.neighbours(self.place))

    @property
    def last_others(self) -> tuple[Companion, ...]:
        """Their neighbours of the last round, wherever those are now. With no turn in it, none.

        Each has a `name`, a `label`, and that round's `last_action` in the main stage,
        `last_harvest` and `last_payoff`. Those who have left the world are not among them.
        """
        return tuple(self.briefing.companions(self._brief("row")))

    @property
    def played_in(self) -> str | None:
        """The name of the arena in which they played the last round, if they took a turn in it."""
        arena = self.briefing.last_round[1].item(self._brief("row"))
        return self.briefing.store.name_of("arena", arena) if arena >= 0 else None

    @property
    def pacts(self) -> tuple[PactView, ...]:
        """The arena's pacts, with their terms and whether each `binds_me`."""
        signatures = (self.briefing._opening or self.briefing.store).signatures
        me = self._brief("row")
        per_unit = self.briefing.store.pacts.rows["fine_per_unit"]
        return tuple(
            PactView._make((*fields, me in signatures.get(row, (me,)), per_unit.item(row)))
            for row, fields in self.briefing.pacts(self._brief("arena"))
        )

    @property
    def routes(self) -> tuple[RouteView, ...]:
        """The routes to open arenas, with their costs and the state of each target."""
        return self.briefing.routes(self._brief("arena"))

    @property
    def pending(self) -> Pending:
        """The `move_to`, `sign` and `leave` of the player's earlier stages in this round."""
        store = self.briefing.store
        me = self._brief("row")
        word = self.briefing.destinations.get(me, -1)
        rows = (row for row, _ in self.briefing.pacts(self._brief("arena")))
        changed = [
            pact
            for row, pact in zip(rows, self.pacts, strict=True)
            if pact.signed and pact.binds_me != (me in store.signatures[row])
        ]
        return Pending(
            store.words.texts[word] if word >= 0 else None,
            tuple(pact.name for pact in changed if not pact.binds_me),
            tuple(pact.name for pact in changed if pact.binds_me),
        )

    def check(self, decision: Decision | float) -> None:
        """Raise a `WorldkitError` if this answer would fail the round. Nothing is carried out.

        It lets an agent that passes on somebody else's answers catch a bad one and choose again.

        Parameters
        ----------
        decision : Decision or float
            The answer to try.
        """
        neighbours = self.briefing.neighbours_rows(self.place) if self.targeted else None
        check_decision(self.briefing.store, self._brief("row"), decision, self._asked, neighbours)

    def __repr__(self) -> str:
        return f"<View of {self.name!r} in {self.arena_name!r}, round {self.round}>"


class _TargetedView(View):
    __slots__ = ()
    targeted = True


_new_view = partial(tuple.__new__, View)


def views_of(briefing: Briefing) -> Iterator[View]:
    # Built without a Python call for each, as this is most of a simple agent's cost.
    seen = briefing.arenas_seen()
    if not briefing.store.extras:
        return map(_new_view, zip(seen, repeat(briefing), count()))
    kinds = (_TargetedView if each else View for each in briefing.targeted().tolist())
    return map(tuple.__new__, kinds, zip(seen, repeat(briefing), count()))


def preview(store: Store, first: Callable[[Store], None] | None = None) -> dict[str, View]:
    """Every player's view of the coming turn, worked out on a copy that `first` may change."""
    twin = store.as_it_stands()
    twin.meta_agents, twin.schedule = [], []
    if first:
        first(twin)
    running = twin.arenas.rows["running"].copy()
    twin.arenas.rows["running"], twin.clock["closed"] = twin.arenas.rows["alive"], 0
    machine = Plan(twin, compiled=False).machine
    machine.job["quiet"], machine.job["event_room"] = 1, 0
    machine.run(OPEN | DECIDE)
    twin.arenas.rows["running"] = running
    twin.meta_agents = list(store.meta_agents)
    briefing = Briefing(twin, machine)
    names = twin.names_of("player", np.asarray(briefing.briefs["row"]))
    return dict(zip(names, views_of(briefing), strict=True))

"""Play recorded decisions through a world, and note what a strategy would have done at each."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from worldkit import strategies
from worldkit.errors import InvalidValueError
from worldkit.kernel import round as step
from worldkit.kernel.columns import Array, Floats
from worldkit.kernel.staged.asking_late import entry_point
from worldkit.mechanisms.configured import Strategy
from worldkit.model.retracing.arranging import Arrangement, RecordedSeat
from worldkit.model.world import World
from worldkit.runtime.rounds.deciding import Steps
from worldkit.runtime.rounds.findings import why_stopped
from worldkit.runtime.rounds.plan import plan_for
from worldkit.runtime.rounds.resuming import run_steps
from worldkit.runtime.rounds.stepped import SteppedDriver
from worldkit.runtime.store import extras, installing, stages
from worldkit.runtime.store.containers import copy_rows
from worldkit.runtime.store.store import MAIN, Store

# Everybody has to be asked in every stage, so that each replay stops at the same moments.
FILLER = strategies.constant(0)


class ScriptedStop(NamedTuple):
    """What was really done at one stop of a round, by places in the kernel's tables."""

    asked: int
    seats: Array
    actions: Floats
    ties: Array
    aimed: Floats
    abstaining: Array


class StrayedError(InvalidValueError):
    """A replay asks other players than the first did."""


def install(store: Store, plays: Mapping[str, Strategy]) -> dict[str, int]:
    """A row of `strategies` for each stage. A player who is given the main one has them all."""
    others = tuple((name, plays[name]) for name in plays if name != MAIN)
    stages.check_policies(store, plays[MAIN], others)
    rows = {}
    for name, strategy in plays.items():
        # Equal strategies would share a row, and so their parameters.
        store.strategy_rows.clear()
        rows[name] = installing.strategy_row(store, strategy, 0)
    if others:
        store.stage_policies[rows[MAIN]] = {name: rows[name] for name, _ in others}
    return rows


class Retracing(SteppedDriver):
    """Stops once players have answered, and calls `overrule` with the briefs of those asked."""

    world: World

    def __init__(
        self, world: World, arrangement: Arrangement, overrule: Callable[[Array], None]
    ) -> None:
        self._arrangement = arrangement
        self._overrule = overrule
        self._ask_late = entry_point()
        self.turn = 0
        self._lay_out(world)

    def _lay_out(self, world: World) -> None:
        store = world._store
        store.plan = None
        # Only the staged turn can wait for Python after compiled strategies have answered.
        plan = plan_for(store, store.round + len(self._arrangement.stocks), staged=True)
        plan.python_players = True
        super().__init__(world, plan)
        self._seating = store.extras[extras.state_key(RecordedSeat.__name__)].table.rows
        machine = self.machine
        machine.scratch(briefs=len(store.players), arena_views=len(store.players))
        machine.job["quiet"] = 1
        machine.job["event_room"] = 0
        self._addresses = machine.tables["functions"]["address"]
        self._slots = np.unique(store.strategies.rows["function"])
        self._hidden = self._addresses[self._slots]
        self._addresses[self._slots] = 0
        self._start = store.checkpoint()
        machine.run(step.SAVE, 0)

    def rewind(self) -> None:
        """It cannot go back past a teacher's change."""
        run_steps(self.store, self.plan, step.RESTORE, 0)
        self.store.roll_back(self._start)

    def turns(self) -> Iterator[int]:
        """Each that is to be played, once the teacher's changes before it are made."""
        for turn in range(len(self._arrangement.stocks)):
            if self.store.closed:
                return
            self.turn = turn
            if change := self._arrangement.changes.get(self._arrangement.first_round + turn):
                change(self.world)
                self._lay_out(self.world)
            yield turn

    def play_turn(self) -> None:
        stocks = self._arrangement.stocks[self.turn]
        np.copyto(self.store.arenas.rows["stock"], stocks, where=~np.isnan(stocks))
        if (seats := self._arrangement.seats) is not None:
            self._seating["index"] = seats["index"][self.turn]
            self._seating["rank"] = seats["rank"][self.turn]
        # Only agents are awaited, and there are none.
        for _ in self.walk():
            pass
        if self.plan.has_births:
            raise InvalidValueError(
                "Decisions cannot be played again in a world where players are born or retire."
            )

    def ask_players(self) -> Steps[None]:
        job = self.machine.job
        # Those whom Python plays are briefed again, in the same table.
        asked = self.machine.tables["briefs"][: job["briefs"]]
        if not self._hidden.all():
            asked = copy_rows(asked)
        self._addresses[self._slots] = self._hidden
        if self._ask_late.run(self.machine.address, 0, 0, 0) == step.FAILED:
            raise why_stopped(self.store, self.machine)
        self._addresses[self._slots] = 0
        if job["briefs"]:
            yield from super().ask_players()
        self._overrule(asked)

    def enact(self, moment: ScriptedStop) -> Floats:
        """Put what was really done in the place of the answers, and give those."""
        tables = self.machine.tables
        answers = np.append(tables["actions"][moment.seats], tables["tie_actions"][moment.ties])
        tables["actions"][moment.seats] = moment.actions
        tables["tie_actions"][moment.ties] = moment.aimed
        tables["plays"][moment.abstaining] = -1
        return answers


class Understudy:
    """Gives everybody one type's strategies, and asks them while the real history is played."""

    def __init__(
        self, arrangement: Arrangement, script: list[ScriptedStop], plays: Mapping[str, Strategy]
    ) -> None:
        world = arrangement.world.fork()
        store = world._store
        self._rows = install(
            store, dict.fromkeys([MAIN, *arrangement.stages], FILLER) | dict(plays)
        )
        store.players.rows["strategy"][store.seats()] = self._rows[MAIN]
        store.player_details.rows["memory"] = 0.0
        for name in arrangement.stages:
            extras.stage_rows(store, name, "memories")["memory"] = 0.0
        self._script = script
        self._answers: list[Floats] = []
        self._opening = world
        self._arrangement = arrangement
        self._retracing = Retracing(world, arrangement, self._overrule)

    def answers(self, plays: Mapping[str, Strategy], other_luck: bool = False) -> Floats:
        """In the order of the script. `plays` differ from the first only in their numbers."""
        if self._arrangement.changes:
            self._retracing = Retracing(self._opening.fork(), self._arrangement, self._overrule)
        retracing = self._retracing
        retracing.rewind()
        store = retracing.store
        store.clock["seed"] ^= np.uint64(other_luck)
        for name, strategy in plays.items():
            row = self._rows[name]
            store.policies[row] = strategy
            start = store.strategies.rows["parameters"].item(row)
            for place, value in enumerate(strategy.values):
                if isinstance(value, float | int):
                    store.parameters.rows[start + place] = value
        self._answers = []
        for _ in retracing.turns():
            retracing.play_turn()
        if len(self._answers) != len(self._script):
            raise StrayedError(_STRAYED)
        return np.concatenate(self._answers)

    def _overrule(self, asked: Array) -> None:
        done = len(self._answers)
        if done == len(self._script) or len(asked) != self._script[done].asked:
            raise StrayedError(_STRAYED)
        self._answers.append(self._retracing.enact(self._script[done]))


_STRAYED = (
    "With the same decisions, the game goes another way than it did. It must depend on state that "
    "a strategy writes, or on chance, and the table records neither."
)

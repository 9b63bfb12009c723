"""A round with Python in it: the kernel's own steps, called a few at a time."""

from functools import partial
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from worldkit._support.checks import shorten
from worldkit.errors import RoundError
from worldkit.kernel import round as step
from worldkit.kernel.directory import AFTER_SEATING, ORDER
from worldkit.kernel.events import RETIRE
from worldkit.kernel.staged.turn import SETTLING
from worldkit.kernel.steps.queue import given_orders
from worldkit.results.outcomes import ROUND_END, ROUND_START
from worldkit.runtime.rounds import history, turnover
from worldkit.runtime.rounds.callbacks import Callbacks
from worldkit.runtime.rounds.deciding import Steps, ask_players
from worldkit.runtime.rounds.failures import (
    engine_title,
    past_limit,
    round_error,
    run_engine,
    stage_of,
    too_many_orders,
)
from worldkit.runtime.rounds.findings import why_stopped
from worldkit.runtime.rounds.logged_actions import actions_in
from worldkit.runtime.rounds.orders import as_table
from worldkit.runtime.rounds.overseeing import governors
from worldkit.runtime.rounds.overseeing.reporter import Reporter, anybody_wants_outcomes
from worldkit.runtime.rounds.plan import Plan
from worldkit.runtime.rounds.resuming import NO_MEMORY, run_steps, uninterrupted
from worldkit.runtime.rounds.viewing.briefing import Opening
from worldkit.runtime.store.containers import copy_rows
from worldkit.runtime.store.owner import Owner

_NO_MOVES = np.zeros(0, ORDER)


def logs_actions(world: Owner) -> bool:
    return bool(world._log) and world._store.record == "players"


class SteppedDriver:
    """Serves one call of `run_rounds` or `tick`, for as long as its plan lasts."""

    def __init__(self, world: Owner, plan: Plan) -> None:
        self.world, self.store, self.plan, self.machine = world, world._store, plan, plan.machine
        if not plan.has_been_stepped:
            plan.has_been_stepped = True
            history.track_fallbacks(self.store)
            plan.is_reported = plan.python_players and anybody_wants_outcomes(self.store)
        self.watched = logs_actions(world)
        self.machine.job["watched"] = self.watched or plan.is_reported
        self._reporter: Reporter | None = None
        # For the turn log: by arena, what was done in each stage of this round.
        self.actions: dict[int, list[dict[str, Any]]] = {}
        self._opening: Opening | None = None
        # How many events there were when the round began, and with orders when its stages did.
        self.logged, self._before_stages = 0, (0, 0)
        self._callbacks = Callbacks(self.store, self.machine, plan.called_back)
        players = plan.python_players
        engines = plan.python_engines or self.watched or plan.is_reported
        needed: dict[int, Any] = {
            step.PYTHON_PLAYERS: players and self.ask_players,
            step.PYTHON_ENGINES: engines and self.run_engines,
            step.PYTHON_GOVERNORS: plan.python_governors and self.ask_governors,
            step.PYTHON_SYSTEMS: world._extension and world._extension.active and self.run_systems,
            step.PYTHON_TRACKS: self.store.tracks and (lambda: history.record_tracks(world)),
        }
        if plan.staged and (players or engines):
            needed |= {step.PYTHON_PLAYERS: self.play_stages, step.PYTHON_ENGINES: None}
            needed[step.PYTHON_OPENING] = self.note_opening
        self.stops = sorted((stop, act) for stop, act in needed.items() if act)

    def run(self, steps: int) -> None:
        if run_steps(self.store, self.plan, steps) == step.FAILED:
            raise why_stopped(self.store, self.machine, self._callbacks.raised)

    def walk(self) -> Steps[None]:
        """Walk the round. The kernel's steps pile up until Python has something to do."""
        due, self.actions, self.logged = step.ROUND, {}, self.store.clock["events"].item(0)
        if self.plan.is_reported:
            self._reporter = Reporter(self.store, self.machine)
        for stop, act in self.stops:
            self.run(due & stop - 1)
            due &= -stop
            yield from act() or ()
        if due:
            self.run(due)
        self._tell(ROUND_END)

    def _tell(self, between: str = "") -> None:
        if self._reporter:
            self._reporter.tell(between)

    def note_opening(self) -> None:
        store = self.store
        signatures = {row: set(each) for row, each in store.signatures.items()}
        self._opening = Opening(
            copy_rows(store.arenas.rows), signatures, copy_rows(store.players.rows)
        )
        self._before_stages = store.clock["events"].item(0), int(self.machine.job["given"])

    def play_stages(self) -> Steps[None]:
        """Serve the arenas that wait, all at once, until every one has played all its stages."""
        store, job = self.store, self.machine.job
        self._tell(ROUND_START)
        while job["waiting"]:
            if job["briefs"]:
                yield from self.ask_players()
            self.run_engines()
            self.run(step.DECIDE)
            self._tell()
        marks: list[Any] = [self._before_stages, (store.clock["events"].item(0), int(job["given"]))]
        if job["leg"] == AFTER_SEATING:
            marks.insert(1, job[["events_at_seating", "given_at_seating"]].item())
        for (logged, given), (last_logged, last_given) in pairwise(marks):
            self._sort_by_arena(slice(logged, last_logged), slice(given, last_given))

    def _sort_by_arena(self, logged: slice, given: slice) -> None:
        """Left to itself the kernel goes arena by arena, and events and orders have to be alike."""
        store, job = self.store, self.machine.job
        if job["postponed"]:
            orders = given_orders(job)[given]
            orders[:] = orders[np.argsort(orders["rank"], kind="stable")]
        events = store.events[logged]
        if len(events) > 1:
            rows, alive = np.zeros(len(store.words), int), store.alive("arena")
            rows[store.arenas.rows["word"][alive]] = alive
            events[:] = events[np.argsort(rows[events["arena"]], kind="stable")]

    def ask_players(self) -> Steps[None]:
        logged = self.store.clock["events"][0]
        yield from ask_players(self.store, self.machine, self._opening)
        if self.store.clock["events"][0] != logged:
            self.plan.make_room(self.store)

    def run_systems(self) -> Steps[None]:
        store, wealth = self.store, self.store.players.rows["wealth"].copy()
        systems = self.world._extension
        assert systems is not None
        store.scenario = None
        if self.plan.has_births:
            systems.forget("player", turnover.players_in(store, RETIRE, self.logged))
        spawned = yield from systems.tick()
        # A recount rounds differently, and a system that pays nobody should change nothing.
        if not np.array_equal(wealth, store.players.rows["wealth"], equal_nan=True):
            store.count_wealth()
        orders = []
        for change, system in spawned:
            orders += governors.orders_for(store, change, f"the system {system}", system)
        if orders:
            governors.add_orders(store, self.plan, as_table(orders))

    def run_engines(self) -> None:
        """Run those that are Python's, in the arenas whose actions are in."""
        store, machine, arenas = self.store, self.machine, self.store.arenas.rows
        ready, functions = arenas["running"] == 1, arenas["function"]
        if self.plan.staged:
            ready, functions = (
                machine.tables["turns"]["phase"] == SETTLING,
                machine.tables["turns"]["function"],
            )
        for arena in np.flatnonzero(ready).tolist() if self.watched else ():
            self.actions.setdefault(arena, []).append(actions_in(store, machine, arena))
        for arena in np.flatnonzero(
            ready & (machine.tables["functions"]["address"][functions] == 0)
        ).tolist():
            who = partial(engine_title, store, arena, stage_of(machine, arena))
            given = int(machine.job["given"])
            try:
                stock = run_engine(store, machine, arena, int(arenas["first"][arena]))
            except Exception as error:
                if machine.job["too_many"]:
                    raise too_many_orders(store, machine, who()) from None
                raise round_error(store, who(), error) from error
            if self.plan.staged:
                turn = machine.tables["turns"][arena]
                turn["first_order"], turn["last_order"] = given, machine.job["given"]
            if not isinstance(stock, Real):
                problem = f"returned {shorten(stock)}, where the new stock was needed"
                raise round_error(store, who(), problem)
            arenas["new_stock"][arena] = stock
        if self._reporter:
            self._reporter.note_stages(np.flatnonzero(ready).tolist())

    def ask_governors(self) -> Steps[None]:
        yield from governors.ask(self.store, self.plan)

    def settle_turnover(self) -> None:
        try:
            turnover.settle(self.store, self.logged)
        except MemoryError:
            raise
        except Exception as error:
            raise RoundError(
                f"Round {self.store.round} was undone, because a newcomer could not be given a "
                f"copy of their parent's agent. {error}"
            ) from error


def play_round(driver: SteppedDriver) -> Steps[None]:
    """Play one round. Whatever goes wrong, the world is left between two rounds."""
    world, plan = driver.world, driver.plan
    store, machine, extension = world._store, plan.machine, world._extension
    checkpoint = store.checkpoint()
    machine.run(step.SAVE, 0)
    undo = True
    try:
        store.busy = True
        if extension:
            extension.begin()
        yield from driver.walk()
        if world._log and driver.actions:
            world._log.actions[store.round] = driver.actions
        if plan.has_births:
            with uninterrupted():
                driver.settle_turnover()
                undo = False
        undo = False
    except MemoryError:
        plan.stale = True
        raise past_limit(store, NO_MEMORY) from None
    finally:
        try:
            # This goes first, because it takes the tables back only to when the systems began.
            if world._extension:
                world._extension.end(undo)
            if undo:
                run_steps(store, plan, step.RESTORE, 0)
                store.roll_back(checkpoint)
            if plan.stale:
                store.plan = None
            if len(machine.tables.get("agent_moves", ())):
                machine.attach(agent_moves=_NO_MOVES)
        finally:
            store.busy = False

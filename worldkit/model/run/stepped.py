"""A round with Python in it: the kernel's own steps, called a few at a time."""

from collections.abc import AsyncIterable, Iterable
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from worldkit import checks
from worldkit.checks import shorten
from worldkit.definitions.meta_agents import BuiltIn, is_compiled
from worldkit.errors import WorldkitError
from worldkit.kernel import round as step
from worldkit.kernel.directory import ORDER
from worldkit.kernel.staged.turn import SETTLING
from worldkit.model.changes.orders import Order, as_table, translate_issued
from worldkit.model.run import history
from worldkit.model.run.deciding import Steps, abandon, ask_players, await_together
from worldkit.model.run.failures import engine_title, explain, round_error, run_engine, stage_of
from worldkit.model.run.governor_view import Snapshot
from worldkit.model.run.logged_actions import actions_in
from worldkit.model.run.plan import Plan
from worldkit.model.run.player_view import Opening

if TYPE_CHECKING:
    from worldkit.model.world import World

_NO_MOVES = np.zeros(0, ORDER)


def title_of(agent: object) -> str:
    name = getattr(agent, "name", None)
    return name if isinstance(name, str) else type(agent).__name__


def logs_actions(world: "World") -> bool:
    return bool(world._log) and world._store.record == "players"


async def _collected(changes: AsyncIterable[Any]) -> list[Any]:
    return [change async for change in changes]


class SteppedDriver:
    """Serves one call of `run_rounds` or `tick`, for as long as its plan lasts."""

    def __init__(self, world: "World", plan: Plan) -> None:
        self.world, self.store, self.plan, self.machine = world, world._store, plan, plan.machine
        self.issued: list[Order] = []
        self.machine.job["watched"] = self.watched = logs_actions(world)
        # For the turn log: by arena, what was done in each stage of this round.
        self.actions: dict[int, list[dict[str, Any]]] = {}
        self._opening: Opening | None = None
        players, engines = plan.python_players, plan.python_engines or self.watched
        needed: dict[int, Any] = {
            step.PYTHON_PLAYERS: players and self.ask_players,
            step.PYTHON_ENGINES: engines and self.run_engines,
            step.PYTHON_GOVERNORS: plan.python_governors and self.ask_governors,
            step.PYTHON_ORDERS: plan.python_governors and (lambda: self.add_orders(self.issued)),
            step.PYTHON_SYSTEMS: world._extension and world._extension.active and self.run_systems,
            step.PYTHON_TRACKS: self.store.tracks and (lambda: history.record_tracks(world)),
        }
        if plan.staged and (players or engines):
            needed |= {step.PYTHON_PLAYERS: self.play_stages, step.PYTHON_ENGINES: None}
        self.stops = sorted((stop, act) for stop, act in needed.items() if act)

    def run(self, steps: int) -> None:
        status = self.machine.run(steps)
        if status == step.NEEDS_ROOM:
            self.plan.make_room(self.store)
            status = self.machine.run(steps)
        if status == step.FAILED:
            raise explain(self.store, self.machine, steps & step.TURN == step.TURN)

    def walk(self) -> Steps[None]:
        """Walk the round. The kernel's steps pile up until Python has something to do."""
        due, self.actions = step.ROUND, {}
        if self.plan.staged:
            signatures = {row: set(each) for row, each in self.store.signatures.items()}
            self._opening = Opening(self.store.arenas.rows.copy(), signatures)
            self._logged = self.store.clock["events"][0]
        for stop, act in self.stops:
            self.run(due & stop - 1)
            due &= -stop
            yield from act() or ()
        if due:
            self.run(due)

    def play_stages(self) -> Steps[None]:
        """Serve the arenas that wait, all at once, until every one has played all its stages."""
        store, job = self.store, self.machine.job
        while job["waiting"]:
            if job["briefs"]:
                yield from self.ask_players()
            self.run_engines()
            self.run(step.DECIDE)
        # Left to itself the kernel goes arena by arena, and the events have to come out alike.
        events = store.events[self._logged : store.clock["events"][0]]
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
        store.scenario = None
        spawned = yield from self.world._extended().tick()
        # A recount rounds differently, and a system that pays nobody should change nothing.
        if not np.array_equal(wealth, store.players.rows["wealth"], equal_nan=True):
            store.count_wealth()
        self.add_orders([self.order(each, f"the system {by}", by) for each, by in spawned])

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
            try:
                stock = run_engine(store, machine, arena, int(arenas["first"][arena]))
            except Exception as error:
                raise round_error(store, who(), error) from error
            if not isinstance(stock, Real):
                problem = f"returned {shorten(stock)}, where the new stock was needed"
                raise round_error(store, who(), problem)
            arenas["new_stock"][arena] = stock

    def ask_governors(self) -> Steps[None]:
        store, seen = self.store, self.store.as_it_stands()
        # Each is (agent, who it is, its name in events, the arena it is confined to, its rank).
        governors: list[tuple[Any, str, str, int, int]] = []
        homes, arrivals = store.players.rows["arena"], store.player_details.rows["arrival"]
        for row in sorted(store.governance, key=lambda row: (homes[row], arrivals[row])):
            agent, home, owner = store.governance[row], int(homes[row]), store.roster.name(row)
            who = f"the governance agent of {owner!r} in arena {store.name_of('arena', home)!r}"
            governors.append((agent, who, f"{title_of(agent)} of {owner}", home, -1))
        for rank, (agent, _) in enumerate(store.meta_agents):
            if not is_compiled(agent):
                title = title_of(agent)
                governors.append((agent, f"the meta-agent {title}", title, -1, rank))
        self.issued = []
        snapshots = {home: Snapshot(seen, home) for _, _, _, home, _ in governors}
        answers: list[Any] = []
        for agent, who, _, home, _ in governors:
            try:
                answer = agent.govern(snapshots[home])
                answers.append(_collected(answer) if isinstance(answer, AsyncIterable) else answer)
            except Exception as error:
                abandon(answers)
                raise round_error(store, who, error) from error
        yield from await_together(store, answers, lambda place: governors[place][1])
        for (agent, who, cause, home, rank), answer in zip(governors, answers, strict=True):
            changes = self.listed(answer, who)
            if isinstance(agent, BuiltIn) and rank >= 0:
                # Its inherited `govern` gives the agent itself, to ask for the compiled rule.
                own = [change for change in changes if change is not agent]
                address = agent._address() if len(own) < len(changes) else 0
                self.machine.tables["governors"]["address"][rank], changes = address, own
            self.issued += [self.order(c, who, cause, home)._replace(rank=rank) for c in changes]

    def listed(self, answer: Any, who: str) -> list[Any]:
        if not isinstance(answer, Iterable) or isinstance(answer, str):
            return [] if answer is None else [answer]
        try:
            return checks.in_order(answer)
        except Exception as error:
            raise round_error(self.store, who, error) from error

    def order(self, change: Any, who: str, cause: str, within: int = -1) -> Order:
        try:
            order = translate_issued(self.store, change, within)
        except WorldkitError as error:
            raise round_error(self.store, who, f"asked for what cannot be done. {error}") from error
        return order._replace(cause=self.store.words.add(cause))

    def add_orders(self, orders: list[Order]) -> None:
        """Merge Python's orders with the kernel's, by the rank of who issued them."""
        if not orders:
            return
        machine, plan = self.machine, self.plan
        issued = machine.tables["orders"][: machine.job["orders"]].tolist()
        merged = sorted([*issued, *orders], key=lambda order: order[-1])
        if len(merged) > len(machine.tables["orders"]):
            machine.scratch(orders=len(merged), moves=len(merged) + len(machine.tables["seats"]))
        machine.tables["orders"][: len(merged)] = as_table(merged)
        machine.job["orders"] = len(merged)
        plan.make_room(self.store, len(orders))
        self.store.scenario = None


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
        undo = False
    finally:
        try:
            # This goes first, because it takes the tables back only to when the systems began.
            if world._extension:
                world._extension.end(undo)
            if undo:
                machine.run(step.RESTORE, 0)
                store.roll_back(checkpoint)
            if plan.stale:
                store.plan = None
            if len(machine.tables.get("agent_moves", ())):
                machine.attach(agent_moves=_NO_MOVES)
        finally:
            store.busy = False

"""A round with Python in it: the kernel's own stages, called a few at a time."""

from collections.abc import AsyncIterable, Iterable
from numbers import Real
from reprlib import repr as shorten
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import WorldkitError
from ..governance import BuiltIn
from ..kernel import round as stage
from ..kernel.tables import ORDER
from . import history, messages
from .deciding import Steps, abandon, ask_players, await_together
from .failures import engine_title, explain, round_error, run_engine
from .orders import Order, as_table, translate_issued
from .oversight import Snapshot
from .plan import Plan
from .store import Store

if TYPE_CHECKING:
    from .extension.systems import Extension
    from .world import World

_NO_REQUESTS = np.zeros(0, ORDER)


def title_of(agent: object) -> str:
    name = getattr(agent, "name", None)
    return name if isinstance(name, str) else type(agent).__name__


async def _collected(changes: AsyncIterable[Any]) -> list[Any]:
    return [change async for change in changes]


class _Round:
    def __init__(self, store: Store, plan: Plan) -> None:
        self.store, self.plan, self.machine = store, plan, plan.machine

    def run(self, stages: int) -> None:
        status = self.machine.run(stages)
        if status == stage.NEEDS_ROOM:
            self.plan.make_room(self.store)
            status = self.machine.run(stages)
        if status == stage.FAILED:
            raise explain(self.store, self.machine, stages & stage.TURN == stage.TURN)

    def play(self, extension: "Extension | None") -> Steps[None]:
        """Stages pile up in `due` until Python has something to do."""
        store, plan, due = self.store, self.plan, stage.DECIDE
        if plan.python_players:
            self.run(due)
            logged = store.clock["events"][0]
            yield from ask_players(store, self.machine)
            if store.clock["events"][0] != logged:
                plan.make_room(store)
            due = 0
        due |= stage.PLAY
        if plan.python_engines:
            self.run(due)
            self.run_engines()
            due = 0
        due |= stage.SETTLE
        if plan.python_governors:
            self.run(due)
            orders = yield from self.ask_governors()
            self.run(stage.ISSUE)
            self.add_orders(orders)
            due = stage.APPLY | stage.ROUTES
        else:
            due |= stage.ISSUE | stage.APPLY | stage.ROUTES
        if extension and extension.active:
            self.run(due)
            store.scenario = None
            wealth = store.players.rows["wealth"].copy()
            spawned = yield from extension.tick()
            # A recount rounds differently, and a system that pays nobody should change nothing.
            if not np.array_equal(wealth, store.players.rows["wealth"], equal_nan=True):
                store.count_wealth()
            self.add_orders([self.order(each, f"the system {by}", by) for each, by in spawned])
            due = stage.APPLY
        self.run(due | stage.TALLY | stage.WRITE | stage.END)

    def run_engines(self) -> None:
        store, arenas = self.store, self.store.arenas.rows
        for arena in self.plan.python_engines:
            if not arenas["running"][arena]:
                continue
            try:
                stock = run_engine(store, self.machine, arena, int(arenas["first"][arena]))
            except Exception as error:
                raise round_error(store, engine_title(store, arena), error) from error
            if not isinstance(stock, Real):
                problem = f"returned {shorten(stock)}, where the new stock was needed"
                raise round_error(store, engine_title(store, arena), problem)
            arenas["new_stock"][arena] = stock

    def ask_governors(self) -> Steps[list[Order]]:
        store, seen = self.store, self.store.as_it_stands()
        # Each is (agent, who it is, its name in events, the arena it is confined to, its rank).
        governors: list[tuple[Any, str, str, int, int]] = []
        homes, arrivals = store.players.rows["arena"], store.dossiers.rows["arrival"]
        for row in sorted(store.governance, key=lambda row: (homes[row], arrivals[row])):
            agent, home, owner = store.governance[row], int(homes[row]), store.roster.name(row)
            who = f"the governance agent of {owner!r} in arena {store.names['arena'].texts[home]!r}"
            governors.append((agent, who, f"{title_of(agent)} of {owner}", home, -1))
        for rank, (agent, _) in enumerate(store.meta_agents):
            if not isinstance(agent, BuiltIn):
                governors.append(
                    (agent, f"the meta-agent {title_of(agent)}", title_of(agent), -1, rank)
                )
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
        return [
            self.order(change, who, cause, home)._replace(rank=rank)
            for (_, who, cause, home, rank), answer in zip(governors, answers, strict=True)
            for change in self.listed(answer, who)
        ]

    def listed(self, answer: Any, who: str) -> list[Any]:
        if not isinstance(answer, Iterable) or isinstance(answer, str):
            return [] if answer is None else [answer]
        try:
            return list(answer)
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


def play_round(world: "World", plan: Plan) -> Steps[None]:
    """Play one round. Whatever goes wrong, the world is left between two rounds."""
    store, machine, extension = world._store, plan.machine, world._extension
    sent, scenario, signatures = len(store.transcript), store.scenario, store.signatories()
    machine.run(stage.SAVE, 0)
    undo = True
    try:
        store.busy = True
        if extension:
            extension.begin()
        yield from _Round(store, plan).play(extension)
        if store.tracks:
            history.record_tracks(world)
        undo = False
    finally:
        try:
            # This goes first, because it takes the tables back only to when the systems began.
            if world._extension:
                world._extension.end(undo)
            if undo:
                machine.run(stage.RESTORE, 0)
                messages.unsend(store, sent)
                store.scenario = scenario
                store.adopt_signatories(signatures)
            if store.signatories() != signatures:
                store.plan = None
            if len(machine.tables.get("requests", ())):
                machine.attach(requests=_NO_REQUESTS)
        finally:
            store.busy = False

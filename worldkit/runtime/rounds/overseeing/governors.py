"""`govern(snapshot)`: a rule in Python that runs at the end of the round.

The kernel cannot call it as it does other rules, because it may be `async`. Its orders go into the
same queue, and take their place there by its rank.
"""

from collections import Counter
from collections.abc import AsyncIterable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from worldkit._support import checks
from worldkit.errors import WorldkitError
from worldkit.kernel.columns import Array
from worldkit.kernel.directory import SHARED_MORATORIUM
from worldkit.kernel.staged import governing
from worldkit.kernel.steps.queue import given_orders, postpone
from worldkit.mechanisms.meta_agents import BuiltIn, is_compiled
from worldkit.runtime.rounds.deciding import Steps, abandon, await_together
from worldkit.runtime.rounds.failures import round_error
from worldkit.runtime.rounds.findings import why_stopped
from worldkit.runtime.rounds.orders import Order, as_table, translate_issued
from worldkit.runtime.rounds.plan import Plan
from worldkit.runtime.rounds.viewing.governor_view import Snapshot
from worldkit.runtime.store.containers import raw
from worldkit.runtime.store.store import Store


@dataclass
class _Governor:
    agent: Any
    who: str  # In errors.
    cause: str  # In events.
    rank: int
    arena: int = -1  # The one that it is confined to, if any.
    bit: int = SHARED_MORATORIUM


@dataclass(eq=False)
class RuleOrders:
    """What the rule of a built-in meta-agent has ordered, for its subclass to pass on."""

    rows: Array


def _title(agent: object) -> str:
    name = getattr(agent, "name", None)
    return name if isinstance(name, str) else type(agent).__name__


def _governors(store: Store) -> Iterator[_Governor]:
    """Players' own agents go after the world's rules, and before the meta-agents."""
    homes = store.players.rows["arena"]
    arrivals = store.player_details.rows["arrival"]
    for row in sorted(store.governance, key=lambda row: (homes[row], arrivals[row])):
        agent = store.governance[row]
        home = int(homes[row])
        owner = store.roster.name(row)
        who = f"the governance agent of {owner!r} in arena {store.name_of('arena', home)!r}"
        yield _Governor(agent, who, f"{_title(agent)} of {owner}", len(store.rules) - 1, home)
    for rank, (agent, bit) in enumerate(store.meta_agents, len(store.rules)):
        if not is_compiled(agent):
            yield _Governor(agent, f"the meta-agent {_title(agent)}", _title(agent), rank, bit=bit)


def _run_rule(store: Store, plan: Plan, row: int) -> RuleOrders:
    """Call a built-in's rule, and take its orders back out of the queue."""
    machine = plan.machine
    counts = machine.job[["given", "postponed"]]
    before = counts.item()
    if governing.entry_point().run(machine.address, row, 0, 0):
        raise why_stopped(store, machine)
    orders = given_orders(machine.job)[before[0] :].copy()
    counts[...] = before
    return RuleOrders(orders)


async def _collected(changes: AsyncIterable[Any]) -> list[Any]:
    return [change async for change in changes]


def _listed(store: Store, answer: Any, who: str) -> list[Any]:
    if not isinstance(answer, Iterable) or isinstance(answer, str):
        return [] if answer is None else [answer]
    try:
        return checks.in_order(answer)
    except Exception as error:
        raise round_error(store, who, error) from error


def orders_for(
    store: Store, change: Any, who: str, cause: str, arena: int = -1, bit: int = SHARED_MORATORIUM
) -> list[Order]:
    """The orders for a perturbation that is asked for in a round, or else the round's error."""
    try:
        orders = translate_issued(store, change, arena, bit)
    except WorldkitError as error:
        raise round_error(store, who, f"asked for what cannot be done. {error}") from error
    return [order._replace(cause=store.words.add(cause)) for order in orders]


def add_orders(store: Store, plan: Plan, *tables: Array) -> None:
    plan.machine.link_institutions()
    for orders in tables:
        postpone(plan.machine.job, orders)
    plan.make_room(store, int(plan.machine.job["postponed"]))
    store.scenario = None


def _orders_in(store: Store, governor: _Governor, answer: Any) -> Iterator[Array]:
    changes = _listed(store, answer, governor.who)
    inherited = [change.rows for change in changes if isinstance(change, RuleOrders)]
    # However often it is passed on, a rule applies once in a round.
    yield from inherited[:1]
    own: list[Order] = []
    for change in changes:
        if not isinstance(change, RuleOrders):
            own += orders_for(
                store, change, governor.who, governor.cause, governor.arena, governor.bit
            )
    if own:
        yield as_table([order._replace(rank=governor.rank) for order in own])


def ask(store: Store, plan: Plan) -> Steps[None]:
    """Ask them all at once. The compiled rules at the end of the round have just run."""
    job = plan.machine.job
    first = int(job["first_order"] if job["governing"] else job["given"])
    seen = store.as_it_stands()
    governors = list(_governors(store))
    answers: list[Any] = []
    snapshots: list[Snapshot] = []
    known: dict[tuple[str, int], Any] = {}
    namesakes = Counter[str]()
    for governor in governors:
        agent = governor.agent
        whose = governor.cause, namesakes[governor.cause]
        namesakes[governor.cause] += 1
        snapshot = Snapshot(seen, governor.arena, whose, known)
        if isinstance(agent, BuiltIn) and governor.arena < 0:
            vars(snapshot)["_built_in"] = agent, partial(_run_rule, store, plan, governor.rank)
        snapshots.append(snapshot)
        try:
            answer = agent.govern(snapshot)
            answers.append(_collected(answer) if isinstance(answer, AsyncIterable) else answer)
        except Exception as error:
            abandon(answers)
            raise round_error(store, governor.who, error) from error
    yield from await_together(store, answers, lambda place: governors[place].who)
    tables: list[Array] = []
    for governor, answer in zip(governors, answers, strict=True):
        tables += _orders_in(store, governor, answer)
    if any(map(len, tables)):
        add_orders(store, plan, *tables)
        orders = given_orders(job)[first:]
        raw(orders)[:] = raw(orders)[np.argsort(orders["rank"], kind="stable")]
    for snapshot in snapshots:
        # A snapshot may be kept, or copied, when the round is over.
        vars(snapshot).pop("_built_in", None)
        if reason := snapshot._fallback:
            store.log("note", cause=f"fallback: {reason}")
            store.fallback = store.fallback or reason.rstrip(".")
            plan.make_room(store)

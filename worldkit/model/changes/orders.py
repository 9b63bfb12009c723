"""Turn perturbations into the kernel's orders, and apply them between rounds."""

import math
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from reprlib import repr as shorten
from typing import Any, NamedTuple

import numpy as np

from worldkit.definitions import perturbations as p
from worldkit.errors import (
    InvalidTypeError,
    MigrationError,
    UnknownNameError,
    WorldkitError,
    unknown,
)
from worldkit.kernel import events
from worldkit.kernel.columns import Array
from worldkit.kernel.directory import ORDER
from worldkit.kernel.machine import Machine
from worldkit.kernel.round import APPLY
from worldkit.model.handles.handle import plain_name, resolve
from worldkit.model.state.containers import raw
from worldkit.model.state.store import ROWS, Store


class Order(NamedTuple):
    """A row of the kernel's orders table."""

    value: float = math.nan
    round: int = 0
    kind: int = 0
    subject: int = -1
    target: int = -1
    word: int = -1
    cause: int = -1
    rank: int = 0


def as_table(orders: Sequence[Order]) -> Array:
    return np.array(orders, ORDER)


def _set_parameter(store: Store, arena: int, change: p.SetParameter) -> Order:
    engine = store.engine(arena)
    names = list(engine.parameters)
    if change.name not in names:
        raise unknown("parameter", change.name, names, f"in the engine {engine.name}")
    slot = names.index(change.name)
    if isinstance(engine.values[slot], tuple):
        raise InvalidTypeError(
            f"{change.name!r} is a series, which SetParameter cannot change. Use "
            "arena.update(engine=...)."
        )
    engine.definition.parameters[slot]._accept(f"The engine {engine.name!r}", change.value)
    kind = events.SET_CAPACITY if change.name == "capacity" else events.SET_PARAMETER
    return Order(change.value, 0, kind, arena, slot, store.words.add(change.name))


def translate(store: Store, change: object) -> Order:
    """The order for a perturbation. Whatever it names has to be in the world."""
    match change:
        case p.SetStock(arena, value):
            return Order(value, 0, events.SET_STOCK, resolve(store, "arena", arena))
        case p.ScaleStock(arena, factor):
            return Order(factor, 0, events.SCALE_STOCK, resolve(store, "arena", arena))
        case p.SetParameter(arena):
            return _set_parameter(store, resolve(store, "arena", arena), change)
        case p.SetLimit(arena, limit):
            value = math.inf if limit is None else limit
            return Order(value, 0, events.SET_LIMIT, resolve(store, "arena", arena))
        case p.SetLinkRate(link, rate):
            return Order(rate, 0, events.SET_LINK_RATE, resolve(store, "link", link))
        case p.Transfer(player, amount):
            return Order(amount, 0, events.TRANSFER, resolve(store, "player", player))
        case p.Migrate(player, to) | p.Exclude(player, to):
            kind = events.EXCLUDE if isinstance(change, p.Exclude) else events.MIGRATE
            rows = resolve(store, "player", player), resolve(store, "arena", to)
            return Order(math.nan, 0, kind, *rows)
        case p.CloseArena(arena):
            row = resolve(store, "arena", arena)
            return Order(kind=events.CLOSE, subject=row, word=events.GOVERNANCE)
    raise InvalidTypeError(
        f"{shorten(change)} is not a perturbation. Pass one such as wk.ScaleStock('upper', 0.5)."
    )


def refused(store: Store, change: Any, reason: int) -> Order:
    """An order that does nothing but log why `change` was not made."""
    player = -1
    if hasattr(change, "player"):
        player = store.find("player", plain_name(store, "player", change.player))
    named = [getattr(change, field) for field in ("to", "arena", "link") if hasattr(change, field)]
    return Order(
        subject=-reason, target=player, word=store.words.add(str(named[0])) if named else -1
    )


def translate_scheduled(store: Store, change: p.Perturbation) -> Order:
    """It was valid when it was scheduled, but what it names may have left since."""
    try:
        return translate(store, change)
    except WorldkitError:
        return refused(store, change, events.GONE)


def translate_issued(store: Store, change: Any, within: int = -1) -> Order:
    """The order for what an agent or system asks in a round, confined to an arena unless -1.

    A destination that is not here, or anything that has left, is a refusal. Any other unknown
    name is a mistake in the agent, and raises.
    """
    try:
        order = translate(store, change)
    except UnknownNameError:
        kind = next(each for each in ("player", "link", "arena") if hasattr(change, each))
        row = store.find(kind, plain_name(store, kind, getattr(change, kind)))
        if row < 0 or (isinstance(change, p.SetParameter) and store.is_alive(kind, row)):
            raise
        return refused(store, change, events.GONE)
    if within >= 0:
        arena = (
            store.players.rows["arena"][order.subject]
            if hasattr(change, "player")
            else order.subject
        )
        if arena != within or isinstance(change, p.SetLinkRate):
            return refused(store, change, events.OUT_OF_REACH)
    return order


def by_name(store: Store, change: Any) -> Any:
    """The same perturbation with names in place of UUIDs and entities, so that it can be saved."""
    kinds = {field: kind for field, kind in p.NAMED.items() if hasattr(change, field)}
    rows = {f: store.find(k, plain_name(store, k, getattr(change, f))) for f, k in kinds.items()}
    names = {f: store.names_of(kinds[f], np.array([row]))[0] for f, row in rows.items() if row >= 0}
    return replace(change, **names) if names else change


def flatten(given: Sequence[Any]) -> list[Any]:
    """`perturb(a, b)` and `perturb([a, b])` mean the same."""
    # A set has no order, and so would not give the same run twice.
    lone = str, bytes, set, frozenset
    return [
        change
        for each in given
        for change in (
            each if isinstance(each, Iterable) and not isinstance(each, lone) else [each]
        )
    ]


def apply_now(store: Store, changes: Sequence[Any]) -> None:
    """Apply perturbations between rounds: all of them, or if one is refused, none."""
    store.check_editable()
    orders = [translate(store, change)._replace(cause=events.MANUAL) for change in changes]
    if not orders:
        return
    store.make_room("events", len(orders))
    store.make_room("bans", len(orders))
    moves = any(order.kind in (events.MIGRATE, events.EXCLUDE) for order in orders)
    # Only moves are refused, and one that is refused has changed nothing by itself.
    tables = [getattr(store, name) for name in ROWS] if moves and len(orders) > 1 else []
    saved = [(table, copy(table)) for table in tables]
    clock = store.clock.copy()
    machine = Machine(**store.kernel_tables(), orders=as_table(orders))
    machine.scratch(moves=len(orders), moved=len(store.players) * moves)
    machine.job["orders"], machine.job["round"] = len(orders), store.round
    scenario = store.scenario
    store.edited(replan=moves, reseat=moves)
    machine.run(APPLY)
    if machine.job["refusal"]:
        store.clock[:], store.scenario = clock, scenario
        for table, before in saved:
            raw(table.rows)[:] = raw(before.rows)
        order = orders[int(machine.job["failed_seat"])]
        raise MigrationError(
            f"{store.roster.name(order.subject)!r} cannot move to "
            f"{store.names['arena'].texts[order.target]!r}: "
            f"{events.REASONS[int(machine.job['refusal'])]}. Nothing was changed."
        )

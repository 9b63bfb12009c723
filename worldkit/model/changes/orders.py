"""Turn perturbations into the kernel's orders, and apply them between rounds."""

import math
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from worldkit import errors
from worldkit.checks import shorten
from worldkit.definitions import perturbations as p
from worldkit.definitions.settings import encode
from worldkit.kernel import events
from worldkit.kernel.columns import Array
from worldkit.kernel.directory import ORDER
from worldkit.kernel.machine import Machine
from worldkit.kernel.round import APPLY
from worldkit.model.handles.handle import resolve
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
        raise errors.unknown("parameter", change.name, names, f"in the engine {engine.name}")
    slot = names.index(change.name)
    if isinstance(engine.values[slot], tuple | str):
        raise errors.InvalidTypeError(
            f"{change.name!r} is a series or a word, which SetParameter cannot change. Use "
            "arena.update(engine=...)."
        )
    engine.definition.parameters[slot]._accept(f"The engine {engine.name!r}", change.value)
    kind = events.SET_CAPACITY if change.name == "capacity" else events.SET_PARAMETER
    return Order(change.value, 0, kind, arena, slot, store.words.add(change.name))


def translate(store: Store, change: object) -> Order:
    """The order for a perturbation. Whatever it names has to be in the world."""
    if not isinstance(change, p.Perturbation) or change._order < 0:
        raise errors.InvalidTypeError(
            f"{shorten(change)} is not a perturbation. Pass one such as "
            "wk.ScaleStock('upper', 0.5)."
        )
    rows = [resolve(store, p.NAMED[field], getattr(change, field)) for field in change._named()]
    if isinstance(change, p.SetParameter):
        return _set_parameter(store, rows[0], change)
    values = (encode("", name, s, getattr(change, name)) for name, s in change._settings.items())
    order = Order(next(values, math.nan), 0, change._order, *rows)
    return order._replace(word=events.GOVERNANCE) if order.kind == events.CLOSE else order


def _find(store: Store, change: Any, field: str) -> int:
    return store.find(p.NAMED[field], getattr(change, field))


def refused(store: Store, change: Any, reason: int) -> Order:
    """An order that does nothing but log why `change` was not made."""
    fields = change._named()
    player = _find(store, change, "player") if "player" in fields else -1
    word = -1 if fields == ["player"] else store.words.add(str(getattr(change, fields[-1])))
    return Order(subject=-reason, target=player, word=word)


def translate_scheduled(store: Store, change: p.Perturbation) -> Order:
    """It was valid when it was scheduled, but what it names may have left since."""
    try:
        return translate(store, change)
    except errors.WorldkitError:
        return refused(store, change, events.GONE)


def translate_issued(store: Store, change: Any, within: int = -1) -> Order:
    """The order for what an agent or system asks in a round, confined to an arena unless -1.

    A destination that is not here, or anything that has left, is a refusal. Any other unknown
    name is a mistake in the agent, and raises.
    """
    try:
        order = translate(store, change)
    except errors.UnknownNameError:
        kind = change._named()[0]
        row = _find(store, change, kind)
        if row < 0 or (isinstance(change, p.SetParameter) and store.is_alive(kind, row)):
            raise
        return refused(store, change, events.GONE)
    on_player = "player" in change._named()
    arena = store.players.rows["arena"][order.subject] if on_player else order.subject
    if within >= 0 and (arena != within or isinstance(change, p.SetLinkRate)):
        return refused(store, change, events.OUT_OF_REACH)
    return order


def by_name(store: Store, change: Any) -> Any:
    """The same perturbation with names in place of UUIDs and entities, so that it can be saved."""
    rows = {f: _find(store, change, f) for f in p.NAMED if hasattr(change, f)}
    names = {f: store.name_of(p.NAMED[f], row) for f, row in rows.items() if row >= 0}
    return replace(change, **names) if names else change


def flatten(given: Sequence[Any]) -> list[Any]:
    """`perturb(a, b)` and `perturb([a, b])` mean the same."""
    # A set has no order, and so would not give the same run twice.
    lone = str, bytes, set, frozenset
    listed = (x if isinstance(x, Iterable) and not isinstance(x, lone) else [x] for x in given)
    return [change for each in listed for change in each]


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
        raise errors.MigrationError(
            f"{store.name_of('player', order.subject)!r} cannot move to "
            f"{store.name_of('arena', order.target)!r}: "
            f"{events.REASONS[int(machine.job['refusal'])]}. Nothing was changed."
        )

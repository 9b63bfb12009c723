"""Seat players, and let them adopt each other's strategies. All of one giver's happen together.

This is a part of its own, which is compiled when a world first has a function that does either.
"""

from typing import Any

import numpy as np

from worldkit.kernel.calls import compile_part
from worldkit.kernel.columns import Array, Tables
from worldkit.kernel.compiler.jit import compiled
from worldkit.kernel.compiler.pointers import copy_bytes, open_tables
from worldkit.kernel.directory import MATCHING_BY_RULE, SEATING_BY_STAGES
from worldkit.kernel.round import FAILED, PAUSED
from worldkit.kernel.staged.imitation import mutate, take_up
from worldkit.kernel.steps.moves import arrive, depart, reseat, seated
from worldkit.kernel.steps.queue import ADOPT, DONE, SEAT, queued
from worldkit.kernel.steps.turn import BY_OTHERS, BY_RULE, OVERFULL, fail


@compiled
def _keep_last(t: Tables, orders: Array, kind: int) -> int:
    """Drop all but each player's last order of a kind, and count those that are left."""
    kept = 0
    for place in range(len(orders) - 1, -1, -1):
        order = orders[place]
        if order.kind != kind:
            continue
        if t.moved[order.subject]:
            order.kind = DONE
        else:
            t.moved[order.subject] = 1
            kept += 1
    return kept


@compiled
def _get_up(t: Tables) -> None:
    """All whom `_keep_last` has marked leave. Seat by seat, each arena's row is fetched once."""
    for row in seated(t):
        if t.moved[row]:
            depart(t, row)


@compiled
def _move_all(t: Tables, orders: Array) -> None:
    for order in orders:
        if order.kind != SEAT:
            continue
        row = order.subject
        target = t.arenas[order.target]
        target.wealth += t.players[row].wealth
        target.players += 1
        if t.standing[row].offences > target.most_offences:
            target.most_offences = t.standing[row].offences
        t.player_details[row].pact = target.tightest
        arrive(t, row, order.target)
        order.kind = DONE


@compiled
def _seat_as_chosen(t: Tables, orders: Array) -> None:
    """By the orders of every arena's stage for that."""
    for turn in t.turns:
        if turn.seating_act >= 0 and turn.played:
            _keep_last(t, orders[turn.first_order : turn.last_order], SEAT)
    _get_up(t)
    for turn in t.turns:
        if turn.seating_act >= 0 and turn.played:
            _move_all(t, orders[turn.first_order : turn.last_order])


@compiled
def _sit_down(t: Tables) -> bool:
    """Bring the seats up to date. False if an arena is left with too many players."""
    if not t.job.moves:
        return True
    reseat(t)
    # It was no migration, so they may still take a route in this round.
    t.job.arrivals = t.clock.arrivals
    for seat in range(len(seated(t)) if len(t.routes) else 0):
        t.keys[seat] = t.players[t.seats[seat]].key
    fits = True
    for arena in t.arenas:
        fits &= arena.players <= arena.max_players
    return fits


@compiled
def _inherit(t: Tables, orders: Array) -> None:
    for state in t.heritable:
        spare = np.int64(t.spare_state.ctypes.data)
        for order in orders:
            if order.kind == ADOPT and order.target >= 0:
                copy_bytes(spare, state.table + order.target * state.size, state.size)
                spare += state.size
        spare = np.int64(t.spare_state.ctypes.data)
        for order in orders:
            if order.kind == ADOPT and order.target >= 0:
                copy_bytes(state.table + order.subject * state.size, spare, state.size)
                spare += state.size


@compiled
def _adopt_all(t: Tables, orders: Array) -> None:
    """An order's target is the model. With none, its word is the row of `strategies` to take."""
    if not _keep_last(t, orders, ADOPT):
        return
    for order in orders:
        if order.kind == ADOPT and order.target >= 0:
            order.word = t.players[order.target].strategy
    _inherit(t, orders)
    for order in orders:
        if order.kind != ADOPT:
            continue
        row = order.subject
        t.moved[row] = 0
        take_up(t, row, order.word)
        mutation = t.arenas[t.players[row].arena].mutation
        if mutation and order.target >= 0:
            mutate(t, row, mutation)
        order.kind = DONE


def _enter(address: int, task: int, first: int, other: int) -> int:
    """The orders run from `first`. `other` is the row of their rule, or where an engine's end."""
    t = open_tables(address)
    orders = queued(t)
    if task == SEATING_BY_STAGES:
        _seat_as_chosen(t, orders)
        return PAUSED if _sit_down(t) or fail(t, OVERFULL, 0, BY_OTHERS) else FAILED
    if task != MATCHING_BY_RULE:
        _adopt_all(t, orders[first:other])
        return PAUSED
    _adopt_all(t, orders[first:])
    if _keep_last(t, orders[first:], SEAT):
        _get_up(t)
        _move_all(t, orders[first:])
    return PAUSED if _sit_down(t) or fail(t, OVERFULL, other, BY_RULE) else FAILED


def entry_point() -> Any:
    return compile_part(_enter, "matching")

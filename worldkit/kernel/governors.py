"""The built-in meta-agents and the schedule. They only issue orders, so all see one state."""

import math

from .events import EXCLUDE, PAUSE, QUIET_TRANSFER, REDISTRIBUTED, REOPEN, TRANSFER, log
from .jit import compiled
from .pointers import prefetch
from .tables import Row, Tables

EXCLUDE_VIOLATORS, MORATORIUM, ENFORCE_TREATIES, REDISTRIBUTE = range(4)


@compiled
def _issue(t: Tables, governor: Row, kind: int, subject: int, target: int, value: float) -> None:
    order = t.orders[t.job.orders]
    order.kind, order.subject, order.target, order.value = kind, subject, target, value
    order.word, order.cause, order.rank = -1, governor.cause, governor.rank
    t.job.orders += 1


@compiled
def _hold(t: Tables, governor: Row, arena_row: int, wanted: bool) -> None:
    # Each governor has a bit of its own, so that one cannot lift another's moratorium.
    arena = t.arenas[arena_row]
    if arena.running and wanted != bool(arena.moratoria >> governor.bit & 1):
        _issue(t, governor, PAUSE if wanted else REOPEN, arena_row, governor.bit, math.nan)


@compiled
def _exclude_violators(t: Tables, governor: Row) -> None:
    after = governor.first
    for arena_row in range(len(t.arenas)):
        arena = t.arenas[arena_row]
        # Nobody in an arena has more offences than its `worst`, so most need no search.
        if arena.worst < after or arena_row == governor.target:
            continue
        worst, seats = 0, t.seats[arena.first : arena.last]
        for row in seats:
            prefetch(t.standing, row)
        for row in seats:
            offences = t.standing[row].offences
            worst = offences if offences > worst else worst
            if offences >= after:
                _issue(t, governor, EXCLUDE, row, governor.target, math.nan)
        arena.worst = worst


@compiled
def _moratorium(t: Tables, governor: Row) -> None:
    for row in range(len(t.arenas)):
        arena = t.arenas[row]
        share = governor.second if arena.moratoria >> governor.bit & 1 else governor.first
        _hold(t, governor, row, arena.stock < share * arena.capacity)


@compiled
def _enforce_treaties(t: Tables, governor: Row) -> None:
    rounds, fine = governor.first, governor.second
    paused, fined = 1, 2
    for arena in t.arenas:
        arena.cursor = 0
    for treaty in t.treaties:
        recent = t.job.round - treaty.last_breach < rounds
        for party in t.parties[treaty.first : treaty.last]:
            t.arenas[party].cursor |= paused * recent + fined * treaty.breached
    for arena_row in range(len(t.arenas)):
        arena = t.arenas[arena_row]
        _hold(t, governor, arena_row, bool(arena.cursor & paused))
        if fine and arena.running and arena.cursor & fined:
            for row in t.seats[arena.first : arena.last]:
                _issue(t, governor, TRANSFER, row, -1, -fine)


@compiled
def _redistribute(t: Tables, governor: Row) -> None:
    total = moved = 0.0
    for row in t.seats:
        total += t.players[row].wealth
    for row in t.seats:
        amount = governor.first * (total / len(t.seats) - t.players[row].wealth)
        moved += abs(amount) / 2
        _issue(t, governor, QUIET_TRANSFER, row, -1, amount)
    if moved:
        log(t, REDISTRIBUTED, -1, -1, -1, moved, governor.cause, 0)


@compiled
def issue_orders(t: Tables) -> None:
    for governor in t.governors:
        if governor.kind == EXCLUDE_VIOLATORS:
            _exclude_violators(t, governor)
        elif governor.kind == MORATORIUM:
            _moratorium(t, governor)
        elif governor.kind == ENFORCE_TREATIES:
            _enforce_treaties(t, governor)
        else:
            _redistribute(t, governor)
    clock = t.clock
    while clock.scheduled < len(t.schedule) and t.schedule[clock.scheduled].round <= t.job.round:
        t.orders[t.job.orders] = t.schedule[clock.scheduled]
        t.job.orders += 1
        clock.scheduled += 1

"""The compiled meta-agents and the schedule. They only issue orders, so all see one state."""

import math

from worldkit.kernel.columns import Row, Tables
from worldkit.kernel.events import PAUSE, REOPEN
from worldkit.kernel.jit import compiled
from worldkit.kernel.pointers import call
from worldkit.kernel.steps.orders import count_turnover


@compiled
def issue(t: Tables, governor: Row, kind: int, subject: int, target: int, value: float) -> None:
    """Give an order about `subject`, which is the row of a player or an arena."""
    order = t.orders[t.job.orders]
    order.kind, order.subject, order.target, order.value = kind, subject, target, value
    order.word, order.cause, order.rank = -1, governor.cause, governor.rank
    t.job.orders += 1


@compiled
def set_moratorium(t: Tables, governor: Row, arena_row: int, wanted: bool) -> None:
    # Each governor has a bit of its own, so that one cannot lift another's moratorium.
    arena = t.arenas[arena_row]
    if arena.running and wanted != bool(arena.moratoria >> governor.bit & 1):
        issue(t, governor, PAUSE if wanted else REOPEN, arena_row, governor.bit, math.nan)


@compiled
def issue_orders(t: Tables) -> None:
    for governor in t.governors:
        if governor.address:
            call(governor.address, t, governor.rank, 0, 0)
    clock = t.clock
    while clock.scheduled < len(t.schedule) and t.schedule[clock.scheduled].round <= t.job.round:
        t.orders[t.job.orders] = t.schedule[clock.scheduled]
        count_turnover(t, t.orders[t.job.orders].kind)
        t.job.orders += 1
        clock.scheduled += 1

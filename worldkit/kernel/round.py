"""The order of a round. One entry point plays many whole rounds, or chosen stages of one."""

import threading
from collections.abc import Callable
from functools import cache
from typing import cast

import numba
import numpy as np
from numba.core import event

from .governors import issue_orders
from .imitation import imitate
from .jit import STAGE, announce_compiling, cacheable, compiled, variant
from .links import move_stock
from .luck import mix
from .moves import reseat
from .orders import apply_orders
from .pacts import enforce_pacts, find_tightest_pacts
from .pointers import copy_bytes, open_tables
from .record import end_round, tally, write_row
from .routes import follow_routes
from .tables import Tables
from .treaties import measure_treaties
from .turn import decide, end_turn, play, rest, settle

SAVE, RESTORE, DECIDE, PLAY, SETTLE, ISSUE, APPLY, ROUTES, TALLY, WRITE, END = (
    1 << bit for bit in range(11)
)
TURN = DECIDE | PLAY | SETTLE
ROUND = TURN | ISSUE | APPLY | ROUTES | TALLY | WRITE | END
PAUSED, FINISHED, NEEDS_ROOM, FAILED = range(4)


@compiled
def _copy_state(t: Tables, save: int) -> None:
    for each in t.backups:
        copy_bytes(each.copy if save else each.table, each.table if save else each.copy, each.size)


@compiled
def _next_run(t: Tables) -> bool:
    """In a batch, note how this seed's run ended, and start the next from the saved state."""
    job = t.job
    if job.run >= len(t.runs):
        return False
    t.runs[job.run].last_round = t.clock.round
    if len(t.final_wealth):
        for row in range(len(t.players)):
            t.final_wealth[job.run * len(t.players) + row] = t.players[row].wealth
    job.run += 1
    if job.run == len(t.runs):
        return False
    _copy_state(t, 0)
    t.clock.seed = t.runs[job.run].seed
    return True


def _advance(address: int, stages: int, budget: int) -> int:
    # The stages are called from here directly: each level of nesting is optimised over again.
    t = open_tables(address)
    clock, job = t.clock, t.job
    if stages & (SAVE | RESTORE):
        _copy_state(t, stages & SAVE)
    for _ in range(budget):
        if stages & DECIDE:
            while clock.closed or clock.round >= job.until:
                if not _next_run(t):
                    return FINISHED
            events, bans = clock.events + job.event_room, clock.bans + job.ban_room
            if events > len(t.events) or bans > len(t.bans):
                return NEEDS_ROOM
            job.round, job.arrivals = clock.round + 1, clock.arrivals
            job.luck = mix(mix(clock.seed) ^ mix(np.uint64(job.round)) >> np.uint64(1))
            job.orders = job.moves = job.briefs = job.sights = 0
        for row in range(len(t.arenas) if stages & TURN else 0):
            arena = t.arenas[row]
            if not arena.running:
                if arena.alive and stages & SETTLE:
                    rest(t, arena)
                continue
            # A whole turn needs its scratch only briefly, so all share the start, still in cache.
            start = 0 if stages & TURN == TURN else arena.first
            if stages & DECIDE:
                if arena.signed:
                    find_tightest_pacts(t, row)
                if not decide(t, row, start):
                    return FAILED
            if stages & PLAY and not play(t, row, start):
                return FAILED
            if stages & SETTLE:
                if not settle(t, row, start):
                    return FAILED
                enforce_pacts(t, arena, start)
                if arena.imitation:
                    imitate(t, arena)
                end_turn(t, arena)
        if stages & SETTLE:
            move_stock(t)
            measure_treaties(t)
        # A small world's round is short enough for a call that does nothing to count.
        if stages & ISSUE and len(t.governors) + len(t.schedule):
            issue_orders(t)
        if stages & APPLY and job.orders:
            apply_orders(t)
        if stages & ROUTES and len(t.routes) + len(t.requests):
            follow_routes(t)
        if job.moves and len(t.marks):
            reseat(t)
        if stages & TALLY:
            tally(t)
        if stages & WRITE:
            write_row(t)
        if stages & END:
            end_round(t)
    return PAUSED


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        announce_compiling()

    def on_end(self, _: object) -> None:
        pass


_loading = threading.Lock()


@cache
def _load() -> Callable[[int, int, int], int]:
    function = variant(_advance, "rounds")
    compile_now = numba.njit("i8(i8, i8, i8)", cache=cacheable(function), nogil=True, **STAGE)
    with event.install_listener("numba:compile", _Announcer()):
        return cast(Callable[[int, int, int], int], compile_now(function))


def entry_point() -> Callable[[int, int, int], int]:
    """The compiled `advance(directory, stages, budget)`, which plays up to `budget` rounds."""
    with _loading:
        return _load()

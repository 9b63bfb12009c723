"""Walk each arena through its stages. An arena that needs Python waits, and goes on later."""

import threading
from functools import cache
from typing import Any

from numba import types
from numba.core import event
from numba.core.ccallback import CFunc

from worldkit.kernel.cache import cache_for, variant
from worldkit.kernel.columns import Tables
from worldkit.kernel.jit import compiled
from worldkit.kernel.pointers import open_tables, rows_at
from worldkit.kernel.round import DECIDE, FAILED, NEEDS_ROOM, PAUSED, SETTLE, TURN, Announcer
from worldkit.kernel.staged import stage
from worldkit.kernel.staged.imitation import imitate
from worldkit.kernel.staged.ties import list_ties
from worldkit.kernel.steps.turn import end_turn, rest

# What an arena does next.
OPENING, ASKING, SETTLING, DONE = range(4)


@compiled
def _open_turn(t: Tables, arena_row: int, whole: bool) -> None:
    arena, turn = t.arenas[arena_row], t.turns[arena_row]
    # A turn that nothing interrupts needs its scratch only briefly, so all arenas share the start.
    turn.start = 0 if whole else arena.first
    seats, sums = t.seats[arena.first : arena.last], t.sums[turn.start :]
    turn.act, turn.repeated, turn.phase = turn.first_act, 0, OPENING
    turn.harvest = turn.payoff = turn.growth = 0.0
    for tables in t.stage_tables:
        rows_at(t.stage_arenas, tables.arenas)[arena_row].action = 0.0
        rows = rows_at(t.stage_players, tables.players)
        for row in seats:
            rows[row].action = 0.0
    for place in range(len(seats) if turn.last_act - turn.first_act > 1 else 0):
        sums[place].harvest = sums[place].payoff = 0.0


@compiled
def _add_up_turn(t: Tables, arena_row: int) -> None:
    arena, turn = t.arenas[arena_row], t.turns[arena_row]
    if turn.last_act - turn.first_act == 1:
        return
    seats, sums = t.seats[arena.first : arena.last], t.sums[turn.start :]
    for place in range(len(seats) if t.acts[turn.last_act - 1].stage >= 0 else 0):
        player = t.players[seats[place]]
        player.harvest, player.payoff = sums[place].harvest, sums[place].payoff
    arena.harvest += turn.harvest
    arena.payoff += turn.payoff
    arena.growth += turn.growth


@compiled
def _find_act(t: Tables, arena_row: int) -> bool:
    """Move on to what is played next, if anything is."""
    turn, played = t.turns[arena_row], t.arenas[arena_row].turn
    while turn.act < turn.last_act:
        row = t.acts[turn.act].stage
        times = 1
        if row >= 0:
            every = t.stages[row].every
            times = 0 if every > 1 and played % every else t.stages[row].repeat
        if turn.repeated < times:
            return True
        turn.act, turn.repeated = turn.act + 1, 0
    return False


@compiled
def _go_on(t: Tables, arena_row: int) -> bool:
    """Play until the stages are over or Python has to act. False if a user's code has failed."""
    job, turn, n = t.job, t.turns[arena_row], t.arenas[arena_row].players
    while True:
        if turn.phase == OPENING:
            if not _find_act(t, arena_row):
                turn.phase = DONE
                _add_up_turn(t, arena_row)
                return True
            stage.open_stage(t, arena_row)
            turn.phase = ASKING
        while turn.placed < n:
            first, briefs = turn.placed, job.briefs
            if first:
                turn.asked += stage.capped_action(t, arena_row, first - 1)
            turn.placed = first + 1 if turn.in_order else n
            if not stage.ask(t, arena_row, first, turn.placed):
                return False
            if job.briefs > briefs:
                return True
        if turn.phase == ASKING:
            if not stage.play(t, arena_row):
                return False
            turn.phase = SETTLING
            if job.watched or not t.functions[turn.function].address:
                return True
        if not stage.settle(t, arena_row):
            return False
        turn.phase, turn.repeated = OPENING, turn.repeated + 1


def _enter(address: int, steps: int, arena_row: int, place: int) -> int:
    """Take some steps of the round. With none, brief the player at a place."""
    t = open_tables(address)
    job = t.job
    if not steps:
        slot = t.strategies[t.plays[t.turns[arena_row].start + place]].function
        job.briefs = job.arena_views = 0
        stage.brief_places(t, arena_row, place, place + 1, slot)
    if steps & DECIDE:
        opening = not job.waiting
        if opening and not list_ties(t):
            return NEEDS_ROOM
        job.waiting = job.briefs = job.arena_views = 0
        for row in range(len(t.arenas)):
            arena, turn = t.arenas[row], t.turns[row]
            if opening and arena.alive:
                _open_turn(t, row, steps == TURN)
            if not arena.running:
                turn.phase = DONE
            if turn.phase != DONE and not _go_on(t, row):
                return FAILED
            job.waiting |= turn.phase != DONE
    for row in range(len(t.arenas) if steps & SETTLE else 0):
        arena = t.arenas[row]
        if arena.running:
            if arena.imitation:
                imitate(t, row)
            end_turn(t, arena)
        elif arena.alive:
            rest(t, arena)
    return PAUSED


_loading = threading.Lock()


@cache
def _load() -> Any:
    function = variant(_enter, "stages")
    signature = (types.int64,) * 4, types.int64
    entry: Any = CFunc(function, signature, locals={}, options={"error_model": "numpy"})
    entry._cache = cache_for(function)
    with event.install_listener("numba:compile", Announcer()):
        entry.compile()
    return entry


def entry_point() -> Any:
    """Its `address` is for the round, and its `ctypes` for Python."""
    with _loading:
        return _load()

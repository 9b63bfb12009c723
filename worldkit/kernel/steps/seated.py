"""The turns of a world without stages, played for a stretch of arenas at a time.

Each function is called once for a whole stretch, so small arenas share the cost of the call and the
processor can work on several at once. A stretch is short enough for its rows to stay in cache. Its
actions, harvests and payoffs lie by seat, counted from the job's `first_seat`.
"""

import numpy as np

from worldkit.kernel.columns import Tables
from worldkit.kernel.compiler.jit import compiled, inlined
from worldkit.kernel.compiler.pointers import call, memory_of, rows_from
from worldkit.kernel.steps.cohorts import cohorts_of, list_cohorts
from worldkit.kernel.steps.turn import (
    BAD_ACTION,
    BAD_MEMORY,
    ENGINE_RAISED,
    STRATEGY_RAISED,
    are_usable,
    cap,
    clear_outcomes,
    fail,
    has_nan,
)
from worldkit.kernel.views import brief_players

_MOST_ARENAS = 32
_ENOUGH_SEATS = 192


@inlined
def end_of_stretch(t: Tables, first: int) -> int:
    """The row after the last of the stretch that begins with this arena."""
    enough = t.arenas[first].first + _ENOUGH_SEATS
    most = min(first + _MOST_ARENAS, len(t.arenas))
    last = first + 1
    while last < most and t.arenas[np.uint64(last)].first < enough:
        last += 1
    return last


@inlined
def _fail_at_seat(t: Tables, failure: int, seat: int) -> bool:
    arena_row = t.players[t.seats[seat]].arena
    return fail(t, failure, arena_row, seat - t.arenas[arena_row].first)


@compiled
def _check_memories(t: Tables, first: int, last: int, slot: int) -> bool:
    for seat in range(t.arenas[first].first, t.arenas[last - 1].last):
        row = t.seats[seat]
        player = t.players[row]
        if t.strategies[player.strategy].function != slot or not t.arenas[player.arena].running:
            continue
        if has_nan(memory_of(t.player_details[row])):
            return _fail_at_seat(t, BAD_MEMORY, seat)
    return True


@compiled
def _brief_for_python(t: Tables, arena_row: int) -> None:
    for slot, function in enumerate(t.functions):
        if function.played and not function.address:
            for cohort in cohorts_of(t, arena_row):
                if cohort.function == slot:
                    brief_players(t, arena_row, slot)
                    break


@inlined
def decide(t: Tables, first: int, last: int) -> bool:
    """Ask every player for an action, and write out the views of those that Python decides for."""
    list_cohorts(t, first, last)
    needs_python = False
    for slot, function in enumerate(t.functions):
        if not function.played:
            continue
        if not function.address:
            needs_python = True
            continue
        failed = call(function.address, t, first, last, slot)
        if failed >= 0:
            return _fail_at_seat(t, STRATEGY_RAISED, failed)
        if function.remembers and not _check_memories(t, first, last, slot):
            return False
    for row in range(first, last if needs_python else first):
        if t.arenas[row].running:
            _brief_for_python(t, row)
    return True


@inlined
def play(t: Tables, first: int, last: int) -> bool:
    """Cap the actions and run the compiled engines, which leave their answers in `new_stock`."""
    start = t.arenas[first].first - t.job.first_seat
    n = t.arenas[last - 1].last - t.arenas[first].first
    clear_outcomes(t, start, n)
    # This may be a false alarm, since a closed arena's seats hold whatever was there before.
    is_suspect = not are_usable(rows_from(t.actions, start, n))
    for row in range(first, last):
        arena = t.arenas[np.uint64(row)]
        actions = rows_from(t.actions, arena.first - t.job.first_seat, arena.players)
        if is_suspect and arena.running and not are_usable(actions):
            return fail(t, BAD_ACTION, row, 0)
        cap(arena, actions)
    while first < last:
        slot = t.arenas[np.uint64(first)].function
        end = first + 1
        while end < last and t.arenas[np.uint64(end)].function == slot:
            end += 1
        if t.functions[slot].address:
            failed = call(t.functions[slot].address, t, first, end, 0)
            if failed >= 0:
                return fail(t, ENGINE_RAISED, failed, 0)
        first = end
    return True

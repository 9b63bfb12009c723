"""Give a strategy or engine an address by which a stage can call it, with all that it asks for."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numba import types

from worldkit.kernel import pointers
from worldkit.kernel.calls import compile_inner, stock_after, with_address
from worldkit.kernel.jit import checked
from worldkit.kernel.pointers import open_tables, read_only
from worldkit.kernel.random import DECIDING, PLAYING, Rng, mix
from worldkit.kernel.staged.needs import supply
from worldkit.kernel.staged.stage import aimed
from worldkit.kernel.staged.state import Shape
from worldkit.kernel.staged.ties import tie_starts
from worldkit.kernel.staged.views import in_stage, view_in_stage, view_stage

# What follows a function's leading arguments. A parameter is "number", "arena" or its words.
Argument: TypeAlias = str | tuple[str, ...] | type | Shape

# `variant` gives each copy of a caller its own pair.
function: Any = None
read_parameters: Any = None


def _decide_in_stage(address: int, arena_row: int, place: int, last: int) -> int:
    t = open_tables(address)
    turn, first, rng = t.turns[arena_row], t.arenas[arena_row].first, Rng(t.rng)
    shared, stream = view_stage(t, arena_row), mix(t.job.stream ^ DECIDING ^ turn.salt)
    seats, plays, actions = t.seats[first:], t.plays[turn.start :], t.actions[turn.start :]
    slot, starts = t.strategies[plays[place]].function, tie_starts(t, arena_row)
    tables, targeted = t.state_tables[t.functions[slot].state_tables :], turn.targeted
    rows, stage, passed_over = in_stage(t, turn), turn.stage, last
    while place < last:
        strategy = plays[place]
        if strategy < 0 or t.strategies[strategy].function != slot:
            passed_over = min(passed_over, place)
            place += 1
            continue
        values = read_parameters(t.parameters, t.strategies[strategy].parameters)
        while place < last and plays[np.uint64(place)] == strategy:
            # An unsigned index spares the test for a negative one.
            at = np.uint64(place)
            me, seen = view_in_stage(t, place, seats[at], rows, stage, shared)
            key = stream ^ t.players[seats[at]].key
            try:
                if targeted:
                    for tie in range(starts[place], starts[place + 1]):
                        other = t.tie_targets[tie]
                        rng.state[0] = key ^ mix(t.players[seats[other]].key)
                        action = function(t, arena_row, place, other, tables, values, me, seen, rng)
                        t.tie_actions[tie] = action
                else:
                    rng.state[0] = key
                    actions[at] = function(t, arena_row, place, 0, tables, values, me, seen, rng)
            except Exception:
                return place
            place += 1
    t.job.passed_over = passed_over
    return -1


def _play_in_stage(address: int, arena_row: int, start: int, n: int) -> int:
    t = open_tables(address)
    arena, turn, rng, end = t.arenas[arena_row], t.turns[arena_row], Rng(t.rng), start + n
    rng.state[0] = mix(t.job.stream ^ PLAYING ^ turn.salt) ^ arena.key
    actions = read_only(aimed(t, arena_row, 0, n) if turn.targeted else t.actions[start:end])
    seen, harvests, payoffs = view_stage(t, arena_row), t.harvests[start:end], t.payoffs[start:end]
    tables = t.state_tables[t.functions[turn.function].state_tables :]
    values = read_parameters(t.parameters, turn.parameters)
    try:
        stock = function(t, arena_row, 0, 0, tables, values, seen, actions, harvests, payoffs, rng)
        arena.new_stock = stock_after(stock, arena, harvests)
    except Exception:
        return 0
    return -1


def compile_staged_caller(
    source: Callable[..., Any],
    role: str,
    kinds: tuple[str, ...],
    arguments: Sequence[Argument],
    compiler: type | None = None,
) -> Any:
    """As `compile_caller`. `kinds` are those of the parameters among the `arguments`."""
    scope: dict[str, Any] = {}
    own, written, values, states = [], [], 0, 0
    for place, each in enumerate(arguments):
        if isinstance(each, str | tuple):
            value, kind = f"values[{values}]", pointers.PARAMETER_TYPES[kinds[values]]
            if isinstance(each, tuple):
                scope[f"words{place}"] = each
                value, kind = f"words{place}[{value}]", types.unicode_type
            written.append(f"t.named_arenas[{value}]" if each == "arena" else value)
            values += 1
        else:
            kind, scope[f"give{place}"] = supply(role, each)
            table = f"tables[{states}]" if isinstance(each, Shape) else "0"
            written.append(f"give{place}(t, arena_row, place, other, {table})")
            states += isinstance(each, Shape)
        own.append(kind)
    scope["inner"] = compile_inner(source, role, own, compiler)
    leading = "me, seen, rng" if role == "strategy" else "seen, actions, harvests, payoffs, rng"
    # numba cannot put together a call's arguments from parts, so the call is written out.
    text = f"lambda t, arena_row, place, other, tables, values, {leading}: inner({leading}, "
    adapted = checked(eval(f"{text}{', '.join(written)})", scope), boundscheck=False)
    template = _decide_in_stage if role == "strategy" else _play_in_stage
    return with_address(template, adapted, source.__qualname__, kinds, not compiler)

"""One arena's turn: decide, play and settle. A stage returns False when user code has failed."""

import math

import numpy as np

from .events import CLOSE, COLLAPSED, MAX_TURNS, log
from .jit import compiled
from .pointers import call
from .tables import Row, Tables
from .views import brief_players

STRATEGY_RAISED, BAD_ACTION, ENGINE_RAISED, BAD_OUTCOME = range(1, 5)


@compiled
def _fail(t: Tables, failure: int, arena_row: int, place: int) -> bool:
    t.job.failure, t.job.failed_arena, t.job.failed_seat = failure, arena_row, place
    return False


@compiled
def decide(t: Tables, arena_row: int, start: int) -> bool:
    """Ask every player for an action, and put them in `actions` from `start` on."""
    arena = t.arenas[arena_row]
    seats = t.seats[arena.first : arena.last]
    for function in t.functions:
        function.head = -1
    # One queue for each function, so that each is called once however the players are mixed.
    for back in range(len(seats)):
        place = np.uint64(len(seats) - 1 - back)
        function = t.functions[t.strategies[t.players[seats[place]].strategy].function]
        t.queue[place], function.head = function.head, place
    for function in t.functions:
        if function.head < 0:
            continue
        if not function.address:
            brief_players(t, arena, function.head)
            continue
        failed = call(function.address, t, arena_row, start, function.head)
        if failed >= 0:
            return _fail(t, STRATEGY_RAISED, arena_row, failed)
    return True


@compiled
def play(t: Tables, arena_row: int, start: int) -> bool:
    """Cap the actions and run a compiled engine, which leaves its new stock in `new_stock`."""
    arena = t.arenas[arena_row]
    limit = 0.0 if arena.moratoria else arena.limit
    seats, total = t.seats[arena.first : arena.last], 0.0
    actions, harvests, payoffs = t.actions[start:], t.harvests[start:], t.payoffs[start:]
    for place in range(len(seats)):
        action = actions[place]
        if not 0.0 <= action < math.inf:
            return _fail(t, BAD_ACTION, arena_row, place)
        action = limit if action > limit else action
        # Kept now, because an engine may write over the actions.
        actions[place] = t.players[seats[place]].action = action
        harvests[place] = payoffs[place] = 0.0
        total += action
    arena.asked = total
    address = t.functions[arena.function].address
    if address and call(address, t, arena_row, start, len(seats)) >= 0:
        return _fail(t, ENGINE_RAISED, arena_row, 0)
    return True


@compiled
def settle(t: Tables, arena_row: int, start: int) -> bool:
    """Pay the players and enter the turn in the arena's books."""
    arena = t.arenas[arena_row]
    seats, harvests, payoffs = t.seats[arena.first : arena.last], t.harvests, t.payoffs
    n, asked, harvest, payoff = len(seats), arena.asked, 0.0, 0.0
    others = float(n - 1) if n > 1 else math.inf
    for place in range(n):
        player, at = t.players[seats[place]], np.uint64(start + place)
        taken, paid = harvests[at], payoffs[at]
        if not taken >= 0.0:
            return _fail(t, BAD_OUTCOME, arena_row, place)
        player.harvest, player.payoff = taken, paid
        player.wealth += paid
        player.others_mean = (asked - player.action) / others
        harvest += taken
        payoff += paid
    if not abs(harvest) + abs(payoff) + abs(arena.new_stock) < math.inf:
        return _fail(t, BAD_OUTCOME, arena_row, 0)
    stock = within_capacity(arena, arena.new_stock)
    arena.growth = stock - (arena.stock - harvest)
    arena.stock, arena.harvest, arena.payoff = stock, harvest, payoff
    arena.mean_action = asked / n if n else 0.0
    return True


@compiled
def within_capacity(arena: Row, stock: float) -> float:
    return 0.0 if stock < 0.0 else arena.capacity if stock > arena.capacity else stock


@compiled
def end_turn(t: Tables, arena: Row) -> None:
    """Count the turn, and close the arena if it has collapsed or played its last."""
    arena.mean_payoff = arena.payoff / arena.players if arena.players else 0.0
    arena.turn += 1
    if arena.stock < arena.collapse_below:
        arena.collapsed = 1
        close(t, arena, COLLAPSED, -1)
    elif arena.turn >= arena.max_turns:
        close(t, arena, MAX_TURNS, -1)


@compiled
def close(t: Tables, arena: Row, reason: int, by: int) -> None:
    arena.running, arena.reason = 0, reason
    log(t, CLOSE, arena.word, -1, -1, arena.stock, by if by >= 0 else reason, 0)


@compiled
def rest(t: Tables, arena: Row) -> None:
    """A closed arena's turn, in which nothing is asked, taken or paid."""
    arena.growth = arena.harvest = arena.payoff = arena.fines = 0.0
    arena.mean_action = arena.mean_payoff = 0.0
    arena.bound = arena.violations = arena.caught = 0
    for row in t.seats[arena.first : arena.last]:
        player = t.players[row]
        player.action = player.harvest = player.payoff = player.others_mean = 0.0

"""Migration by choice. Everybody wishes from the same state, and then the wishes are granted."""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from . import events
from .events import log
from .jit import compiled, inlined
from .lanes import BLOCK, drawn
from .luck import STEP, mix, threshold
from .moves import is_banned, move
from .pointers import prefetch
from .tables import BETTER_PAID, RICHER, URGES_AT_ONCE, Row, Tables

_LOOK_AHEAD = 512


@compiled
def _why_barred(t: Tables, route: Row, row: int) -> int:
    target = t.arenas[route.target]
    if t.dossiers[row].arrival >= t.job.arrivals:
        return events.MOVED
    if not target.running:
        return events.IS_CLOSED
    if is_banned(t, row, route.target):
        return events.BANNED
    if t.standing[row].reputation < route.min_reputation:
        return events.DISREPUTABLE
    return events.POOR if route.cost and t.players[row].wealth < route.cost else 0


@compiled
def _wish(t: Tables, route_row: int, row: int) -> None:
    """Add a wish, or let it take the place of the player's earlier one if its lot is lower."""
    key = mix(t.job.luck ^ t.routes[route_row].key) ^ t.players[row].key
    lot, earlier = mix(key + STEP), t.marks[row]
    if earlier and t.wishes[earlier - 1].lot < lot:
        return
    if not earlier:
        t.job.wishes += 1
        t.marks[row] = t.job.wishes
    wish = t.wishes[t.marks[row] - 1]
    wish.player, wish.route, wish.lot = row, route_row, lot


@compiled
def _hear_requests(t: Tables) -> None:
    """Python agents who ask to move skip the draw and the condition, and nothing else."""
    for request in t.requests:
        row, refusal = request.subject, events.NO_ROUTE
        if request.target >= 0:
            refusal = _why_barred(t, t.routes[request.target], row)
        if refusal:
            here = t.arenas[t.players[row].arena].word
            log(t, events.REFUSED, here, row, request.word, math.nan, request.cause, refusal)
        else:
            _wish(t, request.target, row)


@inlined
def _fetch(t: Tables, row: int) -> None:
    prefetch(t.standing, row)
    prefetch(t.dossiers, row)
    prefetch(t.players, row)
    prefetch(t.marks, row)


@compiled
def _consider(t: Tables, route_row: int) -> None:
    """List who considers a route. They are weighed later, once their rows have been fetched."""
    route = t.routes[route_row]
    source, target = t.arenas[route.source], t.arenas[route.target]
    richer = target.stock * source.players > source.stock * (target.players + 1)
    if not target.running or (route.when == RICHER and not richer):
        return
    luck, odds = mix(t.job.luck ^ route.key), threshold(route.probability)
    # The seats are still those of the turn, so they include any whom governance has moved.
    keys, seats = t.keys[source.first : source.last], t.seats[source.first :]
    for first in range(0, len(keys), BLOCK):
        # Routes mostly come in the order of their arenas, so the seats beyond these are next.
        for seat in range(0, BLOCK, 8):
            prefetch(keys, first + seat + _LOOK_AHEAD)
            prefetch(seats, first + seat + _LOOK_AHEAD)
        restless = drawn(keys, first, len(keys), luck, odds)
        while restless:
            row = seats[first + np.int64(trailing_zeros(restless))]
            restless &= restless - np.uint64(1)
            _fetch(t, row)
            urge = t.urges[t.job.urges]
            urge.player, urge.route = row, route_row
            t.job.urges += 1


@compiled
def _weigh_urges(t: Tables, asked: int) -> None:
    for urge in t.urges[: t.job.urges]:
        row, route_row = urge.player, urge.route
        route = t.routes[route_row]
        target = t.arenas[route.target]
        tempted = route.when != BETTER_PAID or target.mean_payoff > t.players[row].payoff
        if tempted and not 0 < t.marks[row] <= asked and not _why_barred(t, route, row):
            _wish(t, route_row, row)
    t.job.urges = 0


@compiled
def _sort_by_lot(t: Tables, n: int) -> None:
    """Shell-sort the first `n` wishes in `queue`, which needs no memory."""
    queue, gap = t.queue, n
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for place in range(gap, n):
            wish, at = queue[place], place
            while at >= gap and t.wishes[queue[at - gap]].lot > t.wishes[wish].lot:
                queue[at] = queue[at - gap]
                at -= gap
            queue[at] = wish


@compiled
def _admit(t: Tables, target_row: int, asked: int) -> None:
    target, n = t.arenas[target_row], 0
    while target.cursor >= 0:
        # Wishes are in the order of their routes too, so this one is soon to be granted.
        _fetch(t, t.wishes[min(target.cursor + 16, t.job.wishes - 1)].player)
        t.queue[n], target.cursor = target.cursor, t.wishes[target.cursor].next
        n += 1
    _sort_by_lot(t, n)
    for place in range(n):
        wish = t.wishes[t.queue[place]]
        route, player = t.routes[wish.route], t.players[wish.player]
        here, there = t.arenas[route.source].word, target.word
        if place < target.vacancies:
            player.wealth -= route.cost
            t.arenas[route.source].wealth -= route.cost
            log(t, events.MIGRATE, here, wish.player, there, player.wealth, route.word, 0)
            move(t, wish.player, target_row)
        elif t.queue[place] < asked:
            log(t, events.REFUSED, here, wish.player, there, math.nan, route.word, events.IS_FULL)


@compiled
def follow_routes(t: Tables) -> None:
    job = t.job
    job.wishes = 0
    _hear_requests(t)
    asked = job.wishes
    for route_row in range(len(t.routes)):
        if t.routes[route_row].alive and t.routes[route_row].probability:
            _consider(t, route_row)
            if job.urges > URGES_AT_ONCE:
                _weigh_urges(t, asked)
    _weigh_urges(t, asked)
    if not job.wishes:
        return
    for arena in t.arenas:
        # Seats given up by this round's wishes are not offered until the next.
        arena.cursor, arena.vacancies = -1, min(arena.max_players - arena.players, job.wishes)
    for place in range(job.wishes):
        wish = t.wishes[place]
        target = t.arenas[t.routes[wish.route].target]
        wish.next, target.cursor, t.marks[wish.player] = target.cursor, place, 0
        # A new lot, since those who won among several routes hold low ones.
        wish.lot = mix(np.uint64(wish.lot))
    for target_row in range(len(t.arenas)):
        if t.arenas[target_row].cursor >= 0:
            _admit(t, target_row, asked)

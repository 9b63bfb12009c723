"""Migration by choice. All ask to move from the same state, and then requests are granted."""

import math

import numpy as np

from worldkit.kernel import events
from worldkit.kernel.columns import Row, Tables
from worldkit.kernel.compiler.jit import compiled, inlined
from worldkit.kernel.compiler.pointers import prefetch, rows_from, trailing_zeros
from worldkit.kernel.directory import CANDIDATES_AT_ONCE
from worldkit.kernel.events import log
from worldkit.kernel.masks import BLOCK, drawn
from worldkit.kernel.random import STEP, mix, threshold
from worldkit.kernel.steps.moves import is_banned, move
from worldkit.kernel.steps.turn import CHOICE_RAISED, try_calling
from worldkit.kernel.tables import BETTER_CATCH, BETTER_PAID, RICHER

_LOOK_AHEAD = 512
# The kind of an agent's request that leaves nothing to chance, and the mark of one who then stays.
STAYS = -1


@compiled
def _why_barred(t: Tables, route: Row, row: int) -> int:
    target = t.arenas[route.target]
    if t.player_details[row].arrival >= t.job.arrivals:
        return events.MOVED
    if not target.running:
        return events.IS_CLOSED
    if is_banned(t, row, route.target):
        return events.BANNED
    if t.standing[row].reputation < route.min_reputation:
        return events.DISREPUTABLE
    return events.POOR if route.cost and t.players[row].wealth < route.cost else 0


@compiled
def _request_move(t: Tables, route_row: int, row: int, score: float) -> None:
    """Add a request. It replaces the player's earlier one by a higher score or a lower lot."""
    key = mix(t.job.stream ^ t.routes[route_row].key) ^ t.players[row].key
    lot, earlier = mix(key + STEP), t.marks[row]
    if earlier:
        rival = t.move_requests[earlier - 1]
        if rival.score > score or (rival.score == score and rival.lot < lot):
            return
    else:
        t.job.move_requests += 1
        t.marks[row] = t.job.move_requests
    request = t.move_requests[t.marks[row] - 1]
    request.player, request.route, request.lot, request.score = row, route_row, lot, score


@inlined
def _request_for_agents(t: Tables) -> None:
    """Python agents who ask to move skip the draw and the condition, and nothing else."""
    for request in t.agent_moves:
        row, refusal = request.subject, events.NO_ROUTE
        if t.players[row].arena < 0:  # They have been retired since they asked.
            continue
        if request.word < 0:  # They have named no arena.
            t.marks[row] = STAYS
            continue
        if request.target >= 0:
            route = t.routes[request.target]
            refusal = _why_barred(t, route, row)
            if not refusal and route.source != t.players[row].arena:  # They have been seated since.
                refusal = events.NO_ROUTE
        if refusal:
            here = t.arenas[t.players[row].arena].word
            log(t, events.REFUSED, here, row, request.word, math.nan, request.cause, refusal)
            if request.kind == STAYS:
                t.marks[row] = STAYS
        else:
            _request_move(t, request.target, row, 1.0)


@inlined
def _unmark_agents(t: Tables) -> None:
    for request in t.agent_moves:
        t.marks[request.subject] = 0


@inlined
def _fetch(t: Tables, row: int) -> None:
    prefetch(t.standing, row)
    prefetch(t.player_details, row)
    prefetch(t.players, row)
    prefetch(t.marks, row)


@inlined
def _offers_more(when: int, source: Row, target: Row) -> bool:
    """Whether a route's two ends meet its condition, as far as that is the same for everybody."""
    richer: bool = target.stock * source.players > source.stock * (target.players + 1)
    if when != BETTER_CATCH:
        return richer or when != RICHER
    limit_here = 0.0 if source.moratoria else source.limit
    limit_there = 0.0 if target.moratoria else target.limit
    # A catch is the lesser of the stock a head and the limit, so it is enough to beat either.
    # Nothing is divided, so that with no limits this is `richer` to the bit.
    beats_share: bool = richer and limit_there * source.players > source.stock
    beats_limit: bool = limit_there > limit_here and target.stock > limit_here * (
        target.players + 1
    )
    return beats_share or beats_limit


@inlined
def _consider(t: Tables, route_row: int) -> None:
    """List who considers a route. They are weighed later, once their rows have been fetched."""
    route = t.routes[route_row]
    source = t.arenas[route.source]
    stream, odds = mix(t.job.stream ^ route.key), threshold(route.probability)
    # The seats are still those of the turn, so they include any whom governance has moved.
    keys = rows_from(t.keys, source.first, source.last - source.first)
    seats = rows_from(t.seats, source.first, len(keys))
    for first in range(0, len(keys), BLOCK):
        # Routes mostly come in the order of their arenas, so the seats beyond these are next.
        for seat in range(0, min(len(keys) - first, BLOCK), 8):
            prefetch(keys, first + seat + _LOOK_AHEAD)
            prefetch(seats, first + seat + _LOOK_AHEAD)
        restless = drawn(keys, first, len(keys), stream, odds)
        while restless:
            place = first + np.int64(trailing_zeros(restless))
            restless &= restless - np.uint64(1)
            _fetch(t, seats[place])
            candidate = t.move_candidates[t.job.move_candidates]
            candidate.player, candidate.route, candidate.place = seats[place], route_row, place
            t.job.move_candidates += 1


@compiled
def _weigh_candidates(t: Tables, asked: int) -> bool:
    """False if a route choice has failed."""
    n, t.job.move_candidates = t.job.move_candidates, 0
    for candidate in t.move_candidates[:n]:
        row, route_row, score = candidate.player, candidate.route, 1.0
        route = t.routes[route_row]
        target = t.arenas[route.target]
        tempted = route.when != BETTER_PAID or target.mean_payoff > t.players[row].payoff
        has_chosen = t.marks[row] != 0 and t.marks[row] <= asked
        if not tempted or has_chosen or _why_barred(t, route, row):
            continue
        if route.function:
            if not try_calling(t, CHOICE_RAISED, route.function, route_row, row, candidate.place):
                for request in t.move_requests[: t.job.move_requests]:
                    t.marks[request.player] = 0
                _unmark_agents(t)
                return False
            score = t.job.score
        if score > 0.0:
            _request_move(t, route_row, row, score)
    return True


@compiled
def _sort_by_lot(t: Tables, n: int) -> None:
    """Shell-sort the first `n` requests in `queue`, which needs no memory."""
    queue, gap = t.queue, n
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for place in range(gap, n):
            request, at = queue[place], place
            while at >= gap and t.move_requests[queue[at - gap]].lot > t.move_requests[request].lot:
                queue[at] = queue[at - gap]
                at -= gap
            queue[at] = request


@compiled
def _admit(t: Tables, target_row: int, asked: int) -> None:
    target, n = t.arenas[target_row], 0
    while target.next_request >= 0:
        # Requests are in the order of their routes too, so this one is soon to be granted.
        _fetch(t, t.move_requests[min(target.next_request + 16, t.job.move_requests - 1)].player)
        t.queue[n] = target.next_request
        target.next_request = t.move_requests[target.next_request].next
        n += 1
    _sort_by_lot(t, n)
    for place in range(n):
        request = t.move_requests[t.queue[place]]
        row, route = request.player, t.routes[request.route]
        here, there = t.arenas[route.source].word, target.word
        if place < target.vacancies:
            t.players[row].wealth -= route.cost
            t.arenas[route.source].wealth -= route.cost
            log(t, events.MIGRATE, here, row, there, t.players[row].wealth, route.word, 0)
            move(t, row, target_row)
        elif t.queue[place] < asked:
            log(t, events.REFUSED, here, row, there, math.nan, route.word, events.IS_FULL)


@inlined
def follow_routes(t: Tables) -> bool:
    """False if a route choice has failed."""
    job = t.job
    job.move_requests = 0
    _request_for_agents(t)
    asked = job.move_requests
    for route_row in range(len(t.routes)):
        route = t.routes[route_row]
        if not route.alive or not route.probability:
            continue
        # Unsigned rows spare the test for a negative index.
        source = t.arenas[np.uint32(route.source)]
        target = t.arenas[np.uint32(route.target)]
        if target.running and _offers_more(route.when, source, target):
            _consider(t, route_row)
            if job.move_candidates > CANDIDATES_AT_ONCE and not _weigh_candidates(t, asked):
                return False
    if not _weigh_candidates(t, asked):
        return False
    _unmark_agents(t)
    if not job.move_requests:
        return True
    for arena in t.arenas:
        # Seats given up by this round's moves are not offered until the next.
        arena.vacancies = min(arena.max_players - arena.players, job.move_requests)
        arena.next_request = -1
    for place in range(job.move_requests):
        request = t.move_requests[place]
        target = t.arenas[t.routes[request.route].target]
        request.next, target.next_request, t.marks[request.player] = target.next_request, place, 0
        # A new lot, since those who won among several routes hold low ones.
        request.lot = mix(np.uint64(request.lot))
    for target_row in range(len(t.arenas)):
        if t.arenas[target_row].next_request >= 0:
            _admit(t, target_row, asked)
    return True

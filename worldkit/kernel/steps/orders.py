"""Apply perturbations, whoever issued them."""

from worldkit.kernel import events
from worldkit.kernel.columns import Row, Tables
from worldkit.kernel.events import log
from worldkit.kernel.jit import compiled
from worldkit.kernel.steps.moves import ban, move, why_not_admitted
from worldkit.kernel.steps.turn import close, within_capacity


@compiled
def _apply_to_arena(t: Tables, order: Row) -> None:
    arena, kind = t.arenas[order.subject], order.kind + 0
    stock = arena.stock
    if kind == events.CLOSE:
        if arena.running:
            close(t, arena, order.word, order.cause)
        return
    if kind == events.SET_STOCK:
        stock = order.value
    elif kind == events.SCALE_STOCK:
        stock *= order.value
    elif kind == events.SET_LIMIT:
        arena.limit = order.value
    elif kind == events.PAUSE or kind == events.REOPEN:
        arena.moratoria ^= 1 << order.target
    else:
        t.parameters[arena.parameters + order.target] = order.value
        if kind == events.SET_CAPACITY:
            arena.capacity = order.value
        kind = events.SET_PARAMETER
    stock = within_capacity(arena, stock)
    arena.perturbed += stock - arena.stock
    arena.stock = stock
    log(t, kind, arena.word, -1, order.word, order.value, order.cause, 0)


@compiled
def _apply_move(t: Tables, order: Row) -> int:
    row = order.subject
    source = t.players[row].arena
    refusal = why_not_admitted(t, source, order.target)
    if not refusal:
        value = t.players[row].wealth
        if order.kind == events.EXCLUDE:
            value = float(t.standing[row].offences)
            ban(t, row, source)
        to = t.arenas[order.target].word
        log(t, order.kind, t.arenas[source].word, row, to, value, order.cause, 0)
        move(t, row, order.target)
    return refusal


@compiled
def apply_orders(t: Tables) -> None:
    """Apply the orders in turn. A refusal is logged, and the first is left in the job.

    An order refused beforehand has minus the reason as its subject, and any player as its target.
    """
    for place in range(t.job.orders):
        order = t.orders[place]
        kind, refusal, arena, player, target = order.kind, 0, -1, -1, order.word + 0
        if order.subject < 0:
            refusal, player = -order.subject, order.target + 0
        elif kind == events.MIGRATE or kind == events.EXCLUDE:
            refusal, player = _apply_move(t, order), order.subject
            arena, target = t.arenas[t.players[player].arena].word, t.arenas[order.target].word
        elif kind == events.TRANSFER or kind == events.QUIET_TRANSFER:
            payee = t.players[order.subject]
            payee.wealth += order.value
            t.arenas[payee.arena].wealth += order.value
            if kind == events.TRANSFER:
                arena = t.arenas[payee.arena].word
                log(t, kind, arena, order.subject, -1, order.value, order.cause, 0)
        elif kind == events.SET_LINK_RATE:
            link = t.links[order.subject]
            link.rate = order.value
            log(t, kind, t.arenas[link.source].word, -1, link.word, link.rate, order.cause, 0)
        else:
            _apply_to_arena(t, order)
        if refusal:
            log(t, events.REFUSED, arena, player, target, order.value, order.cause, refusal)
            if not t.job.refusal:
                t.job.refusal, t.job.failed_seat = refusal, place
    t.job.orders = 0

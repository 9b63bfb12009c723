"""What strategies and engines see."""

import math
from typing import NamedTuple

from worldkit.kernel.columns import Floats, Row, Tables
from worldkit.kernel.jit import compiled, inlined
from worldkit.kernel.pointers import memory_of
from worldkit.kernel.random import DECIDING, mix
from worldkit.kernel.tables import MEMORY


class Me(NamedTuple):
    """A player as the turn opens. The `last_` values are 0 before their first turn."""

    wealth: float
    last_action: float
    last_harvest: float
    last_payoff: float
    others_last_mean: float
    reputation: float
    quota: float
    offences: int
    memory: Floats


class ArenaView(NamedTuple):
    """An arena as the turn opens. `turn` counts the turns already played.

    `monitoring` and `fine` belong to the tightest pact that binds the player who is looking,
    `fine` being what their next offence would cost. Both are 0 for an unbound player.
    """

    stock: float
    capacity: float
    n_players: int
    turn: int
    last_mean_action: float
    last_mean_payoff: float
    mean_reputation: float
    monitoring: float
    fine: float


class EngineView(NamedTuple):
    """An `ArenaView` with the code of the arena's scheduler, which `serve` reads."""

    stock: float
    capacity: float
    n_players: int
    turn: int
    last_mean_action: float
    last_mean_payoff: float
    mean_reputation: float
    monitoring: float
    fine: float
    scheduler: int


# Views are inlined into each strategy, so that the fields it never reads cost nothing.
@inlined
def mean_reputation(t: Tables, arena: Row) -> float:
    total = 0.0
    for seat in range(arena.first, arena.last):
        total += t.standing[t.seats[seat]].reputation
    return float(total / arena.players) if arena.players else 1.0


@inlined
def next_fine(pact: Row, offences: int) -> float:
    if pact.escalation == 1.0 or pact.fine == 0.0:
        return float(pact.fine)
    return float(pact.fine * math.pow(pact.escalation, float(offences)))


@inlined
def view_arena(t: Tables, arena: Row) -> EngineView:
    pact = arena.tightest
    return EngineView(
        arena.stock,
        arena.capacity,
        arena.players,
        arena.turn,
        arena.mean_action,
        arena.mean_payoff,
        mean_reputation(t, arena),
        t.pacts[pact].monitoring if pact >= 0 else 0.0,
        t.pacts[pact].fine if pact >= 0 else 0.0,
        arena.scheduler + 0,
    )


@inlined
def view_player(t: Tables, arena: Row, row: int, shared: EngineView) -> tuple[Me, ArenaView]:
    player, standing, details = t.players[row], t.standing[row], t.player_details[row]
    pact = details.pact if arena.signed else arena.tightest
    me = Me(
        player.wealth,
        player.action,
        player.harvest,
        player.payoff,
        player.others_mean,
        standing.reputation,
        t.pacts[pact].quota if pact >= 0 else math.inf,
        standing.offences + 0,
        memory_of(details),
    )
    return me, ArenaView(
        shared.stock,
        shared.capacity,
        shared.n_players,
        shared.turn,
        shared.last_mean_action,
        shared.last_mean_payoff,
        shared.mean_reputation,
        t.pacts[pact].monitoring if pact >= 0 else 0.0,
        next_fine(t.pacts[pact], standing.offences) if pact >= 0 else 0.0,
    )


@compiled
def brief_players(t: Tables, arena: Row, slot: int) -> None:
    """Write out the views of the players that Python decides for."""
    job, shared, stream = t.job, view_arena(t, arena), mix(t.job.stream ^ DECIDING)
    monitoring = fine = -1.0
    for place in range(arena.players):
        if t.slots[place] != slot:
            continue
        row = t.seats[arena.first + place]
        me, seen = view_player(t, arena, row, shared)
        if seen.monitoring != monitoring or seen.fine != fine:
            monitoring, fine = seen.monitoring, seen.fine
            out = t.arena_views[job.arena_views]
            out.stock, out.capacity, out.n_players, out.turn = seen[:4]
            out.action, out.payoff, out.reputation, out.monitoring, out.fine = seen[4:]
            job.arena_views += 1
        brief = t.briefs[job.briefs]
        brief.wealth, brief.last_action, brief.last_harvest, brief.last_payoff = me[:4]
        brief.others_last_mean, brief.reputation, brief.quota, brief.offences = me[4:8]
        for cell in range(MEMORY):
            memory_of(brief)[cell] = me.memory[cell]
        player = t.players[row]
        brief.row, brief.seat, brief.arena = row, arena.first + place, player.arena
        brief.strategy, brief.stream = player.strategy, stream ^ player.key
        brief.arena_view = job.arena_views - 1
        job.briefs += 1

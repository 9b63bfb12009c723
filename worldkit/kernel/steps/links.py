"""Links move stock between arenas, all from the same stocks."""

from worldkit.kernel.columns import Tables
from worldkit.kernel.jit import compiled
from worldkit.kernel.steps.turn import within_capacity


@compiled
def move_stock(t: Tables) -> None:
    arenas = t.arenas
    for arena in arenas:
        if arena.alive:
            arena.inflow = arena.outflow = arena.rates_out = arena.offered = 0.0
    for link in t.links:
        if link.alive:
            flows = arenas[link.source].running and arenas[link.target].running
            link.outflow = link.rate if flows else 0.0
            arenas[link.source].rates_out += link.outflow
    for link in t.links:
        if link.alive:
            source, target = arenas[link.source], arenas[link.target]
            rates = source.rates_out
            link.outflow *= source.stock / rates if rates > 1.0 else source.stock
            room = target.capacity - target.stock
            link.inflow = link.outflow if link.outflow < room else room
            source.outflow += link.outflow
            target.offered += link.inflow
    for link in t.links:
        if link.alive:
            target = arenas[link.target]
            room = target.capacity - target.stock + target.outflow
            if target.offered > room:
                link.inflow *= room / target.offered
            link.spillage = link.outflow - link.inflow
            target.inflow += link.inflow
    for arena in arenas:
        if arena.alive:
            arena.stock = within_capacity(arena, arena.stock - arena.outflow + arena.inflow)

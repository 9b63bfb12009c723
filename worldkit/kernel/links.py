"""Links move stock between arenas, all from the same stocks."""

from .jit import compiled
from .tables import Tables
from .turn import within_capacity


@compiled
def move_stock(t: Tables) -> None:
    arenas = t.arenas
    # `asked` gathers the rates out of an arena, and `new_stock` what is offered to it.
    for arena in arenas:
        if arena.alive:
            arena.inflow = arena.outflow = arena.asked = arena.new_stock = 0.0
    for link in t.links:
        if link.alive:
            flows = arenas[link.source].running and arenas[link.target].running
            link.outflow = link.rate if flows else 0.0
            arenas[link.source].asked += link.outflow
    for link in t.links:
        if link.alive:
            source, target = arenas[link.source], arenas[link.target]
            link.outflow *= source.stock / source.asked if source.asked > 1.0 else source.stock
            room = target.capacity - target.stock
            link.inflow = link.outflow if link.outflow < room else room
            source.outflow += link.outflow
            target.new_stock += link.inflow
    for link in t.links:
        if link.alive:
            target = arenas[link.target]
            room = target.capacity - target.stock + target.outflow
            if target.new_stock > room:
                link.inflow *= room / target.new_stock
            link.spillage = link.outflow - link.inflow
            target.inflow += link.inflow
    for arena in arenas:
        if arena.alive:
            arena.stock = within_capacity(arena, arena.stock - arena.outflow + arena.inflow)

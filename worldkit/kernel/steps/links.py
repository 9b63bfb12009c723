"""Links move stock or state between arenas, all from the same values."""

from worldkit.kernel.columns import Row, Tables
from worldkit.kernel.compiler.jit import compiled, inlined
from worldkit.kernel.compiler.pointers import rows_at
from worldkit.kernel.steps.turn import within_capacity
from worldkit.kernel.tables import MOST_DIFFUSION


@inlined
def _gradient(a: Row, b: Row) -> float:
    least = min(a.capacity, b.capacity)
    return float(least * (a.stock / a.capacity - b.stock / b.capacity)) if least > 0.0 else 0.0


@inlined
def _ends(link: Row) -> tuple[int, int]:
    """The rows of the arenas that it takes from and gives to, while `spillage` has its sign."""
    return (link.source, link.target) if link.spillage > 0.0 else (link.target, link.source)


@compiled
def diffuse(t: Tables) -> None:
    """`move_stock` where all links diffuse. None can then overdraw or overfill an arena."""
    for arena in t.arenas:
        if arena.alive:
            arena.inflow = arena.outflow = 0.0
    for link in t.links:
        if link.alive and link.carries < 0:
            a, b = t.arenas[link.source], t.arenas[link.target]
            flow = link.rate * _gradient(a, b) if a.running and b.running else 0.0
            link.outflow, link.inflow, link.spillage = flow, flow, 0.0
            there, back = max(flow, 0.0), max(-flow, 0.0)
            a.outflow, a.inflow = a.outflow + there, a.inflow + back
            b.outflow, b.inflow = b.outflow + back, b.inflow + there
    for arena in t.arenas:
        if arena.alive:
            arena.stock = within_capacity(arena, arena.stock - arena.outflow + arena.inflow)


@inlined
def move_stock(t: Tables) -> None:
    arenas = t.arenas
    for arena in arenas:
        if arena.alive:
            arena.inflow = arena.outflow = arena.rates_out = arena.offered = arena.passed = 0.0
    # First as shares of the giver's stock, so that no mixture of links takes more than there is.
    for link in t.links:
        if link.alive and link.carries < 0:
            source, target = arenas[link.source], arenas[link.target]
            link.outflow, link.spillage = (
                link.rate if source.running and target.running else 0.0,
                1.0,
            )
            if link.diffuses:
                flow = link.outflow * _gradient(source, target)
                if flow < 0.0:
                    source, link.spillage = target, -1.0
                link.outflow = abs(flow) / source.stock if flow else 0.0
            source.rates_out += link.outflow
    for link in t.links:
        if link.alive and link.carries < 0:
            giver, taker = _ends(link)
            source, target = arenas[giver], arenas[taker]
            rates = source.rates_out
            link.outflow *= source.stock / rates if rates > 1.0 else source.stock
            room = target.capacity - target.stock
            link.inflow = link.outflow if link.outflow < room else room
            # What may yet stay behind makes no room.
            source.outflow += 0.0 if link.keeps else link.outflow
            target.offered += link.inflow
    for link in t.links:
        if link.alive and link.carries < 0:
            giver, taker = _ends(link)
            target = arenas[taker]
            room = target.capacity - target.stock + target.outflow
            if target.offered > room:
                link.inflow *= room / target.offered
            target.inflow += link.inflow
            if link.keeps:
                arenas[giver].passed += link.inflow
                link.outflow = link.inflow = link.inflow * link.spillage
            link.spillage = link.outflow - link.inflow
    for arena in arenas:
        if arena.alive:
            arena.outflow += arena.passed
            arena.stock = within_capacity(arena, arena.stock - arena.outflow + arena.inflow)


@compiled
def move_state(t: Tables) -> None:
    arenas = t.arenas
    for field in t.carried:
        values, stride = rows_at(t.actions, field.first), field.stride
        for arena in arenas:
            arena.rates_out = arena.passed = 0.0
        for link in t.links:
            if link.alive and link.carries == field.word:
                source, target = arenas[link.source], arenas[link.target]
                link.outflow = link.rate if source.running and target.running else 0.0
                source.rates_out += link.outflow
                target.rates_out += link.outflow if link.diffuses else 0.0
        for link in t.links:
            if link.alive and link.carries == field.word:
                source, target = arenas[link.source], arenas[link.target]
                held = values[link.source * stride] / max(source.rates_out, 1.0)
                if link.diffuses:
                    held -= values[link.target * stride] / max(target.rates_out, 1.0)
                link.outflow = link.inflow = link.outflow * held
                source.passed -= link.outflow
                target.passed += link.outflow
        for row in range(len(arenas)):
            before = values[row * stride]
            after = before + arenas[row].passed
            # Rounding must not take what has just been emptied below 0.
            values[row * stride] = 0.0 if -1e-12 * before < after < 0.0 else after


@compiled
def is_too_fast(t: Tables, row: int, rate: float) -> bool:
    """Whether a diffusion link at this rate would take either end's rates past 1."""
    link, at_source, at_target = t.links[row], rate, rate
    for other_row in range(len(t.links)):
        other = t.links[other_row]
        if other.alive and other.diffuses and other.carries == link.carries and other_row != row:
            at_source += other.rate * (link.source in (other.source, other.target))
            at_target += other.rate * (link.target in (other.source, other.target))
    return max(at_source, at_target) > MOST_DIFFUSION

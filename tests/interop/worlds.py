import worldkit as wk
from worldkit import engines, strategies


def ponds():
    """Two noisy arenas with a link, a route and a pact."""
    world = wk.World("ponds", seed=7, record="players")
    for name in ("east", "west"):
        arena = world.add_arena(wk.Arena(name, engines.logistic(capacity=100, noise=0.2)))
        arena.add_players(strategies.uniform(0, 3), n=3)
    world.arenas["east"].add_pact(2, monitoring=0.5, fine=1)
    world.add_link("east", "west", rate=0.05)
    world.add_route("east", "west", probability=0.05, when="always", cost=0.5)
    return world

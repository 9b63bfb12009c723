"""Small worlds to start from. Each builder's parameters are worth a sweep."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from types import MappingProxyType

from worldkit import engines, governance, strategies
from worldkit.definitions.perturbations import ScaleStock
from worldkit.model.handles.arena import Arena
from worldkit.model.world import World


def river(rate: float = 0.05, greedy: int = 3) -> World:
    """Three reaches of a river, each with greedy and careful fishers, and stock flowing down.

    `rate` is the share that flows on each round, and `greedy` how many of a reach's 8 are.
    """
    world = World("river", seed=7)
    for name in ("upper", "middle", "lower"):
        arena = world.add_arena(Arena(name, engines.logistic(capacity=800, growth=0.4, noise=0.1)))
        arena.add_players(strategies.share(0.5), n=greedy, label="greedy")
        arena.add_players(strategies.escapement(0.5), n=8 - greedy, label="careful")
    world.add_link("upper", "middle", rate=rate)
    world.add_link("middle", "lower", rate=rate)
    world.add_route("upper", "lower", probability=0.02)
    return world


def reserve(rate: float = 0.05, catch: float = 3.0) -> World:
    """An overfished lake, kept alive by what flows in from a reserve where nobody fishes.

    `rate` is the share of the reserve that flows out, and `catch` what each of 4 fishers asks.
    """
    world = World("reserve", seed=7)
    for name in ("reserve", "lake"):
        world.add_arena(Arena(name, engines.logistic(capacity=100, growth=0.4, noise=0.1)))
    world.arenas["lake"].add_players(strategies.constant(catch), n=4, label="fishers")
    world.add_link("reserve", "lake", rate=rate)
    return world


def exclusion(monitoring: float = 0.3, after: int = 3) -> World:
    """A lake with a quota, where those who keep breaking it are sent away to a poor pond.

    `monitoring` is the chance of being caught, and `after` the number of offences that it takes.
    """
    world = World("exclusion", seed=7)
    lake = world.add_arena(Arena("lake", engines.logistic(capacity=200, growth=0.4, noise=0.1)))
    lake.add_players(strategies.compliant(4), n=7, label="compliant")
    lake.add_players(strategies.opportunist(6), n=3, label="poachers")
    lake.add_pact(2, monitoring=monitoring, fine=2, escalation=2, name="quota")
    world.add_arena(Arena("pond", engines.logistic(capacity=20, growth=0.2)))
    world.add_meta_agent(governance.ExcludeViolators("pond", after=after))
    return world


def roving(probability: float = 0.2, rovers: int = 6) -> World:
    """Four reefs in a ring, where a band of rovers strips one and everybody moves on.

    `probability` is anybody's chance, each round, of looking for a richer reef.
    """
    world = World("roving", seed=7)
    names = ("north", "east", "south", "west")
    for name in names:
        reef = world.add_arena(Arena(name, engines.logistic(capacity=200, growth=0.3, noise=0.1)))
        reef.add_players(strategies.escapement(0.5), n=3, label="careful")
    world.arenas["north"].add_players(strategies.share(0.5), n=rovers, label="rovers")
    for source, target in pairwise((*names, names[0])):
        world.add_route(source, target, probability=probability)
    return world


def treaty(min_stock: float = 200.0, pause: int = 2) -> World:
    """Two coasts that share a stock and a treaty, and a die-off in round 40 that tests it.

    When either coast falls below `min_stock`, both stop fishing for `pause` rounds.
    """
    world = World("treaty", seed=7)
    for name, catch in (("west", 7), ("east", 10)):
        coast = world.add_arena(Arena(name, engines.logistic(capacity=500, growth=0.4, noise=0.1)))
        coast.add_players(strategies.constant(catch), n=5, label=f"{name} fleet")
    world.add_link("west", "east", rate=0.1)
    world.add_link("east", "west", rate=0.1)
    world.add_treaty(["west", "east"], min_stock=min_stock, name="floor")
    world.add_meta_agent(governance.EnforceTreaties(rounds=pause))
    world.schedule(ScaleStock("west", 0.3), ScaleStock("east", 0.3), at=40)
    return world


EXAMPLES: Mapping[str, Callable[..., World]] = MappingProxyType(
    {build.__name__: build for build in (river, reserve, exclusion, roving, treaty)}
)

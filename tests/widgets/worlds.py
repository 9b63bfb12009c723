"""A world to steer, and a way to run the script that steering leaves."""

from itertools import count

import worldkit as wk
from worldkit import engines, strategies

WHIMS = count()


class Whimsical:
    """An agent that never repeats itself."""

    def decide(self, view):
        return 1 + next(WHIMS) % 997 / 100


def river(rate=0.05, greedy=3):
    world = wk.World("river", seed=7)
    for name in ("upper", "middle", "lower"):
        arena = world.add_arena(wk.Arena(name, engines.logistic(capacity=800, noise=0.1)))
        arena.add_players(strategies.share(0.1), n=greedy, label="greedy")
        arena.add_players(strategies.escapement(0.5), n=8 - greedy, label="careful")
    world.add_link("upper", "middle", rate=rate)
    world.add_link("middle", "lower", rate=rate)
    world.add_route("upper", "lower", probability=0.02)
    return world


def dataset_of(script, **names):
    """Run what "Show code" shows."""
    exec(script, names)
    return names["ds"]

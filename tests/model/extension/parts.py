"""A small commons, and the components that the tests give its fishers."""

from dataclasses import dataclass

import worldkit as wk
from worldkit import engines, strategies
from worldkit.components import Wealth
from worldkit.ecs import component, system


@component(columnar=True)
@dataclass
class Boat:
    length: float

    def __combine__(self, other):
        return Boat(self.length + other.length)

    def __split__(self):
        return Boat(self.length / 2), Boat(self.length / 2)


@component
@dataclass
class Logbook:
    entries: list


class Talker:
    """Asks for more the more it has heard, so a lost message changes the run."""

    def __init__(self):
        self.heard = 0

    def decide(self, view):
        self.heard += len(view.inbox)
        return wk.Decision(1 + self.heard % 3 + view.rng.random(), say=f"heard {self.heard}")


@system(reads=(Boat,), writes=(Wealth,))
def tax(w):
    wealth, boat = w.columns(Wealth, Boat)
    wealth.amount -= 0.5 * boat.length


def lakes(**options):
    """Ada takes 3 a round from the lake and Bo takes 1. Nothing regrows. Ada has a boat."""
    world = wk.World(**options)
    lake = world.add_arena(wk.Arena("lake", engines.logistic(capacity=100, growth=0)))
    world.add_arena(wk.Arena("marsh", engines.logistic(capacity=50, growth=0)))
    ada = lake.add_player(strategies.constant(3), name="ada", wealth=10)
    lake.add_player(strategies.constant(1), name="bo", wealth=20, label="modest")
    world.ecs.set(ada.entity, Boat(4))
    return world


def held(world, kind):
    """Each player's component of a type, by name."""
    return {world.players[entity].name: each for entity, each in world.ecs.query_copies(kind)}

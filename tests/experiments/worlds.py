"""Builders that the tests share. They are in a module so that other processes can import them."""

import numpy as np
import xarray as xr

import worldkit as wk
from tests.games.parts import mingling, restless
from worldkit import engines, governance, rules, strategies


def river(rate=0.05, greedy=3, record="arenas"):
    """Has a little of everything that is recorded, and stocks that last."""
    world = wk.World("river", seed=7, record=record)
    for name in ("upper", "middle", "lower"):
        arena = world.add_arena(wk.Arena(name, engines.logistic(capacity=800, noise=0.3)))
        arena.add_players(strategies.share(0.25), n=greedy, label="greedy")
        arena.add_players(strategies.escapement(0.6), n=8 - greedy, label="careful")
    world.arenas["upper"].add_pact(15, monitoring=0.3, fine=2)
    world.add_link("upper", "middle", rate=rate)
    world.add_link("middle", "lower", rate=rate)
    world.add_route("middle", "lower", probability=0.05)
    world.add_treaty(["upper", "middle"], max_harvest=150)
    world.add_meta_agent(governance.ExcludeViolators("lower", after=2))
    world.schedule(wk.ScaleStock("lower", 0.8), at=8)
    return world


def pond(ask=3.0, **options):
    """Collapses, sooner or later by seed, if four players ask 3 or more."""
    world = wk.World("pond")
    engine = engines.logistic(noise=0.5)
    arena = world.add_arena(wk.Arena("pond", engine, collapse_below=20, **options))
    arena.add_players(strategies.constant(ask), n=4)
    return world


class Dice:
    def __init__(self):
        self.turns = 0

    def decide(self, view):
        self.turns += 1
        return view.rng.uniform(0, self.turns)


def with_python(ask=3.0):
    world = pond(ask)
    world.arenas["pond"].add_player(Dice())
    world.track("richest", lambda world: max(p.wealth for p in world.players.values()))
    return world


def archipelago(seed, size=2):
    """Which islands there are depends on the seed."""
    world = wk.World(seed=seed + 100)
    for number in np.random.default_rng(seed).choice(8, size, replace=False):
        arena = world.add_arena(wk.Arena(f"isle-{number}", engines.logistic(noise=0.2)))
        arena.add_players(strategies.uniform(0, 4), n=2)
    world.add_link(*list(world.arenas)[:2], rate=0.1)
    return world


@wk.strategy
def unlucky(me, arena, rng, chance=0.0):
    return -1.0 if rng.random() < chance else 1.0


def risky(chance):
    world = pond(1.0)
    world.arenas["pond"].add_player(unlucky(chance), name="jonah")
    return world


def assert_same_run(from_sweep, alone):
    """Every variable is equal to the last bit, and described alike."""
    from_sweep = from_sweep.sel({dim: alone[dim] for dim in alone.dims})
    xr.testing.assert_identical(from_sweep.drop_attrs(deep=False), alone.drop_attrs(deep=False))
    assert from_sweep.dtypes == alone.dtypes


def groups_of_three(count):
    world = wk.World(seed=4, record="players")
    for number in range(count):
        group = world.add_arena(wk.Arena(f"g{number}", engines.public_goods()))
        group.add_players(strategies.uniform(0, 5), n=2, label="givers")
        group.add_player(strategies.uniform(10, 20), label="keepers")
    return world


def strangers(selection=0.5):
    """The rota of perfect strangers outlasts a round. It has 7 deals."""
    world = groups_of_three(5)
    world.add_rule(rules.rematch(perfect=True))
    world.add_rule(rules.imitation(selection, exploration=0.2, updates=2))
    return world


def towns(selection=0.5):
    """Some choose a town with punishment, and a rule of a user's seats and has players adopt."""
    world = groups_of_three(3)
    world.arenas["g2"].add_stage("punish", engines.punishment())
    for town in world.arenas.values():
        town.add_stage("choose", engines.join(list(world.arenas)))
    for player in world.players.values():
        player.update(stages={"choose": restless(), "punish": strategies.punisher(0.1)})
    world.add_rule(mingling(), at_end=True)
    world.add_rule(rules.imitation(selection))
    return world

"""Worlds that use what the third release added: declared actions, matching and experiments.

Files made from them are in `fixtures/third`, so never edit one. Stored snapshots name the functions
and classes here by this path.
"""

from enum import IntEnum
from typing import Annotated

import numpy as np
from annotated_types import Ge

import worldkit as wk
from tests.released.outside_worlds import outcome, rows_of
from worldkit import engines, rules, strategies

ROUNDS = 4
GROUNDS = wk.Dims(ground=["bay", "bank"])


def strangers(selection=0.5):
    """Halfway through, the rota of perfect strangers has two deals left."""
    world = wk.World("strangers", seed=3, record="players")
    for name in "abc":
        group = world.add_arena(wk.Arena(name, engines.public_goods(), max_players=3))
        group.add_players(strategies.reciprocal(2), n=2, label="mirrors")
        group.add_player(strategies.uniform(10, 20), label="keepers")
    world.arenas["a"].add_pact(8, fine=1, fine_per_unit=0.5)
    world.add_rule(rules.rematch(perfect=True))
    world.add_rule(rules.imitation(selection, exploration=0.2, updates=2))
    return world


def towns():
    """A choice of arena, and a route with the condition that is now the default."""
    world = wk.World("towns", seed=4, record="players")
    free = world.add_arena(wk.Arena("free", engines.public_goods()))
    strict = world.add_arena(wk.Arena("strict", engines.public_goods()))
    strict.add_stage("punish", engines.punishment())
    for town in (free, strict):
        town.add_stage("choose", engines.join([free, strict]))
    own = {"choose": strategies.replay([1, 0, 1, 1]), "punish": strategies.punisher(0.1)}
    free.add_players(strategies.uniform(0, 20), n=2, stages=own)
    strict.add_players(strategies.uniform(0, 20), n=2)
    world.add_route(strict, free, probability=0.5)
    return world


class Tackle(IntEnum):
    LINE = 1
    NET = 3


class Outing(wk.Action, measured="effort"):
    tackle: Tackle = Tackle.LINE
    effort: Annotated[np.ndarray, Ge(0), GROUNDS] = np.zeros(2)


class Banks(wk.ArenaState, shown=True):
    worked: Annotated[np.ndarray, GROUNDS] = np.zeros(2)


def trawl(arena, actions, harvest, payoff, rng, outings: Outing, banks: Banks):
    """A net catches three times what a line does."""
    for i, outing in enumerate(outings):
        payoff[i] = outing.tackle * actions[i]
        banks.worked += outing.effort


def helmsman(me, arena, rng, outing: Outing):
    outing.tackle = Tackle.NET if me.place else Tackle.LINE
    outing.effort[arena.turn % 2] = rng.uniform(0, 4)


# Under other names, so that snapshots refer to the functions and hold none of Python's bytecode.
trawl_engine = wk.engine(action=Outing, compiled=False)(trawl)
helmsman_strategy = wk.strategy(compiled=False)(helmsman)


def fleet():
    world = wk.World("fleet", seed=5, record="players")
    world.add_arena(wk.Arena("sea", trawl_engine(), limit=3)).add_players(helmsman_strategy(), n=2)
    return world


def fleet_with(model):
    world = fleet()
    world.arenas["sea"].add_player(model, name="model")
    return world


BUILDERS = {build.__name__: build for build in (strangers, towns, fleet)}
KEPT = ["player_payoff", "player_played_in"]
CLASS = {
    "players": "keepers",
    "rounds": 2,
    "port": 0,
    "instructions": "Keep **some** tokens.",
    "quiz": {"You keep 8 of 20. How many go into the pot?": 12},
    "assign": "random",
    "pay": {"rate": 0.1, "fee": 5},
}


def pairs():
    world = wk.World("pairs", seed=6)
    for name in "ab":
        pair = world.add_arena(wk.Arena(name, engines.public_goods()))
        pair.add_player(strategies.constant(5))
        pair.add_player(strategies.constant(20), label="keepers")
    world.add_rule(rules.rematch(perfect=True))
    return world


def tables_of(room):
    """What a class gave, as plain data."""
    names = ("private_decisions", "payments", "quiz_attempts")
    tables = {name: getattr(room, name) for name in names}
    columns = {
        name: {column: rows_of(table[column]) for column in table} for name, table in tables.items()
    }
    return columns | {"outcome": outcome(room.replay())}

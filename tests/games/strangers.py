"""Two strangers who are sure to meet again."""

import worldkit as wk
from worldkit import engines, rules, strategies


def pair_dealt_again(first=None, **dealing):
    world = wk.World(record="players")
    lab = world.add_arena(wk.Arena("lab", engines.public_goods()))
    lab.add_stage("punish", engines.punishment())
    if first is None:
        lab.add_players(strategies.constant(7), 2)
    else:
        lab.add_players(first, 2, stages="all")
    world.add_rule(rules.rematch(**dealing))
    return world

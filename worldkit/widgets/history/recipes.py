"""Actions of more than one call. Scripts quote them, so they name nothing but `wk`."""

import worldkit as wk


def set_engine_and_refill(world: wk.World, name: str, engine: wk.Engine) -> None:
    arena = world.arenas[name]
    arena.update(engine=engine)
    if arena.stock < arena.capacity:
        arena.set_stock(arena.capacity)


def set_group_strategy(world: wk.World, arena: str, label: str, strategy: wk.Strategy) -> None:
    for player in list(world.arenas[arena].players.values()):
        if player.label == label:
            player.update(strategy=strategy)


def resize_group(world: wk.World, arena: str, label: str, n: int) -> None:
    home = world.arenas[arena]
    group = [player for player in home.players.values() if player.label == label]
    if n > len(group):
        stages = group[0].stages
        if not isinstance(stages, str):
            stages = {name: each for name, each in stages.items() if name in home.stages}
        home.add_players(group[0].strategy, n - len(group), label=label, stages=stages)
    else:
        home.remove_players(group[n:])


def replace_meta_agent(world: wk.World, index: int, agent: object) -> None:
    # Meta-agents act in the order added, so the later ones go back in after it.
    replaced, *later = world.meta_agents[index:]
    for each in (replaced, *later):
        world.remove_meta_agent(each)
    for each in (agent, *later):
        world.add_meta_agent(each)


def play_round_as(world: wk.World, name: str, decision: wk.Decision) -> None:
    class Person:
        def decide(self, view: object) -> wk.Decision:
            return decision

        def _for_newborn(self, stages: object) -> object:
            return strategy, stages

    player = world.players[name]
    strategy = player.strategy
    if player.stages == "all":
        # The person plays the main stage only.
        player.update(stages=dict.fromkeys(player.arena.stages, strategy))
    player.update(strategy=Person())
    try:
        world.tick()
    finally:
        if name in world.players and world.status != "closed":
            player.update(strategy=strategy)

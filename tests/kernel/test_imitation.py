import math

import pytest

from tests.worlds import Scripted, pond, still, world_of
from worldkit import strategies


def test_adoption_follows_the_payoff_gap_and_labels_stay():
    world = world_of()
    for n in range(3000):
        arena = world.add_arena(still(f"pair {n}", imitation=0.5, selection=0.5))
        arena.add_player(strategies.constant(1), label="modest")
        arena.add_player(strategies.constant(3), label="greedy")
    ds = world.run_rounds(1).isel(round=1)
    up = 0.5 / (1 + math.exp(-1))
    down = 0.5 - up
    assert ds.label_followers.sel(label="greedy") / 3000 == pytest.approx(1 + up - down, abs=0.035)
    assert ds.label_players.values.tolist() == [3000, 3000]


def test_everybody_compares_before_anybody_changes():
    swaps = 0
    for seed in range(40):
        world, _ = pond(1, 2, imitation=1, selection=0)
        world = world.fork(seed=seed)
        world.tick()
        swaps += [p.strategy.parameters["amount"] for p in world.players.values()] == [2, 1]
    assert 3 < swaps < 20


def test_python_agents_neither_imitate_nor_are_imitated():
    rich, poor = Scripted(*[9] * 5), Scripted()
    world, arena = pond(rich, poor, 1, 2, imitation=1, selection=100)
    world.run_rounds(5)
    assert [p.strategy for p in arena.players.values()] == [
        rich,
        poor,
        *[strategies.constant(2)] * 2,
    ]

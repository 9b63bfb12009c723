import networkx as nx
import numpy as np
import pandas as pd
import pytest

import worldkit as wk
from tests.games.parts import Greed, Mind, both_ways, greedy
from tests.worlds import Scripted, pond, still
from worldkit import engines
from worldkit.strategies import constant

pytestmark = pytest.mark.filterwarnings("error")

PATH = [("a", "b"), ("b", "c")]


@pytest.mark.parametrize(
    "graph",
    [
        PATH,
        [("c", "b"), ("b", "a"), ("a", "b")],
        nx.Graph(PATH),
        nx.path_graph(3),
        nx.Graph([(2, 1), (1, 0)]),
        nx.grid_2d_graph(1, 3),
        [(1, 2), (2, 3)],
        np.array([[0, 1], [1, 2]]),
        pd.DataFrame(PATH),
    ],
)
def test_a_network_is_a_graph_or_pairs_of_names_or_of_other_nodes(graph):
    _, arena = pond(1, 2, 3)
    arena.set_network(graph)
    assert arena.network == PATH


@pytest.mark.parametrize(
    ("graph", "problem"),
    [
        ([("a", "z")], "No player 'z' in arena 'pond'"),
        ([("a", "far")], "No player 'far' in arena 'pond'"),
        ([("a", 1)], "No player 1"),
        (nx.path_graph(2), "2 nodes, and there are 3 players"),
        ([(0, 7)], "2 nodes, and there are 3 players"),
        (nx.DiGraph(PATH), "to_undirected"),
        ([("a", "a")], "ties 'a' to themselves"),
        (np.ones((3, 3)), "For a matrix"),
        ({"a": ["b"]}, "graph or pairs"),
        (["ab"], "pairs such as"),
        ([(True, False)], "2 nodes"),
    ],
)
def test_a_bad_network_is_named(graph, problem):
    world, arena = pond(1, 2, 3)
    world.add_arena(still("away")).add_player(constant(1), name="far")
    with pytest.raises(wk.WorldkitError, match=problem):
        arena.set_network(graph)
    assert arena.network is None


def test_players_see_and_hear_only_their_neighbours():
    agents = [Scripted(wk.Decision(ask, say=f"I take {ask}")) for ask in (1, 2, 6, 9)]
    world, arena = pond(*agents)
    arena.set_network(PATH)
    world.run_rounds(2)
    views = [agent.views[1] for agent in agents]
    assert [view.me.others_last_mean for view in views] == [2, 3.5, 2, 0]
    assert ["".join(other.name for other in view.others) for view in views] == ["b", "ac", "b", ""]
    assert ["".join(m.sender for m in view.inbox) for view in views] == ["b", "ac", "b", ""]
    arena.set_network(None)
    assert len(world.views()["d"].others) == 3


@both_ways
def test_ties_sleep_while_a_player_is_away(way):
    world, arena = pond()
    arena.add_stage("punish", way(engines.punishment(cost=0, impact=1)))
    for name, points in zip("abc", (1, 2, 4), strict=True):
        arena.add_player(constant(0), name=name, stages={"punish": way(constant(points))})
    arena.set_network(PATH)
    world.add_arena(still("away"))
    world.schedule(wk.Migrate("a", "away"), at=1)
    world.schedule(wk.Migrate("a", "pond"), at=2)
    hurt = -world.run_rounds(3).player_payoff[1:]
    assert hurt.values.tolist() == [[2, 5, 2], [0, 4, 2], [2, 5, 2]]


def test_a_network_goes_with_its_arena_and_to_a_players_heirs():
    world, arena = pond(1, 2, 3)
    arena.set_network(PATH)
    assert arena.copy("x").network == [("x-0", "x-1"), ("x-1", "x-2")]
    other = pond()[0]
    other.remove_arena("pond")
    other.add_arena(still("first")).add_players(constant(1), n=2)
    other.add_arena(world.remove_arena(arena))
    assert arena.network == PATH
    other.split_player("c")
    assert arena.network == [("a", "b"), ("b", "pond-0"), ("b", "pond-1")]
    arena.remove_player("a")
    arena.add_player(constant(1), name="a")
    assert ("a", "b") not in arena.network


def asks(world):
    return [player.strategy.parameters["amount"] for player in world.players.values()]


def test_the_best_neighbour_is_copied_if_strictly_better():
    world, arena = pond(1, 3, 2, 2, 5, imitate="best")
    arena.set_network(nx.path_graph(5))
    world.tick()
    assert asks(world) == [3, 3, 3, 5, 5]
    arena.set_network(None)
    world.tick()
    assert asks(world) == [5] * 5


def test_lots_decide_between_equals_and_fermi_keeps_to_the_network():
    def build(rule):
        world, arena = pond(imitate=rule, imitation=1, selection=50)
        for label, ask in zip("wxyz", (4, 1, 4, 9), strict=True):
            arena.add_player(constant(ask), label=label)
        arena.set_network([(0, 1), (1, 2)])
        return world

    runs = wk.sweep(build, {"rule": ["best", "fermi"]}, seeds=4000, rounds=1)
    followers = runs.label_followers.sel(round=1).mean("seed")
    np.testing.assert_allclose(followers, [[1.5, 0, 1.5, 1]] * 2, atol=0.03)


def test_imitation_copies_every_stages_strategy_and_heritable_state_alone():
    world, arena = pond(imitate="best")
    arena.add_stage("talk", engines.talk())
    poor = arena.add_player(greedy(), stages={"talk": wk.strategies.replay([7, 8])})
    rich = arena.add_player(greedy(), stages={"talk": wk.strategies.reciprocal(2)})
    rich.set(Greed(5, line=1))
    rich.set(Mind(trust=1))
    assert world.run_rounds(2).player_talk_action[2].values.tolist() == [2, 7]
    assert (poor.get(Greed), poor.get(Mind), poor.stages) == (Greed(5, 1), Mind(), rich.stages)


@pytest.mark.parametrize(("greed", "mean", "spread"), [(3, 3, 0.1), (6, 5.96, 0.058)])
def test_mutation_adds_noise_to_the_floats_that_were_copied_within_their_range(greed, mean, spread):
    world, arena = pond(capacity=1e6, imitate="best", mutation=0.1)
    group = arena.add_players(greedy(), n=5001)
    group.set(Greed(greed=[greed] + [0] * 5000, line=[7] + [0] * 5000))
    world.tick()
    after = group.get(Greed)
    assert (after.greed[0], set(after.line), after.greed.max() <= 6) == (greed, {7}, True)
    assert (after.greed[1:].mean(), after.greed[1:].std()) == pytest.approx(
        (mean, spread), abs=0.004
    )


def test_a_strategy_that_was_copied_keeps_its_group_when_stages_are_brought_in():
    world, arena = pond()
    for label, ask in (("meek", 1), ("bold", 2)):
        arena.add_player(constant(ask), name=label, label=label)
    arena.update(imitate="best")
    world.tick()
    arena.update(imitation=0)
    arena.add_stage("talk", engines.talk())
    world.players["meek"].update(stages="all")
    assert world.run_rounds(1).label_followers[1:].values.tolist() == [[0, 2], [0, 2]]

"""Standard games of the field, written as a user would, against results worked out elsewhere."""

import networkx as nx
import numpy as np
import pytest

import worldkit as wk
from worldkit import engines, strategies

pytestmark = pytest.mark.filterwarnings("error")

# The irrigation game of Janssen, Anderies and colleagues.
UPKEEPS = np.array([45, 51, 55, 58, 61, 65, 70, 80])
WATERED = np.array([150, 200, 250, 300, 350, 400, 500, 550, 650, 700, 750, 800, 850, 900])
YIELDS = np.array([0, 1, 4, 10, 15, 18, 19, 20, 19, 18, 15, 10, 4, 1, 0])


class Canal(wk.ArenaState):
    upkeep: float = 100.0


@wk.engine
def repairs(arena, actions, harvest, payoff, rng, canal: Canal):
    canal.upkeep = min(max(canal.upkeep - 25, 0.0) + actions.sum(), 100.0)
    for i in range(len(actions)):
        payoff[i] = 10 - actions[i]
    return 50 * min(5 * np.searchsorted(UPKEEPS, canal.upkeep), 30)


@wk.engine
def fields(arena, actions, harvest, payoff, rng, capacity=1500.0):
    wk.serve(arena, actions, harvest, rng)
    for i in range(len(actions)):
        payoff[i] = YIELDS[np.searchsorted(WATERED, harvest[i], side="right")]


def irrigation(farmer, invest):
    world = wk.World(record="players")
    canal = world.add_arena(wk.Arena("canal", fields(), scheduler="sequential", in_order=True))
    canal.add_stage("invest", repairs(), before=True)
    canal.add_players(farmer, n=5, stages={"invest": strategies.constant(invest)})
    return world.run_rounds(3)


def test_irrigation():
    assert irrigation(strategies.constant(300), 5).player_payoff[1].values.tolist() == [20] * 5
    grasping = irrigation(strategies.constant(500), 5)
    assert grasping.player_payoff[1].values.tolist() == [25, 25, 25, 5, 5]
    neglected = irrigation(strategies.constant(500), 0)
    assert neglected.total_harvest[1:].values.tolist() == [1500, 250, 0]
    assert neglected.arena_upkeep[:, 0].values.tolist() == [100, 75, 50, 25]


def test_farmers_see_what_is_left():
    half = wk.strategy(lambda me, arena, rng: (arena.stock - arena.asked) / 2)
    assert irrigation(half(), 5).player_harvest[1].values.tolist() == [750 / 2**i for i in range(5)]


def public_good(punish, **settings):
    """Fehr and Gächter (2002). The action is the tokens kept."""
    world = wk.World(record="players")
    lab = world.add_arena(wk.Arena("lab", engines.public_goods(20, 1.6), **settings))
    if punish:
        lab.add_stage("punish", engines.punishment(cost=1, impact=3))
    stages = {"punish": strategies.punisher(3 / 20)} if punish else None
    lab.add_players(strategies.constant(0), n=3, label="givers", stages=stages)
    lab.add_player(strategies.constant(20), label="riders")
    return world


def test_peer_punishment():
    payoffs = [public_good(p).run_rounds(1).player_payoff[1].values for p in (False, True)]
    np.testing.assert_allclose(payoffs, [[24, 24, 24, 44], [21, 21, 21, 17]])


def test_imitation_feels_the_punishment():
    params = {"punish": [False, True], "imitation": [0.1], "selection": [5]}
    runs = wk.sweep(public_good, params, seeds=100, rounds=300, variables="label_followers")
    riders = runs.label_followers.sel(label="riders", round=300).squeeze()
    assert riders.values.tolist() == [[4] * 100, [0] * 100]


class Generation(wk.PlayerState):
    wish: float = 10.0


@wk.strategy
def propose(me, arena, rng, own: Generation):
    own.wish = 10 if rng.random() < 0.68 else 20
    return own.wish


@wk.strategy
def take(me, arena, rng, own: Generation, binding: bool):
    return 20 if binding else own.wish


@wk.engine
def pool(arena, actions, harvest, payoff, rng, capacity=100.0):
    return capacity if wk.serve(arena, actions, harvest, rng) <= 50 else 0


def generation(voting):
    """Hauser, Rand, Peysakhovich and Nowak (2014)."""
    world = wk.World()
    arena = world.add_arena(wk.Arena("pool", pool()))
    arena.add_stage("propose", engines.vote() if voting else engines.talk(), before=True)
    arena.add_players(take(voting), n=5, stages={"propose": propose()})
    return world


def test_voting_for_the_future():
    runs = wk.sweep(generation, {"voting": [False, True]}, seeds=40_000, rounds=1)
    survived = (runs.total_stock.sel(round=1) > 0).mean("seed")
    assert survived.values == pytest.approx([0.1454, 0.8095], abs=0.006)


@wk.engine
def dilemma(arena, actions, harvest, payoff, rng, ties: wk.Ties, temptation=1.85):
    for i in range(len(actions)):
        payoff[i] = 1 - actions[i]
    for tie in ties:
        payoff[tie.source] += 1 - actions[tie.target]
    for i in range(len(actions)):
        payoff[i] *= temptation if actions[i] else 1


def test_spatial_cooperation():
    """Nowak and May (1992). To defect is 1."""
    world = wk.World()
    grid = world.add_arena(wk.Arena("grid", dilemma(), imitate="best"))
    grid.add_players(strategies.constant(0), n=99 * 99 // 2, label="cooperators")
    grid.add_player(strategies.constant(1), label="defectors")
    grid.add_players(strategies.constant(0), n=99 * 99 // 2, label="cooperators")
    grid.set_network(nx.strong_product(nx.path_graph(99), nx.path_graph(99)))
    defectors = world.run_rounds(1000).label_followers.sel(label="defectors")
    rounds = [1, 2, 3, 4, 5, 10, 30, 100]
    assert defectors[rounds].values.tolist() == [9, 25, 41, 81, 81, 253, 2437, 7181]
    assert 1 - defectors[200:].mean() / 99**2 == pytest.approx(0.309, abs=0.001)


class Seals(wk.ArenaState):
    seals: float = 5.0


@wk.engine
def hunted(arena, actions, harvest, payoff, rng, herd: Seals, capacity=100.0):
    fish = arena.stock - wk.serve(arena, actions, harvest, rng)
    eaten = 0.02 * fish * herd.seals
    herd.seals += 0.25 * eaten - 0.2 * herd.seals
    return fish + 0.5 * fish * (1 - fish / capacity) - eaten


def test_a_predator_and_its_prey():
    def settled(catch):
        world = wk.World()
        sea = world.add_arena(wk.Arena("sea", hunted(), stock=40))
        sea.add_player(strategies.constant(catch))
        end = world.run_rounds(2000).isel(round=-1, arena=0)
        return end.arena_stock.item() - catch, end.arena_seals.item()

    # The fish settle where the seals just replace themselves, so a catch is the seals' loss.
    assert settled(0) == pytest.approx((40, 15))
    assert settled(2) == pytest.approx((40, 12.5))


def test_a_q_learner_finds_the_sole_owners_best_harvest():
    def lake():
        world = wk.World()
        world.add_arena(wk.Arena("lake", engines.logistic(100, 0.4))).add_player(
            strategies.q_learner()
        )
        return world

    runs = wk.sweep(lake, seeds=8, rounds=200_000, every=1000, progress=False)
    harvest = runs.total_harvest.isel(round=[1, -1]) / 1000
    # Discounting at 5% a turn, the owner does best to leave 43.4 and take 9.83.
    assert harvest[:, 0].mean() < 8
    assert harvest[:, 1].values == pytest.approx([9.83] * 8, abs=0.3)

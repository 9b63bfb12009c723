import numpy as np
import pytest

import worldkit as wk
from tests.worlds import Scripted, pond, still, world_of
from worldkit import engines, strategies


def first_round(world, variable):
    return world.run_rounds(1)[variable][1].values.tolist()


def test_simultaneous_asks_are_served_in_proportion():
    world, arena = pond(10, 30, stock=20)
    assert first_round(world, "player_harvest") == [5, 15]
    assert arena.stock == 0


def test_sequential_asks_are_served_in_order_of_arrival():
    world, _ = pond(10, 30, 5, stock=20, scheduler="sequential")
    assert first_round(world, "player_harvest") == [10, 10, 0]


def test_a_random_order_is_fresh_and_fair():
    world, _ = pond(100, 100, 100, engine=engines.geometric(), scheduler="random")
    for round in range(1, 901):
        world.schedule(wk.SetStock("pond", 100), at=round)
    harvest = world.run_rounds(900).player_harvest[1:]
    assert set(np.unique(harvest)) == {0, 100}
    assert (harvest.sum("player") == 100).all()
    assert (harvest.sum("round") / 100).values == pytest.approx([300] * 3, abs=45)


def test_a_limit_caps_what_engines_and_pacts_see():
    world, arena = pond(1, 9, limit=4)
    arena.add_pact(4, fine=100)
    assert first_round(world, "player_action") == [1, 4]
    assert [player.wealth for player in arena.players.values()] == [1, 4]


@pytest.mark.parametrize(
    ("engine", "stock", "asks", "new_stock", "payoffs"),
    [
        (engines.logistic(price=2), 80, [10, 20], 50 + 0.4 * 50 * 0.5, [20, 40]),
        (engines.schaefer(100, 0.5), 80, [10, 20], 50 + 0.5 * 80 * 0.2, [10, 20]),
        (engines.gordon_schaefer(100, 0.5, 0.01, 2, 0.5), 80, [10, 20], 56 + 8, [11, 22]),
        (engines.geometric(), 80, [10, 40], 60, [10, 40]),
        (engines.geometric(), 80, [10], 100, [10]),
        (engines.investment(), None, [2, 99], 0, [40 + 2 * 20, 10 * 20]),
        (engines.public_goods(), None, [0, 99], 0, [16, 36]),
    ],
)
def test_engines_follow_their_equations(engine, stock, asks, new_stock, payoffs):
    world, arena = pond(*asks, engine=engine, stock=stock)
    assert first_round(world, "player_payoff") == pytest.approx(payoffs)
    assert arena.stock == pytest.approx(new_stock)


def test_noise_leaves_mean_growth_alone():
    engine = engines.logistic(noise=0.3)
    world = world_of(*(wk.Arena(f"lake {n}", engine, stock=50) for n in range(2000)))
    shocks = np.array(first_round(world, "arena_growth")) / 10
    assert shocks.mean() == pytest.approx(1, abs=0.02)
    assert np.log(shocks).std() == pytest.approx(0.3, abs=0.015)


def test_the_closing_turn_counts_in_full_and_a_closed_arena_rests():
    world, arena = pond(30, collapse_below=50)
    world.add_arena(still("other"))
    ds = world.run_rounds(4).sel(arena="pond")
    assert ds.arena_stock.values.tolist() == [100, 70, 40, 40, 40]
    assert ds.arena_harvest.values.tolist() == ds.label_harvest[:, 0].values.tolist()
    assert ds.arena_harvest.values.tolist() == [0, 30, 30, 0, 0]
    assert ds.arena_collapsed.values.tolist() == [0, 0, 1, 1, 1]
    assert ds.total_wealth.values.tolist() == [0, 30, 60, 60, 60]
    assert (arena.status, arena.close_reason, arena.turn) == ("closed", "collapsed", 2)


def test_an_arena_closes_after_its_last_turn():
    world, arena = pond(1, max_turns=3)
    assert world.run_rounds(10).arena_collapsed.values.tolist() == [[0]] * 4
    assert arena.close_reason == "max_turns"


def test_an_empty_arena_still_regrows():
    assert first_round(world_of(wk.Arena("lake", stock=50)), "arena_stock") == [60]


def test_players_see_the_opening_state_and_last_turn():
    watcher = Scripted(3, 3)
    world, arena = pond(6, 9, watcher)
    arena.add_pact(5, monitoring=1, fine=2)
    world.run_rounds(2)
    first, second = watcher.views
    assert first.me[:8] == (0, 0, 0, 0, 0, 1, 5, 0)
    assert second.me[:8] == (3, 3, 3, 3, 7.5, 1, 5, 0)
    assert second.arena[:9] == pytest.approx((82, 100, 3, 1, 6, 14 / 3, 2.6 / 3, 1, 2))


def test_every_player_acts_once_a_round_however_they_move():
    world = world_of(*(still(name, capacity=1e6) for name in "xyz"), record="players")
    for arena in world.arenas.values():
        # More than one machine word of players, with their strategies mixed.
        for n in range(70):
            arena.add_player([strategies.constant(1), strategies.compliant(1)][n % 3 == 0])
    for source, target in ("xy", "yz", "zx", "xz"):
        world.add_route(source, target, probability=0.3, when="always")
    ds = world.run_rounds(20)
    assert (ds.player_wealth == ds["round"]).all()
    assert ds.arena_arrivals.sum() > 1000
    for name in "xyz":
        here = ds.player_arena == name
        assert (here.sum("player") == ds.arena_players.sel(arena=name)).all()
        assert (ds.player_wealth.where(here).sum("player") == ds.arena_wealth.sel(arena=name)).all()

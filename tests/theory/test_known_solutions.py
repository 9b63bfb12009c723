"""Results from the literature on commons, each worked out from its model's equations."""

import math

import numpy as np
import pytest

import worldkit as wk
from tests.theory.games import Boat, commons, discounted, fish_war, market, playing
from worldkit import engines, strategies


@pytest.mark.parametrize(
    ("n", "share", "steady"), [(1, 0.55, 0.45), (2, 0.3548, 0.2903), (5, 0.1719, 0.1406)]
)
def test_the_great_fish_war(n, share, steady):
    solved = wk.solve(commons(fish_war(alpha=0.5), n), discount=0.9)
    shares = solved.action / solved.stock
    assert shares.sel(solution="equilibrium").values == pytest.approx(share, abs=5e-5)
    assert shares.sel(solution="optimum").values == pytest.approx(0.55 / n, abs=5e-5)

    selfish = strategies.policy(solved.action.sel(solution="equilibrium"))
    ds = commons(fish_war(alpha=0.5), n, selfish).run_rounds(40)
    assert ds.total_stock[-1].item() == pytest.approx(steady, abs=5e-5)


@wk.engine
def reed(arena, actions, harvest, payoff, rng, capacity=200.0, sigma=0.0):
    left = arena.stock - wk.serve(arena, actions, harvest, rng)
    payoff[0] = harvest[0]
    return rng.uniform(1 - sigma, 1 + sigma) * (left + left * (1 - left / 100))


@pytest.mark.parametrize("sigma", [0, 0.1, 0.3])
def test_constant_escapement(sigma):
    solved = wk.solve(commons(reed(sigma=sigma), 1), discount=1 / 1.05, draws=8)
    best = solved.sel(solution="optimum")
    left = best.stock - best.action
    assert left.values == pytest.approx(np.minimum(best.stock.values, 47.5), abs=0.01)
    assert best.value.sel(stock=100).item() == pytest.approx(551.25, abs=0.02)


@wk.engine(action=wk.Amount("units", low=1, high=8, step=1))
def forest(arena, actions, harvest, payoff, rng):
    payoff[:] = 60 * actions - 2.5 * actions**2 + 20 * (40 - actions.sum())


def test_a_fine_in_the_field():
    solved = wk.solve(commons(forest(), 5))
    assert solved.action.values.tolist() == [8, 1]
    assert solved.value.values.tolist() == [320, 757.5]

    for fine, reply in ((50, 6), (175, 1)):
        world = commons(forest(), 5)
        world.arenas["lake"].add_pact(quota=1, monitoring=0.2, fine_per_unit=fine)
        assert wk.solve(world).action.sel(solution="equilibrium").item() == reply


def test_ostroms_investment_game():
    solved = wk.solve(commons(engines.investment(), 8))
    assert solved.action.values.tolist() == [8, 4.5]
    assert solved.value.values.tolist() == [66, 90.5]
    # From the optimum, a lone deviator puts in all 10 and earns 10 · (23 − 0.25 · 41.5).
    assert solved.regret.values == pytest.approx([0, 126.25 - 90.5])


def test_the_fish_war_with_an_end():
    world = commons(fish_war(), 1, max_turns=4)
    solved = wk.solve(world, discount=0.9).sel(solution="optimum")
    shares = [1 / sum(0.45**k for k in range(left)) for left in (4, 3, 2, 1)]
    assert solved["round"].values.tolist() == [1, 2, 3, 4]
    assert solved.action.sel(stock=0.5).values == pytest.approx(0.5 * np.array(shares), abs=1e-5)
    earned = discounted(playing(world, solved.action), 0.9, 4)
    assert earned[0] == pytest.approx(solved.value.sel(round=1, stock=1).item(), abs=1e-6)


def test_boats_that_differ_in_cost():
    costs = np.array([0.5, 1, 2])
    world = commons(market(), 3)
    for player, cost in zip(world.players.values(), costs, strict=True):
        player.set(Boat(cost=cost))
    solved = wk.solve(world)
    assert solved.player.values.tolist() == list(world.players)
    selfish = np.linalg.solve(1 + np.diag(1 + 2 * costs), np.full(3, 100))
    planned = np.linalg.solve(2 + np.diag(2 * costs), np.full(3, 100))
    assert solved.action.values == pytest.approx(np.array([selfish, planned]), abs=1e-3)


@pytest.mark.parametrize(
    "actions", [[50, 25], pytest.param([50, 25, 12.5], marks=pytest.mark.slow)]
)
def test_whoever_decides_first_leads(actions):
    solved = wk.solve(commons(market(), len(actions), in_order=True)).sel(solution="equilibrium")
    assert solved.action.values == pytest.approx(actions, abs=1e-3)


def test_equal_players_may_do_best_to_differ():
    # Each boat that sails costs 100, so one should catch it all.
    best = wk.solve(commons(market(setup=100), 3)).sel(solution="optimum")
    assert sorted(best.action.values) == pytest.approx([0, 0, 50])
    assert best.value.sum() == pytest.approx(50 * 50 - 100)


def test_which_fine_makes_the_quota_an_equilibrium():
    # Breaking the quota gains 35.75, and one in two is caught.
    for fine, holds in ((71, False), (72, True)):
        world = commons(engines.investment(), 8)
        world.arenas["lake"].add_pact(quota=4.5, monitoring=0.5, fine=fine, fee=2)
        solved = wk.solve(world)
        assert (solved.action.sel(solution="equilibrium") == 4.5).all() == holds
        assert solved.value.sel(solution="optimum").max() == 90.5 - 2


def test_a_limit_binds():
    solved = wk.solve(commons(engines.investment(), 8, limit=6))
    assert solved.action.values.tolist() == [6, 4.5]


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"collapse_below": 5}, {"scheduler": "sequential"}])
def test_the_logistic_lake_is_emptied_or_kept_at_its_golden_rule(settings):
    world = commons(engines.logistic(capacity=100, growth=0.4), 2, **settings)
    solved = wk.solve(world, discount=0.95).sel(stock=100)
    kept = 50 * (1 - (1 / 0.95 - 1) / 0.4)
    regrown = kept + 0.4 * kept * (1 - kept / 100)
    assert solved.next_stock.values == pytest.approx([0, regrown], abs=0.01)
    total = solved.value.sum("player") if "player" in solved.dims else 2 * solved.value
    assert total.values == pytest.approx([100, 100 - kept + 19 * (regrown - kept)], abs=0.01)


def test_an_effort_may_pass_the_stock_even_if_one_unit_catches_one_at_capacity():
    # In one round, n boats contest the whole stock, and each spends (n − 1) / n² of its price.
    world = commons(engines.gordon_schaefer(100, 0.4, catchability=0.01, price=1, cost=0.2), 3)
    solved = wk.solve(world, rounds=1, stocks=[40, 70, 100]).sel(solution="equilibrium", round=1)
    assert solved.action.values == pytest.approx(2 / 9 * solved.stock.values / 0.2, rel=1e-4)


def test_an_owner_whose_effort_has_no_top_fishes_in_pulses():
    world = commons(engines.gordon_schaefer(100, 0.4, catchability=0.01, price=1, cost=0.2), 1)
    best = wk.solve(world, 0.9).sel(solution="optimum")
    # Plain value iteration, in which the owner picks the stock to leave.
    stocks = np.linspace(0.1, 100, 1000)
    grown = stocks + 0.4 * stocks * (1 - stocks / 100)
    catches = grown[:, None] - stocks
    margins = 1 - 20 / stocks[:, None]
    payoffs = np.where((catches >= 0) & (catches <= stocks[:, None]), margins * catches, -np.inf)
    values = 0 * stocks
    for _ in range(90):
        resting = 0.9 * np.interp(grown, stocks, values)
        values = np.maximum(resting, (payoffs + 0.9 * values).max(axis=1))
    assert best.value.sel(stock=[30, 100]).values == pytest.approx(values[[299, 999]], rel=1e-3)
    assert best.action.sel(stock=50) < 1e-6
    assert best.action.sel(stock=70) > 70


def test_a_contest_by_lot_is_averaged():
    solved = wk.solve(commons(engines.geometric(factor=0), 3, scheduler="random"), 0.5, draws=4)
    assert "player" not in solved.dims
    assert solved.value.sel(stock=100).values == pytest.approx(100 / 3, rel=1e-3)


@wk.engine
def risky(arena, actions, harvest, payoff, rng, risk=0.01):
    loss = 20.0 if rng.random() < risk else 0.0
    payoff[0] = math.log(1 + actions[0]) - loss * actions[0]


def test_a_rare_disaster_counts_and_an_undeclared_range_is_searched():
    # The slope 1 / (1 + x) meets the expected loss of 0.2 at 4.
    solved = wk.solve(commons(risky(), 1), draws=8)
    assert solved.action.values == pytest.approx(4, rel=0.01)

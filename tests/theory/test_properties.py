"""What has to hold of any solution, on random games, and agreement with another solver."""

from itertools import product

import numpy as np
import pytest

import worldkit as wk
from tests.theory.games import Boat, commons, discounted, market, playing
from worldkit import strategies
from worldkit.theory.values import Curves, StockGrid


@wk.engine
def fishery(arena, actions, harvest, payoff, rng, capacity, growth, power, cost):
    left = arena.stock - wk.serve(arena, actions, harvest, rng)
    for i in range(len(actions)):
        payoff[i] = harvest[i] ** power - cost * actions[i] ** 2 / capacity
    return left + growth * left * (1 - left / capacity)


@pytest.mark.parametrize("shape", [(None, False), (1, True), (3, False), (9, False)])
def test_the_search_and_the_values_follow_one_curve_on_the_grid_and_off_it(shape):
    grid = StockGrid(np.linspace(1, 12, 12), floor=1e-300, collapse_below=0, offset=0)
    curves = Curves(grid, 0.9, *shape)
    values = np.random.default_rng(0).normal(size=12)
    stocks = np.r_[1e-200, 0.5, grid.stocks, 3.7, 13, 1e6]
    expected = curves.step_back(0 * stocks, stocks[:, None], np.ones(1), values)
    assert curves.future(values)(stocks) == pytest.approx(expected, rel=1e-9)


def deviations(own, rng):
    """Tables near a player's own and far from it."""
    for factor in (0, 0.5, 0.9, 0.99, 1.01, 1.1, 2):
        yield own * factor
    for _ in range(12):
        yield own * np.exp(rng.normal(0, rng.choice([0.02, 0.3]), own.shape))
        if "stock" in own.dims:
            yield own.copy(data=np.maximum(own.stock - rng.uniform(0, own.stock[-1]), 0))
        else:
            yield own.copy(data=rng.uniform(0, 60))


def check(world, solved, rng, discount=1.0, rounds=1, stock=None):
    at = solved if stock is None else solved.sel(stock=stock)
    slack = 1e-5 * abs(at.value).max().item()
    if "equilibrium" not in solved.dims:
        solved = solved.expand_dims("equilibrium")
    totals = {}
    for name, number in product(solved.solution.values, range(solved.sizes["equilibrium"])):
        answer = solved.sel(solution=name).isel(equilibrium=number)
        start = answer if stock is None else answer.sel(stock=stock)
        earned = discounted(playing(world, answer.action, stock), discount, rounds)
        np.testing.assert_allclose(earned, start.value.values, atol=20 * slack)
        totals[name] = max(earned.sum(), totals.get(name, -np.inf))

        seat = rng.integers(len(earned))
        own = answer.action.isel(player=seat, missing_dims="ignore")
        regret = start.regret.isel(player=seat, missing_dims="ignore").item()
        for table in deviations(own, rng):
            if stock is not None:
                table = np.minimum(table, table.stock)
            tried = playing(world, answer.action, stock)
            list(tried.players.values())[seat].update(strategy=strategies.policy(table))
            assert discounted(tried, discount, rounds)[seat] - earned[seat] <= regret + slack
    assert totals["optimum"] >= totals["equilibrium"] - slack
    assert at.regret.sel(solution="equilibrium").max() <= 200 * slack


def slow_after(quick, count):
    return [pytest.param(n, marks=[pytest.mark.slow] * (n >= quick)) for n in range(count)]


@pytest.mark.parametrize("seed", slow_after(1, 8))
def test_a_random_game_with_a_stock(seed):
    rng = np.random.default_rng(seed)
    capacity = float(rng.choice([1, 50, 1000]))
    power = rng.choice([1, rng.uniform(0.2, 0.9)])
    engine = fishery(
        capacity, rng.uniform(0.2, 0.9), power, rng.uniform(0, 3) * capacity ** (power - 1)
    )
    limit = rng.choice([None, capacity * rng.uniform(0.05, 0.3)])
    world = commons(engine, rng.integers(2, 5), limit=limit)
    discount = rng.uniform(0.5, 0.9)
    solved = wk.solve(world, discount)
    check(world, solved, rng, discount, 200, rng.choice(solved.stock[-80:]))


@pytest.mark.parametrize("seed", slow_after(3, 12))
def test_a_random_game_without_one(seed):
    rng = np.random.default_rng(seed)
    world = commons(market(rng.uniform(20, 120), rng.uniform(10, 60)), rng.integers(2, 5))
    for player in world.players.values():
        player.set(Boat(cost=rng.uniform(0, 2) if seed % 2 else 0.3))
    world.arenas["lake"].add_pact(
        rng.uniform(2, 20), fine=rng.uniform(0, 30), fee=rng.uniform(0, 5)
    )
    check(world, wk.solve(world), rng)


@wk.engine(action=wk.Amount("catch", high="stock", step=1))
def by_table(arena, actions, harvest, payoff, rng, pays=(0.0,), leaves=(0.0,), capacity=5.0):
    cell = int(arena.stock * (capacity + 1) + actions[0])
    payoff[0] = pays[cell]
    return leaves[cell]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_a_lone_owner_agrees_with_quantecon(seed):
    markov = pytest.importorskip("quantecon.markov")
    rng = np.random.default_rng(seed)
    pays = rng.uniform(0, 10, (6, 6))
    leaves = rng.integers(6, size=(6, 6))
    allowed = np.where(np.tri(6), pays, -np.inf)
    theirs = markov.DiscreteDP(allowed, np.eye(6)[leaves], 0.9)
    world = commons(by_table(pays.ravel(), leaves.ravel()), 1)

    expected = theirs.solve("policy_iteration")
    ours = wk.solve(world, 0.9, stocks=range(6)).sel(solution="optimum")
    assert ours.action.values.tolist() == expected.sigma.tolist()
    assert ours.value.values == pytest.approx(expected.v)

    values, actions = markov.backward_induction(theirs, 4)
    ours = wk.solve(world, 0.9, rounds=4, stocks=range(6)).sel(solution="optimum")
    assert ours.action.values.tolist() == actions.tolist()
    assert ours.value.values == pytest.approx(values[:-1])


def _look_up(arena, actions, harvest, payoff, rng, pays=(0.0,)):
    cell = 0
    for action in actions:
        cell = 3 * cell + int(action)
    for i in range(len(actions)):
        payoff[i] = pays[cell * len(actions) + i]


by_choice = wk.engine(action=["rock", "paper", "scissors"])(_look_up)
by_steps = wk.engine(action=wk.Amount("units", high=2, step=1))(_look_up)


def rows(arrays):
    return sorted(np.round(np.ravel(array), 6).tolist() for array in arrays)


def equilibria(solved):
    found = solved.action.sel(solution="equilibrium")
    return rows(found if "equilibrium" in found.dims else [found])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_equilibria_agree_with_quantecon(seed):
    theory = pytest.importorskip("quantecon.game_theory")
    rng = np.random.default_rng(seed)
    pays = rng.normal(size=(3, 3, 2))
    solved = wk.solve(commons(by_choice(pays.ravel()), 2))
    assert equilibria(solved) == rows(theory.support_enumeration(theory.NormalFormGame(pays)))
    assert solved.value.sel(solution="optimum").sum("player").max() == pays.sum(axis=2).max()

    pays = rng.normal(size=(3, 3, 3, 3))
    world = commons(by_steps(pays.ravel()), 3)
    if pure := theory.pure_nash_brute(theory.NormalFormGame(pays)):
        assert equilibria(wk.solve(world)) == rows(pure)
    else:
        with pytest.raises(wk.SolveError, match="found no equilibrium"):
            wk.solve(world)


def symmetric(pays):
    return by_choice(np.stack([pays, np.transpose(pays)], axis=-1).ravel())


def test_a_mixed_choice_is_played_with_its_chances():
    world = commons(symmetric([[0, -1, 2], [1, 0, -1], [-2, 1, 0]]), 2)
    chances = wk.solve(world).action.sel(solution="equilibrium")
    assert chances.option.values.tolist() == ["rock", "paper", "scissors"]
    assert chances.values == pytest.approx([0.25, 0.5, 0.25])
    played = playing(world, chances).run_rounds(2000).player_action.values[1:]
    assert np.bincount(played.astype(int).ravel()) / 4000 == pytest.approx(chances.values, abs=0.03)


def test_all_the_equilibria_of_a_stag_hunt_are_given_with_the_best_first():
    solved = wk.solve(commons(symmetric([[4, 0, 0], [3, 3, 3], [-1, -1, -1]]), 2))
    assert equilibria(solved) == [[0, 1, 0], [0.75, 0.25, 0], [1, 0, 0]]
    assert solved.value.values == pytest.approx(np.array([[4, 3, 3], [4, 4, 4]]))
    with pytest.raises(wk.InvalidValueError, match=r"\.sel\(equilibrium=2\)"):
        strategies.policy(solved.action.sel(solution="equilibrium"))


def test_with_no_equilibrium_it_says_so_and_can_give_the_optimum():
    chase = np.stack([np.eye(3), 2 - 2 * np.eye(3)], axis=-1)
    world = commons(by_steps(chase.ravel()), 2)
    with pytest.raises(wk.SolveError, match="found no equilibrium in arena 'lake'"):
        wk.solve(world)
    solved = wk.solve(world, only="optimum")
    assert solved.solution.values.tolist() == ["optimum"]
    assert solved.value.sum() == 2

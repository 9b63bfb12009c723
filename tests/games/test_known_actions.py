"""Studies that need a declared action, each as a user would write it."""

import math
from enum import IntEnum
from typing import Annotated

import numpy as np
import pytest
from annotated_types import Ge

import worldkit as wk

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("quotas", "first_cost"), [([10, 10, 10, 10], 75), ([0, 0, 0, 40], 640)])
def test_tradable_quotas_find_the_cheapest_catch_whoever_held_them_first(quotas, first_cost):
    class Boat(wk.PlayerState):
        cost: float = 0.0
        quota: float = 0.0

    @wk.engine(action=wk.Amount("bid for a unit of quota", low=-math.inf))
    def trading(arena, actions, harvest, payoff, rng, boats: Boat):
        price = actions.mean()
        for i, boat in enumerate(boats):
            bought = actions[i] - price
            boat.quota += bought
            payoff[i] = -price * bought

    @wk.engine(action=wk.Amount("catch"))
    def landing(arena, actions, harvest, payoff, rng, boats: Boat):
        for i, boat in enumerate(boats):
            harvest[i] = min(actions[i], boat.quota)
            payoff[i] = 10 * harvest[i] - boat.cost * harvest[i] ** 2 / 2

    @wk.strategy
    def bidder(me, arena, rng, boat: Boat):
        return 10 - boat.cost * boat.quota

    world = wk.World(record="players")
    sea = world.add_arena(wk.Arena("sea", landing()))
    sea.add_stage("trade", trading())
    boats = sea.add_players(wk.strategies.constant(40), 4, stages={"trade": bidder()})
    boats.set(Boat([0.1, 0.2, 0.4, 0.8], quotas))
    ds = world.run_rounds(100)

    cost = (ds.player_cost * ds.player_harvest**2 / 2).sum("player")
    assert (ds.player_trade_action[-1].round(3) == 7.867).all()
    assert ds.player_harvest[-1].round(2).values.tolist() == [21.33, 10.67, 5.33, 2.67]
    assert cost[[1, -1]].round(2).values.tolist() == [first_cost, 42.67]
    np.testing.assert_allclose(ds.total_harvest[1:], 40)


def test_a_fleet_has_its_gears_grounds_species_and_ages_in_its_dataset():
    grounds = ["bay", "bank", "deep"]
    by_age = wk.Dims(ground=grounds, species=["cod", "hake"], age=3)
    # The share that a day's effort catches, by gear and age. A net takes the young too.
    catchability = np.array([[0.0, 0.01, 0.02], [0.03, 0.03, 0.03]])

    class Gear(IntEnum):
        LINE = 0
        NET = 1

    class Trip(wk.Action):
        gear: Gear = Gear.LINE
        effort: Annotated[np.ndarray, Ge(0), wk.Dims(ground=grounds)] = np.zeros(3)

    class Sea(wk.ArenaState):
        fish: Annotated[np.ndarray, Ge(0), by_age] = np.full((3, 2, 3), 100.0)

    @wk.engine(action=Trip)
    def fleet(arena, actions, harvest, payoff, rng, trips: Trip, sea: Sea):
        at_dawn = sea.fish.copy()
        for i, trip in enumerate(trips):
            caught = at_dawn * trip.effort.reshape(3, 1, 1) * catchability[trip.gear]
            sea.fish -= caught
            payoff[i] = caught.sum()
        sea.fish[:, :, 1:] = sea.fish[:, :, :-1]
        sea.fish[:, :, 0] = 100.0

    @wk.strategy
    def skipper(me, arena, rng, trip: Trip):
        trip.gear = Gear.NET if me.place else Gear.LINE
        trip.effort[me.place] = 2.0
        return trip.effort.sum()

    world = wk.World(record="players")
    world.add_arena(wk.Arena("sea", fleet())).add_players(skipper(), 2)
    ds = world.run_rounds(5).isel(round=-1)

    assert ds.player_gear.values.tolist() == [Gear.LINE, Gear.NET]
    assert ds.player_effort.idxmax("ground").values.tolist() == ["bay", "bank"]
    cod = ds.arena_fish.sel(arena="sea", species="cod").transpose("ground", "age")
    np.testing.assert_allclose(cod, [[100, 100, 98], [100, 94, 88.36], [100, 100, 100]])
    np.testing.assert_allclose(ds.player_payoff, [2 * (2 + 0.04 * 98), 2 * 0.06 * 282.36])

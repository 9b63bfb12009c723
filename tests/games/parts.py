"""State and functions that the tests of open games share, so that each is compiled once."""

from typing import Annotated, Literal

import numpy as np
import pytest
from annotated_types import Ge, Le

import worldkit as wk
from tests.worlds import as_python

both_ways = pytest.mark.parametrize("way", [lambda f: f, as_python], ids=["compiled", "python"])


class Mind(wk.PlayerState):
    trust: Annotated[float, Ge(0), Le(1)] = 0.5
    turns: int = 0
    wary: bool = False
    seen: np.ndarray = np.zeros((2, 3))


class Greed(wk.PlayerState, heritable=True):
    greed: Annotated[float, Ge(0), Le(6)] = 3.0
    line: int = 0


class Weir(wk.ArenaState):
    height: float = 10.0


class Market(wk.WorldState):
    price: float = 1.0


@wk.strategy
def mindful(me, arena, rng, mind: Mind, weir: Weir, market: Market, amount=1.0):
    mind.turns += 1
    mind.trust /= 2
    mind.wary = not mind.wary
    mind.seen[1, arena.turn % 3] += weir.height
    return amount * market.price + mind.trust


@wk.strategy
def greedy(me, arena, rng, own: Greed):
    return own.greed


@wk.strategy
def watchful(me, arena, rng, others: wk.Players, home: wk.Arena, looks: Literal["up", "down"]):
    """Reads all that a strategy can, so that any difference between two runs shows."""
    total = me.others_last_mean + me.last_action + me.main_action + me.place + arena.asked
    total += abs(me.wealth) + abs(me.last_payoff) + me.last_harvest + min(me.quota, 9)
    total += arena.last_mean_action + arena.mean_reputation + arena.stock + (arena.index == home)
    for other in others:
        total += abs(other.wealth) + other.reputation + other.offences + other.last_action
        total += other.last_harvest + abs(other.last_payoff) + other.main_action
        total += other.place * other.acted
    me.memory[0] += rng.random()
    return (total + me.memory[0]) % (4 if looks == "up" else 2)


@wk.strategy
def spiteful(me, arena, rng, other: wk.Other):
    return rng.random() * (other.wealth > me.wealth) + 0.1 * (other.last_action % 1)


@wk.engine
def building(arena, actions, harvest, payoff, rng, weir: Weir, minds: Mind, players: wk.Players):
    weir.height = 0.9 * weir.height + arena.last_mean_action
    for player in players:
        i = player.place
        minds[i].trust = rng.random() if player.acted else minds[i].trust
        harvest[i] = min(0.1 * actions[i], arena.stock / 20)
        payoff[i] = harvest[i] - 0.01 * minds[i].turns
    if arena.turn % 2:
        return arena.stock + 1


@wk.engine
def sharing(arena, actions, harvest, payoff, rng, ties: wk.Ties, market: Market, capacity=100.0):
    left = arena.stock - wk.serve(arena, actions, harvest, rng)
    for i in range(len(harvest)):
        payoff[i] = market.price * harvest[i]
    for k, tie in enumerate(ties):
        payoff[tie.target] += 0.01 * (k % 3) * harvest[ties.source[k]]
    return left + 15

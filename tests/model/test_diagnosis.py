import random
import warnings
from random import gauss

import numpy as np
import pytest

import worldkit as wk
from tests.worlds import pond


def greedy(me, arena, rng):
    me.wealth = 3.0
    return 1.0


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda me, arena, rng: arena.stok, "in `arena`. Did you mean 'stock'"),
        (lambda me, arena, rng: rng.integers(3), "Choose from 'random', 'uniform', 'normal'"),
        (lambda me, arena, rng: np.clip(arena.stock, 0, 5), r"min\(max\("),
        (lambda me, arena, rng: wk.Decision(1), "not a Decision"),
        (greedy, "read-only"),
    ],
)
def test_a_slip_in_a_strategy_is_put_in_plain_words(function, advice):
    with pytest.raises(wk.CompileError, match=advice):
        pond(wk.strategy(function))[0].tick()


def test_dividing_by_an_empty_memory_is_named():
    world, _ = pond(wk.strategy(lambda me, arena, rng: min(1 / me.memory[0], 2)))
    with pytest.raises(wk.RoundError, match="divide by zero"):
        world.tick()


@pytest.mark.parametrize(
    "function",
    [
        lambda me, arena, rng: np.random.uniform(0, 1),
        lambda me, arena, rng: random.random(),
        lambda me, arena, rng: gauss(5, 1),
    ],
)
def test_draws_that_ignore_the_seed_get_a_warning(function):
    with pytest.warns(UserWarning, match="will not repeat"):
        wk.strategy(function)


def test_draws_that_follow_from_rng_get_none():
    def drawn(me, arena, rng):
        return np.random.default_rng(int(1e9 * rng.random())).poisson(np.sqrt(4))

    with warnings.catch_warnings(action="error"):
        wk.strategy(drawn, compiled=False)

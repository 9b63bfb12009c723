import os
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import worldkit as wk
from tests.worlds import busy_river, pond, world_of
from worldkit import engines, strategies


def draws(me, arena, rng, normal: bool):
    return 50 + rng.normal(0, 1) if normal else 49 + rng.uniform(1, 2)


def sample(definition, normal, players, rounds):
    world, arena = pond(engine=engines.investment())
    arena.add_players(definition(normal), players)
    return world.run_rounds(rounds).player_action[1:].values - 50


compiled_draws = wk.strategy(draws)


@pytest.mark.parametrize(("normal", "law"), [(False, "uniform"), (True, "norm")])
def test_draws_follow_their_law_and_are_independent(normal, law):
    values = sample(compiled_draws, normal, 1000, 1000)
    assert stats.kstest(values.ravel(), law).pvalue > 0.001
    for a, b in ((values[1:], values[:-1]), (values[:, 1:], values[:, :-1])):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.004


def test_normal_draws_have_the_right_spread_and_tails():
    values = sample(compiled_draws, True, 2000, 1000)
    assert values.var() == pytest.approx(1, abs=0.004)
    for cut in (3, 3.7, 4.2):
        expected = 2 * stats.norm.sf(cut) * values.size
        assert (abs(values) > cut).sum() == pytest.approx(expected, abs=4 * expected**0.5)


def test_python_draws_the_same_numbers_to_the_bit():
    in_python = wk.strategy(draws, compiled=False)
    values = sample(in_python, True, 300, 100)
    assert abs(values).max() > 3.66, "the sample should reach the ziggurat's tail"
    np.testing.assert_array_equal(values, sample(compiled_draws, True, 300, 100))


def test_twenty_seeds_give_twenty_different_repeatable_runs():
    def ends():
        return [busy_river(seed).run_rounds(5).total_stock[-1].item() for seed in np.arange(20)]

    assert len(set(ends())) == 20
    assert ends() == ends()


def test_output_is_the_same_under_any_hash_seed():
    code = (
        "from tests.worlds import *; import hashlib; w = busy_river(record='players');"
        "w.run_rounds(30); print(hashlib.sha256(repr(state_of(w)).encode()).hexdigest())"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": n}
        )
        for n in "12"
    }
    assert len(outputs) == 1


def test_the_level_of_record_changes_no_result():
    plain, full = (busy_river(record=level).run_rounds(30) for level in ("arenas", "players"))
    xr.testing.assert_equal(plain, full.drop_dims("player"))


def test_an_arenas_luck_does_not_depend_on_being_overasked():
    def shock(ask):
        world = world_of(wk.Arena("lake", spring(), scheduler="random"))
        world.arenas["lake"].add_players(strategies.constant(ask), 3)
        return world.run_rounds(5).arena_stock

    @wk.engine(compiled=False)
    def spring(arena, actions, harvest, payoff, rng, capacity=1.0):
        wk.serve(arena, actions, harvest, rng)
        return rng.random()

    xr.testing.assert_equal(shock(0), shock(100))

import pytest
import xarray as xr

import worldkit as wk
from tests.experiments.worlds import assert_same_run, pond, river, with_python
from worldkit import strategies

DROUGHT = wk.ScaleStock("upper", 0.9)


@pytest.fixture
def world():
    world = river()
    world.run_rounds(5)
    return world


def test_each_future_is_a_fork_from_the_present_round_and_the_world_is_untouched(world):
    def reserve(fork):
        fork.add_arena(wk.Arena("marsh")).add_players(strategies.constant(1), n=2)
        fork.add_link("marsh", "lower", rate=0.1)

    before = world.to_dataset()
    futures = wk.what_if(world, {"drought": [DROUGHT], "reserve": reserve}, seeds=3, rounds=10)
    assert futures.branch.values.tolist() == ["baseline", "drought", "reserve"]
    assert futures["round"].values.tolist() == list(range(5, 16))
    assert futures.attrs["seed"] == 7
    edits = {"baseline": id, "drought": lambda fork: fork.perturb(DROUGHT), "reserve": reserve}
    for branch, edit in edits.items():
        fork = world.fork(seed=2)
        edit(fork)
        alone = fork.run_rounds(10).sel(round=slice(5, None))
        assert_same_run(futures.sel(branch=branch, seed=2, drop=True), alone)
    xr.testing.assert_identical(world.to_dataset(), before)
    xr.testing.assert_identical(world.run_rounds(5), river().run_rounds(10))


@pytest.mark.parametrize("build", [river, with_python])
def test_a_branch_that_changes_nothing_has_an_effect_of_exactly_zero(build):
    world = build()
    world.run_rounds(3)
    same = wk.ScaleStock(next(iter(world.arenas)), 1)
    branches = {"empty": [], "idle": lambda fork: None, "times one": same}
    futures = wk.what_if(world, branches, seeds=10, rounds=20)
    assert futures.total_wealth.sel(round=23).std("seed").min() > 0
    effects = wk.effect(futures)
    assert effects.branch.values.tolist() == list(branches)
    assert list(effects) == list(futures)
    assert [name for name, values in effects.items() if not (values == 0).all()] == []


def test_pairing_narrows_the_interval_on_a_real_effect(world):
    futures = wk.what_if(world, {"drought": [DROUGHT]}, seeds=400, rounds=3).total_stock
    paired = wk.effect(futures).sel(branch="drought", round=8, seed=slice(199))
    last = futures.sel(round=8)
    unpaired = last.sel(branch="drought").values[:200] - last.sel(branch="baseline").values[200:]
    assert paired.mean() + 2 * paired.std() / 200**0.5 < 0
    assert paired.std() < unpaired.std() / 3


def test_a_branch_cannot_edit_the_original_by_mistake(world):
    upper = world.arenas["upper"]
    stock = upper.stock
    with pytest.raises(wk.StateError, match=r"branch='slip'.*only the fork"):
        wk.what_if(world, {"slip": lambda fork: upper.set_stock(1)}, seeds=2, rounds=2)
    assert upper.stock == stock
    assert world.tick().round == 6


@pytest.mark.parametrize(
    ("branches", "message"),
    [
        ([DROUGHT], "dict by name"),
        ({"dry": "drought"}, "list of perturbations"),
        ({"dry": wk.ScaleStock}, "list of perturbations"),
        ({"baseline": [DROUGHT]}, "another name"),
        ({"dry": [wk.ScaleStock("uper", 0.5)]}, "branch='dry'.*Did you mean 'upper'"),
        ({"dry": lambda fork: [DROUGHT]}, "would be ignored"),
        ({"dry": lambda fork: pond()}, "would be ignored"),
        ({"dry": lambda fork: fork.tick()}, "same round"),
    ],
)
def test_a_branch_that_cannot_work_is_refused(world, branches, message):
    with pytest.raises(wk.WorldkitError, match=message):
        wk.what_if(world, branches, seeds=2, rounds=2)

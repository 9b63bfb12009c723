import gc
import signal
import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import worldkit as wk
from tests.experiments.worlds import (
    archipelago,
    assert_same_run,
    pond,
    risky,
    river,
    with_python,
)
from worldkit import strategies

GRID = {"rate": [0, 0.05, 0.1], "greedy": [2, 4]}


@pytest.mark.parametrize("record", ["arenas", "players"])
def test_any_run_can_be_reproduced_alone(record):
    runs = wk.sweep(river, GRID | {"record": [record]}, seeds=[5, 2**63 - 1, 0], rounds=30)
    assert runs.arena_stock.dims == ("rate", "greedy", "record", "seed", "round", "arena")
    for rate, greedy, seed in [(0, 2, 5), (0.05, 4, 2**63 - 1), (0.1, 2, 0)]:
        alone = river(rate, greedy, record).fork(seed=seed).run_rounds(30)
        assert alone.arena_arrivals.any()
        run = runs.sel(rate=rate, greedy=greedy, record=record, seed=seed, drop=True)
        assert_same_run(run, alone)


def test_python_agents_start_afresh_in_every_run():
    runs = wk.sweep(with_python, {"ask": [0.5, 1]}, seeds=3, rounds=6)
    assert_same_run(runs.sel(ask=1, seed=2, drop=True), with_python(1).fork(seed=2).run_rounds(6))


def test_twenty_seeds_give_twenty_different_repeatable_runs():
    runs = wk.sweep(river, seeds=np.arange(20), rounds=10)
    assert len(np.unique(runs.total_stock.sel(round=10))) == 20
    xr.testing.assert_identical(runs, wk.sweep(river, seeds=20, rounds=10))
    xr.testing.assert_identical(runs, wk.sweep(river, seeds=runs.seed, rounds=10))


@pytest.mark.parametrize(("build", "params"), [(river, GRID), (with_python, {"ask": [1, 3, 9]})])
def test_serial_threaded_and_reversed_sweeps_are_identical(build, params):
    serial = wk.sweep(build, params, seeds=7, rounds=15, workers=1)
    xr.testing.assert_identical(wk.sweep(build, params, seeds=7, rounds=15, workers=2), serial)
    backwards = {name: values[::-1] for name, values in params.items()}
    reverse = wk.sweep(build, backwards, seeds=range(6, -1, -1), rounds=15, workers=3)
    xr.testing.assert_identical(reverse.sortby([*params, "seed"]), serial)


def test_a_world_is_built_once_a_cell_from_the_values_given():
    calls = []

    def build(rule, fined, place, n):
        calls.append((rule, fined, place, n))
        world = pond(0)
        world.arenas["pond"].add_players(rule, n=n)
        return world

    rules = {"modest": strategies.constant(1), "bold": strategies.constant(2)}
    params = {"rule": rules, "fined": [False, True], "place": ["Río"], "n": np.array([3])}
    runs = wk.sweep(build, params, seeds=50, rounds=1)
    assert calls == [(rule, fined, "Río", 3) for rule in rules.values() for fined in (False, True)]
    assert type(calls[0][3]) is int
    first = runs.total_harvest.sel(fined=True, place="Río", n=3, seed=0, round=1)
    assert first.to_series().to_dict() == {"modest": 3, "bold": 6}


def test_worlds_too_many_to_keep_waiting_give_the_same_result(monkeypatch):
    expected = wk.sweep(river, GRID, seeds=3, rounds=5)
    monkeypatch.setattr("worldkit.experiments.experiment.WAITING_BYTES", -1000_000_000_000)
    xr.testing.assert_identical(wk.sweep(river, GRID, seeds=3, rounds=5), expected)


def test_a_builder_that_edits_and_returns_one_world_gives_each_cell_its_own():
    world = pond()

    def build(stock):
        world.arenas["pond"].set_stock(stock)
        return world

    runs = wk.sweep(build, {"stock": [40, 70]}, seeds=1, rounds=2)
    assert runs.total_stock.sel(round=0, seed=0).values.tolist() == [40, 70]
    assert world.global_clock == 0


def test_a_table_of_samples_keeps_its_index_and_its_columns_types():
    samples = pd.DataFrame({"rate": [0.02, 0.07], "greedy": [2, 5]}, index=[10, 4])
    runs = wk.sweep(river, samples, seeds=2, rounds=8)
    assert runs.total_stock.dims == ("run", "seed", "round")
    assert runs.greedy.to_series().to_dict() == {10: 2, 4: 5}
    assert_same_run(runs.sel(run=4, seed=1, drop=True), river(0.07, 5).fork(seed=1).run_rounds(8))


def test_parameters_may_change_which_arenas_and_variables_exist():
    def build(names):
        world = wk.World(record="players" if "c" in names else "arenas")
        for name in names:
            world.add_arena(wk.Arena(name)).add_players(strategies.constant(len(names)), n=1)
        if names == "ba":
            world.add_link("b", "a", rate=0.1)
            world.track("links", lambda world: len(world.links))
        return world

    runs = wk.sweep(build, {"names": ["a", "ba", "c"]}, seeds=2, rounds=3)
    assert runs.arena.values.tolist() == ["a", "b", "c"]
    for names in ("a", "ba", "c"):
        alone = build(names).run_rounds(3)
        assert_same_run(runs[list(alone)].sel(names=names, seed=0, drop=True), alone)
    last = runs.sel(seed=1, round=3)
    assert last.arena_stock.isnull().values.tolist() == [[0, 1, 1], [0, 0, 1], [1, 1, 0]]
    assert last.arena_players.values.tolist() == [[1, 0, 0], [1, 1, 0], [0, 0, 1]]
    assert last.player_arena.values.tolist() == [[""], [""], ["c"]]
    only = wk.sweep(build, {"names": ["a", "ba"]}, seeds=1, rounds=3, variables="links")
    np.testing.assert_array_equal(only.links.sel(seed=0, round=3), [np.nan, 1])


@pytest.mark.parametrize("workers", [1, 2])
def test_a_builder_that_takes_seed_is_called_for_each_run(workers):
    calls = []

    def build(seed, size):
        calls.append((size, seed))
        return archipelago(seed, size)

    runs = wk.sweep(build, {"size": [2, 3]}, seeds=6, rounds=5, workers=workers)
    assert sorted(calls) == [(size, seed) for size in (2, 3) for seed in range(6)]
    for size, seed in calls:
        alone = archipelago(seed, size).run_rounds(5)
        assert_same_run(runs.sel(size=size, seed=seed, drop=True), alone)
        assert runs.arena_stock.sel(size=size, seed=seed).count() == 6 * size


@pytest.mark.parametrize("make", [river, with_python])
def test_rounds_that_the_builder_played_come_first(make):
    def warmed_up(warm_up=3):
        world = make()
        world.run_rounds(warm_up)
        world.arenas[next(iter(world.arenas))].set_stock(90)
        return world

    runs = wk.sweep(warmed_up, seeds=2, rounds=3)
    assert_same_run(runs.sel(seed=1, drop=True), warmed_up().fork(seed=1).run_rounds(3))
    with pytest.raises(wk.InvalidValueError, match=r"warm_up=4.*same round"):
        wk.sweep(warmed_up, {"warm_up": [3, 4]}, seeds=1, rounds=1)


@pytest.mark.parametrize("build", [pond, with_python])
def test_a_world_that_closes_early_holds_its_last_state(build):
    run, alone = wk.sweep(build, seeds=3, rounds=90).sel(seed=1, drop=True), build().fork(seed=1)
    alone = alone.run_rounds(90)
    end = alone["round"].values[-1]
    assert end < 89
    assert_same_run(run, alone)
    for name, values in run.drop_vars("final_gini").items():
        held = 0 if values.kind == "flow" else values.sel(round=end)
        assert (values.sel(round=slice(end + 1, None)) == held).all(), name


@settings(max_examples=20)
@given(st.sampled_from([river, pond, with_python]), st.integers(0, 40), st.integers(1, 50))
def test_thinning_keeps_the_last_round_and_the_books_still_balance(build, rounds, every):
    whole, thin = (wk.sweep(build, seeds=2, rounds=rounds, every=each) for each in (1, every))
    kept = thin["round"].values.tolist()
    assert kept == sorted({*range(0, rounds, every), rounds})
    for name, values in thin.drop_vars("final_gini").items():
        if values.kind == "flow":
            xr.testing.assert_allclose(
                values.cumsum("round"), whole[name].cumsum("round").sel(round=kept)
            )
        else:
            xr.testing.assert_identical(values, whole[name].sel(round=kept))
    books = thin.arena_growth - thin.arena_harvest + thin.arena_inflow - thin.arena_outflow
    change = (books + thin.arena_perturbed).isel(round=slice(1, None))
    xr.testing.assert_allclose(thin.arena_stock.diff("round"), change, atol=1e-9)


@pytest.mark.parametrize("names", [["arena_stock", "label_wealth"], ["final_gini"]])
def test_variables_keeps_only_those_named_and_changes_no_number(names):
    some = wk.sweep(river, seeds=3, rounds=9, variables=names)
    xr.testing.assert_identical(some, wk.sweep(river, seeds=3, rounds=9)[names])


def test_an_empty_world_can_be_swept_and_scored():
    runs = wk.sweep(lambda: wk.World(), seeds=2, rounds=3)
    assert runs.total_stock.values.tolist() == [[0] * 4] * 2
    assert list(wk.scorecard(runs)) == ["gain", "equality"]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_failed_run_names_its_parameters_and_seed(workers):
    def fails(seed):
        try:
            risky(0.01).fork(seed=seed).run_rounds(10)
        except wk.RoundError:
            return True

    seed = next(filter(fails, range(100)))
    with pytest.raises(wk.RoundError, match=rf"chance=0\.01, seed={seed} failed.*jonah"):
        wk.sweep(risky, {"chance": [0, 0.01, 1]}, seeds=100, rounds=10, workers=workers)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "workers"), [(river, 1), (river, 2), (with_python, 1), (with_python, 2)]
)
@pytest.mark.usefixtures("heard_interrupts")
def test_ctrl_c_ends_a_sweep_of_hours_and_leaves_no_thread_behind(build, workers):
    def endless():
        world = build()
        world.add_arena(wk.Arena("sea")).add_players(strategies.constant(0), n=100_000)
        return world

    expected = wk.sweep(build, seeds=2, rounds=3)
    presses, over, before = [], threading.Event(), set(threading.enumerate())

    def impatient_user():
        while not over.wait(60 if presses else 0.5):
            presses.append("Ctrl-C")
            signal.raise_signal(signal.SIGINT)

    threading.Thread(target=impatient_user).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            wk.sweep(endless, seeds=20, rounds=10**6, variables="total_stock", workers=workers)
    finally:
        over.set()
    assert presses == ["Ctrl-C"]
    # Stopping does not wait for ever, and a busy machine may be slow to let them go.
    for thread in {each for each in threading.enumerate() if each.name == "worldkit"} - before:
        thread.join(30)
        assert not thread.is_alive()
    xr.testing.assert_identical(wk.sweep(build, seeds=2, rounds=3), expected)


def test_dropping_a_handle_runs_no_python_in_which_a_ctrl_c_could_be_lost():
    player, events = next(iter(pond().players.values())), []
    world, gone = player.arena.world, weakref.ref(player)
    sys.setprofile(lambda frame, event, _: events.append(event))
    del player
    sys.setprofile(None)
    assert gone() is None
    assert "call" not in events
    assert len(world.players) == 4


def test_one_worlds_sweep_carries_the_scenario_that_reproduces_it(tmp_path):
    runs = wk.sweep(river, seeds=2, rounds=10)
    (tmp_path / "river.toml").write_text(runs.attrs["scenario"], "utf-8")
    again = wk.load_scenario(tmp_path / "river.toml").fork(seed=1).run_rounds(10)
    assert_same_run(runs.sel(seed=1, drop=True), again)
    assert "scenario" not in wk.sweep(river, GRID, seeds=1, rounds=1).attrs


def test_peak_memory_is_under_twice_the_datasets_size():
    wk.sweep(river, seeds=1, rounds=1)
    for options in ({}, {"every": 2}):
        tracemalloc.start()
        try:
            runs = wk.sweep(river, GRID, seeds=100, rounds=100, workers=2, **options)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert runs.nbytes <= peak < 2 * runs.nbytes


def test_progress_counts_runs_and_a_quick_sweep_is_silent(capsys):
    wk.sweep(river, GRID, seeds=4, rounds=2)
    assert capsys.readouterr() == ("", "")
    wk.sweep(river, GRID, seeds=4, rounds=2, progress=True)
    assert "24/24" in capsys.readouterr().err


def test_the_result_keeps_no_world_alive():
    agents = weakref.WeakSet()

    class Counted:
        def decide(self, view):
            agents.add(self)
            return 1.0

    def build():
        world = pond()
        agents.add(world.arenas["pond"].add_player(Counted()).strategy)
        return world

    runs = wk.sweep(build, seeds=3, rounds=2, workers=2)
    gc.collect()
    assert runs.total_players.min() == 5
    assert not agents

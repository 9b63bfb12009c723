"""Worlds whose groups change give in experiments what they give when they are run alone."""

from functools import partial

import pytest
import xarray as xr

import worldkit as wk
from tests.experiments.worlds import assert_same_run, strangers, towns
from worldkit.runtime.batches.batch import Batch

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.parametrize("build", [strangers, towns]),
]

STORED = ["player_played_in", "player_payoff", "arena_played", "label_followers"]


def test_an_interrupted_store_is_resumed_to_the_runs_alone(build, tmp_path, monkeypatch):
    options = {"seeds": 2, "rounds": 6, "variables": STORED, "workers": 1, "store": tmp_path}
    sweep = partial(wk.sweep, build, {"selection": [0.1, 2.0]}, **options)
    run = Batch.run

    def interrupt_next_time(batch, *arguments):
        monkeypatch.setattr(Batch, "run", interrupt)
        return run(batch, *arguments)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("worldkit.experiments.store.CHUNK_BYTES", 1)
    monkeypatch.setattr("worldkit.experiments.run._TASK_BYTES", 1)
    monkeypatch.setattr(Batch, "run", interrupt_next_time)
    with pytest.raises(KeyboardInterrupt):
        sweep()
    assert 0 < xr.open_zarr(tmp_path, consolidated=False).done.sum() < 4
    monkeypatch.setattr(Batch, "run", run)
    runs = sweep().compute()
    for selection in (0.1, 2.0):
        for seed in (0, 1):
            alone = build(selection).fork(seed=seed).run_rounds(6)
            assert (alone.player_played_in[1] != alone.player_played_in[6]).any()
            assert_same_run(runs.sel(selection=selection, seed=seed, drop=True), alone[STORED])


def test_futures_go_on_as_forks_of_a_world_in_mid_run_do(build):
    def convert(fork):
        fork.players["g0-0"].update(strategy=wk.strategies.constant(20))

    world = build()
    world.run_rounds(3)
    futures = wk.what_if(world, {"convert": convert}, seeds=3, rounds=4)
    for branch in ("baseline", "convert"):
        for seed in range(3):
            fork = world.fork(seed=seed)
            if branch == "convert":
                convert(fork)
            alone = fork.run_rounds(4).sel(round=slice(4, None))
            assert_same_run(futures.sel(branch=branch, seed=seed, drop=True), alone)

"""A run is made again from its results, and their code runs only when asked."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import worldkit as wk
from tests.cells import Notebook
from worldkit import engines, strategies

MODEL = """
    from typing import Annotated
    from annotated_types import Ge

    SCALE, WEIGHTS = 1.5, np.array([1.0, 0.5, 2.0])

    class Grudge(wk.PlayerState):
        size: Annotated[float, Ge(0)] = 0.25

    @numba.njit
    def softened(x):
        return SCALE * math.sqrt(x)

    @wk.strategy
    def moody(me, arena, rng, grudge: Grudge, nerve: float = 1.0):
        grudge.size += rng.random()
        return nerve * softened(grudge.size) * WEIGHTS[arena.turn % 3]

    def build(growth=0.4, nerve=1.0, n=2):
        world = wk.World(record="players")
        lake = world.add_arena(wk.Arena("lake", wk.engines.logistic(growth=growth, noise=0.1)))
        lake.add_players(moody(nerve), n)
        return world
"""


def lake(growth=0.4, n=3, seed=0):
    world = wk.World(seed=seed)
    engine = engines.logistic(growth=growth, noise=0.2)
    world.add_arena(wk.Arena("lake", engine)).add_players(strategies.share(0.2), n)
    return world


def assert_plays(world, run):
    again = world.run_rounds(int(run["round"][-1]) - world.global_clock)
    for name in ("total_stock", "total_wealth"):
        assert again[name].values[-3:].tolist() == run[name].values[-3:].tolist()


def in_a_fresh_process(code, folder):
    command = [sys.executable, "-c", f"import worldkit as wk\n{code}"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.slow
def test_a_users_strategy_is_replayed_in_a_fresh_process_from_the_file_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(wk.__file__).parents[1]))
    table = wk.sample({"growth": (0.1, 0.9), "nerve": (0.5, 2)}, 16)
    runs = wk.sweep(Notebook(MODEL).build, table, seeds=3, rounds=8, source=True)
    wk.save(runs, tmp_path / "runs.nc")
    refused = in_a_fresh_process("wk.replay('runs.nc', run=7, seed=2)", tmp_path)
    assert "The strategy 'moody' is not defined. Pass run_source=True" in refused.stderr
    code = "wk.save(wk.replay('runs.nc', run=7, seed=2, run_source=True).run_rounds(8), 'one.nc')"
    assert in_a_fresh_process(code, tmp_path).stderr == ""
    for name, values in wk.load(tmp_path / "one.nc").items():
        np.testing.assert_array_equal(values, runs[name].sel(run=7, seed=2))


def test_a_files_code_runs_only_when_asked(tmp_path):
    runs = wk.sweep(Notebook(MODEL).build, seeds=2, rounds=2, source=True)
    trap = f"def softened(x=open({str(tmp_path / 'ran')!r}, 'w').close()):"
    assert "def softened(x):" in runs.attrs["designs"]
    runs.attrs["designs"] = runs.attrs["designs"].replace("def softened(x):", trap)
    wk.save(runs, tmp_path / "runs.nc")
    wk.load(tmp_path / "runs.nc")
    with pytest.raises(wk.StateError, match="'moody' has changed"):
        wk.replay(tmp_path / "runs.nc", seed=1)
    assert not (tmp_path / "ran").exists()
    wk.replay(tmp_path / "runs.nc", seed=1, run_source=True)
    assert (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "edit",
    [
        "SCALE = 2.0",
        "WEIGHTS[0] = 7",
        "softened = numba.njit(lambda x: x)",
        MODEL.replace("+= rng.random()", "+= 1"),
    ],
    ids=["global", "array", "helper", "body"],
)
def test_a_function_that_has_changed_is_noticed(edit):
    notebook = Notebook(MODEL)
    runs = wk.sweep(notebook.build, {"n": [1, 3]}, seeds=2, rounds=5, source=True)
    digests = wk.sweep(notebook.build, seeds=1, rounds=5)
    single = notebook.build().run_rounds(5)
    assert_plays(wk.replay(runs, n=3, seed=1), runs.sel(n=3, seed=1))
    notebook.run(edit)
    for result, labels in ((runs, {"n": 3, "seed": 1}), (digests, {}), (single, {})):
        with pytest.raises(wk.StateError, match=r"moody.* has changed"):
            wk.replay(result, **labels)
    with pytest.raises(wk.StateError, match="moody"):
        wk.scenarios.loads(single.attrs["scenario"])
    assert_plays(wk.replay(runs, n=3, seed=1, run_source=True), runs.sel(n=3, seed=1))
    assert (
        wk.scenarios.loads(wk.scenarios.dumps(notebook.build())).run_rounds(5).total_wealth[-1]
        == notebook.build().run_rounds(5).total_wealth[-1]
    )


@pytest.mark.filterwarnings("error")
def test_comments_and_running_a_cell_again_are_no_change():
    notebook = Notebook(MODEL)
    runs, single = wk.sweep(notebook.build, seeds=2, rounds=5), notebook.build().run_rounds(5)
    notebook.run("\n\n" + MODEL.replace("rng.random()", "rng.random()  # It festers."))
    assert_plays(wk.replay(runs, seed=1), runs.sel(seed=1))
    assert_plays(wk.scenarios.loads(single.attrs["scenario"]), single)
    assert_plays(wk.replay(single), single)


def test_text_that_a_function_reads_is_kept_out_of_the_file():
    notebook = Notebook("""
        KEY = "hunter2"

        @wk.strategy(compiled=False)
        def secretive(me, arena, rng):
            return float(len(KEY))
    """)
    world = lake()
    world.arenas["lake"].add_player(notebook.secretive)
    runs = wk.sweep(world.fork, seeds=1, rounds=3)
    assert "hunter2" not in str(runs.attrs)
    assert_plays(wk.replay(runs), runs.sel(seed=0))


@pytest.mark.parametrize("store", [False, True])
def test_every_run_of_a_grid_is_found_by_its_labels(store, tmp_path):
    params = {"n": {"few": 2, "many": 5}, "growth": np.linspace(0.1, 0.9, 14)}
    path = tmp_path / "runs.zarr" if store else None
    runs = wk.sweep(lambda n, growth: lake(growth, n), params, seeds=[4, 9], rounds=4, store=path)
    for n in params["n"]:
        for growth in params["growth"]:
            labels = {"n": n, "growth": growth, "seed": 9}
            assert_plays(wk.replay(path or runs, **labels), runs.sel(labels))
    one = runs.isel(n=1, growth=3, seed=0)
    assert_plays(wk.replay(one), one)


def test_a_builder_that_takes_the_seed():
    runs = wk.sweep(lambda seed: lake(n=1 + seed, seed=100 + seed), seeds=4, rounds=4)
    assert_plays(wk.replay(runs, seed=2), runs.sel(seed=2))


def test_each_kind_of_branch_of_a_what_if():
    notebook = Notebook("""
        def quota(fork):
            fork.arenas["lake"].update(limit=0.5)
    """)
    world = lake(seed=5)
    world.run_rounds(6)
    branches = {"drought": [wk.ScaleStock("lake", 0.3)], "quota": notebook.quota}
    futures = wk.what_if(world, branches, seeds=3, rounds=4, source=True)
    for branch in futures.branch.values:
        again = wk.replay(futures, branch=branch, seed=2, run_source=True)
        assert again.global_clock == 6
        assert_plays(again, futures.sel(branch=branch, seed=2))


def test_what_cannot_be_replayed_says_why():
    runs = wk.sweep(lambda growth: lake(growth), {"growth": [0.2, 0.4]}, seeds=2, rounds=2)
    for labels, complaint in [
        ({"seed": 0}, "2 runs along 'growth'"),
        ({"seed": 0, "growth": 0.3}, "No run has growth=0.3"),
        ({"seed": 0, "growht": 0.2}, "Did you mean 'growth'"),
    ]:
        with pytest.raises(wk.WorldkitError, match=complaint):
            wk.replay(runs, **labels)
    with pytest.raises(wk.StateError, match="lost its `seed`"):
        wk.replay(runs.mean("seed", keep_attrs=True), growth=0.2)
    with pytest.raises(wk.FormatError):
        wk.replay(runs.assign_attrs(designs=runs.attrs["designs"][:-30]), growth=0.2, seed=0)
    with pytest.raises(wk.StateError, match="neither"):
        wk.replay(xr.Dataset(runs.data_vars), growth=0.2, seed=0)


def test_runs_that_were_joined_to_another_sweeps_are_not_mistaken():
    def sweep(k, growth, seeds):
        return wk.sweep(lambda growth: lake(k * growth), {"growth": growth}, seeds=seeds, rounds=2)

    joined = xr.concat([sweep(1, [0.2], 2), sweep(2, [0.4], 2)], "growth")
    with pytest.raises(wk.StateError, match="cannot be replayed"):
        wk.replay(joined, growth=0.4, seed=0)
    joined = xr.concat([sweep(1, [0.2], [0]), sweep(2, [0.2], [1])], "seed")
    with pytest.raises(wk.StateError, match="cannot be replayed"):
        wk.replay(joined, seed=1)


def test_a_world_with_python_agents_is_refused():
    class Steady:
        def decide(self, view):
            return 1.0

    def build():
        world = lake()
        world.arenas["lake"].add_player(Steady())
        return world

    with pytest.raises(wk.StateError, match="cannot be replayed"):
        wk.replay(wk.sweep(build, seeds=1, rounds=1))

"""A landscape goes wherever a world goes."""

import geopandas as gpd
import networkx as nx
import numpy as np
import pytest
from shapely import box

import worldkit as wk
from worldkit import engines, landscapes, route_choices, strategies
from worldkit.errors import FormatError, LimitError

NOISY = engines.logistic(noise=0.2)


def reef(diffusion=0.1, growth=0.4):
    engine, when = engines.logistic(growth=growth, noise=0.2), route_choices.expected_catch(0.5)
    world = landscapes.grid(4, 5, engine, diffusion=diffusion, mobility=0.2, when=when)
    world.arenas["1,1"].update(limit=0)
    world.arenas["0,0"].add_players(strategies.uniform(0, 9), 12)
    return world


def edited():
    world = reef()
    world.remove_arena("2,2")
    world.links["0,0->0,1"].update(rate=0.2)
    world.arenas["3,3"].add_pact(2)
    world.arenas["3,4"].update(engine=engines.logistic(capacity=300))
    world.add_arena(wk.Arena("harbour", position=(-1, 0)))
    world.add_link("harbour", "0,0", rate=0.1, spill=False)
    return world


def uneven():
    values = {"capacity": np.linspace(50, 90, 20), "stock": np.arange(20)}
    return landscapes.grid(4, 5, NOISY, diffusion=0.1, neighbours=8, wrap=True, values=values)


def coast():
    frame = gpd.GeoDataFrame(geometry=[box(x, 50, x + 1, 51) for x in range(4)], crs=4326)
    return landscapes.from_geodataframe(frame, NOISY, diffusion=0.1, values={"stock": range(4)})


WORLDS = {
    "reef": reef,
    "edited": edited,
    "uneven": uneven,
    "river": lambda: landscapes.from_graph(nx.gn_graph(9, seed=0), NOISY, rate=0.1, mobility=0.1),
    "matrix": lambda: landscapes.from_matrix([[0, 0.2], [0.1, 0]], NOISY, names=['"', "é\\"]),
    "coast": coast,
}
every_world = pytest.mark.parametrize("build", WORLDS.values(), ids=WORLDS)


@every_world
def test_its_scenario_script_snapshot_and_fork_give_the_same_run(build):
    world, script = build(), {}
    exec(world.to_code(), script)
    (restored := wk.World()).restore(world.snapshot())
    copies = [script["world"], restored, world.fork()]
    ds = world.run_rounds(12)
    for copy in (*copies, wk.scenarios.loads(ds.scenario)):
        assert copy.run_rounds(12).identical(ds)


@pytest.mark.slow
@every_world
def test_positions_and_shapes_survive_files_and_stores(build, tmp_path):
    ds = build().run_rounds(3)
    wk.save(ds, tmp_path / "run.nc")
    assert wk.load(tmp_path / "run.nc").identical(ds)
    runs = wk.sweep(build, seeds=2, rounds=3, store=tmp_path / "runs.zarr")
    assert runs.arena_stock.sel(seed=0, drop=True).compute().equals(ds.arena_stock)
    assert len(wk.tidy(ds.arena_stock)) == ds.arena_stock.size
    assert "ODD" in build().describe()


def test_a_sweep_over_diffusion_gives_each_points_own_run():
    runs = wk.sweep(reef, {"diffusion": [0.05, 0.1, 0.25], "growth": [0.2, 0.5]}, seeds=2, rounds=9)
    for diffusion in (0.05, 0.1, 0.25):
        alone = reef(diffusion, 0.5).run_rounds(9).arena_stock
        point = {"diffusion": diffusion, "growth": 0.5, "seed": 0}
        assert runs.arena_stock.sel(point, drop=True).equals(alone)
        assert wk.replay(runs, **point).run_rounds(9).arena_stock.equals(alone)
    with pytest.raises(wk.errors.WorldkitError, match="add up"):
        wk.sweep(reef, {"diffusion": [0.05, 0.1, 0.2, 0.3]}, seeds=1, rounds=1)


def test_a_sweep_may_include_no_diffusion_and_other_sizes():
    runs = wk.sweep(reef, {"diffusion": [0, 0.1, 0.2]}, seeds=1, rounds=5).isel(seed=0)
    np.testing.assert_array_equal(runs.total_stock[0], reef(0).run_rounds(5).total_stock)
    sizes = wk.sweep(lambda n: landscapes.grid(n, n), {"n": [2, 3]}, seeds=1, rounds=1)
    assert landscapes.to_grid(sizes.arena_stock).count(["x", "y"]).values.ravel().tolist() == [
        4,
        4,
        9,
        9,
    ]


def test_a_what_if_keeps_positions_and_can_be_replayed():
    futures = wk.what_if(reef(), {"closed": [wk.SetLimit("0,0", 0)]}, seeds=2, rounds=1)
    effect = landscapes.to_grid(wk.effect(futures).arena_stock).isel(round=-1)
    assert (effect.sel(x=0, y=0) > 0).all()
    assert (effect.sel(x=4, y=3) == 0).all()
    again = wk.replay(futures, branch="closed", seed=1).run_rounds(1)
    assert (again.arena_stock[-1] == futures.arena_stock.sel(branch="closed", seed=1)[-1]).all()


def test_a_large_grid_has_a_short_scenario():
    world = landscapes.grid(100, 100, diffusion=0.1, mobility=0.1)
    for arena in world.arenas.values():
        arena.add_players(strategies.constant(1), 2)
    assert len(world.to_dataset().scenario) < 400


def test_a_scenario_past_a_limit_or_misspelt_is_refused():
    head = "format = 1\n[landscape]\n"
    with pytest.raises(LimitError):
        wk.scenarios.loads(head + "rows = 99999\ncolumns = 99999")
    with pytest.raises(LimitError, match="players"):
        wk.scenarios.loads(
            head + 'rows = 99\ncolumns = 99\nplayers = [{n = 99999, strategy = "hill_climber"}]'
        )
    with pytest.raises(FormatError, match="diffusion"):
        wk.scenarios.loads(head + "rows = 2\ncolumns = 2\ndifusion = 0.1")

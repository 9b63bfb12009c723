"""Files written by the first release, which every later one must open. Never write them again."""

from pathlib import Path

import pytest

import worldkit as wk

FIXTURES = Path(__file__).parent.parent / "fixtures"


def test_a_result_in_format_1_opens():
    ds = wk.load(FIXTURES / "result-1.nc")
    assert (ds.attrs["worldkit_format"], ds.attrs["name"], ds.attrs["seed"]) == (1, "fixture", 3)
    assert ds.link_target.values.tolist() == ['Río, "alto"/2']
    assert ds.player_arena.sel(round=2).values.tolist() == ["lake", "lake"]
    # Two players take 5 each from 100, the 90 left grow by 3.6, and a tenth flows away.
    assert ds.arena_stock.sel(arena="lake", round=1) == pytest.approx(84.24)
    assert wk.scorecard(ds).gain == 10


def test_a_sweep_store_in_format_1_opens():
    runs = wk.load(FIXTURES / "sweep-1.zarr")
    assert runs.arena_stock.dims == ("ask", "seed", "round", "arena")
    assert list(runs) == ["total_players", "arena_stock"]
    first = runs.sel(seed=1, round=1, arena="lake").compute()
    assert first.arena_stock.to_series().to_dict() == pytest.approx({0: 90, 5: 84.24})
    assert first.total_players.values.tolist() == [2, 2]

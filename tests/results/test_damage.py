"""A damaged file is refused, or else opens with exactly what was saved."""

import json
import shutil
from functools import partial

import numpy as np
import pytest
import xarray as xr

import worldkit as wk
from tests.experiments.worlds import pond, river
from tests.worlds import busy_river


def damages(data, count):
    """Flipped bits, zeroed and overwritten stretches, and cut-off ends."""
    rng = np.random.default_rng(0)
    for number in range(count):
        at, size = int(rng.integers(len(data))), int(rng.integers(2, 600))
        patch = [bytes([data[at] ^ 1 << size % 8]), bytes(size), rng.bytes(size), None][number % 4]
        yield data[:at] if patch is None else (data[:at] + patch + data[at + len(patch) :])


def is_refused(read, whole):
    """If not, it has to be whole."""
    try:
        opened = read().compute()
    except wk.FormatError:
        return True
    xr.testing.assert_identical(opened, whole)
    return False


def test_a_damaged_result_never_opens_with_other_content(tmp_path):
    ds, path = river().run_rounds(200), tmp_path / "run.nc"
    wk.save(ds, path)
    saved = path.read_bytes()
    for data in damages(saved, 80):
        path.write_bytes(data)
        assert is_refused(partial(wk.load, path), ds) == (data != saved)


def test_a_result_that_another_tool_added_to_still_opens(tmp_path):
    wk.save(river().run_rounds(2), tmp_path / "run.nc")
    xr.Dataset({"rain": 1.5}).to_netcdf(tmp_path / "run.nc", mode="a", engine="h5netcdf")
    assert wk.load(tmp_path / "run.nc").rain == 1.5


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.setattr("worldkit.experiments.store.CHUNK_BYTES", 400)
    options = {"seeds": 4, "rounds": 9, "variables": ["arena_stock", "total_players"]}
    return partial(wk.sweep, pond, {"ask": [0.5, 1.0]}, **options, store=tmp_path / "runs")


@pytest.mark.parametrize("harm", ["lost", "emptied", "flipped"])
def test_a_store_with_any_chunk_harmed_is_neither_opened_nor_resumed(harm, sweep, tmp_path):
    whole = sweep().compute()
    chunks = [each for each in tmp_path.glob("runs/*/c/**/*") if each.is_file()]
    assert len(chunks) > 12
    for chunk in (each for each in chunks if "done" not in each.parts[-5:]):
        data = chunk.read_bytes()
        chunk.unlink()
        if harm != "lost":
            flipped = data[:-6] + bytes([data[-6] ^ 4]) + data[-5:]
            chunk.write_bytes(flipped if harm == "flipped" else b"")
        for read in (partial(wk.load, tmp_path / "runs"), sweep):
            assert is_refused(read, whole), chunk
        chunk.write_bytes(data)
    xr.testing.assert_identical(sweep(), whole)


def test_a_store_that_lost_a_variable_is_refused(sweep, tmp_path):
    sweep()
    shutil.rmtree(tmp_path / "runs" / "total_players")
    for read in (partial(wk.load, tmp_path / "runs"), sweep):
        with pytest.raises(wk.FormatError, match="'total_players' is missing"):
            read()


def test_a_changed_digit_in_a_turn_log_is_refused(tmp_path):
    busy_river(log_dir=tmp_path).run_rounds(3)
    path = next(tmp_path.rglob("turns.jsonl"))
    turns = [json.loads(line) for line in path.read_bytes().splitlines()]
    turns[2]["stock"] += 10
    path.write_text("".join(json.dumps(each) + "\n" for each in turns), "utf-8")
    with pytest.raises(wk.FormatError, match=r"Line 3 .* is damaged"):
        wk.read_logs(tmp_path)

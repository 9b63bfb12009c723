"""Files that the third release stored. Each still opens, and gives what it gave."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import worldkit as wk
from tests.released import third_worlds as worlds
from tests.released.outside_worlds import outcome
from tests.released.third_files import FOLDER
from worldkit.interop import LanguageModel


def assert_same(now, then, name):
    if then.dtype.kind == "f":
        np.testing.assert_allclose(now, then, rtol=1e-9, err_msg=name)
    else:
        assert now.tolist() == then.tolist(), name


def assert_as_stored(name, ds):
    with np.load(FOLDER / f"{name}.npz") as stored:
        for variable, values in stored.items():
            assert_same(ds[variable].values, values, variable)


def read_json(name):
    return json.loads((FOLDER / name).read_text("utf-8"))


def copy_of_database(name, folder):
    path = shutil.copy(FOLDER / name, folder)
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
    return path


@pytest.mark.parametrize("name", worlds.BUILDERS)
def test_a_snapshot_goes_on_to_the_same_end(name):
    data = (FOLDER / f"{name}.snapshot").read_bytes()
    assert data.startswith(b"worldkit commons snapshot 3\n")
    world = wk.World()
    world.restore(data, run_source=name == "fleet")
    assert_as_stored(name, world.run_rounds(worlds.ROUNDS // 2))


@pytest.mark.parametrize("name", worlds.BUILDERS)
def test_a_scenario_gives_the_same_run(name):
    path = FOLDER / f"{name}.toml"
    assert "format = 2\n" in path.read_text("utf-8")
    assert_as_stored(name, wk.load_scenario(path).run_rounds(worlds.ROUNDS))


@pytest.mark.parametrize(
    ("file", "labels"),
    [("sweep.nc", {"selection": 2.0, "seed": 1}), ("own-functions.nc", {"seed": 1})],
)
def test_a_run_of_a_sweep_is_replayed(file, labels):
    stored = wk.load(FOLDER / file).sel(labels)
    assert json.loads(stored.attrs["designs"])["format"] == 2
    again = wk.replay(FOLDER / file, **labels).run_rounds(worlds.ROUNDS)
    for variable in worlds.KEPT:
        assert_same(again[variable].values, stored[variable].values, variable)


def test_a_class_keeps_its_decisions_quiz_and_payments(tmp_path):
    path = copy_of_database("class.sqlite", tmp_path)
    room = wk.host(worlds.pairs(), **worlds.CLASS, path=path)
    room.close()
    now = worlds.tables_of(room)
    for name, then in read_json("class.json").items():
        assert {key: now[name][key] for key in then} == then


def test_replies_are_found_by_their_prompts_and_played_as_they_were(tmp_path):
    path = copy_of_database("replies.sqlite", tmp_path)
    model = LanguageModel("mock", replies=path, offline=True)
    world = worlds.fleet_with(model)
    world.run_rounds(2)
    assert outcome(world) | {"tokens": model.tokens} == read_json("replies.json")

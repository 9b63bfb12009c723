import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

from tests.plot.made_up import dataset
from worldkit.errors import FormatError, InvalidTypeError, InvalidValueError
from worldkit.results import RESULT_FORMAT
from worldkit.results.files import load, save


def awkward():
    ds = dataset(
        ['Río, "alto"/2', "NaN", " 1 "], rounds=2, fined=[False, True], seed=[0, 2**63 - 1]
    )
    ds.arena_stock[..., 0], ds.arena_stock[..., 1] = 0.0, np.nan
    ds["player_arena"] = ("round", "player"), np.array([["NaN"], [""], [" 1 "]], dtype=object)
    ds["survived"] = ds.arena_collapsed.max("round") == 0
    return ds.assign_attrs(scenario="", reseeded="[]", name="día\n2")


@pytest.mark.parametrize(
    "ds",
    [
        awkward(),
        awkward().drop_vars("player_arena").chunk(),
        dataset([]),
        dataset().sel(arena="upper"),
    ],
    ids=["awkward", "lazy", "empty", "selected"],
)
def test_a_dataset_comes_back_as_it_was_saved(ds, tmp_path):
    save(ds, tmp_path / "run.nc")
    back = load(tmp_path / "run.nc")
    xr.testing.assert_identical(back, ds)
    assert back.dtypes == ds.dtypes
    assert {type(value) for value in back.attrs.values()} == {str, int}
    with xr.open_dataset(tmp_path / "run.nc") as plain:
        xr.testing.assert_equal(plain.total_stock, ds.total_stock)


def test_a_dataset_without_attributes_can_be_saved_over_the_file_it_came_from(tmp_path):
    save(dataset(seed=range(2)), tmp_path / "run.nc")
    mean = load(tmp_path / "run.nc").mean("seed").drop_attrs()
    save(mean, tmp_path / "run.nc")
    xr.testing.assert_equal(load(tmp_path / "run.nc"), mean)
    assert not mean.attrs


@pytest.mark.parametrize(
    "bad", [dataset().assign_attrs(note=None), dataset().rename(total_stock="catch/effort")]
)
def test_a_failed_save_keeps_the_old_file(bad, tmp_path):
    save(dataset(), tmp_path / "run.nc")
    with pytest.raises(InvalidValueError, match=r"run\.nc.*(note|catch/effort)"):
        save(bad, tmp_path / "run.nc")
    xr.testing.assert_identical(load(tmp_path / "run.nc"), dataset())
    assert [each.name for each in tmp_path.iterdir()] == ["run.nc"]


FULL_DISK = """
import resource, sys
from tests.plot.made_up import dataset
from worldkit.results.files import save
for room in (100, 20_000, 200_000):
    for ds in (dataset(seed=range(100)), dataset(seed=range(100)).chunk(seed=10)):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        try:
            save(ds, sys.argv[1])
        except OSError as error:
            print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_keeps_the_old_file(tmp_path, pytestconfig):
    save(dataset(), tmp_path / "run.nc")
    command = [sys.executable, "-B", "-c", FULL_DISK, tmp_path / "run.nc"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("nothing was saved") == 6
    xr.testing.assert_identical(load(tmp_path / "run.nc"), dataset())
    assert [each.name for each in tmp_path.iterdir()] == ["run.nc"]


def test_a_large_dataset_goes_straight_to_disk_if_there_is_room(tmp_path, monkeypatch):
    monkeypatch.setattr("worldkit.results.files._CHEAP_COPY", 0)
    save(dataset(), tmp_path / "run.nc")
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=1000))
    with pytest.raises(OSError, match="No space left"):
        save(dataset(rounds=99), tmp_path / "run.nc")
    xr.testing.assert_identical(load(tmp_path / "run.nc"), dataset())


def test_save_names_what_it_takes(tmp_path):
    with pytest.raises(InvalidTypeError, match=r"DataArray\. Use \.to_dataset"):
        save(dataset().total_stock, tmp_path / "run.nc")
    with pytest.raises(FileNotFoundError, match="No such folder"):
        save(dataset(), tmp_path / "nowhere" / "run.nc")


def test_what_is_not_a_result_is_refused_by_name(tmp_path):
    save(dataset(), tmp_path / "good.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "good.nc").read_bytes()[:5000])
    (tmp_path / "empty.nc").touch()
    (tmp_path / "river.toml").write_text("format = 1", "utf-8")
    (tmp_path / "folder").mkdir()
    xr.Dataset({"rain": 1}).to_netcdf(tmp_path / "weather.nc", engine="h5netcdf")
    for name in ("cut.nc", "empty.nc", "river.toml", "folder", "weather.nc"):
        with pytest.raises(FormatError, match=name):
            load(tmp_path / name)
    with pytest.raises(FileNotFoundError, match="missing"):
        load(tmp_path / "missing.nc")


def test_a_newer_format_is_refused(tmp_path):
    xr.Dataset(attrs={"worldkit_format": RESULT_FORMAT + 1}).to_netcdf(tmp_path / "new.nc")
    with pytest.raises(FormatError, match="Upgrade worldkit"):
        load(tmp_path / "new.nc")

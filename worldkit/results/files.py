"""Save results as netCDF, and load them or a sweep's Zarr store."""

import errno
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from worldkit import checks
from worldkit._atomic import replacing
from worldkit.errors import FormatError, InvalidTypeError, InvalidValueError, StateError
from worldkit.results import RESULT_FORMAT, stores
from worldkit.results.dataset import AnyVariable
from worldkit.results.seal import is_damaged, seal

_CHEAP_COPY = 2**29


def save(ds: xr.Dataset, path: str | os.PathLike[str]) -> None:
    """Write a dataset as a netCDF file, which `xarray.open_dataset` can read too.

    Parameters
    ----------
    ds : xarray.Dataset
        A run, a sweep, or anything computed from one.
    path : str or path
        By convention it ends in ``.nc``. A file already there is replaced, and is kept
        as it was if the save fails.
    """
    if not isinstance(ds, xr.Dataset):
        way = ".to_dataset()" if hasattr(ds, "to_dataset") else "a run's or a sweep's result"
        raise InvalidTypeError(
            f"save(ds, path) takes an xarray Dataset, but got {type(ds).__name__}. Use {way}."
        )
    # Reductions drop attributes, and a loaded dataset remembers how its last file was chunked.
    stamped = ds.drop_encoding().assign_attrs(worldkit_format=RESULT_FORMAT)
    # Without this, an empty list of names would come back as an empty list of floats.
    empty = {name: v.astype(str) for name, v in stamped.variables.items() if _no_text(v)}
    with replacing(path) as draft:
        try:
            _write(stamped.assign(empty), draft)
            seal(draft)
        except (TypeError, ValueError) as error:
            raise InvalidValueError(
                f"netCDF cannot hold this dataset, so {os.fspath(path)!r} was not written: {error}"
            ) from error


def _write(ds: xr.Dataset, path: Path) -> None:
    numbers = (k for k, v in ds.variables.items() if v.dtype.kind in "biuf" and v.ndim and v.size)
    options: Any = {"engine": "h5netcdf", "encoding": {k: {"fletcher32": True} for k in numbers}}
    # HDF5 can crash the interpreter when a write fails, so it is kept away from a full disk:
    # it writes to memory where a second copy is cheap, and otherwise only where there is room.
    if ds.nbytes <= _CHEAP_COPY:
        # A view left in a traceback crashes Python 3.12's garbage collector, so it is released.
        with ds.compute().to_netcdf(**options) as view, path.open("wb") as file:
            file.write(view)
    elif shutil.disk_usage(path.parent).free < ds.nbytes * 1.1:
        raise OSError(errno.ENOSPC, "")
    else:
        ds.to_netcdf(path, **options)


def load(path: str | os.PathLike[str]) -> xr.Dataset:
    """Read a file written by `save` into memory, or open a sweep's `store` lazily.

    Parameters
    ----------
    path : path
        A netCDF file that `save` wrote, or a sweep's store.

    Raises
    ------
    FormatError
        If it is damaged, is not a worldkit result, or comes from a newer worldkit.
    StateError
        If it is the store of a sweep that has not finished.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        return _load_store(path)
    # Opened here, so that a missing or forbidden file gets Python's own plain error.
    with path.open("rb") as file:
        if is_damaged(file):
            raise FormatError(f"{str(path)!r} is damaged: its checksum does not match.")
        try:
            file.seek(0)
            ds = xr.load_dataset(file, engine="h5netcdf", phony_dims="access")
        except MemoryError:
            raise
        except Exception as error:  # HDF5 and its readers fail in many ways.
            raise FormatError(
                f"{str(path)!r} is not a netCDF file, or is damaged. "
                "load() reads what save() wrote; for a scenario, use load_scenario()."
            ) from error
    check_format(ds.attrs, path)
    return _as_it_was(ds)


def _load_store(path: Path) -> xr.Dataset:
    not_ours = FormatError(f"The folder {str(path)!r} is not the store of a sweep.")
    if not (path / "zarr.json").is_file():
        raise not_ours
    stores.need_zarr()
    try:
        attrs = json.loads((path / "zarr.json").read_bytes()).get("attributes", {})
        notes = stores.notes_of(attrs) if stores.SWEEP in attrs else None
    except ValueError as error:
        raise stores.damaged(path, error) from error
    check_format(attrs, path)
    if notes is None:
        raise not_ours
    done = stores.check_whole(path, notes)
    if not done.all():
        raise StateError(
            f"The sweep in {str(path)!r} has finished {done.sum():,} of {done.size:,} runs. "
            "Call it again with the same store to run the rest. To look at it now, use "
            "xarray.open_zarr(path, consolidated=False), where 'done' marks the finished runs."
        )
    return _as_it_was(stores.open_finished(path, notes))


def check_format(attrs: Mapping[str, Any], path: Path) -> None:
    version = attrs.get("worldkit_format")
    if not isinstance(version, int | np.integer):
        raise FormatError(
            f"{str(path)!r} is not a worldkit result: it has no worldkit_format attribute. "
            "Open other datasets with xarray.open_dataset()."
        )
    if version > RESULT_FORMAT:
        raise FormatError(
            f"{str(path)!r} is in result format {version}, and this worldkit reads up to "
            f"format {RESULT_FORMAT}. Upgrade worldkit to open it."
        )


def _as_it_was(ds: xr.Dataset) -> xr.Dataset:
    """Undo what the trip through a file does to the types of names and attributes."""
    text = {name: v.astype(object) for name, v in ds.variables.items() if v.dtype.kind in "UT"}
    ds = ds.assign(text).drop_encoding()
    ds.attrs = {name: checks.scalar(value) for name, value in ds.attrs.items()}
    return ds


def _no_text(variable: AnyVariable) -> bool:
    return variable.size == 0 and variable.dtype == object

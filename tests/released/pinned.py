"""Where the pinned runs are, and how they are written.

`python -m tests.released.pinned` writes those that are missing, and never replaces one. Run it on
the release whose results are to be kept.
"""

from pathlib import Path

import numpy as np

from tests.released import worlds

FOLDER = Path(__file__).parent.parent / "fixtures" / "baselines"
HALFWAY = worlds.ROUNDS // 2


def plain(values):
    values = np.asarray(values)
    return values.astype(str) if values.dtype == object else values


def arrays_of(ds, world=None):
    """All that a run gave, as named arrays that need no pickle."""
    arrays = {}
    for name, variable in ds.variables.items():
        arrays[f"dataset.{name}"] = plain(variable)
        arrays[f"about.{name}"] = plain(repr((variable.dims, variable.attrs)))
    for name in ds.attrs.keys() - {"worldkit_version", "worldkit_format"}:
        arrays[f"attribute.{name}"] = plain(ds.attrs[name])
    for table in ("events", "messages", "players_frame") if world else ():
        for name, column in getattr(world, table)().reset_index().items():
            is_number = column.dtype.kind in "if"
            arrays[f"{table}.{name}"] = plain(column if is_number else column.fillna(""))
    return arrays


def read(name):
    with np.load(FOLDER / f"{name}.npz") as arrays:
        return dict(arrays)


def snapshot(name):
    return read(f"{name}-snapshot")["bytes"].tobytes()


def _write(name, arrays):
    if not (FOLDER / f"{name}.npz").exists():
        np.savez_compressed(FOLDER / f"{name}.npz", **arrays)


if __name__ == "__main__":
    for name, build in (worlds.BUILDERS | {"hoard": worlds.hoard}).items():
        world = build()
        world.run_rounds(HALFWAY)
        _write(f"{name}-snapshot", {"bytes": np.frombuffer(world.snapshot(), np.uint8)})
        _write(name, arrays_of(world.run_rounds(HALFWAY), world))
    for name, ds in worlds.experiments().items():
        _write(name, arrays_of(ds))

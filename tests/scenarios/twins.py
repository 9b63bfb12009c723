"""Compare a world with what is rebuilt from it."""

from pathlib import Path

import xarray as xr

from worldkit.scenarios import dumps, loads

FIXTURE = Path(__file__).parents[1] / "fixtures" / "scenario-1.toml"


def from_script(code):
    names = {}
    exec(code, names)
    return names["world"]


def assert_rebuilds(world, rounds=6):
    twins = [loads(dumps(world)), from_script(world.to_code())]
    order = {name: list(arena.players) for name, arena in world.arenas.items()}
    for twin in twins:
        assert {name: list(arena.players) for name, arena in twin.arenas.items()} == order
        assert dumps(twin) == dumps(world)
    expected = world.run_rounds(rounds)
    for twin in twins:
        xr.testing.assert_identical(twin.run_rounds(rounds), expected)

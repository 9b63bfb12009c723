"""Input past each stated limit is refused before it is allocated, shown under a cap on memory."""

import subprocess
import sys

import pytest

SCRIPT = """
import resource, sys
import psutil
import worldkit as wk
from worldkit import limits, strategies

world = wk.scenarios.river()
world.run_rounds(1)
wk.sweep(wk.scenarios.river, seeds=1, rounds=1, workers=1)
with open(sys.argv[1], "wb") as file:
    file.truncate(100 * limits.MAX_SCENARIO_BYTES)
crowd = '''format = 1
[[arenas]]
name = "lake"
players = [{ n = 9_000_000_000, strategy = { kind = "constant", amount = 1 } }]'''
cap = psutil.Process().memory_info().vms + 400 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

for attempt in (
    lambda: world.arenas["upper"].add_players(strategies.constant(1), limits.MAX_PLAYERS),
    lambda: world.run_rounds(10**9),
    lambda: strategies.replay(range(limits.MAX_SERIES_LENGTH + 1)),
    lambda: wk.load_scenario(sys.argv[1]),
    lambda: wk.scenarios.loads(crowd),
    lambda: wk.sweep(wk.scenarios.river, seeds=10**10, rounds=100),
    lambda: wk.sweep(wk.scenarios.river, seeds=1, rounds=10**10),
    lambda: wk.what_if(world, {"same": []}, seeds=10**10, rounds=100),
):
    try:
        attempt()
    except Exception as error:
        print(type(error).__name__)
print(world.tick().round)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_oversized_input_is_refused_and_the_world_goes_on(tmp_path):
    command = [sys.executable, "-c", SCRIPT, tmp_path / "huge.toml"]
    assert subprocess.check_output(command, text=True).split() == ["LimitError"] * 8 + ["2"]

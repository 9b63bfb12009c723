"""numba's disk cache, tried on a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import worldkit as wk

pytestmark = pytest.mark.slow

ROOT = Path(wk.__file__).parents[1]
RUN = """
import worldkit as wk
world = wk.World()
world.add_arena(wk.Arena("lake")).add_player(wk.strategies.constant(5))
world.arenas["lake"].add_pact(1)
world.tick()
print(round(world.players["lake-0"].reputation, 6))
"""


def run_in(folder, code=RUN, **environment):
    env = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "NUMBA_CACHE_DIR")}
    command = [sys.executable, "-c", code]
    done = subprocess.run(
        command, cwd=folder, env=env | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), done.stderr.count("compiling")


def copy_package(folder):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(wk.__file__).parent, folder / "worldkit", ignore=ignored)


def test_the_cache_is_used_until_any_stage_is_edited(tmp_path):
    stage = copy_package(tmp_path) / "kernel" / "steps" / "pacts.py"
    assert run_in(tmp_path) == ("0.8", 1)
    assert run_in(tmp_path) == ("0.8", 0)
    stage.write_text(
        stage.read_text("utf-8").replace("reputation -= 0.2", "reputation -= 0.25"), "utf-8"
    )
    assert run_in(tmp_path) == ("0.75", 1)


def test_it_runs_with_nowhere_to_cache(tmp_path):
    package = copy_package(tmp_path)
    # A file in a folder's place stops even root from writing there.
    (package / "kernel" / "__pycache__").touch()
    (tmp_path / "home").touch()
    nowhere = str(tmp_path / "home")
    assert run_in(tmp_path, HOME=nowhere, XDG_CACHE_HOME=nowhere) == ("0.8", 1)
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_damaged_cache_is_compiled_again(tmp_path):
    folder = tmp_path / "cache"
    assert run_in(ROOT, NUMBA_CACHE_DIR=str(folder)) == ("0.8", 1)
    # The kernel's own index is emptied. Its callees' code is cut off or has bits flipped.
    indexes = sorted(
        folder.rglob("*.nbi"), key=lambda path: path.with_suffix(".1.nbc").stat().st_size
    )
    indexes.pop().write_bytes(b"")
    cut, flipped, *_ = (path.with_suffix(".1.nbc") for path in indexes)
    cut.write_bytes(cut.read_bytes()[:500])
    data = bytearray(flipped.read_bytes())
    data[500:-500:50] = bytes(each ^ 1 for each in data[500:-500:50])
    flipped.write_bytes(data)
    assert run_in(ROOT, NUMBA_CACHE_DIR=str(folder)) == ("0.8", 1)
    assert run_in(ROOT, NUMBA_CACHE_DIR=str(folder)) == ("0.8", 0)


def test_it_runs_when_the_disk_fills_while_caching(tmp_path):
    pytest.importorskip("resource", reason="needs a limit on file size")
    full = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
    assert run_in(ROOT, full + RUN, NUMBA_CACHE_DIR=str(tmp_path)) == ("0.8", 1)

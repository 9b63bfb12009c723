import importlib
import os
import sys
import threading
from pathlib import Path

import pytest
import xarray as xr
from distributed import Client
from jupyter_client.manager import run_kernel

import worldkit as wk
from tests.cells import Notebook
from tests.experiments.worlds import (
    archipelago,
    assert_same_run,
    pond,
    risky,
    river,
    strangers,
    towns,
    with_python,
)
from tests.games.test_everywhere import random_world

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::RuntimeWarning")]


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(host="127.0.0.1", set_as_default=False, **options) as client:
        yield client


@pytest.mark.parametrize(
    ("build", "params"),
    [(river, {"greedy": [0, 3]}), (with_python, {"ask": [1, 4]}), (archipelago, {"size": [2, 3]})],
)
def test_one_worker_two_threads_and_two_processes_agree(build, params, client):
    one, two, dask = (
        wk.sweep(build, params, seeds=9, rounds=20, **options)
        for options in ({"workers": 1}, {"workers": 2}, {"client": client})
    )
    xr.testing.assert_identical(two, one)
    xr.testing.assert_identical(dask, one)


def test_rules_births_and_choices_run_on_a_cluster(client):
    def sweep(**options):
        return wk.sweep(random_world, {"number": [30, 31]}, seeds=3, rounds=9, **options)

    runs = sweep(client=client)
    assert runs.player.str.startswith("born-").any()
    xr.testing.assert_identical(runs, sweep(workers=1))


@pytest.mark.parametrize("build", [strangers, towns])
def test_groups_change_on_a_cluster_as_they_do_in_a_run_alone(build, client):
    runs = wk.sweep(build, seeds=3, rounds=6, client=client)
    world = build()
    assert_same_run(runs.sel(seed=2, drop=True), world.fork(seed=2).run_rounds(6))
    world.run_rounds(3)
    futures = wk.what_if(
        world, {"gift": [wk.Transfer("g0-0", 5)]}, seeds=3, rounds=4, client=client
    )
    alone = world.fork(seed=2).run_rounds(4).sel(round=slice(4, None))
    assert_same_run(futures.sel(branch="baseline", seed=2, drop=True), alone)


def test_futures_run_on_a_cluster_into_a_store(client, tmp_path):
    world = river()
    world.run_rounds(5)
    branches = {"dry": lambda fork: fork.arenas["upper"].set_stock(100)}
    options = {"seeds": 9, "rounds": 10, "variables": ["arena_stock", "final_gini"]}
    stored = wk.what_if(world, branches, client=client, store=tmp_path, **options)
    xr.testing.assert_identical(stored, wk.what_if(world, branches, **options))


def test_a_failure_reads_the_same_from_a_cluster(client):
    messages = []
    for options in ({}, {"client": client}):
        with pytest.raises(wk.RoundError, match="jonah") as caught:
            wk.sweep(risky, {"chance": [0, 0.01]}, seeds=100, rounds=10, **options)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_an_agent_that_cannot_travel_is_named(client):
    class Wired:
        def __deepcopy__(self, memo):
            return self

        def decide(self, view):
            return 1.0

    world, agent = pond(), Wired()
    agent.lock = threading.Lock()
    world.arenas["pond"].add_player(agent)
    with pytest.raises(wk.InvalidTypeError, match=r"cannot be sent.*lock"):
        wk.sweep(lambda: world, seeds=1, rounds=1, client=client)


def test_a_sweep_that_loses_a_worker_finishes_equal_to_an_unbroken_one(client, tmp_path):
    here, mark = os.getpid(), Path(tmp_path, "killed")

    class Fatal:
        def decide(self, view):
            if os.getpid() != here and view.round == 3 and not mark.exists():
                mark.touch()
                os._exit(1)
            return 1.0

    def build(late):
        world = pond(2.0)
        world.arenas["pond"].add_player(Fatal() if late else wk.strategies.constant(1))
        return world

    broken = wk.sweep(build, {"late": [False, True]}, seeds=8, rounds=6, client=client)
    assert mark.exists()
    xr.testing.assert_identical(broken, wk.sweep(build, {"late": [False, True]}, seeds=8, rounds=6))


CELLS = [
    """
import numba, worldkit as wk
from distributed import Client
FLOOR = 20.0

@numba.njit
def spare(stock):
    return max(stock - FLOOR, 0.0)

@wk.strategy
def cautious(me, arena, rng, fraction=0.1):
    return fraction * rng.random() * spare(arena.stock)

class Copycat:
    def decide(self, view):
        return wk.Decision(view.me.others_last_mean, say="Me too")
""",
    """
def lake(company):
    world = wk.World()
    arena = world.add_arena(wk.Arena("lake"))
    arena.add_players(cautious(), n=3)
    arena.add_player(company)
    return world

params = {"company": {"bold": cautious(0.3), "copycat": Copycat()}}
with Client(host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
    there = wk.sweep(lake, params, seeds=6, rounds=10, client=client)
print(there.identical(wk.sweep(lake, params, seeds=6, rounds=10)), bool(there.total_harvest.any()))
""",
]


def test_a_cells_strategy_and_agent_run_on_two_workers_from_a_real_kernel(pytestconfig):
    printed = []

    def note(message):
        if message["content"].get("name") == "stdout":
            printed.append(message["content"]["text"])

    with run_kernel(cwd=pytestconfig.rootpath) as kernel:
        for cell in CELLS:
            reply = kernel.execute_interactive(cell, timeout=300, output_hook=note)["content"]
            assert reply["status"] == "ok", "\n".join(reply["traceback"])
    assert "".join(printed) == "True True\n"


def harvests(player, client):
    def build():
        world = wk.World()
        world.add_arena(wk.Arena("lake")).add_player(player)
        return world

    return wk.sweep(build, seeds=4, rounds=1, client=client).total_harvest[:, 1].values.tolist()


@pytest.mark.parametrize("expression", ["TAKE", "helper()"])
def test_workers_play_the_new_value_of_a_global(expression, client):
    book = Notebook("helper = numba.njit(lambda: TAKE)")
    book.run(f"@wk.strategy\ndef take(me, arena, rng): return {expression}")
    for book.TAKE in (1.0, 5.0):
        assert harvests(book.take(), None) == harvests(book.take(), client) == [book.TAKE] * 4


CLASSES = """
import abc, dataclasses, enum, functools, pathlib, re, typing
import pandas as pd

class Mood(enum.Enum):
    WARY = 1
    BOLD = 2

class Plan(typing.NamedTuple):
    size: float = 2.0

class Base(abc.ABC):
    @abc.abstractmethod
    def decide(self, view): ...

TABLE, WORD, SEEN = pd.DataFrame({"b": [1.0], "a": ["x"]}), re.compile("x"), {"b", "a"}

@dataclasses.dataclass(frozen=True)
class Fisher(Base):
    mood: Mood = Mood.BOLD
    home: pathlib.Path = pathlib.Path("a")
    @property
    def zeal(self): return self.mood.value * self.unit()
    @staticmethod
    def unit(): return TABLE.b[0] * bool(WORD.match("x") and SEEN)
    def decide(self, view): return self.zeal + Plan().size
"""


def test_code_that_travels_is_known_again_there(client):
    assert harvests(Notebook(CLASSES).Fisher(), client) == [4] * 4


def test_a_module_that_workers_hold_another_version_of_is_refused(client, tmp_path, monkeypatch):
    source = "TAKE = 1.0\nclass Fisher:\n    def decide(self, view): return TAKE"
    (tmp_path / "fishers.py").write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    client.run(lambda folder: sys.path.append(folder), str(tmp_path))
    fishers = importlib.import_module("fishers")
    assert harvests(fishers.Fisher(), client) == [1] * 4
    fishers.TAKE = 5.0
    with pytest.raises(wk.StateError, match="Fisher is not the same on the cluster"):
        harvests(fishers.Fisher(), client)


def test_a_handle_that_code_holds_means_the_copy_there_too(client):
    def build():
        world = pond(5.0)
        arena = world.arenas["pond"]
        world.track("seen", lambda _: arena.stock)
        half = wk.strategy(lambda me, _, rng: arena.stock / 20, compiled=False)
        arena.add_player(half())
        return world

    runs = wk.sweep(build, seeds=2, rounds=3, client=client)
    assert (runs.seen == runs.total_stock).all()
    xr.testing.assert_identical(runs, wk.sweep(build, seeds=2, rounds=3))


def test_state_and_stages_from_a_notebook_or_a_module_run_there(client):
    book = Notebook(
        "class Purse(wk.PlayerState):\n    coins: float = 2.0\n    past: np.ndarray = np.ones(2)",
        "@wk.strategy\ndef spend(me, arena, rng, own: Purse): return own.coins + own.past[1]",
    )
    assert harvests(book.spend(), client) == [3] * 4
    here, there = (
        wk.sweep(random_world, {"number": [1]}, seeds=4, rounds=5, client=each)
        for each in (None, client)
    )
    xr.testing.assert_identical(there, here)

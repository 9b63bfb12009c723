"""Fallbacks and written passwords are told of: each time, and without a flood."""

import copy
import math
import pickle
import re
import warnings
from contextlib import contextmanager

import pytest

import worldkit as wk
from tests.interop.answering import replying, seat
from tests.interop.serving import ROOT
from worldkit.interop import HttpAgent


@pytest.fixture(autouse=True)
def _nothing_heard_yet(monkeypatch):
    monkeypatch.setattr("worldkit.results.warning._topics", {})
    monkeypatch.setattr("worldkit.results.warning._PAUSE_SECONDS", math.inf)


@contextmanager
def shown():
    """What a user with Python's usual once-per-location filter would see."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.filterwarnings("default", ".*(fallback|HttpAgent)")
        yield caught


@pytest.fixture
def failing(server):
    server.answer = replying(1, 500)
    return HttpAgent(server.url, fallback=0.5)


def test_the_manuals_server_answers_sixty_agents():
    page = (ROOT / "docs" / "outside-players.md").read_text("utf-8")
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    names = {}
    with shown() as caught:
        exec(code.replace("n=2,", "n=60,"), names)
    world = names["world"]
    assert list(world.players_frame().label).count("remote") == 60
    assert (world.global_clock, caught) == (5, [])
    assert world.events().query("kind == 'note'").empty
    assert list(world.messages().text) == ["Go gently."] * 300


CALLS = {
    "run_rounds": lambda agent: seat(agent, 3).run_rounds(3),
    "tick": lambda agent: seat(agent, 3).tick(),
    "sweep": lambda agent: wk.sweep(lambda n: seat(agent, n), {"n": [1, 2]}, seeds=3, rounds=2),
    "threads": lambda agent: wk.sweep(
        lambda n: seat(agent, n), {"n": [1, 2]}, seeds=3, rounds=2, workers=2
    ),
    "what_if": lambda agent: wk.what_if(
        seat(agent), {"dry": [wk.ScaleStock("east", 0.5)]}, seeds=3, rounds=2
    ),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_each_call_that_plays_fallbacks_warns_once(failing, server, call):
    with shown() as caught:
        for times in (1, 2, 3):
            call(failing)
            assert len(caught) == times
        server.answer = replying(1)
        call(failing)
    assert [each.category for each in caught] == [RuntimeWarning] * 3
    assert f"fallback of 0.5, because {server.url} answered with status 500" in str(
        caught[0].message
    )


def test_a_loop_of_ticks_warns_less_and_less_until_a_pause(failing, monkeypatch):
    world = seat(failing, 2)
    with shown() as caught:
        for _ in range(20):
            world.tick()
        monkeypatch.setattr("worldkit.results.warning._PAUSE_SECONDS", -1)
        world.tick()
    rounds = [int(re.match(r"In round (\d+)", str(each.message))[1]) for each in caught]
    assert rounds == [1, 2, 3, 4, 8, 16, 21]


def test_agents_with_paths_of_their_own_share_a_warning(failing):
    world = seat(failing)
    for number in range(5):
        world.arenas["west"].add_player(HttpAgent(f"{failing.url}/{number}", fallback=0))
    with shown() as caught:
        world.tick()
    assert len(caught) == 1


def test_as_an_error_the_warning_undoes_the_round_every_time(failing):
    world = seat(failing)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*fallback")
        for _ in range(6):
            with pytest.raises(wk.RoundError, match="status 500"):
                world.tick()
    assert world.global_clock == 0


@pytest.mark.parametrize(
    "url", ["me:hush@localhost:8", "hush@localhost:8", "localhost:8/?api_key=hush"]
)
def test_each_snapshot_with_a_secret_warns_once_at_the_users_line(url):
    world = seat(HttpAgent(f"http://{url}"), 3)
    world.arenas["west"].add_player(HttpAgent(f"http://{url}", timeout=1))
    with shown() as caught:
        snapshots = [world.snapshot() for _ in range(2)]
    assert [each.filename for each in caught] == [__file__] * 2
    assert "localhost:8 has a password" in str(caught[0].message)
    assert "hush" not in str(caught[0].message)
    world.restore(snapshots[1])
    assert world.players["east-3"].strategy.url == f"http://{url}"


@pytest.mark.parametrize("version", [2, 4, 5])
def test_a_pickle_with_a_password_warns(version):
    agent = HttpAgent("http://me:hush@localhost:8")
    with pytest.warns(UserWarning, match="has a password"):
        assert pickle.loads(pickle.dumps(agent, version)) == agent


def test_what_writes_no_secret_does_not_warn(server, tmp_path):
    world = seat(HttpAgent(server.url.replace("//", "//me:hush@")))
    with shown() as caught:
        seat(HttpAgent(f"{server.url}?model=small&max_tokens=9")).snapshot()
        copy.copy(world.players["east-3"].strategy)
        wk.sweep(world.fork, {}, seeds=2, rounds=1, store=tmp_path / "runs.zarr")
        wk.save(world.run_rounds(1), tmp_path / "run.nc")
        wk.widgets.Studio(world)
        assert caught == []
        world.snapshot()
    assert len(caught) == 1
    assert not any(b"hush" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())

import asyncio
import json
import socket
import threading

import pytest
import xarray as xr

import worldkit as wk
from tests.interop.answering import replying, seat
from worldkit import strategies
from worldkit.interop import HttpAgent, asking


def test_the_view_is_posted_in_the_documented_shape(server):
    world = wk.World()
    lake = world.add_arena(wk.Arena("lake", stock=80))
    world.add_arena(wk.Arena("marsh", stock=30))
    lake.add_player(HttpAgent(server.url), name="Río", wealth=4)
    lake.add_player(strategies.constant(3), name="local")
    lake.add_pact(5, members=[], fine=2, name="club")
    world.add_route("lake", "marsh", probability=0, cost=1)
    lake.announce("Welcome")
    world.tick()
    stock, marsh = lake.stock, world.arenas["marsh"].stock
    world.tick()

    first, second = (request.view for request in server.requests)
    assert 0 <= first["seed"] != second.pop("seed") < 2**31
    assert second == json.loads(f"""{{
        "format": 1, "name": "Río", "arena_name": "lake", "round": 2,
        "stage": "main", "targeted": false, "state": {{}},
        "action": {{"kind": "amount", "name": "amount to take", "words": "a number of 0 or more",
                   "schema": {{"type": "number", "minimum": 0}}}},
        "me": {{"wealth": 6, "last_action": 2, "last_harvest": 2, "last_payoff": 2,
               "others_last_mean": 3, "reputation": 1, "quota": null, "offences": 0,
               "main_action": 2, "place": 0, "acted": true}},
        "arena": {{"stock": {stock}, "capacity": 100, "n_players": 2, "turn": 1,
                  "last_mean_action": 2.5, "last_mean_payoff": 2.5, "mean_reputation": 1,
                  "monitoring": 0, "fine": 0, "asked": 0, "index": 0, "fine_per_unit": 0}},
        "others": [{{"name": "local", "label": "constant", "wealth": 3, "reputation": 1,
                    "last_action": 3, "last_harvest": 3, "offences": 0, "last_payoff": 3,
                    "main_action": 3, "place": 1, "acted": true}}],
        "last_others": [{{"name": "local", "label": "constant", "last_action": 3,
                         "last_harvest": 3, "last_payoff": 3}}],
        "played_in": "lake",
        "inbox": [{{"round": 1, "turn": 0, "arena": "lake", "kind": "announcement",
                   "sender": null, "recipient": null, "text": "Welcome", "stage": "main"}}],
        "pacts": [{{"name": "club", "quota": 5, "monitoring": 1, "fine": 2, "escalation": 1,
                   "fee": 0, "signed": true, "binds_me": false, "fine_per_unit": 0}}],
        "routes": [{{"target": "marsh", "cost": 1, "min_reputation": 0, "stock": {marsh},
                    "capacity": 100, "n_players": 0, "last_mean_payoff": 0}}]
    }}""")


def test_a_strategy_behind_a_server_gives_the_run_that_it_gives_here(server):
    def share(request):
        arena = request.view["arena"]
        request.reply({"action": 0.125 * arena["stock"] / arena["n_players"]})

    server.answer = share
    xr.testing.assert_equal(
        seat(HttpAgent(server.url), n=2).run_rounds(15),
        seat(strategies.share(0.125), n=2).run_rounds(15),
    )


def test_every_part_of_a_decision_is_carried_out(server):
    reply = {"action": 1, "say": "Bye", "whisper": {"west-0": "Hello"}, "sign": ["club"]}
    server.answer = replying(reply | {"leave": None, "move_to": "west", "note": "crowded"})
    world = seat(HttpAgent(server.url))
    world.arenas["east"].add_pact(5, members=[], name="club")
    events = [event for event in world.tick().events if event.player == "east-3"]
    assert [event.kind for event in events] == ["signed", "note", "migrated"]
    assert list(world.messages().text) == ["Bye", "Hello"]


def test_agents_of_all_arenas_are_asked_at_once(server):
    everybody = threading.Barrier(8, timeout=20)
    server.answer = lambda request: (everybody.wait(), request.reply(1))
    world = seat(HttpAgent(server.url), n=4)
    world.arenas["west"].add_players(HttpAgent(server.url), n=4, label="remote")
    assert world.run_rounds(1).label_harvest.sel(label="remote", round=1) == 8


def test_agents_past_the_limit_on_open_requests_wait_their_turn(server, monkeypatch):
    monkeypatch.setattr(asking, "MAX_OPEN_REQUESTS", 2)
    pair, seen = threading.Barrier(2, timeout=20), []

    def answer(request):
        pair.wait()
        seen.append(len(server.requests))
        pair.wait()
        request.reply(1)

    server.answer = answer
    seat(HttpAgent(server.url), n=6).tick()
    assert seen == [2, 2, 4, 4, 6, 6]


def test_it_plays_under_a_running_event_loop(server):
    world = seat(HttpAgent(server.url))

    async def cell():
        world.tick()
        await world.tick_async()

    asyncio.run(cell())
    assert world.players["east-3"].history.action.tolist()[1:] == [2, 2]


def test_it_survives_copies_forks_and_snapshots(server):
    server.answer = lambda request: request.reply(request.view["seed"] % 3)
    agent = HttpAgent(server.url, timeout=20, fallback=9)
    world = seat(agent, n=2)
    world.run_rounds(2)
    fork, restored = world.fork(), wk.World()
    restored.restore(world.snapshot())
    expected = world.run_rounds(3)
    actions = expected.player_action.sel(player=["east-3", "east-4"], round=slice(1, None))
    assert set(actions.values.flat) == {0, 1, 2}
    for twin in (fork, restored):
        assert twin.players["east-4"].strategy == agent
        xr.testing.assert_identical(twin.run_rounds(3), expected)


def silent(request):
    request.server.over.wait()


def trickling(request):
    request.reply(b"")
    while not request.server.over.wait(0.02):
        request.wfile.write(b" ")


def endless(request):
    request.reply(b"")
    while not request.server.over.is_set():
        request.wfile.write(b" " * 4096)


FAULTS = {
    "silent": (silent, "did not answer within 0.2 s"),
    "trickling": (trickling, "did not answer within 0.2 s"),
    "down": (None, "could not be reached"),
    "hangs up": (lambda request: None, "Server disconnected"),
    "cut short": (replying(1, **{"Content-Length": "9"}), "complete message body"),
    "error status": (replying(1, 500), "status 500"),
    "redirect": (replying(1, 307, Location="/elsewhere"), "redirects are not followed"),
    "endless": (endless, "limit of 65,536 bytes"),
    "empty": (replying(b""), "not JSON"),
    "page": (replying(b"<html>"), "not JSON"),
    "nan": (replying(b"NaN"), "not JSON"),
    "deep": (replying(b"[" * 5000), "not JSON"),
    "overflow": (replying(b"1e999"), "action=inf"),
    "negative": (replying(-1), "action=-1"),
    "text": (replying({"action": "3"}), "action: Input should be a valid number"),
    "flag": (replying(True), "action: Input should be a valid number"),
    "no action": (replying({"say": "hi"}), "action: Field required"),
    "misspelt": (replying({"action": 1, "sya": "hi"}), "sya: Extra inputs"),
    "stranger": (replying({"action": 1, "say": "hi", "whisper": {"x": "hi"}}), "No player 'x'"),
    "no such pact": (replying({"action": 1, "sign": "guild"}), "No pact 'guild'"),
    "no such arena": (replying({"action": 1, "move_to": "sea"}), "No arena 'sea'"),
}


@pytest.fixture(params=FAULTS)
def fault(request, server):
    """An agent's settings for a server with this fault, and words that must explain it."""
    server.answer, words = FAULTS[request.param]
    url = server.url
    if request.param == "down":
        with socket.create_server(("127.0.0.1", 0)) as listener:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/decide"
    return {"url": url, "timeout": 0.2 if "within" in words else 20}, words


def test_a_fault_fails_the_round_and_changes_nothing(fault, server):
    settings, words = fault
    world = seat(HttpAgent(**settings))
    with pytest.raises(wk.RoundError, match=r"round 1, player 'east-3' .* arena 'east'") as caught:
        world.tick()
    assert words in str(caught.value)
    assert len(server.requests) <= 1
    assert world.messages().empty
    assert world.events().empty
    world.players["east-3"].update(strategy=strategies.constant(1))
    xr.testing.assert_equal(world.run_rounds(2), seat(strategies.constant(1)).run_rounds(2))


def test_with_a_fallback_a_fault_plays_that_and_logs_why(fault):
    settings, words = fault
    world = seat(HttpAgent(**settings, fallback=0))
    with pytest.warns(RuntimeWarning, match="Some actions are fallbacks") as caught:
        xr.testing.assert_equal(world.run_rounds(1), seat(strategies.constant(0)).run_rounds(1))
    assert words in str(caught.pop(RuntimeWarning).message)
    (note,) = world.events().query("kind == 'note'").itertuples()
    assert (note.round, note.arena, note.player, note.value) == (1, "east", "east-3", 0)
    assert note.cause.startswith(f"fallback: {settings['url']} ")
    assert words in note.cause
    assert world.messages().empty


def test_credentials_reach_the_server_and_nothing_that_is_shown(server, caplog):
    server.answer = replying(1, 403)
    agent = HttpAgent(server.url.replace("//", "//me:hush@") + "?token=hush", fallback=0)
    with pytest.warns(RuntimeWarning) as caught, caplog.at_level("INFO"):
        (note,) = [event for event in seat(agent).tick().events if event.kind == "note"]
    assert "hush" not in str(caught.pop(RuntimeWarning).message)
    assert f"POST {server.url} " in caplog.text
    assert note.cause == f"fallback: {server.url} answered with status 403"
    assert repr(agent) == f"HttpAgent({server.url!r}, timeout=30.0, fallback=0.0)"
    assert server.requests[0].path == "/decide?token=hush"
    assert server.requests[0].headers["Authorization"] == "Basic bWU6aHVzaA=="


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "localhost:8080"},
        {"url": "http://"},
        {"url": "http://localhost:99999"},
        {"url": "http://localhost:port"},
        {"url": "file:///decide"},
        {"url": None},
        {"timeout": 0},
        {"timeout": None},
        {"fallback": -1},
        {"fallback": float("nan")},
        {"fallback": "0"},
    ],
)
def test_bad_settings_are_refused_at_once(settings):
    with pytest.raises(wk.WorldkitError, match=next(iter(settings))):
        HttpAgent(**{"url": "http://localhost:8080"} | settings)

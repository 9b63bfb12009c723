"""`worldkit serve`, as a process of its own."""

import re
import signal
import sys
from pathlib import Path

import pytest
import xarray as xr

import worldkit as wk
from tests.interop.serving import ROOT, Owner, connect, serve_command
from worldkit import cli, engines, governance, strategies


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="module")
def client(folder):
    with serve_command(folder) as (process, port):
        with connect(port) as client:
            yield client
        # Windows cannot send Ctrl-C to one process.
        if sys.platform != "win32":
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0


def test_calls_over_http_give_the_dataset_of_the_same_calls_in_python(client, folder, tmp_path):
    owner = Owner.of(client, {"name": "coast", "seed": 3, "record": "players"})
    world = wk.World("coast", seed=3, record="players")
    for name in ("north", "south", "shoal"):
        fleet = {"n": 4, "strategy": {"kind": "uniform", "low": 0, "high": 4}}
        engine = {"kind": "logistic", "capacity": 120, "noise": 0.2}
        pact = {"quota": 3, "monitoring": 0.5, "fine": 1}
        owner.ok(
            "POST", "/arenas", {"name": name, "engine": engine, "players": [fleet], "pacts": [pact]}
        )
        arena = world.add_arena(wk.Arena(name, engines.logistic(capacity=120, noise=0.2)))
        arena.add_players(strategies.uniform(0, 4), n=4)
        arena.add_pact(**pact)

    def both(method, path, body, call):
        owner.ok(method, path, body)
        call()
        owner.ok("POST", "/rounds", {"n": 4})
        world.run_rounds(4)

    link = {"source": "north", "target": "south", "rate": 0.1}
    route = {"source": "south", "target": "shoal", "probability": 0.1, "when": "always"}
    treaty = {"name": "accord", "arenas": ["north", "south"], "max_harvest": 12}
    move = {"player": "north-0", "to": "south"}
    letter = {"sender": "north-1", "recipient": "shoal-0", "text": "Ahoy"}
    storm = {"perturbations": [{"kind": "ScaleStock", "arena": "north", "factor": 0.5}]}
    scaling, enforcer = wk.ScaleStock("north", 0.5), governance.EnforceTreaties(fine=2)
    enforcing = {"kind": "EnforceTreaties", "fine": 2}
    both("POST", "/links", link, lambda: world.add_link(**link))
    both("POST", "/routes", route, lambda: world.add_route(**route))
    both("POST", "/treaties", treaty, lambda: world.add_treaty(**treaty))
    both("POST", "/meta-agents", enforcing, lambda: world.add_meta_agent(enforcer))
    both("POST", "/migrations", move, lambda: world.migrate_agent(**move))
    both("POST", "/messages", letter, lambda: world.route_cross_arena_message(**letter))
    both("POST", "/perturbations", storm, lambda: world.perturb(scaling))
    both("POST", "/perturbations", storm | {"at": 30}, lambda: world.schedule(scaling, at=30))
    both("DELETE", "/meta-agents/meta-agent-0", None, lambda: world.remove_meta_agent(enforcer))
    both("DELETE", "/treaties/accord", None, lambda: world.remove_treaty("accord"))
    both("DELETE", "/routes/south->shoal", None, lambda: world.remove_route("south->shoal"))
    both("DELETE", "/links/north->south", None, lambda: world.remove_link("north->south"))
    both("DELETE", "/arenas/shoal", None, lambda: world.remove_arena("shoal"))
    assert owner.ok("POST", "/close", {"reason": "done"})["close_reason"] == "done"

    expected = world.to_dataset()
    assert expected.sizes["round"] == 53
    xr.testing.assert_identical(owner.dataset(tmp_path), expected)
    kinds = [event["kind"] for event in owner.ok("GET", "/events")["events"]]
    assert kinds == list(world.events().kind)
    assert {"caught", "breached", "moratorium", "migrated", "scale_stock"} <= set(kinds)
    assert owner.ok("GET", "/messages")["messages"] == world.messages().to_dict("records")
    players = world.players_frame().reset_index().to_dict("records")
    assert owner.ok("GET", "/players") == {"total": len(players), "players": players}

    owner.ok("DELETE")
    logged = wk.read_logs(folder, world_id=owner.id)
    xr.testing.assert_equal(logged.arena_stock, expected.arena_stock)
    written = [path.read_text("utf-8") for path in folder.rglob("*") if path.is_file()]
    assert not any(owner.key in text for text in written)


@pytest.mark.parametrize("name", wk.scenarios.EXAMPLES)
def test_a_posted_scenario_file_runs_as_it_does_here(client, tmp_path, name):
    # The whole seascape has more arenas than a server takes.
    world = wk.scenarios.EXAMPLES[name](**{"side": 8} if name == "seascape" else {})
    # As Notepad saves it.
    text = "\ufeff" + wk.scenarios.dumps(world).replace("\n", "\r\n")
    headers = {"Content-Type": "application/toml; charset=utf-8"}
    owner = Owner(client, **client.post("/v1/worlds", content=text, headers=headers).json())
    owner.ok("POST", "/rounds", {"n": 20})
    xr.testing.assert_identical(owner.dataset(tmp_path), world.run_rounds(20))


def test_the_manuals_client_works(client, tmp_path, monkeypatch):
    page = (ROOT / "docs" / "outside-players.md").read_text("utf-8")
    (code,) = re.findall(r"```py\n(import httpx\n.*?)```", page, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    names = {"wk": wk}
    exec(code.replace("http://127.0.0.1:8000", str(client.base_url).rstrip("/")), names)
    names["api"].close()
    assert names["ds"].sizes["round"] == 101
    assert names["ds"].arena_perturbed.sel(arena="upper", round=51) < 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--port", "70000"], "last port is 65535"),
        (["--host", ""], "--host is empty"),
        (["--log-dir", "taken/logs"], "taken/logs: Turn logs cannot be kept there"),
    ],
)
def test_bad_options_are_refused_before_serving(options, words, capsys, tmp_path, monkeypatch):
    monkeypatch.setattr("uvicorn.run", lambda *args, **kwargs: pytest.fail("It began to serve."))
    monkeypatch.chdir(tmp_path)
    Path("taken").touch()
    assert cli.main(["serve", *options]) == 1
    assert words in capsys.readouterr().err

"""Owner keys, and how requests take turns."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

import worldkit as wk
from tests.interop.serving import Owner, bearer
from worldkit.interop import create_app
from worldkit.interop.server import examples

# Taken from the application, so that a new route is tested too.
ON_A_WORLD = [
    (method.upper(), path, operation.get("requestBody"))
    for path, operations in create_app().openapi()["paths"].items()
    for method, operation in operations.items()
    if path != "/v1/worlds"
]
IDS = {
    "arenas": "marsh",
    "links": "marsh->lake",
    "routes": "lake->marsh",
    "treaties": "accord",
    "rules": "rule-0",
    "meta-agents": "meta-agent-0",
}


def send(client, route, world_id, headers=None):
    method, path, body = route
    url = path.format(world_id=world_id, id=IDS.get(path.split("/")[-2]))
    example = body and body["content"]["application/json"]["example"]
    return client.request(method, url, json=example, headers=headers)


@pytest.mark.parametrize("route", ON_A_WORLD, ids=lambda route: f"{route[0]} {route[1]}")
def test_a_route_needs_the_key_and_a_wrong_one_looks_like_no_world(client, owner, route):
    before, other = owner.state(), Owner.of(client, {})

    keyless = send(client, route, owner.id)
    assert (keyless.status_code, keyless.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert keyless.content == send(client, route, "nothing").content

    wrong = send(client, route, owner.id, bearer(other.key))
    absent = send(client, route, "nothing", bearer(other.key))
    for reply in (wrong, absent):
        del reply.headers["date"]
    assert (wrong.status_code, wrong.headers, wrong.text) == (404, absent.headers, absent.text)
    assert absent.status_code == 404
    assert owner.state() == before

    # The example arena, link, route and treaty are there already.
    right = send(client, route, owner.id, bearer(owner.key))
    assert right.is_success or "already" in right.json()["detail"]
    assert owner.key.encode() not in right.content


def test_the_openapi_examples_work_in_the_order_shown(client):
    assert len(ON_A_WORLD) == 23
    assert "swagger" in client.get("/", follow_redirects=True).text
    assert client.get("/openapi.json").json() == create_app().openapi()
    toml = {"Content-Type": "application/toml"}
    twin = Owner(
        client, **client.post("/v1/worlds", content=examples.WORLD_AS_TOML, headers=toml).json()
    )
    owner = Owner.of(client, examples.WORLD)
    assert owner.ok("GET", "/players") == twin.ok("GET", "/players")
    for route in ON_A_WORLD:
        if route[0] != "DELETE":
            assert send(client, route, owner.id, bearer(owner.key)).is_success, route


def test_one_key_can_own_several_worlds_and_lists_only_those(client):
    first, stranger = Owner.of(client, {"name": "first"}), Owner.of(client, {})
    second = client.post("/v1/worlds", json={"name": "second"}, headers=bearer(first.key)).json()
    assert second["owner_key"] == first.key != stranger.key
    assert client.get("/v1/worlds", headers=bearer(first.key)).json() == [
        {"id": first.id, "name": "first", "status": "idle", "global_clock": 0},
        {"id": second["world_id"], "name": "second", "status": "idle", "global_clock": 0},
    ]
    assert client.get("/v1/worlds", headers=bearer("another")).json() == []
    assert client.get("/v1/worlds").status_code == 401
    weak = client.post("/v1/worlds", json={}, headers=bearer("1234"))
    assert "at least 32 characters" in weak.json()["detail"]


def test_a_deleted_world_is_gone(owner, registry):
    owner.ok("DELETE")
    assert owner.request("GET").status_code == owner.request("DELETE").status_code == 404
    assert len(registry) == 0


class Dawdler:
    def __init__(self):
        self.asked, self.released = threading.Event(), threading.Event()

    def decide(self, view):
        self.asked.set()
        assert self.released.wait(120)
        return 1


@pytest.fixture
def busy(client, registry):
    """The owner of a world that is stuck in a run, a pool for more requests, and the release."""
    world, dawdler = wk.World(), Dawdler()
    world.add_arena(wk.Arena("lake")).add_player(dawdler)
    ticket = registry.add_world(world)
    owner = Owner(client, ticket.world_id, ticket.owner_key)
    with ThreadPoolExecutor(60) as pool:
        run = pool.submit(owner.ok, "POST", "/rounds", {"n": 3})
        try:
            assert dawdler.asked.wait(120)
            yield owner, pool, dawdler.released.set
        finally:
            dawdler.released.set()
        assert run.result()["global_clock"] == 3


def test_a_long_run_holds_up_its_own_worlds_requests_and_no_others(client, busy):
    owner, pool, release = busy
    # More of them than the threads that FastAPI shares among requests.
    queued = [pool.submit(owner.ok, "POST", "/rounds", {"n": 1}) for _ in range(50)]
    assert not wait(queued, timeout=0.3).done
    assert Owner.of(client, examples.WORLD).ok("POST", "/rounds", {"n": 5})["global_clock"] == 5
    assert client.get("/v1/worlds", headers=bearer(owner.key)).json()[0]["global_clock"] == 0
    assert not any(each.done() for each in queued)
    release()
    assert sorted(each.result()["global_clock"] for each in queued) == list(range(4, 54))


def test_requests_that_waited_behind_a_deletion_find_no_world(busy):
    owner, pool, release = busy
    queued = [pool.submit(owner.request, "DELETE") for _ in range(3)]
    assert not wait(queued, timeout=0.3).done
    release()
    assert sorted(each.result().status_code for each in queued) == [204, 404, 404]

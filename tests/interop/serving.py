"""Real servers on loopback, and a client for one world."""

import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import uvicorn

import worldkit as wk

ROOT = Path(__file__).parents[2]


@contextmanager
def serving(app, **options):
    """A client of `app`, which runs in this process so that tests can reach into it."""
    config = uvicorn.Config(app, host="127.0.0.1", port=0, log_config=None, **options)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        while not server.started:
            assert thread.is_alive()
            time.sleep(0.01)
        with connect(server.servers[0].sockets[0].getsockname()[1]) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def serve_command(folder):
    """`worldkit serve` as a process, and its port. Its output goes to `output.txt`."""
    command = [sys.executable, "-m", "worldkit", "serve", "--port", "0", "--log-dir", folder]
    output = folder / "output.txt"
    with output.open("wb") as file:
        process = subprocess.Popen(command, cwd=ROOT, stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + 120
        while not (found := re.search(rb"running on http://(.+):(\d+) ", output.read_bytes())):
            assert process.poll() is None, output.read_bytes()
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert found[1] == b"127.0.0.1"
        yield process, int(found[2])
        assert b"Traceback" not in output.read_bytes()
    finally:
        process.kill()
        process.wait()


def connect(port):
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


class Owner:
    def __init__(self, client, world_id, owner_key, name=None):
        self.client, self.id, self.key = client, world_id, owner_key

    @classmethod
    def of(cls, client, scenario):
        reply = client.post("/v1/worlds", json=scenario)
        assert reply.status_code == 201, reply.text
        return cls(client, **reply.json())

    def request(self, method, path="", body=None, headers=None, **options):
        headers = bearer(self.key) | (headers or {})
        url = f"/v1/worlds/{self.id}{path}"
        return self.client.request(method, url, json=body, headers=headers, **options)

    def ok(self, method, path="", body=None, **options):
        reply = self.request(method, path, body, **options)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def dataset(self, folder):
        (path := folder / "download.nc").write_bytes(self.request("GET", "/dataset").content)
        return wk.load(path)

    def state(self):
        return [self.ok("GET", path) for path in ("", "/players", "/events", "/messages")]

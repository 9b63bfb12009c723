"""A server on loopback for agents to ask."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.interop.worlds import ponds


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.view = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self)
        # The agent hangs up on a reply that is late or too long.
        with suppress(ConnectionError):
            self.server.answer(self)

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/decide"
        self.requests, self.over = [], threading.Event()
        self.answer = replying(2)


def replying(*reply, **headers):
    return lambda request: request.reply(*reply, **headers)


@contextmanager
def answering():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.over.set()
            server.shutdown()


def seat(agent, n=1):
    world = ponds()
    world.arenas["east"].add_players(agent, n=n, label="remote")
    return world

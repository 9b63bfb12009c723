"""Serve the application with uvicorn, which by itself waits for ever for a client that stalls."""

import asyncio

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.h11_impl import H11Protocol

from worldkit.interop.server import limits


class TimedConnection(H11Protocol):
    """Hangs up on a request that does not arrive in time. One that has arrived may take long."""

    _timer: asyncio.TimerHandle | None = None
    _stage: object = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch()

    def handle_events(self) -> None:
        super().handle_events()
        self._watch()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._timer:
            self._timer.cancel()

    def shutdown(self) -> None:
        super().shutdown()
        if self._awaited() == "body":
            self.transport.close()
        self.loop.call_later(limits.MAX_WAIT_SECONDS, self._drop_if_unread)

    def _awaited(self) -> str | None:
        """What the client has yet to send."""
        if self.cycle is None or self.cycle.response_complete:
            return "headers"
        return "body" if self.cycle.more_body else None

    def _watch(self) -> None:
        awaited = self._awaited()
        # More bytes of the same stage buy no more time, or they could trickle in for ever.
        if self._stage == (stage := (self.cycle, awaited)):
            return
        self._stage = stage
        if self._timer:
            self._timer.cancel()
        if awaited:
            # A route that is reading the body gets a second in which to say why it gave up.
            seconds = limits.MAX_WAIT_SECONDS + (awaited == "body")
            self._timer = self.loop.call_later(seconds, self.transport.close)

    def _drop_if_unread(self) -> None:
        # Closing waits for the reply to be read, which a stalled client never does.
        if self.transport.get_write_buffer_size():
            self.transport.abort()
        elif self in self.connections:
            self.loop.call_later(limits.MAX_WAIT_SECONDS, self._drop_if_unread)


def serve(app: FastAPI, host: str, port: int) -> None:
    """Serve until interrupted or terminated, and then answer the requests that have arrived."""
    # Worlds are in one process's memory, whatever WEB_CONCURRENCY says.
    uvicorn.run(app, host=host, port=port, workers=1, http=TimedConnection)

"""Run coroutines from ordinary code, in a script or under Jupyter's own event loop."""

import asyncio
import os
import threading
import weakref
from collections.abc import Awaitable, Coroutine, Iterable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

# A helper for each calling thread: calls then never queue behind one another, so a coroutine
# that itself calls `run_blocking`, directly or through a thread pool, cannot deadlock.
_local = threading.local()


class _Helper:
    """An event loop on a thread of its own, which ends when the helper is dropped."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.loop = asyncio.new_event_loop()
        dropped = self.loop.create_future()
        threading.Thread(target=_serve, args=(dropped,), name="worldkit-loop", daemon=True).start()
        weakref.finalize(self, _release, dropped, self.pid)


def _serve(dropped: asyncio.Future[None]) -> None:
    loop = dropped.get_loop()
    while not dropped.done():
        # asyncio stops the loop for these two, besides handing them to whoever awaits the task.
        with suppress(KeyboardInterrupt, SystemExit):
            loop.run_until_complete(dropped)
    loop.close()


def _release(dropped: asyncio.Future[None], pid: int) -> None:
    if pid == os.getpid():
        dropped.get_loop().call_soon_threadsafe(dropped.set_result, None)


def _helper() -> _Helper:
    helper: _Helper | None = getattr(_local, "helper", None)
    # A forked process inherits the helper but not its thread.
    if helper is None or helper.pid != os.getpid():
        helper = _local.helper = _Helper()
    return helper


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to completion, whether or not this thread has a running event loop.

    Every call from one thread uses the same loop, so clients and locks that belong to a loop
    last from one call to the next. An interrupt cancels the coroutine and waits for it to clean
    up; a second interrupt stops waiting.
    """
    loop = _helper().loop
    tasks: list[asyncio.Task[T]] = []
    finished = threading.Event()

    def start() -> None:
        tasks.append(loop.create_task(coroutine))
        tasks[0].add_done_callback(lambda _: finished.set())

    def cancel() -> None:
        if tasks:
            tasks[0].cancel()
        else:
            coroutine.close()
            finished.set()

    try:
        loop.call_soon_threadsafe(start)
        _wait(finished)
    except BaseException:
        loop.call_soon_threadsafe(cancel)
        # If the wait is cut short the loop may be stuck, and the next call needs a new one.
        helper, _local.helper = _local.helper, None
        _wait(finished)
        _local.helper = helper
        raise
    return tasks[0].result()


async def awaited(awaitable: Awaitable[T]) -> T:
    return await awaitable


def _wait(event: threading.Event) -> None:
    # A wait with no timeout misses interrupts on Windows, and those that are not signals.
    while not event.wait(0.05):
        pass


async def gather_or_cancel(awaitables: Iterable[Awaitable[T]]) -> list[T]:
    """Await everything at once and return the results in order.

    The first failure propagates unchanged, once the others have been cancelled and have ended.
    """
    tasks: list[asyncio.Future[T]] = []
    try:
        for each in awaitables:
            tasks.append(asyncio.ensure_future(each))
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise

import _thread
import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from worldkit.ecs.loop import gather_or_cancel, run_blocking


async def current_loop():
    return asyncio.get_running_loop()


def test_calls_share_one_loop_with_or_without_a_running_one():
    async def notebook():
        return run_blocking(current_loop())

    assert asyncio.run(notebook()) is run_blocking(current_loop())


def test_nested_calls_do_not_deadlock_even_through_a_thread_pool():
    async def nest(depth):
        if depth == 0:
            return 0
        with ThreadPoolExecutor(1) as pool:
            return run_blocking(nest(depth - 1)) + pool.submit(run_blocking, nest(0)).result() + 1

    assert run_blocking(nest(3)) == 3


@pytest.mark.parametrize("error", [KeyError("x"), TimeoutError(), SystemExit(3)])
def test_an_error_arrives_unchanged_and_the_loop_lives_on(error):
    async def fail():
        raise error

    loop = run_blocking(current_loop())
    with pytest.raises(type(error)) as caught:
        run_blocking(fail())
    assert caught.value is error
    assert run_blocking(current_loop()) is loop


@pytest.mark.usefixtures("heard_interrupts")
def test_an_interrupt_cancels_the_coroutine_and_waits_for_it():
    cleaned = []

    async def slow():
        try:
            _thread.interrupt_main()
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0.01)
            cleaned.append(True)

    with pytest.raises(KeyboardInterrupt):
        run_blocking(slow())
    assert cleaned


def test_the_coroutine_sees_the_callers_context():
    cell = contextvars.ContextVar("cell")
    cell.set(7)

    async def read():
        return cell.get()

    assert run_blocking(read()) == 7


def test_a_helper_ends_with_the_thread_it_served():
    async def helper_thread():
        return threading.current_thread()

    with ThreadPoolExecutor(1) as pool:
        helper = pool.submit(run_blocking, helper_thread()).result()
    helper.join(10)
    assert not helper.is_alive()


def test_results_keep_their_order():
    assert run_blocking(gather_or_cancel([asyncio.sleep(0.02, 1), asyncio.sleep(0, 2)])) == [1, 2]
    assert run_blocking(gather_or_cancel([])) == []


def test_the_first_failure_cancels_its_siblings():
    cancelled = []

    async def slow():
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            cancelled.append(True)
            raise

    async def fail():
        raise LookupError("no fish")

    with pytest.raises(LookupError, match="no fish"):
        run_blocking(gather_or_cancel([slow(), fail()]))
    assert cancelled

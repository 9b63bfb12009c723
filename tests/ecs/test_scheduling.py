import asyncio

import pytest

from tests.ecs.parts import Name, OneByOne, Position, values
from worldkit.ecs import (
    AccessViolationError,
    ExecutionStrategy,
    RetryPolicy,
    SchedulerConfig,
    SequentialScheduler,
    SimpleScheduler,
    World,
    system,
)
from worldkit.ecs.scheduling import ExecutionGroup


@pytest.fixture(params=["tick", "tick_async", "tick under a loop"])
def tick(request):
    async def under_a_loop(world):
        return world.tick()

    return {
        "tick": World.tick,
        "tick_async": lambda world: asyncio.run(world.tick_async()),
        "tick under a loop": lambda world: asyncio.run(under_a_loop(world)),
    }[request.param]


def world_of(*systems, execution=None):
    world = World(execution=execution)
    world.spawn(Position(0))
    world.register_systems(*systems)
    return world


def step(w):
    for entity, position in w(Position):
        w[entity, Position] = Position(position.x + 1)


async def step_async(w):
    await asyncio.sleep(0)
    step(w)


def retrying(**policy):
    return SimpleScheduler(SchedulerConfig(retry_policy=RetryPolicy(**policy)))


@pytest.mark.parametrize("scheduler", [SimpleScheduler, SequentialScheduler])
@pytest.mark.parametrize("function", [step, step_async])
def test_dev_systems_go_first_and_the_rest_share_one_snapshot(tick, scheduler, function):
    normal, dev = system(writes=(Position,))(function), system.dev()(step)
    world = world_of(normal, dev, normal, dev, execution=scheduler())
    plan = world._execution.get_execution_plan_info()
    assert plan == [["step"], ["step"], [function.__name__] * 2]
    assert tick(world) is None
    assert values(world, Position) == [Position(3)]


def test_a_custom_strategy_or_group_builder_decides_the_groups(tick):
    class Separately:
        def build(self, systems):
            return [ExecutionGroup(systems=[each]) for each in systems]

    assert isinstance(OneByOne(), ExecutionStrategy)
    for execution in (OneByOne(), SimpleScheduler(group_builder=Separately())):
        world = world_of(system()(step), system()(step_async), execution=execution)
        tick(world)
        assert values(world, Position) == [Position(2)]


def test_a_subclass_that_overrides_tick_async_is_obeyed(tick):
    class Twice(SimpleScheduler):
        async def tick_async(self, world):
            await super().tick_async(world)
            await super().tick_async(world)

    world = world_of(system()(step), execution=Twice())
    tick(world)
    assert values(world, Position) == [Position(2)]


def test_an_async_system_can_be_executed_from_sync_code():
    assert len(world_of().execute_system(system()(step_async)).updates) == 1


def test_results_join_in_registration_order_not_finishing_order(tick):
    second_done = asyncio.Event()

    @system()
    async def first(w):
        await asyncio.wait_for(second_done.wait(), 10)
        w.update_singleton(Name("first"))

    @system()
    async def second(w):
        w.update_singleton(Name("second"))
        second_done.set()

    world = world_of(first, second)
    tick(world)
    assert world.singleton_copy(Name) == Name("second")


@pytest.mark.parametrize(("limit", "peak"), [(None, 4), (2, 2), (1, 1)])
def test_max_concurrent_limits_the_overlap(limit, peak):
    running, counts = [], []

    @system()
    async def linger(w):
        running.append(w)
        await asyncio.sleep(0)
        counts.append(len(running))
        running.pop()

    world_of(*[linger] * 4, execution=SimpleScheduler(SchedulerConfig(limit))).tick()
    assert (len(counts), max(counts)) == (4, peak)


@pytest.mark.parametrize("function", [step, step_async])
def test_an_error_propagates_unchanged_and_discards_only_its_group(tick, function):
    error, later = LookupError("lost"), []

    @system()
    def fail(w):
        raise error

    world = world_of(system.dev()(step), system()(function), fail, system()(later.append))
    for expected in (1, 2):
        with pytest.raises(LookupError) as caught:
            tick(world)
        assert caught.value is error
        assert values(world, Position) == [Position(expected)]
    assert later == []


def test_a_failure_cancels_running_siblings(tick):
    ended = []

    @system()
    async def wait(w):
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            ended.append("cancelled")
            raise

    with pytest.raises(ZeroDivisionError):
        tick(world_of(wait, system()(lambda w: 1 / 0)))
    assert ended == ["cancelled"]


def test_ticks_cannot_overlap():
    world = world_of(system()(step_async))
    saved = world.snapshot()

    async def overlap():
        first = asyncio.create_task(world.tick_async())
        await asyncio.sleep(0)
        with pytest.raises(RuntimeError, match="already in a tick"):
            await world.tick_async()
        with pytest.raises(RuntimeError, match="already in a tick"):
            world.tick()
        with pytest.raises(RuntimeError, match="during a tick"):
            world.restore(saved)
        await first

    asyncio.run(overlap())
    assert values(world, Position) == [Position(1)]


def flaky(failures):
    attempts = []

    @system()
    def unreliable(w):
        step(w)
        attempts.append(w)
        if len(attempts) <= failures:
            raise ConnectionError(len(attempts))

    return unreliable


@pytest.mark.parametrize(
    ("backoff", "waits"), [("none", [0, 0, 0]), ("linear", [2, 4, 6]), ("exponential", [2, 4, 8])]
)
def test_each_attempt_starts_afresh_after_its_backoff(tick, monkeypatch, backoff, waits):
    slept = []

    async def sleep(seconds):
        slept.append(seconds)

    monkeypatch.setattr("asyncio.sleep", sleep)
    monkeypatch.setattr("time.sleep", slept.append)
    world = world_of(flaky(3), execution=retrying(max_attempts=4, backoff=backoff, base_delay=2))
    tick(world)
    assert (values(world, Position), slept) == ([Position(1)], waits)


def test_exhausted_attempts_fail_with_the_last_error_as_the_cause(tick):
    with pytest.raises(RuntimeError, match="'unreliable' failed after 2 attempts") as caught:
        tick(world_of(flaky(9), execution=retrying(max_attempts=2)))
    assert caught.value.__cause__.args == (2,)


@pytest.mark.parametrize("attempts", [1, 3])
def test_a_skipped_system_leaves_the_others_changes(tick, attempts):
    naming = system()(lambda w: w.update_singleton(Name("a")))
    execution = retrying(max_attempts=attempts, on_exhausted="skip")
    world = world_of(flaky(9), naming, execution=execution)
    tick(world)
    assert (values(world, Position), world.singleton_copy(Name)) == ([Position(0)], Name("a"))


def test_an_access_violation_is_neither_retried_nor_skipped(tick):
    attempts = []

    @system(reads=())
    def pry(w):
        attempts.append(w)
        w(Position)

    with pytest.raises(AccessViolationError):
        tick(world_of(pry, execution=retrying(max_attempts=3, on_exhausted="skip")))
    assert len(attempts) == 1


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (SchedulerConfig, "max_concurrent", 0),
        (SchedulerConfig, "max_concurrent", 1.5),
        (RetryPolicy, "max_attempts", 0),
        (RetryPolicy, "backoff", "expo"),
        (RetryPolicy, "base_delay", float("nan")),
        (RetryPolicy, "on_exhausted", "ignore"),
    ],
)
def test_a_bad_setting_is_refused(kind, name, value):
    with pytest.raises(ValueError, match=f"{name}={value!r}"):
        kind(**{name: value})

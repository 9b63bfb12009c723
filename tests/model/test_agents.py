import asyncio

import numpy as np
import pytest
import xarray as xr

import worldkit as wk
from tests.worlds import Scripted, busy_river, pond, state_of, still
from worldkit import strategies


class Meeting:
    """Answers only once `size` agents are waiting at the same time."""

    def __init__(self, size):
        self.size, self.barrier = size, None

    async def decide(self, view):
        self.barrier = self.barrier or asyncio.Barrier(self.size)
        await asyncio.wait_for(self.barrier.wait(), 20)
        return 1


def meeting():
    agent = Meeting(3)
    world, _ = pond(agent, agent, Scripted(2, 2, 2), 4)
    world.add_arena(still("far")).add_player(agent)
    return world


def test_async_agents_of_all_arenas_are_awaited_together():
    assert meeting().run_rounds(3).total_harvest.values.tolist() == [0, 9, 9, 9]


def test_ticking_works_under_a_running_event_loop_as_in_jupyter():
    async def cell():
        world = meeting()
        world.tick()
        return world.run_rounds(2).total_harvest[-1], (await meeting().tick_async()).round

    assert asyncio.run(cell()) == (9, 1)


def test_a_failing_async_agent_is_named_and_the_others_are_cancelled():
    class Late:
        cancelled = False

        async def decide(self, view):
            try:
                await asyncio.Event().wait()
            finally:
                self.cancelled = True

    class Broken:
        async def decide(self, view):
            raise OSError("line down")

    world, _ = pond(late := Late(), Broken())
    with pytest.raises(wk.RoundError, match=r"'b' \(Broken\).*line down") as caught:
        world.tick()
    assert isinstance(caught.value.__cause__, OSError)
    assert (late.cancelled, world.global_clock) == (True, 0)


def test_a_cancelled_or_overlapping_tick_leaves_the_world_between_rounds():
    async def cell():
        world, _ = pond(Meeting(2))
        task = asyncio.ensure_future(world.tick_async())
        await asyncio.sleep(0.01)
        with pytest.raises(wk.StateError, match="middle of a round"):
            await world.tick_async()
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        world.players["a"].update(strategy=strategies.constant(1))
        return world.tick().round

    assert asyncio.run(cell()) == 1


def test_an_agent_has_the_same_view_luck_and_memory_as_a_strategy():
    class Proxy:
        def __init__(self, strategy):
            self.strategy = strategy

        def decide(self, view):
            return self.strategy.decide(view)

    def run(wrap):
        world, arena = pond(capacity=1000)
        for strategy in (strategies.uniform(0, 4), strategies.hill_climber(1, 1)):
            arena.add_players(wrap(strategy), 2, label="all")
        arena.add_pact(3, fine=2, monitoring=0.5)
        return world.run_rounds(20)

    xr.testing.assert_equal(run(Proxy), run(lambda strategy: strategy))


def test_a_view_is_read_only_and_keeps_showing_its_own_turn():
    agent = Scripted()
    world, _ = pond(agent, 7)
    world.run_rounds(3)
    assert [view.others[0].wealth for view in agent.views] == [0, 7, 14]
    view = agent.views[1]
    assert (view.name, view.arena_name, view.round) == ("a", "pond", 2)
    for part, field in ((view, "me"), (view.me, "wealth"), (view.arena, "stock")):
        with pytest.raises(AttributeError):
            setattr(part, field, 0)


def test_views_between_rounds_are_what_the_next_turn_shows_and_change_nothing():
    world = busy_river()
    agent = Scripted()
    world.arenas["upper"].add_player(agent, name="watcher")
    world.run_rounds(5)
    twin, ahead = world.fork(), world.views()["watcher"]
    xr.testing.assert_identical(world.run_rounds(1), twin.run_rounds(1))
    seen = agent.views[-1]
    assert (ahead.arena, ahead.others, ahead.routes) == (seen.arena, seen.others, seen.routes)
    assert ahead.rng.random() == seen.rng.random()


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (ValueError("no"), "ValueError: no"),
        (StopIteration(), "StopIteration"),
        (None, "chose None"),
        ("3", "chose '3'"),
        (-1, "chose -1"),
        (np.inf, "chose inf"),
        (10**400, "finite number"),
        (np.ones(2), "chose array"),
        (wk.Decision(np.nan, say="x"), "chose nan"),
        (wk.Decision(1, say=3), "must be text"),
        (wk.Decision(1, whisper="hello"), "recipient, text"),
        (wk.Decision(1, sign="clb"), "Did you mean 'club'"),
        (wk.Decision(1, move_to="lowr"), "Did you mean 'lower'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failing_agent_is_named_and_its_round_undone(answer, complaint):
    world = busy_river()
    arena = world.add_arena(still("last"))
    arena.add_pact(1, members=[], name="club")
    arena.add_player(Scripted(0, wk.Decision(1, say="hi", sign="club", move_to="upper")))
    arena.add_player(Scripted(0, answer), name="culprit")
    world.tick()
    before = state_of(world)
    with pytest.raises(wk.RoundError, match=f"round 2, player 'culprit'.*'last'.*{complaint}"):
        world.tick()
    assert state_of(world) == before
    arena.remove_player("culprit")
    assert world.tick().round == 2


def test_an_agent_cannot_edit_the_world_in_mid_round():
    class Meddler:
        def decide(self, view):
            world.arenas["pond"].set_stock(0)

    world, _ = pond(Meddler())
    with pytest.raises(wk.RoundError, match="middle of a round"):
        world.tick()
    assert world.arenas["pond"].stock == 100

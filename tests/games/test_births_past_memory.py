"""Memory can run out at any allocation that births need. One round is undone, whichever it is."""

from itertools import count

import pytest
import xarray as xr

import worldkit as wk
from worldkit import strategies
from worldkit.kernel import machine
from worldkit.runtime.store import containers


def colony(tracked):
    world = wk.World(seed=3, record="players")
    pond = world.add_arena(wk.Arena("pond", wk.engines.logistic(10_000)))
    pond.add_players(strategies.uniform(0, 2), n=12)
    world.add_rule(wk.rules.entry_and_exit(rate=2, threshold=0.3))
    if tracked:
        world.track("nothing", lambda _: 0)
    return world


def fail_from(patch, world, first):
    """From the `first` table that a round makes on, there is no memory for any."""
    made = count()

    def scarce(allocate):
        def allocating(*args):
            if world._store.busy and next(made) >= first:
                raise MemoryError
            return allocate(*args)

        return allocating

    patch.setattr(machine, "set_apart", scarce(machine.set_apart))
    patch.setattr(containers, "zeroed", scarce(containers.zeroed))


@pytest.mark.slow
@pytest.mark.parametrize("tracked", [False, True], ids=["compiled", "stepped"])
def test_whichever_table_cannot_grow_the_world_goes_on_from_the_round_before(tracked, monkeypatch):
    whole = colony(tracked)
    expected = whole.run_rounds(6)
    undone = set()
    for first in count():
        world = colony(tracked)
        with monkeypatch.context() as patch:
            fail_from(patch, world, first)
            try:
                world.run_rounds(6)
                break
            except wk.LimitError as error:
                message = str(error)
        played = world.global_clock
        undone.add(played + 1)
        assert message.startswith(f"Round {played + 1} met a limit, and was undone")
        assert len(world.players) == expected.total_players[played]
        xr.testing.assert_equal(world.run_rounds(6 - played), expected)
        assert world.events().equals(whole.events())
    assert len(undone) > 3

"""The entries in which a timeline keeps what was done."""

from dataclasses import dataclass

import worldkit as wk
from worldkit.errors import StateError
from worldkit.widgets.calls import Call


@dataclass(frozen=True)
class Entry:
    """An action, a change made by a cell, or only a checkpoint."""

    round: int
    call: Call | None = None
    note: str = ""
    lasting: bool = False
    """An edit to the world's design, which Reset keeps, as opposed to an intervention."""
    plays: int = 0
    by_cell: bool = False
    state: bytes | None = None


def world_at(entry: Entry) -> wk.World:
    """A separate world in the state that an entry saved."""
    if entry.state is None:
        raise StateError("The world holds an agent that cannot be pickled, so no copy was kept.")
    world = wk.World()
    world.restore(entry.state)
    return world

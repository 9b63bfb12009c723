"""The entries in which a timeline keeps what was done."""

from dataclasses import dataclass

import worldkit as wk
from worldkit.errors import StateError
from worldkit.widgets.history.calls import Call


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


def world_at(world: wk.World, entry: Entry) -> wk.World:
    """A copy of `world` in the state that an entry saved."""
    if entry.state is None:
        raise StateError("The world holds an agent that cannot be pickled, so no copy was kept.")
    # A fork brings the systems, which no snapshot holds.
    twin = world.fork()
    twin.restore(entry.state)
    return twin

"""Players."""

from collections.abc import Sequence
from dataclasses import dataclass
from reprlib import repr as shorten
from typing import TYPE_CHECKING, Any, overload
from uuid import UUID

import pandas as pd

from ..ecs import EntityId
from ..errors import InvalidTypeError, StateError
from ..governance import BuiltIn
from . import checks, population
from .definitions import as_mind, name_of_mind
from .handle import Handle
from .roster import Run, uuid_of

if TYPE_CHECKING:
    from .arena import Arena


class Player(Handle):
    """Somebody who plays in an arena. Make one with `Arena.add_player`."""

    _kind = "player"
    _changed_by = {"wealth": ".update(wealth={})", "strategy": ".update(strategy={})"}  # noqa: RUF012

    @property
    def name(self) -> str:
        return self._key

    @property
    def id(self) -> UUID:
        """A UUID that follows from the name, so it is the same in every run."""
        return uuid_of(int(Run.of(self._key).keys()[0]))

    @property
    def entity(self) -> EntityId:
        """The player in `world.ecs`. It stays the same wherever they move, and in a fork."""
        return self._entity

    @property
    def label(self) -> str:
        """The group that the player belongs to for life."""
        return str(self._store.names["label"].texts[self._record["label"]])

    @property
    def arena(self) -> "Arena":
        from .arena import Arena

        return Arena._at(self._store, int(self._record["arena"]))

    @property
    def wealth(self) -> float:
        return float(self._record["wealth"])

    @property
    def reputation(self) -> float:
        return float(self._store.standing.rows["reputation"][self._live_row])

    @property
    def offences(self) -> int:
        return int(self._store.standing.rows["offences"][self._live_row])

    @property
    def strategy(self) -> Any:
        """The `Strategy` played now, which imitation can change, or the Python agent."""
        return self._store.minds[self._record["strategy"]]

    @property
    def governance(self) -> Any:
        """The player's own governance agent, or None."""
        return self._store.governance.get(self._live_row)

    @property
    def history(self) -> pd.DataFrame:
        """A row for each recorded round that the player was in the world."""
        from .history import player_history

        if self._store.record != "players":
            raise StateError(
                f"Nothing is recorded for each player {self._store.where}. For the history of "
                f'{self.name!r}, make the world with World(record="players").'
            )
        return player_history(self._store, self._live_row)

    def update(self, *, strategy: Any = None, wealth: float | None = None) -> None:
        """Give the player another strategy, with a blank memory, or set their wealth."""
        store, record = self._store, self._record
        store.check_editable()
        mind = None if strategy is None else as_mind(strategy)
        if wealth is not None:
            record["wealth"] = checks.number(self._title, "wealth", wealth)
        if mind is not None:
            population.release_mind(store, record["strategy"])
            record["strategy"] = store.strategy_row(mind, int(record["label"]))
            store.dossiers.rows["memory"][self._row] = 0.0
        store.edited(replan=mind is not None)

    def _describe(self) -> str:
        mind = name_of_mind(self.strategy)
        return f"{mind} in {self.arena.name!r}, wealth {self.wealth:.4g}"


class Group(Sequence[Player]):
    """The players that one `add_players` made, wherever they are now."""

    def __init__(self, arena: "Arena", run: Run) -> None:
        self._arena, self._run, self._world = arena, run, arena.world

    def __len__(self) -> int:
        return self._run.size

    @overload
    def __getitem__(self, index: int) -> Player: ...
    @overload
    def __getitem__(self, index: slice) -> list[Player]: ...
    def __getitem__(self, index: int | slice) -> Any:
        offsets = range(len(self))[index]
        if isinstance(offsets, range):
            return [self[offset] for offset in offsets]
        store, name = self._arena._store, self._run.name(offsets)
        if self._world and not store.is_alive("player", store.find("player", name)):
            # The arena may have left its world without this player.
            store = self._world._store
        return Player._at(store, store.find("player", name), name)

    def __add__(self, other: Sequence[Player]) -> list[Player]:
        return [*self, *other]

    def __radd__(self, other: Sequence[Player]) -> list[Player]:
        return [*other, *self]

    def __repr__(self) -> str:
        span = f": {self._run.name()!r} to {self._run.name(len(self) - 1)!r}" if self else ""
        return f"<{len(self)} players{span}>"


@dataclass(frozen=True)
class Migration:
    """A completed move. The arenas are given by name, each with the turns it had played."""

    agent_id: UUID
    from_arena: str
    to_arena: str
    from_turn: int
    to_turn: int
    wealth_carried: float


def as_governor(agent: Any) -> Any:
    if isinstance(agent, BuiltIn):
        raise InvalidTypeError(
            f"{agent!r} governs a whole world, so pass it to world.add_meta_agent. A player's own "
            "governance agent is an object of yours with a govern(snapshot) method."
        )
    if isinstance(agent, type):
        raise InvalidTypeError(
            f"{agent.__name__} is a class. Pass an instance: {agent.__name__}()."
        )
    if not callable(getattr(agent, "govern", None)):
        raise InvalidTypeError(
            f"{shorten(agent)} has no govern(snapshot) method, so it cannot govern."
        )
    return agent

"""What strategies and engines see in a stage, and what else they can ask for."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, overload

import numpy as np
from numba import types

from worldkit.kernel.columns import Array, Floats, Row, Tables
from worldkit.kernel.jit import giving_array, inlined, share_method
from worldkit.kernel.pointers import memory_of, rows_at
from worldkit.kernel.views import (
    ArenaView,
    EngineView,
    Me,
    mean_reputation,
    view_arena,
    view_player,
)


class Other(NamedTuple):
    """A player as anybody sees them. A strategy that asks for one plays in a targeted stage.

    Attributes
    ----------
    wealth, reputation, offences
        As they are now.
    last_action : float
        Theirs when this stage was last played.
    last_harvest, last_payoff : float
        Of their last whole turn.
    main_action : float
        Their latest in the main stage, which in a later stage is this turn's.
    place : int
        In the arena's order of arrival, from 0.
    acted : bool
        False if they have no strategy for this stage, and so abstain.
    """

    wealth: float
    reputation: float
    offences: int
    last_action: float
    last_harvest: float
    last_payoff: float
    main_action: float
    place: int
    acted: bool


class Players(tuple[Other, ...]):
    """Asked for by a strategy, its neighbours. Asked for by an engine, the arena's players.

    It is a read-only sequence of `Other`, in order of arrival.

    Examples
    --------
    >>> @wk.strategy
    ... def envious(me, arena, rng, others: wk.Players):
    ...     most = 1.0
    ...     for other in others:
    ...         most = max(most, other.last_action)
    ...     return most
    """

    __slots__ = ()


class Tie(NamedTuple):
    """The places of a player and of one of their neighbours."""

    source: int
    target: int


class Ties(Sequence[Tie]):
    """Every ordered pair of neighbours, for an engine: by `source`, and then by `target`.

    Each tie has the places of its two players. `ties.source` and `ties.target` are those of all
    the ties, as arrays. In a targeted engine, `actions[k]` is aimed along `ties[k]`.

    Parameters
    ----------
    source, target : array of int
    """

    def __init__(self, source: Array, target: Array) -> None:
        self.source, self.target = source, target
        source.flags.writeable = target.flags.writeable = False

    def __len__(self) -> int:
        return len(self.source)

    @overload
    def __getitem__(self, index: int) -> Tie: ...
    @overload
    def __getitem__(self, index: slice) -> "Ties": ...
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Ties(self.source[index], self.target[index])
        return Tie(self.source.item(index), self.target.item(index))

    def __iter__(self) -> Iterator[Tie]:
        return map(Tie, self.source.tolist(), self.target.tolist())


class Orders(NamedTuple):
    """Lets an engine change its arena's rules. They change when its stage ends, with an event.

    Each order takes `arena.index` and a value. The terms are those of the arena's first pact.

    Examples
    --------
    >>> @wk.engine
    ... def survey(arena, actions, harvest, payoff, rng, orders: wk.Orders):
    ...     orders.set_limit(arena.index, 0.1 * arena.stock)
    """

    # A value for each of `directory.ORDERED`, or NaN.
    given: Floats
    own_arena: int

    def _give(self, what: int, arena: int, value: float, most: float) -> None:
        if arena != self.own_arena:
            raise ValueError("an engine can give orders for its own arena only: pass arena.index")
        if not 0 <= value <= most:
            raise ValueError("an order's value must be 0 or more, finite, and for a chance up to 1")
        self.given[what] = value

    def set_limit(self, arena: int, value: float) -> None:
        """Cap every action in the main stage at `value`. Infinity lifts the cap."""
        self._give(0, arena, value, math.inf)

    def set_quota(self, arena: int, value: float) -> None:
        """Make `value` the largest action that is no violation."""
        self._give(1, arena, value, _LARGEST)

    def set_fine(self, arena: int, value: float) -> None:
        """Make `value` the cost of a first offence."""
        self._give(2, arena, value, _LARGEST)

    def set_monitoring(self, arena: int, value: float) -> None:
        """Make `value`, from 0 to 1, the chance of being caught."""
        self._give(3, arena, value, 1.0)

    def set_fee(self, arena: int, value: float) -> None:
        """Make `value` what each bound player pays in a turn."""
        self._give(4, arena, value, _LARGEST)


_LARGEST = float(np.finfo(float).max)
for _name in ("_give", "set_limit", "set_quota", "set_fine", "set_monitoring", "set_fee"):
    share_method(types.NamedTuple, Orders, _name, getattr(Orders, _name))


@giving_array
def in_stage(t: Tables, turn: Row) -> Array:
    """The players' rows for the stage being played, which must not be the main one."""
    rows: Array = rows_at(t.stage_players, turn.players_at)
    return rows


@inlined
def view_stage(t: Tables, arena_row: int) -> EngineView:
    arena, turn = t.arenas[arena_row], t.turns[arena_row]
    mean = arena.mean_action
    if turn.stage >= 0:
        mean = rows_at(t.stage_arenas, turn.arenas_at)[arena_row].mean_action
    reputation = turn.reputation if turn.in_order else mean_reputation(t, arena)
    return view_arena(t, arena_row, mean, reputation, turn.asked)


@inlined
def view_in_stage(
    t: Tables, place: int, row: int, rows: Array, stage: int, shared: EngineView
) -> tuple[Me, ArenaView]:
    """`rows` are from `in_stage`. It is the caller that looks them up, once for all its players."""
    me, seen = view_player(t, t.arenas[shared.index], row, place, shared)
    last, others, memory = me.last_action, me.others_last_mean, me.memory
    if stage >= 0:
        own, memories = rows[row], rows_at(t.stage_memories, t.turns[shared.index].memories_at)
        last, others, memory = own.last_action, own.others_mean, memory_of(memories[row])
    mine = Me(
        me.wealth,
        last,
        me.last_harvest,
        me.last_payoff,
        others,
        me.reputation,
        me.quota,
        me.offences,
        memory,
        me.main_action,
        place,
        True,
    )
    return mine, seen


@inlined
def view_other(t: Tables, arena_row: int, place: int) -> Other:
    seat, turn = t.arenas[arena_row].first + place, t.turns[arena_row]
    row = t.seats[seat]
    player, standing = t.players[row], t.standing[row]
    return Other(
        player.wealth,
        standing.reputation,
        standing.offences + 0,
        in_stage(t, turn)[row].last_action if turn.stage >= 0 else player.action,
        player.harvest,
        player.payoff,
        player.action,
        place,
        t.plays[turn.start + place] >= 0,
    )

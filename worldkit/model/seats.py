"""Play some of a world's players from outside it, with the round waiting for their answers."""

from collections.abc import Generator, Iterable, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self

from worldkit._support import checks
from worldkit._support.checks import shorten
from worldkit.errors import InvalidTypeError, InvalidValueError, StateError, unknown
from worldkit.model.editing import announced
from worldkit.model.player import Player
from worldkit.model.world import World
from worldkit.runtime.rounds.decisions import Abstention, Postponed
from worldkit.runtime.rounds.overseeing.reporter import wants_outcomes
from worldkit.runtime.rounds.running import TickResult
from worldkit.runtime.rounds.viewing.player_view import View
from worldkit.runtime.store.store import ALL, PLAYS_ALL, Store


class LentSeat:
    """The agent that takes a player's place, and keeps their own strategies meanwhile.

    It does not know its `Seats`, so that the world can be forked or saved between rounds.
    """

    wants_outcomes = False

    def __init__(self, player: Player, outcomes: bool) -> None:
        self.strategy = player.strategy
        self.stages = ALL if isinstance(player.stages, str) else dict(player.stages)
        own = [self.strategy, *(() if isinstance(self.stages, str) else self.stages.values())]
        self.wants_outcomes = outcomes or any(map(wants_outcomes, own))
        self.is_played_outside = False
        self.question: tuple[View, Postponed] | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "stages" not in state:
            # A stored PettingZoo agent had its strategies, the main one too, in `_own`, or None.
            own = state.get("_own", {})
            stages = ALL if own is None else {k: v for k, v in own.items() if k != "main"}
            state = {"strategy": state["strategy"], "stages": stages}
        vars(self).update(state, is_played_outside=False, question=None)

    def own_strategy(self, stage: str) -> Any:
        if stage == "main" or isinstance(self.stages, str):
            return self.strategy
        return self.stages.get(stage)

    def decide(self, view: View) -> Any:
        if self.is_played_outside:
            answer = Postponed()
            self.question = view, answer
            return answer
        own = self.own_strategy(view.stage)
        return Abstention() if own is None else own.decide(view)

    def _for_newborn(self, stages: Any) -> tuple[Any, Any]:
        """A newborn plays what its parent played before the seat was lent."""
        if isinstance(self.stages, str):
            return self.strategy, PLAYS_ALL
        return self.strategy, tuple(self.stages.items())


class Seats:
    """Answer for some players yourself, while everybody else plays as before.

    `begin_round` plays until some of them have to decide, `asked` has what they see, and `answer`
    plays on. While the round waits, the world can be read, but not changed or forked. In rounds
    that are played in any other way, the players follow their own strategies.

    Until `release`, or the end of a `with` block, they are Python agents, who neither imitate nor
    are imitated. Their newborns play the strategies that they had before.

    Parameters
    ----------
    world : World
        Played in place.
    players : list of players or their names
        Whom you answer for. The strategies that you replace start again with a blank memory.
    stages : list of str, optional
        The stages in which you answer, besides the main one, wherever they go. By default, all.
    outcomes : bool
        Keep how each stage came out for them, as their views' `outcomes`.

    Examples
    --------
    >>> world = wk.World()
    >>> fishers = world.add_arena(wk.Arena("lake")).add_players(strategies.constant(3), n=4)
    >>> with wk.Seats(world, ["lake-0"]) as seats:
    ...     seats.begin_round()
    ...     stock = seats.asked["lake-0"].arena.stock
    ...     result = seats.answer({"lake-0": stock / 20})
    >>> result.round, world.players["lake-0"].wealth
    (1, 5.0)
    """

    def __init__(
        self,
        world: World,
        players: Iterable[Player | str],
        *,
        stages: Iterable[str] | None = None,
        outcomes: bool = False,
    ) -> None:
        if not isinstance(world, World):
            raise InvalidTypeError(f"Seats takes a World, not {shorten(world)}.")
        self._world = world
        self._outcomes = checks.flag("Seats", "outcomes", outcomes)
        self._seats: dict[str, LentSeat] = {}
        self._round: Generator[None, None, TickResult] | None = None
        self._asked: dict[str, View] = {}
        self._awaited: dict[str, Postponed] = {}
        names = self._names(players)
        chosen = None if stages is None else self._stage_names(stages)
        for name in names:
            self._lend(world.players[name], chosen)

    @property
    def _store(self) -> Store:
        """Where `announced` finds the listener."""
        return self._world._store

    def _names(self, players: Any) -> list[str]:
        return list(dict.fromkeys(self._world.players[who].name for who in _listed(players)))

    @cached_property
    def _known_stages(self) -> list[str]:
        arenas = self._world.arenas.values()
        return list(dict.fromkeys(name for arena in arenas for name in arena.stages))

    def _stage_names(self, stages: Any) -> list[str]:
        names = [name for name in _listed(stages) if name != "main"]
        for name in names:
            if name not in self._known_stages:
                raise unknown("stage", name, self._known_stages, "in this world")
        return names

    def _lend(self, player: Player, stages: list[str] | None) -> None:
        seat = LentSeat(player, self._outcomes)
        if stages is None:
            player.update(strategy=seat, stages=ALL)
        else:
            # A strategy that played every stage goes on playing those that are not lent.
            kept = dict.fromkeys(self._known_stages if seat.stages == ALL else (), seat.strategy)
            player.update(strategy=seat, stages=kept | dict.fromkeys(stages, seat))
        self._seats[player.name] = seat

    @property
    def asked(self) -> Mapping[str, View]:
        """The view of each player whose answer the round waits for. Between rounds it is empty."""
        return MappingProxyType(self._asked)

    @announced()
    def begin_round(self, players: Iterable[str] | None = None) -> TickResult | None:
        """Play a new round until somebody is `asked`.

        Parameters
        ----------
        players : list of str, optional
            The names of those whom you answer for in this round. The rest follow their own
            strategies. By default you answer for all.

        Returns
        -------
        TickResult or None
            The round's result if it ended with nobody asked, and otherwise None.
        """
        if self._round is not None:
            raise StateError(
                f"The round is waiting for {shorten(list(self._asked))}. Call answer or undo_round."
            )
        names = list(self._seats) if players is None else _listed(players)
        for name in names:
            if name not in self._seats:
                raise unknown("player", name, self._seats, "in these seats")
        for name in names:
            self._seats[name].is_played_outside = True
        self._round = self._world._tick_with_pauses()
        return self._play_on()

    def answer(self, answers: Mapping[str, Any]) -> TickResult | None:
        """Answer for all who are `asked`, and play on until somebody is asked again.

        Parameters
        ----------
        answers : dict
            A number or a `Decision` by each player's name. With None they sit a stage out, and in
            the main stage that is 0. To try an answer first, use their view's `check`.

        Returns
        -------
        TickResult or None
            The round's result if it has ended, and otherwise None.

        Raises
        ------
        InvalidValueError
            If the names are not those who are asked. The round goes on waiting.
        RoundError
            If the round fails, as it does for an answer that cannot be played. It is undone.
        """
        if self._round is None:
            raise StateError("Nobody is being asked. Call begin_round first.")
        if not isinstance(answers, Mapping):
            raise InvalidTypeError(f"answer takes a dict by player's name, not {shorten(answers)}.")
        if answers.keys() != self._asked.keys():
            raise InvalidValueError(
                f"There are answers for {shorten(list(answers))}, but the round is waiting for "
                f"{shorten(list(self._asked))}. Give one for each of those."
            )
        for name, answer in answers.items():
            self._awaited[name].answer = Abstention() if answer is None else answer
        return self._play_on()

    def _play_on(self) -> TickResult | None:
        assert self._round is not None
        # The round would copy the world for any view that was still held.
        self._asked = {}
        try:
            next(self._round)
        except StopIteration as end:
            self._end_round()
            result: TickResult = end.value
            return result
        except BaseException:
            self.undo_round()
            raise
        asked: dict[str, View] = {}
        for name, seat in self._seats.items():
            if seat.question:
                asked[name], self._awaited[name] = seat.question
                seat.question = None
        self._asked = asked
        return None

    def _end_round(self) -> None:
        self._round = None
        self._asked = {}
        for seat in self._seats.values():
            seat.is_played_outside = False
            seat.question = None

    def own_strategy(self, player: str) -> Any:
        """The strategy or agent that a player has for the stage in which they are asked, or None.

        Its `decide(view)` is what they would have answered themselves.

        Parameters
        ----------
        player : str
            The name of somebody who is `asked`.
        """
        if player not in self._asked:
            raise unknown("player", player, self._asked, "among those who are asked")
        return self._seats[player].own_strategy(self._asked[player].stage)

    def undo_round(self) -> None:
        """Take back the round that is waiting, if there is one."""
        waiting = self._round
        self._end_round()
        if waiting is not None:
            waiting.close()

    def release(self) -> None:
        """Undo a round that is waiting, and give the players their own strategies back.

        Those keep whatever they have remembered since the seats were taken. A player who has been
        given another main strategy meanwhile is left as they are.
        """
        self.undo_round()
        if self._world.is_mid_round:
            raise StateError("Seats cannot be released while somebody else's round is under way.")
        for name, seat in self._seats.items():
            player = self._world.players.get(name)
            # The player may have left since, or been given another strategy.
            if player is not None and player.strategy is seat:
                player._restore_policies(seat.strategy, seat.stages)
        self._seats = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.release()

    def __repr__(self) -> str:
        return (
            f"<Seats in {self._world.name!r}: {len(self._seats)} taken, {len(self._asked)} asked>"
        )


def _listed(given: Any) -> list[Any]:
    """One name or handle stands for a list of one."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [given]
    return list(given)

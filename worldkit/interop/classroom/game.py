"""A world that waits for its seats' answers. It knows nothing of people, clocks or files."""

import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from worldkit import core as wk
from worldkit.ecs.loop import gather_or_cancel, run_blocking
from worldkit.interop.classroom.shocks import apply_shocks
from worldkit.scenarios.changes import Change

Answer = dict[str, Any] | None


def as_answer(given: Any) -> Answer:
    """What a stand-in gave, as plain data."""
    fields = vars(given) if isinstance(given, wk.Decision) else {"action": given}

    def plain(value: Any) -> Any:
        if isinstance(value, wk.Action):
            # JSON has no NaN, and a field that is left out has its default.
            own = {part.name: getattr(value, part.name) for part in dataclasses.fields(value)}
            return {k: np.asarray(v).tolist() for k, v in own.items() if not np.isnan(v).all()}
        if isinstance(value, Mapping):
            return {plain(key): plain(each) for key, each in value.items()}
        if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
            return list(map(plain, value))
        if hasattr(value, "__float__"):
            return float(value)
        return getattr(value, "name", getattr(value, "target", value))

    answer = {name: plain(value) for name, value in fields.items() if value is not None}
    return answer | {"stay": True} if answer.pop("stay", False) else answer


class Sitting(NamedTuple):
    """Where a seat was in a step, and what it was asked for."""

    arena: str
    space: wk.ActionSpace
    targeted: bool
    place: int


class Game:
    """It plays a fork of the world, from one set of questions to the next, and notes each round.

    Attributes
    ----------
    totals : dict
        For each round played, numbers by which to tell whether a replay is true.
    steps_in : dict
        The steps of each round.
    sittings : dict
        For each step, a `Sitting` for each seat that was asked.
    changes, stocks : dict
        For each round, what the teacher changed before it, and the stocks with which it opened.
    """

    def __init__(
        self,
        world: wk.World,
        seats: Sequence[str],
        rounds: int | None,
        shocks: Sequence[dict[str, Any]],
    ) -> None:
        self.world = world.fork()
        self.shocks = shocks
        self.last_round = None if rounds is None else world.global_clock + rounds
        self.step = 0
        self._first = world.global_clock
        self.problem = ""
        self.refused: list[str] = []
        self.totals: dict[int, list[float]] = {}
        self.steps_in: dict[int, list[int]] = {}
        self.sittings: dict[int, dict[str, Sitting]] = {}
        self.changes: dict[int, list[Change]] = {}
        self.stocks: dict[int, pd.Series] = {}
        # What stand-ins filled in for this step. It carries the number that they returned, too.
        self._filled_in: dict[str, wk.Action] = {}
        self.has_ended = False
        self.wealth: dict[str, list[float]] = {name: [] for name in seats}
        self._names = list(seats)
        self._seats = wk.Seats(self.world, seats, outcomes=True)
        self._note_round()
        self._play_on({})

    @property
    def asked(self) -> Mapping[str, wk.View]:
        """The view of each seat that has to answer in this step. Empty once the game is over."""
        return self._seats.asked

    def stand_in(
        self, names: Sequence[str], stored: Mapping[str, Answer] = {}
    ) -> dict[str, Answer]:
        """What their own strategies do. A Python agent whose answer is `stored` is left alone."""
        given: dict[str, Any] = {}
        for name in names:
            own = self._seats.own_strategy(name)
            if own is not None and (isinstance(own, wk.Strategy) or name not in stored):
                given[name] = own.decide(self.asked[name])
        if waiting := [name for name, answer in given.items() if inspect.isawaitable(answer)]:

            async def wait(name: str) -> None:
                given[name] = await given[name]

            run_blocking(gather_or_cancel(map(wait, waiting)))
        for name, action in given.items():
            if isinstance(action, wk.Action):
                self._filled_in[name] = action
        return {n: as_answer(given[n]) if n in given else stored.get(n) for n in names}

    def answer(self, answers: Mapping[str, Answer]) -> None:
        """Play on to the next question."""
        decisions = {
            name: None if answer is None else wk.Decision(**answer)
            for name, answer in answers.items()
        }
        decisions |= {name: wk.Decision(action) for name, action in self._filled_in.items()}
        self._filled_in = {}
        self.step += 1
        self._play_on(decisions)

    def _play_on(self, decisions: Mapping[str, wk.Decision | None]) -> None:
        try:
            if decisions and self._seats.answer(decisions):
                self._note_round()
            while not self.asked and self._has_another_round():
                self.changes[self.round + 1], refused = apply_shocks(self.world, self.shocks)
                self.refused += refused
                self.stocks[self.round + 1] = self.world.arenas_frame(["stock"])["stock"]
                if self._seats.begin_round():
                    self._note_round()
        except wk.WorldkitError as error:
            self.problem = str(error)
            return
        self.has_ended = not self.asked
        self.steps_in.setdefault(self.round + 1, []).append(self.step)
        self.sittings[self.step] = {
            name: Sitting(view.arena_name, view.action_space, view.targeted, view.me.place)
            for name, view in self.asked.items()
        }

    def _has_another_round(self) -> bool:
        world = self.world
        if world.status == "closed" or world.global_clock == self.last_round:
            return False
        players = (world.players[name] for name in self._names if name in world.players)
        return any(player.arena.status == "running" for player in players)

    def _note_round(self) -> None:
        self.dataset = self.world.to_dataset()
        self.players = self.world.players_frame()
        self.round = self.world.global_clock
        last = self.dataset.isel(round=-1)
        self.totals[self.round] = [float(last["total_stock"]), float(last["total_wealth"])]
        present = self.players["wealth"].reindex(self._names)
        if present.isna().any():
            # Somebody who has just been retired is still owed for this round.
            events = self.world.events()
            retired = events[(events["kind"] == "retired") & (events["round"] == self.round)]
            present = present.fillna(dict(zip(retired["player"], retired["value"], strict=True)))
        for name, wealth in present.dropna().items():
            self.wealth[str(name)].append(float(wealth))

    def gain(self, seat: str, round: int) -> float | None:
        """None if its player had left by then."""
        played = round - self._first
        wealth = self.wealth[seat][played - 1 : played + 1]
        return wealth[1] - wealth[0] if len(wealth) == 2 else None

    def stop(self) -> None:
        """Undo the round that is under way."""
        self._seats.undo_round()

    def released(self) -> wk.World:
        """The world between two rounds, with its players' own strategies back in their places."""
        self._seats.release()
        return self.world

"""Play a table through its world once, checking each decision against what could be chosen."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from worldkit.errors import InvalidValueError, WorldkitError
from worldkit.kernel.columns import Array, Floats
from worldkit.mechanisms.actions import ActionSpace
from worldkit.mechanisms.configured import Strategy
from worldkit.model.retracing.arranging import NOBODY, Arrangement
from worldkit.model.retracing.decisions import EVERYBODY, Decisions
from worldkit.model.retracing.driver import FILLER, Retracing, ScriptedStop, install
from worldkit.model.retracing.verifying import Retraced, verify
from worldkit.runtime.rounds.acting.answers import AnswerTaker
from worldkit.runtime.store import stages
from worldkit.runtime.store.store import ALL, MAIN

# What a seat does where the table has no decision.
_PLAYS, _NOTHING, _AGENT = range(3)


class Observation(NamedTuple):
    """A decision that a person took. `place` is its place among all the answers of a replay."""

    place: int
    entry: int
    action: float
    space: ActionSpace


@dataclass(frozen=True)
class PlayedScript:
    """`unrecorded` counts the decisions that the world asked for, and that have no row."""

    moments: list[ScriptedStop]
    observations: list[Observation]
    unrecorded: int


def write_script(arrangement: Arrangement, decisions: Decisions) -> PlayedScript:
    scribe = _Scribe(arrangement, decisions)
    retraced = scribe.play()
    verify(decisions, retraced, lambda: _Scribe(arrangement, decisions).play(other_luck=True))
    return scribe.script()


class _Scribe:
    def __init__(self, arrangement: Arrangement, decisions: Decisions) -> None:
        self._arrangement = arrangement
        self._decisions = decisions
        world = arrangement.world.fork()
        self._store = world._store
        entries = decisions.entries
        self._actions = entries["action"].tolist()
        self._words = entries["word"].tolist()
        self._stand_ins = entries["stand_in"].tolist()
        self._arenas = arrangement.arenas.tolist()
        turns = (entries["round"] - arrangement.first_round).tolist()
        self._in_play = set(zip(turns, self._arenas, strict=True))
        players = entries["player"].map(arrangement.rows).tolist()
        named = {name: player._row for name, player in world.players.items()}
        rows = (named if decisions.from_class else {}) | arrangement.rows
        targets = [rows.get(target, target) for target in entries["target"]]
        keys = zip(turns, entries["stage"], entries["repeat"], players, targets, strict=True)
        self._entries: dict[tuple[Any, ...], int] = {key: entry for entry, key in enumerate(keys)}
        self._is_optional = (entries["target"] == EVERYBODY) | entries["stand_in"]
        self._is_optional |= ~entries["stage"].isin([MAIN, *arrangement.stages])
        self._used = np.zeros(len(entries), bool)
        self._moments: list[ScriptedStop] = []
        self._observations: list[Observation] = []
        self._answers = 0
        self._unrecorded = 0
        self._parameters = b""
        self._takers: dict[tuple[int, int], AnswerTaker] = {}
        self._spaces: dict[Any, ActionSpace] = {}
        self._fallbacks = self._give_strategies()
        self._retracing = Retracing(world, arrangement, self._overrule)

    def _give_strategies(self) -> dict[tuple[int, str], int]:
        """Seats keep their own, for decisions that are missing. It says where they have none."""
        store = self._store
        seats = store.seats()
        before = store.players.rows["strategy"][seats]
        fallbacks: dict[tuple[int, str], int] = {}
        installed: dict[Any, int] = {}
        rows = np.zeros(len(store.strategies), int)
        for row in np.unique(before).tolist():
            by_stage = store.stage_policies.get(row, {}) | {MAIN: row}
            plays = {}
            kinds = {}
            for name in [MAIN, *self._arrangement.stages]:
                found = by_stage.get(name, by_stage.get(ALL))
                policy = NOBODY if found is None else store.policies[found]
                kinds[name] = _PLAYS if isinstance(policy, Strategy) else _AGENT
                if kinds[name] == _PLAYS and policy == NOBODY:
                    kinds[name] = _NOTHING
                plays[name] = policy if kinds[name] == _PLAYS else FILLER
            key = *plays.values(), *kinds.values()
            if key not in installed:
                installed[key] = install(store, plays)[MAIN]
                fallbacks |= {(installed[key], name): kind for name, kind in kinds.items()}
            rows[row] = installed[key]
        store.players.rows["strategy"][seats] = rows[before]
        return fallbacks

    def play(self, other_luck: bool = False) -> Retraced:
        store = self._store
        arrangement = self._arrangement
        store.clock["seed"] ^= np.uint64(other_luck)
        stocks = np.full(arrangement.stocks.shape, np.nan)
        gains = np.full((len(stocks), len(store.players)), np.nan)
        payoffs = gains.copy()
        for turn in self._retracing.turns():
            stocks[turn] = store.arenas.rows["stock"]
            before = store.players.rows["wealth"].copy()
            self._retracing.play_turn()
            gains[turn] = store.players.rows["wealth"] - before
            payoffs[turn] = store.players.rows["payoff"]
        entries = self._decisions.entries
        turns = entries["round"].to_numpy() - arrangement.first_round
        own = turns, entries["player"].map(arrangement.rows).to_numpy()
        return Retraced(stocks[turns, arrangement.arenas], gains[own], payoffs[own])

    def script(self) -> PlayedScript:
        entries = self._decisions.entries
        for entry in np.flatnonzero(~self._used & ~self._is_optional):
            number, stage, target = entries.iloc[entry][["round", "stage", "target"]]
            aimed = f", aimed at {target!r}" if target else ""
            raise self._decisions.refuse(
                entry,
                f"The world asks for no such decision, in the {stage} stage of round {number}"
                f"{aimed}. Its arena may have closed by then. A targeted stage needs a row for "
                "each neighbour, who is named in a column `target`.",
            )
        return PlayedScript(self._moments, self._observations, self._unrecorded)

    def _space(self, arena: int, stage: int) -> ActionSpace:
        """As the stage stands. Most arenas have the same, and it is slow to work out."""
        if (arena, stage) not in self._takers:
            self._takers[arena, stage] = AnswerTaker(self._store, arena, stage)
        taker = self._takers[arena, stage]
        rows = self._store.arenas.rows
        stock = rows["stock"].item(arena) if taker.space.up_to_stock else None
        key = taker.engine, stage < 0, stock, rows["limit"].item(arena)
        if key not in self._spaces:
            self._spaces[key] = taker.now
        return self._spaces[key]

    def _overrule(self, asked: Array) -> None:
        store = self._store
        tables = self._retracing.machine.tables
        if self._parameters != (parameters := store.parameters.rows.tobytes()):
            self._parameters = parameters
            self._takers.clear()
        listed = asked[["row", "seat", "arena", "stage"]].tolist()
        waiting = {(arena, stage) for _, _, arena, stage in listed}
        spaces = {arena: self._space(arena, stage) for arena, stage in waiting}
        names = {arena: stages.name_of(store, stage) for arena, stage in waiting}
        repeats = tables["turns"]["repeated"].tolist()
        targeted = tables["turns"]["targeted"].tolist()
        seats = []
        ties = []
        abstaining = []
        for row, seat, arena, _ in listed:
            key = self._retracing.turn, names[arena], repeats[arena], row
            if targeted[arena]:
                own = [
                    (tie, arena, row, self._aimed(key, arena, tie))
                    for tie in _ties(tables, seat, arena)
                ]
                ties += own
            else:
                own = [(seat, arena, row, self._entries.get((*key, ""), -1))]
                seats += own
            may_abstain = names[arena] != MAIN and self._fallback(row, names[arena]) != _PLAYS
            if may_abstain and not any(self._is_given(entry) for *_, entry in own):
                abstaining.append(seat)
        moment = ScriptedStop(
            len(listed),
            *self._fill_in(seats, tables["actions"], spaces, names),
            *self._fill_in(ties, tables["tie_actions"], spaces, names),
            np.array(abstaining, int),
        )
        self._moments.append(moment)
        self._retracing.enact(moment)

    def _aimed(self, key: tuple[Any, ...], arena: int, tie: int) -> int:
        """In a class, one number alone is aimed at each neighbour."""
        tables = self._retracing.machine.tables
        first = self._store.arenas.rows["first"].item(arena)
        target = tables["seats"].item(first + tables["tie_targets"].item(tie))
        for name in (target, EVERYBODY, "") if self._decisions.from_class else (target,):
            if (*key, name) in self._entries:
                return self._entries[*key, name]
        return -1

    def _fallback(self, row: int, stage: str) -> int:
        return self._fallbacks[self._store.players.rows["strategy"].item(row), stage]

    def _is_given(self, entry: int) -> bool:
        return entry >= 0 and (bool(self._words[entry]) or not math.isnan(self._actions[entry]))

    def _fill_in(
        self,
        asked: list[tuple[int, int, int, int]],
        answers: Floats,
        spaces: dict[int, ActionSpace],
        names: dict[int, str],
    ) -> tuple[Array, Floats]:
        """The places in `answers` of those who were asked, and what is to stand there."""
        actions = []
        checked: dict[Any, float] = {}
        for place, arena, row, entry in asked:
            space = spaces[arena]
            if entry >= 0:
                self._check_arena(entry, arena)
            if not self._is_given(entry):
                actions.append(self._missing(answers.item(place), space, names[arena], arena, row))
                self._unrecorded += entry < 0 and (self._retracing.turn, arena) in self._in_play
                continue
            given = self._words[entry] or self._actions[entry]
            if self._stand_ins[entry] and not self._words[entry]:
                actions.append(given)
                continue
            if (id(space), given) not in checked:
                checked[id(space), given] = self._checked(entry, space, given)
            action = checked[id(space), given]
            if not self._stand_ins[entry] and space.kind != "nothing":
                self._observations.append(
                    Observation(self._answers + len(actions), entry, action, space)
                )
            actions.append(action)
        self._answers += len(actions)
        return np.array([place for place, *_ in asked], int), np.array(actions, float)

    def _check_arena(self, entry: int, arena: int) -> None:
        self._used[entry] = True
        if self._arenas[entry] != arena:
            player, group = self._decisions.entries.iloc[entry][["player", "group"]]
            raise self._decisions.refuse(
                entry,
                f"The player {player!r} is in the group {group!r}, but the world has them "
                "elsewhere by then. Pass the world that was played, with its seed.",
            )

    def _checked(self, entry: int, space: ActionSpace, given: float | str) -> float:
        # A file keeps only so many digits of a stock.
        if isinstance(given, float) and math.isclose(given, space.high):
            given = space.high
        try:
            return float(space.check(given))
        except WorldkitError as error:
            raise self._decisions.refuse(entry, str(error)) from None

    def _missing(
        self, answer: float, space: ActionSpace, stage: str, arena: int, row: int
    ) -> float:
        fallback = self._fallback(row, stage)
        if fallback == _AGENT and (self._retracing.turn, arena) in self._in_play:
            raise InvalidValueError(
                f"The table has no decision for the seat {self._store.roster.name(row)!r} in round "
                f"{self._arrangement.first_round + self._retracing.turn}, and its Python agent "
                "might not decide as it did then. Fill it in, or give the seat a strategy."
            )
        if fallback == _PLAYS:
            return answer
        return float(space.default) if stage == MAIN else 0.0


def _ties(tables: dict[str, Array], seat: int, arena: int) -> range:
    return range(*tables["tie_starts"][seat + arena : seat + arena + 2].tolist())

"""A game with people in it: the clock, their answers, and the record that is kept as they play.

All of it runs on the server's event loop, except that the world is played on another thread.
"""

import asyncio
import json
import secrets
import sqlite3
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from worldkit import core as wk
from worldkit.errors import FormatError, InvalidValueError, LimitError, StateError
from worldkit.interop.classroom import limits, shocks
from worldkit.interop.classroom.experiment import ClassExperiment, QuizQuestion
from worldkit.interop.classroom.game import Answer, Game
from worldkit.interop.classroom.record import Attempt, Entered, Record, Student
from worldkit.interop.classroom.screens import Screens
from worldkit.interop.classroom.students import Students, hashed, new_code
from worldkit.plain_words.briefing import deal_periods
from worldkit.plain_words.names import ShownNames, shuffled
from worldkit.scenarios.changes import Change, make_changes

_ADVICE = "Build the world as it was built then, or choose another path."
_SPEECH = ("say", "whisper")
# What stands for the step when somebody joins or is removed before the game starts.
_LOBBY = -1


def _identity(world: wk.World, seats: Sequence[str]) -> dict[str, Any]:
    everybody = hashed("\0".join([*world.arenas, *world.players]))
    return {"seed": world.seed, "round": world.global_clock, "names": everybody, "seats": [*seats]}


def _without_speech(answer: Answer) -> dict[str, Any]:
    return {key: value for key, value in (answer or {}).items() if key not in _SPEECH}


def replayed(
    world: wk.World, settings: dict[str, Any], decisions: Sequence[Entered], rounds: int | None
) -> Game:
    """The game after the steps that have been closed, or after so many rounds of them."""
    game = Game(world, settings["world"]["seats"], rounds, settings["shocks"])
    closed = (each for each in decisions if each.step < settings["step"])
    for _, step in groupby(closed, lambda each: each.step):
        answers = {each.player: each for each in step}
        if answers.keys() != game.asked.keys():
            break
        stored = {name: each.answer for name, each in answers.items()}
        game.stand_in([name for name, each in answers.items() if each.stand_in], stored)
        game.answer(stored)
    return game


class Lesson:
    """One class, from the lobby to the end.

    Attributes
    ----------
    gains : dict
        By a student's number, their gain in each round whose main stage found them in a seat.
    """

    def __init__(
        self,
        world: wk.World,
        seats: Sequence[str],
        rounds: int | None,
        timeout: float,
        experiment: ClassExperiment,
        record: Record,
    ) -> None:
        self.opening = world.fork()
        self.record = record
        self.timeout = timeout
        self.settings = record.found.settings or self._first_settings(seats)
        # A new game has no code yet, and one of format 1 has too short a code.
        self.settings["code"] += new_code(limits.CODE_LENGTH - len(self.settings["code"]))
        self.experiment = ClassExperiment(**self.settings.get("experiment", {})).updated(experiment)
        self.settings["experiment"] = self.experiment.model_dump()
        self.decisions = {(each.step, each.player): each for each in record.found.decisions}
        self.attempts: dict[int, list[Attempt]] = defaultdict(list)
        for attempt in record.found.attempts:
            self.attempts[attempt.student].append(attempt)
        self.students = Students(record)
        self.game = self._resumed(seats, rounds)
        self.first_arenas = {seat: world.players[seat].arena.name for seat in seats}
        self._players = tuple(self.opening.players)
        self._rules = list(self.opening.rules)
        self.screens = Screens(self.game)
        self.offers = shocks.on_offer(self.opening)
        self.gains: dict[int, dict[int, float]] = {}
        self._earners: dict[str, int | None] = {}
        self._count_gains(list(self.game.totals)[1:])
        self.version = secrets.randbelow(2**30)
        self.changed = asyncio.Event()
        self.is_working = False
        self.is_closed = False
        self.unsaved = ""
        self._timer: asyncio.TimerHandle | None = None
        self._task: asyncio.Task[None] | None = None
        self._left = timeout
        self._spent = 0.0
        self._running_since = time.monotonic()
        record.begin(self.game.totals.items(), self.settings)

    def _first_settings(self, seats: Sequence[str]) -> dict[str, Any]:
        keys = {name: secrets.token_urlsafe(32) for name in ("teacher", "projector")}
        settings = {"phase": "lobby", "shows": "choices", "open": True, "step": 0, "shocks": []}
        return keys | settings | {"code": "", "world": _identity(self.opening, seats), "port": 0}

    def _length(self, given: int | None) -> int | None:
        """The stored length stands unless another is `given` before the game is over."""
        stored: int | None = self.settings.get("rounds")
        played = max(self._totals, default=0) - self.opening.global_clock
        is_over = self.settings["phase"] == "over"
        if given is not None and (given < played or (is_over and stored not in (None, given))):
            has = "is over" if is_over else "has got further"
            raise StateError(
                f"The game in {self.record.path} {has}, so it cannot have rounds={given}. Leave "
                "that out to open it as it was played, or choose another path for a new game."
            )
        return stored if given is None or is_over else given

    def _resumed(self, seats: Sequence[str], rounds: int | None) -> Game:
        settings = self.settings
        if settings["world"] != _identity(self.opening, seats):
            raise FormatError(f"{self.record.path} has another world, seed or seats. {_ADVICE}")
        self._totals: Mapping[int, Sequence[float]] = self.record.found.totals
        settings["rounds"] = self._length(rounds)
        game = replayed(self.opening, settings, list(self.decisions.values()), settings["rounds"])
        self.check_replay(game, max(self._totals, default=0))
        self._totals = game.totals
        if settings["phase"] == "over" or (game.has_ended and settings["phase"] != "lobby"):
            settings["phase"] = "over"
            game.stop()
        elif settings["phase"] == "playing":
            settings["phase"] = "paused"
        return game

    def check_replay(self, game: Game, until: int) -> None:
        for round, then in (each for each in dict(self._totals).items() if each[0] <= until):
            now = game.totals.get(round)
            if now is None or not np.allclose(now, then, rtol=1e-9, equal_nan=True):
                game.stop()
                raise FormatError(
                    f"Round {round} of {self.record.path} does not come out as it did. The world "
                    f"has changed, or an agent does not repeat itself. {_ADVICE}"
                )

    def _count_gains(self, rounds: Sequence[int]) -> None:
        gains = {number: dict(own) for number, own in self.gains.items()}
        for round in rounds:
            for step in self.game.steps_in.get(round, ()):
                for seat in self.game.sittings[step]:
                    if self.decisions[step, seat].stage == "main":
                        self._earners[seat] = self.decisions[step, seat].student
            for seat, number in self._earners.items():
                gain = self.game.gain(seat, round)
                if number is not None and gain is not None:
                    gains.setdefault(number, {})[round] = gain
        self.gains = gains

    def gain_of(self, student: Student) -> float:
        return sum(self.gains.get(student.number, {}).values(), 0.0)

    @property
    def phase(self) -> str:
        """One of lobby, playing, paused and over."""
        return str(self.settings["phase"]) if self.game.asked or self.is_working else "over"

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._left - self.seconds_spent)

    @property
    def seconds_spent(self) -> float:
        """In this step, not counting pauses."""
        return self._spent + (time.monotonic() - self._running_since if self._timer else 0.0)

    @property
    def _now(self) -> int:
        return _LOBBY if self.phase == "lobby" else self.screens.step

    def names_for(self, seat: str) -> ShownNames:
        """In an experiment, a seat's name could give a treatment away."""
        arena = self.screens.seats[seat].arena or self.first_arenas[seat]
        periods = deal_periods(self._rules, arena)
        numbered = self._players if periods or self.experiment.has_treatments else ()
        return ShownNames(numbered, self.opening.seed, periods)

    def quiz_for(self, student: Student) -> list[QuizQuestion]:
        """The questions that they have yet to pass."""
        return [] if student.passed else self.experiment.quiz_in(self.first_arenas[student.player])

    def player_of(self, seat: str) -> Student | None:
        """Whoever plays it. Until its student has passed the quiz, it is as good as empty."""
        student = self.students.seated.get(seat)
        return student if student and not self.quiz_for(student) else None

    def has_answered(self, seat: str) -> bool:
        return (self.screens.step, seat) in self.decisions

    def awaited(self) -> list[str]:
        """A seat that is emptied is waited for until the step ends, as somebody may take it."""
        step = self.screens.step
        emptied = {each.player for each in self.students.everybody.values() if each.removed == step}
        return [
            seat
            for seat in self.screens.questions
            if not self.has_answered(seat) and (seat in emptied or self.player_of(seat))
        ]

    def save(self, **settings: Any) -> None:
        self.record.write(**settings)
        self.settings |= settings
        self.look_again()

    def look_again(self, tell: bool = True) -> None:
        """Set the clock going or stop it, close the step if that is due, and tell the pages."""
        self._spent = self.seconds_spent
        self._running_since = time.monotonic()
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self.phase == "playing" and not (self.is_working or self.is_closed):
            loop = asyncio.get_running_loop()
            # With nobody left to wait for, stand-ins would race through the game.
            is_attended = any(map(self.player_of, self.screens.playing))
            if self.seconds_left <= 0 or (is_attended and not self.awaited()):
                self.is_working = True
                self._task = loop.create_task(self._close_step())
            else:
                self._timer = loop.call_later(self.seconds_left, self.look_again, False)
        if tell:
            self.version += 1
            self.changed.set()
            self.changed = asyncio.Event()

    async def _close_step(self) -> None:
        game = self.game
        step = game.step
        try:
            absent = [seat for seat in game.asked if not self.has_answered(seat)]
            given = await asyncio.to_thread(game.stand_in, absent)
            stand_ins = [self._stood_in(seat, answer) for seat, answer in given.items()]
            await self._write_patiently(decisions=stand_ins, step=step + 1)
            self.decisions |= {(step, each.player): each for each in stand_ins}
            self.settings["step"] = step + 1
            known = len(game.totals)
            answers = {seat: self.decisions[step, seat].answer for seat in game.asked}
            await asyncio.to_thread(game.answer, answers)
            self.screens = await asyncio.to_thread(Screens, game)
            new = dict(list(game.totals.items())[known:])
            if new:
                self._count_gains(list(new))
            ending = {"phase": "over"} if game.has_ended else {}
            await self._write_patiently(totals=new.items(), **ending)
            self.settings |= ending
        except Exception as error:
            game.problem = f"{type(error).__name__}: {error}"
            game.stop()
        self.is_working = False
        self._left = self.timeout
        self._spent = 0.0
        self.look_again()

    async def _write_patiently(self, **changes: Any) -> None:
        """A full disk, or a program that is editing the file, holds the game up until it passes."""
        while True:
            try:
                self.record.write(**changes)
            except sqlite3.OperationalError as error:
                if self.is_closed:
                    raise
                self.unsaved = (
                    f"The game is waiting, because its file cannot be written ({error}). Close any "
                    "program that is editing it, and see that the disk has room."
                )
                await asyncio.sleep(limits.RETRY_SECONDS)
            else:
                self.unsaved = ""
                return

    async def settled(self) -> None:
        """Wait until the world is not being played."""
        while self.is_working and self._task:
            await asyncio.shield(self._task)

    def _entered(self, seat: str, answer: Answer, seconds: float | None) -> Entered:
        student = self.player_of(seat)
        entered = Entered(
            self.screens.step,
            seat,
            student.nickname if student else None,
            self.screens.round,
            self.screens.questions[seat].stage,
            answer,
            seconds,
            stand_in=seconds is None,
            student=student.number if student else None,
        )
        readers = filter(None, map(self.students.seated.get, entered.whispers))
        return entered._replace(readers=[each.number for each in readers])

    def _stood_in(self, seat: str, answer: Answer) -> Entered:
        """A student who lets the time run out was still offered any move, so chance makes none."""
        view = self.game.asked[seat]
        if answer and self.player_of(seat) and view.routes and not view.pending.move_to:
            answer = answer | {"stay": True}
        return self._entered(seat, answer, None)

    def submit(self, student: Student, step: int, answer: dict[str, Any]) -> None:
        """The first answer to a step stands. Sending that same one again changes nothing."""
        seat = student.player
        receipt = hashed(json.dumps(answer, sort_keys=True))[:16]
        if (earlier := self.decisions.get((step, seat))) and not earlier.stand_in:
            if earlier.student != student.number:
                raise StateError("This seat had answered before you came. Yours did not count.")
            if earlier.receipt != receipt:
                raise StateError("Your first answer had arrived, and it stands. This one does not.")
            return
        if self.quiz_for(student):
            raise StateError("Answer the quiz first. Your answer did not count.")
        is_open = step == self.screens.step and self.phase == "playing" and not self.is_working
        if not is_open or seat not in self.screens.questions:
            reason = "The game is paused." if self.phase == "paused" else "That stage is not open."
            raise StateError(f"{reason} Your answer did not count.")
        question = self.screens.questions[seat]
        addressed = self.names_for(seat).with_real_names(answer, question, self.screens.round)
        fields = question.checked(addressed)
        self.game.asked[seat].check(wk.Decision(**fields))
        fields = _without_speech(fields) if student.muted else fields
        entered = self._entered(seat, fields, round(self.seconds_spent, 3))
        entered = entered._replace(receipt=receipt)
        self.record.write(decisions=[entered])
        self.decisions[step, seat] = entered
        self.look_again(tell=False)

    def take_quiz(self, student: Student, answers: Sequence[str]) -> list[int]:
        """Record an attempt, unless it repeats their last. Returns the places of wrong answers."""
        if not (questions := self.quiz_for(student)):
            return []
        if len(answers) != len(questions):
            raise InvalidValueError("The quiz has changed. Load the page again.")
        marked = [
            (question.question, answer, question.accepts(answer))
            for question, answer in zip(questions, answers, strict=True)
        ]
        wrong = [place for place, (_, _, is_right) in enumerate(marked) if not is_right]
        earlier = self.attempts[student.number]
        if wrong and earlier and earlier[-1].answers == marked:
            return wrong
        if len(earlier) >= limits.MAX_ATTEMPTS:
            raise LimitError(f"The quiz may be tried {limits.MAX_ATTEMPTS:,} times.")
        attempt = Attempt(student.number, len(earlier) + 1, marked)
        self.students.put(student._replace(passed=not wrong), attempts=[attempt])
        earlier.append(attempt)
        self.look_again(tell=False)
        return wrong

    def join(self, key: str, nickname: str) -> None:
        if self.phase == "over" or not self.settings["open"]:
            raise StateError("This game is not taking new players.")
        seats = self.settings["world"]["seats"]
        if self.experiment.assign == "random":
            seats = shuffled(seats, self.opening.seed, "seats")
        free = [s for s in seats if s not in self.students.seated and s in self.screens.playing]
        self.students.join(key, nickname, free, self._now)
        self.look_again(tell=False)

    def rename(self, student: Student, nickname: str) -> None:
        nickname = self.students.checked_nickname(nickname, student)
        self.students.put(student._replace(nickname=nickname))
        self.look_again()

    def mute(self, student: Student, muted: bool) -> None:
        """A message of theirs that is waiting for the step to end is dropped at once."""
        waiting = self.decisions.get((self.screens.step, student.player))
        silenced = []
        if muted and waiting and waiting.student == student.number and not self.is_working:
            silenced.append(waiting._replace(answer=_without_speech(waiting.answer), readers=[]))
        self.students.put(student._replace(muted=muted), decisions=silenced)
        self.decisions |= {(each.step, each.player): each for each in silenced}
        self.look_again()

    def remove(self, student: Student) -> None:
        self.students.remove(student, self._now)
        self.look_again()

    def hand_back(self, student: Student) -> None:
        self.students.hand_back(student, self._now)
        self.look_again()

    async def set_phase(self, phase: str) -> None:
        if self.phase == "over":
            raise StateError("The game is over.")
        if phase == "playing" and not any(map(self.player_of, self.students.seated)):
            lacking = "passed the quiz" if self.students.seated else "joined"
            raise StateError(f"Nobody has {lacking} yet.")
        self.save(phase=phase)
        if phase == "over":
            await self.settled()
            self.game.stop()
            self.look_again()

    def add_time(self, seconds: float) -> None:
        self._left += seconds
        self.look_again()

    def stop_waiting(self, step: int) -> None:
        """Let the time run out, unless that step has ended by itself."""
        if step == self.screens.step and self.phase == "playing" and not self.is_working:
            self._left = 0.0
            self.look_again()

    async def perturb(self, change: Change) -> None:
        """Have it made once the round under way is over."""
        await self.settled()
        earlier = self.settings["shocks"]
        if self.phase == "over" or self.screens.round == self.game.last_round:
            raise StateError("There is no later round for that to change.")
        if len(earlier) >= limits.MAX_PERTURBATIONS:
            raise LimitError(f"A game may have {limits.MAX_PERTURBATIONS:,} perturbations.")
        changes = shocks.spread(change, self.offers)
        make_changes(self.opening.fork(), changes)
        self.save(shocks=[*earlier, {"after": self.screens.round, "changes": changes}])
        self.game.shocks = self.settings["shocks"]

    async def close(self) -> None:
        self.is_closed = True
        await self.settled()
        self.look_again()

"""`host`, and the room that it opens."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit
from uuid import uuid4

import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from worldkit import core as wk
from worldkit._support import checks
from worldkit.errors import InvalidTypeError, InvalidValueError, LimitError, StateError, unknown
from worldkit.interop.classroom import benchmarks, limits, results
from worldkit.interop.classroom.app import classroom_app
from worldkit.interop.classroom.experiment import read_experiment
from worldkit.interop.classroom.lesson import Lesson, replayed
from worldkit.interop.classroom.listener import BackgroundServer, network_addresses
from worldkit.interop.classroom.panel import TeacherPanel
from worldkit.interop.classroom.record import Record
from worldkit.plot._style import panels

_Source = str | os.PathLike[str]
_LOOPBACK = "127.0.0.1"
_SEEDS = 30
_open_rooms: dict[Path, "Room"] = {}


def host(
    world: wk.World,
    players: str | Iterable[wk.Player | str] | None = None,
    *,
    timeout: float = 60.0,
    path: str | os.PathLike[str] | None = None,
    rounds: int | None = None,
    share: bool | str = False,
    port: int | None = None,
    public_url: str | None = None,
    instructions: _Source | Mapping[Any, _Source] | None = None,
    quiz: Mapping[str, Any] | Sequence[Mapping[str, Any]] | _Source | None = None,
    assign: Literal["arrival", "random"] | None = None,
    pay: Mapping[str, Any] | Sequence[Any] | float | None = None,
) -> "Room":
    """Let a class play a world from their phones. It returns at once, and the game runs on.

    The file keeps `rounds`, `instructions`, `quiz`, `assign` and `pay`, so they can be left out
    when it is opened again.

    Parameters
    ----------
    world : World
        The class plays a copy, so this one stays as it is.
    players : str or list of players, optional
        The seats: a label, or players and their names. By default, everybody.
    timeout : float
        Seconds for each decision. Then the player's own strategy stands in.
    path : path, optional
        The SQLite file that keeps the game. If it has one, that is opened again, and waits for the
        teacher. By default a new file, named after the time.
    rounds : int, optional
        How long the game lasts. By default, until the teacher ends it or its arenas close.
    share : bool or str
        Whether other machines on the network can join, over plain HTTP. It may be the one IPv4
        address of this machine to listen on. The teacher's panel can also turn it on.
    port : int, optional
        By default the one that the game last had, or any that is free.
    public_url : str, optional
        The address that students see, behind a proxy.
    instructions : str, path or dict, optional
        Markdown, or the path of a file of it, which is shown before play and can be read
        throughout. A dict gives each arena its own, and its keys may be tuples of arenas.
    quiz : dict, list of dicts or path, optional
        A student plays once all their answers are right. It is a dict from questions to answers,
        or a list with a dict for each question, or a TOML file with that list as `questions`. Each
        has its `question` and `answer`, and may have `options` to choose from, how far `within`
        the answer a number must be, and the `arenas` in which it is asked.
    assign : {"arrival", "random"}, optional
        Whether seats are given in their order, as by default, or by lot from the world's seed.
        With either, or where instructions or questions differ by arena, students know each other
        by numbers. They then see an arena's name only if they can move there.
    pay : dict, optional
        The `rate` for each unit that a student gains, a `fee` for coming, and the `currency`. A
        tuple of those will do, or the rate alone.

    Returns
    -------
    Room
        On the last line of a cell it shows the teacher's panel.
    """
    if not isinstance(world, wk.World):
        raise InvalidTypeError(f"host() takes a World, but got {checks.shorten(world)}.")
    seats = _seats(world, players)
    timeout = checks.number(
        "host", "timeout", checks.positive("host", "timeout", timeout), 0, limits.MAX_TIMEOUT
    )
    rounds = None if rounds is None else checks.whole("host", "rounds", rounds, 1)
    port = None if port is None else checks.whole("host", "port", port, 0, 65535)
    if not isinstance(share, bool | str):
        raise InvalidTypeError(f"host() has share={share!r}. Pass True, False or an address.")
    if public_url is not None and urlsplit(public_url).scheme not in ("http", "https"):
        raise InvalidValueError("public_url must begin with https:// or http://.")
    homes = dict.fromkeys(world.players[seat].arena.name for seat in seats)
    experiment = read_experiment(list(world.arenas), homes, instructions, quiz, assign, pay)
    name = f"class-{datetime.now():%Y-%m-%d-%H%M}-{uuid4().hex[:4]}.sqlite"
    file = Path(name if path is None else path).expanduser().resolve()
    # A cell that is run again takes over from itself.
    if earlier := _open_rooms.get(file):
        earlier.close()
    with ExitStack() as undo:
        undo.callback((record := Record(file)).close)
        lesson = Lesson(world, seats, rounds, timeout, experiment, record)
        undo.callback((server := BackgroundServer()).close)
        room = _open_rooms[file] = Room(lesson, server, share, port, public_url)
        undo.pop_all()
    return room


def _seats(world: wk.World, players: Any) -> list[str]:
    labels = world.players_frame()["label"]
    if players is None:
        seats = labels.index.tolist()
    elif isinstance(players, str) and (labels == players).any():
        seats = labels.index[labels == players].tolist()
    elif isinstance(players, str) and players not in world.players:
        raise unknown("label or player", players, [*labels.unique(), *labels.index[:100]])
    else:
        is_one = isinstance(players, str | wk.Player)
        listed: list[Any] = [players] if is_one else checks.in_order(players)
        seats = list(dict.fromkeys(world.players[each].name for each in listed))
    if not seats or world.status == "closed":
        raise InvalidValueError("A class needs a world that is not closed, with a player to be.")
    if len(seats) > limits.MAX_SEATS:
        raise LimitError(f"That is {len(seats):,} seats, and the limit is {limits.MAX_SEATS:,}.")
    return [str(each) for each in seats]


class Room:
    """A game that a class is playing, or has played. `host` opens one."""

    def __init__(
        self,
        lesson: Lesson,
        server: BackgroundServer,
        share: bool | str,
        port: int | None,
        public_url: str | None,
    ) -> None:
        self._lesson, self._server, self._is_open = lesson, server, True
        self._public = public_url and public_url.rstrip("/")
        self._app = classroom_app(self, urlsplit(self._public or "").path)
        self._shared: list[str] = []
        self._panels: list[TeacherPanel] = []
        # By the length of the game, since solving takes a while.
        self._solved: dict[int, dict[str, wk.World]] = {}
        try:
            wanted = lesson.settings["port"] if port is None else port
            self._port = server.listen(self._app, _LOOPBACK, wanted)
        except OSError:
            if port is not None:
                raise
            self._port = server.listen(self._app, _LOOPBACK, 0)
        if share:
            self._share(share)

        async def begin() -> None:
            lesson.save(port=self._port)

        server.wait_for(begin())

    def _share(self, where: bool | str) -> None:
        problem = "this machine is on no network"
        addresses = [where] if isinstance(where, str) else network_addresses()
        for address in () if self._shared else addresses:
            try:
                self._server.listen(self._app, address, self._port)
                self._shared.append(address)
            except OSError as error:
                problem = f"{address} cannot be used ({error.strerror})"
        if not self._shared:
            raise StateError(f"The game cannot be shared, because {problem}.")

    @property
    def _is_shared(self) -> bool:
        return bool(self._shared or self._public)

    @property
    def _address(self) -> str:
        return f"{self._public or f'http://{[*self._shared, _LOOPBACK][0]}:{self._port}'}/"

    @property
    def reach(self) -> str:
        """A sentence or two on who can join, and whether others could read what is sent."""
        if not self._is_shared:
            return "Only this machine can join until you share the game."
        others = "".join(f" Also at http://{each}:{self._port}/." for each in self._shared[1:])
        is_plain = self._shared or self._address.startswith("http:")
        return "This is plain HTTP: others on the network could read it." * bool(is_plain) + others

    @property
    def path(self) -> Path:
        """The file that keeps the game. To resume it, give this to `host`."""
        return self._lesson.record.path

    @property
    def url(self) -> str:
        """The link by which students join. It has the game's code in it."""
        return f"{self._address}#{self._lesson.settings['code']}"

    @property
    def teacher_url(self) -> str:
        """The link to the teacher's panel. It has the teacher's key in it, so do not show it."""
        address = self._public or f"http://{_LOOPBACK}:{self._port}"
        return f"{address}/teacher#{self._lesson.settings['teacher']}"

    @property
    def dataset(self) -> xr.Dataset:
        """The rounds that have been completed, as `World.to_dataset` gives them."""
        return self._lesson.screens.dataset.copy(deep=True)

    @property
    def decisions(self) -> pd.DataFrame:
        """A row for each decision of those rounds, without nicknames or whispers.

        It has the `player`, `round`, `stage` and `action`, the `seconds` taken, and whether a
        `stand_in` played. Then come the points `aimed` at each neighbour, `say`, `sign`, `leave`
        and `move_to`. Next are the `arena` in which it was played, and the number of the `student`,
        which is missing for an empty seat. For `fit_choices` it has the player's `place` there, the
        round's opening `stock`, the teacher's `changes` before it and, in the main stage's row, its
        `payoff`. Text that a spreadsheet would run has an apostrophe before it, as in ``'=1+1``.
        The exact words are in ``replay().messages()``.
        """
        return self.private_decisions.drop(columns=["nickname", "whisper"])

    @property
    def private_decisions(self) -> pd.DataFrame:
        """The `decisions`, with each student's `nickname` and `whisper`. Keep it to yourself."""
        last = int(self._lesson.screens.dataset["round"][-1])
        entered = (each for each in list(self._lesson.decisions.values()) if each.round <= last)
        in_order = sorted(entered, key=lambda each: each[:2])
        return results.decisions_frame(in_order, self._lesson.game)

    @property
    def payments(self) -> pd.DataFrame:
        """What each `student` is owed under `pay`, for the rounds that have been completed.

        It has their `nickname`, their last seat as `player`, whether they were `removed`, the
        `rounds` that they played, their `gain` in those, and the `payment`.
        """
        return results.payments_frame(self._lesson)

    @property
    def quiz_attempts(self) -> pd.DataFrame:
        """For each `student`, `attempt` and `question`: the `answer`, and if it was `correct`."""
        return results.attempts_frame(self._lesson)

    def replay(self, rounds: int | None = None) -> wk.World:
        """Play the class's decisions again, and return the world, for `what_if` to branch from.

        Parameters
        ----------
        rounds : int, optional
            How many. By default all that were completed. After them the players follow their own
            strategies.
        """
        lesson = self._lesson
        played = lesson.screens.dataset.sizes["round"] - 1 - lesson.opening.global_clock
        rounds = played if rounds is None else checks.whole("replay", "rounds", rounds, 0, played)
        decisions = sorted(lesson.decisions.copy().values(), key=lambda each: each.step)
        game = replayed(lesson.opening, lesson.settings, decisions, rounds)
        lesson.check_replay(game, lesson.opening.global_clock + rounds)
        return game.released()

    def debrief(self, strategies: Mapping[str, Any] | None = None, *, seeds: int = _SEEDS) -> Axes:
        """Draw the class beside scripted players who had the same world and perturbations.

        Parameters
        ----------
        strategies : dict, optional
            By name, a strategy for the main stage of every seat, or None for their own. By default
            their own, always playing the class's mean choice and, where `solve` can find them, the
            equilibrium and the optimum.
        seeds : int
            How many runs of each.

        Returns
        -------
        Axes
            The first panel. Its `savefig` saves the whole figure.
        """
        return self._draw_debrief(lambda n: panels(1, n)[1], strategies, seeds)

    def _draw_debrief(
        self,
        new_axes: Callable[[int], list[Axes]],
        strategies: Mapping[str, Any] | None = None,
        seeds: int = _SEEDS,
    ) -> Axes:
        lesson, played = self._lesson, self.dataset
        seeds, last = checks.whole("debrief", "seeds", seeds, 1), int(played["round"][-1])
        solved = {}
        if strategies is None:
            strategies = results.usual_comparisons(lesson.opening, self.decisions)
            solved = self._solved_worlds(last)
        scripted = {
            str(name): results.scripted_runs(lesson.opening, lesson.settings, each, seeds, last)
            for name, each in strategies.items()
        }
        for name, world in solved.items():
            scripted[name] = results.scripted_runs(world, lesson.settings, None, seeds, last)
        return results.draw_debrief(played, scripted, new_axes)

    def _solved_worlds(self, last: int) -> dict[str, wk.World]:
        lesson = self._lesson
        rounds = lesson.settings.get("rounds") or last - lesson.opening.global_clock
        if not rounds or not benchmarks.keeps_its_rules(lesson.settings["shocks"]):
            return {}
        if rounds not in self._solved:
            self._solved[rounds] = benchmarks.solved_worlds(lesson.opening, rounds)
        return self._solved[rounds]

    def close(self) -> None:
        """Stop serving. The results can still be read, and `host` with the same path resumes."""
        if self._is_open:
            self._is_open = False
            self._server.wait_for(self._lesson.close())
            self._server.close()
            self._lesson.game.stop()
            self._lesson.record.close()
            _open_rooms.pop(self.path, None)
            for panel in self._panels:
                panel.replace_with(
                    f"This room is closed. To open it again, give wk.host the path {self.path}."
                )

    def __repr__(self) -> str:
        lesson = self._lesson
        state = f"{lesson.phase}, at {self._address}" if self._is_open else "closed"
        return f"<Room {lesson.opening.name!r}: {len(lesson.students.seated)} joined, {state}>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        shown = {}
        if self._is_open:
            self._panels.append(TeacherPanel(self.teacher_url))
            shown = self._panels[-1].bundle(**options)
        return {**shown, "text/plain": repr(self)}

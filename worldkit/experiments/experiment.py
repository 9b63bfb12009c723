"""Build every cell's world before anything runs, to find mistakes early and the result's shape."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from platform import python_version_tuple
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from worldkit import checks
from worldkit._version import __version__
from worldkit.checks import shorten
from worldkit.definitions.fingerprint import fingerprint
from worldkit.errors import InvalidTypeError, InvalidValueError, StateError, WorldkitError, unknown
from worldkit.experiments.grid import Cell, Grid
from worldkit.experiments.layout import RunLayout
from worldkit.model.changes.forking import users_code
from worldkit.model.run.batch import Batch
from worldkit.model.world import World
from worldkit.results.dataset import versions
from worldkit.results.schema import PUBLIC, RESERVED

# Worlds wait for their turn in up to this much memory. Any more are built again when it comes.
WAITING_BYTES = 2**28
_SEEDS_WATCHED = 3
_SEED_NOT_PASSED_ON = (
    "The builder takes `seed`, but gives worlds with the same seed of their own, so those runs "
    "share all their random draws. Pass it on, as in wk.World(seed=seed)."
)
WORLDS = "the builder or its worlds"


@dataclass(frozen=True)
class Task:
    """Consecutive runs of one world. `first` is the number of the first in the whole grid."""

    first: int
    batch: Batch
    layout: RunLayout
    seeds: NDArray[np.int64]


class Experiment:
    """What an experiment will run. `survey` fills in its `layout`, `attrs` and `identity`.

    A `seeded` builder is called for each run, and with `past` the result starts at round 0.
    """

    def __init__(
        self,
        build: Callable[..., Any],
        grid: Grid,
        rounds: int,
        variables: str | Iterable[str] | None,
        every: int,
        *,
        seeded: bool = False,
        past: bool = False,
    ) -> None:
        self.grid, self._build, self._seeded, self._past = grid, build, seeded, past
        self._rounds = checks.whole("The experiment", "rounds", rounds)
        self._every = checks.whole("The experiment", "every", every, 1)
        self._variables = _names(variables)
        self._waiting: dict[int, Batch] = {}
        self.layout = RunLayout(np.zeros(0, np.int64))
        self.attrs = versions()
        self.identity: dict[str, str] = {}
        self.compiled = True
        # Each warning, and the first cell that called for it.
        self.cautions: dict[str, str] = {}
        self._seeds_seen: dict[int, int] = {}
        # A builder may set a global that a strategy reads. Each world must then have been run
        # before the next is built.
        self._one_at_a_time = False
        self._last_code: set[Any] = set()

    def survey(self, identify: bool, check_size: Callable[[RunLayout], None]) -> None:
        """Build each cell's first world. `check_size` may refuse as soon as the result grows."""
        process, offered, names, worlds = psutil.Process(), dict.fromkeys(PUBLIC, False), set(), []
        # Taken first, in case building changes something that the builder refers to.
        builder = fingerprint(self._build) if identify and self._seeded else ""
        ceiling = 0
        for number, cell in enumerate(self.grid.cells):
            batch = self._watched_batch(cell, int(self.grid.seeds[0]))
            self.layout.rounds = batch.rounds
            if self.layout.absorb(RunLayout.of(batch)):
                check_size(self.layout)
            offered |= dict.fromkeys(batch.offered, True)
            names.add(batch.world.name)
            self.compiled &= batch.compiled
            if identify:
                worlds.append(fingerprint((batch.world, cell.arguments if self._seeded else None)))
            # Measured from after the first, which loads the compiled code.
            ceiling = ceiling or process.memory_info().rss + WAITING_BYTES
            if len(self._waiting) == number and process.memory_info().rss <= ceiling:
                self._waiting[number] = batch
        self._check_names([name for name in offered if offered[name]])
        if len(names) == 1:
            self.attrs["name"] = names.pop()
        if len(self.grid.cells) == 1 and not self._seeded and (scenario := batch.scenario()):
            self.attrs["scenario"] = scenario
        if identify:
            self.identity = self._identity(builder, worlds)

    def _check_names(self, offered: list[str]) -> None:
        for name in self._variables or ():
            if name not in offered:
                where = 'with record="arenas"' if name.startswith("player_") else "in the dataset"
                raise unknown("variable", name, offered, where)
        for name in self.grid.coords.keys() - {"seed"}:
            # `what_if` has its own dimension, and "run" is taken only in a table of samples.
            if name in offered or name in RESERVED - {"branch", "run"}:
                raise InvalidValueError(
                    f"The parameter {name!r} has the name of one of the dataset's own variables "
                    "or dimensions. Rename it in the builder and in params."
                )

    def _identity(self, builder: str, worlds: list[str]) -> dict[str, str]:
        """What a store must agree on, worded to go before "changed"."""
        labels = {name: (each.dims, each.to_numpy()) for name, each in self.grid.coords.items()}
        return {
            "the version of worldkit": __version__,
            "the version of Python": ".".join(python_version_tuple()[:2]),
            "the seeds": fingerprint(labels.pop("seed")),
            "the parameters": fingerprint(labels),
            "the number of rounds": str(self._rounds),
            "`every`": str(self._every),
            "the variables": fingerprint(list(self.layout.variables)),
            WORLDS: fingerprint((builder, worlds)),
        }

    def tasks(
        self, done: int, size: Callable[[Batch, RunLayout, int], int]
    ) -> Iterator[Task | None]:
        """The runs after the first `done`, in order, in tasks of at most `size` runs.

        `size` is told how many runs of the whole grid are left to hand out.
        Worlds are built here, one at a time, so a builder need not be safe in threads.
        `None` asks for the tasks so far to be finished first.
        """
        seeds, to_watch = self.grid.seeds, _SEEDS_WATCHED * self._seeded
        while done < self.grid.runs:
            number, start = divmod(done, len(seeds))
            batch = self._waiting.pop(number, None)
            if batch is None or self._one_at_a_time or (self._seeded and start):
                watched, to_watch = to_watch > 0 and self._last_code, to_watch - 1
                if watched or self._one_at_a_time:
                    yield None
                build = self._watched_batch if watched else self._batch
                batch = build(self.grid.cells[number], int(seeds[start]))
            layout = RunLayout.of(batch)
            mine = np.array([batch.world.seed]) if self._seeded else seeds[start:]
            while len(mine):
                some, mine = np.split(mine, [size(batch, layout, self.grid.runs - done)])
                yield Task(done, batch, layout, some)
                done += len(some)

    def _watched_batch(self, cell: Cell, seed: int) -> Batch:
        """Build, and notice if that changes what the code of the world before it reads."""
        code = None if self._one_at_a_time else self._last_code
        before = code and fingerprint(code)
        batch = self._batch(cell, seed)
        self._one_at_a_time |= bool(code) and fingerprint(code) != before
        self._last_code = users_code(batch.world)
        return batch

    def _batch(self, cell: Cell, seed: int) -> Batch:
        more = {"seed": seed} if self._seeded else {}
        try:
            batch = self._checked(self._build(**cell.arguments, **more))
        except Exception as error:
            which = cell.describe(**more)
            what = f"Building the world{' for ' if which else ''}{which}"
            if isinstance(error, WorldkitError):
                raise type(error)(f"{what} failed. {error}") from error
            raise InvalidValueError(f"{what} raised {type(error).__name__}: {error}") from error
        self.caution(batch.cautions, cell)
        if self._seeded and self._seeds_seen.setdefault(batch.world.seed, seed) != seed:
            self.caution([_SEED_NOT_PASSED_ON], cell)
        return batch

    def caution(self, cautions: Iterable[str], cell: Cell) -> None:
        for each in cautions:
            self.cautions.setdefault(each, cell.describe())

    def _checked(self, world: object) -> Batch:
        if not isinstance(world, World):
            raise InvalidTypeError(
                f"The builder gave {shorten(world)}, not a World. End it with `return world`."
            )
        if world.status == "closed":
            raise StateError(f"World {world.name!r} is closed, so it has no rounds left to play.")
        batch = Batch(world, self._rounds, self._variables, self._every, past=self._past)
        if len(self.layout.rounds) and batch.rounds[-1] != self.layout.rounds[-1]:
            raise InvalidValueError(
                f"It has played {world.global_clock} rounds and the others "
                f"{self.layout.rounds[-1] - self._rounds}, but all must start from the same round."
            )
        return batch


def _names(variables: Any) -> list[str] | None:
    if variables is None:
        return None
    several = isinstance(variables, Iterable) and not isinstance(variables, str)
    names = list(variables) if several else [variables]
    if not names:
        raise InvalidValueError("variables is empty. Name some, or leave it out to keep them all.")
    return [checks.text("A variable's name", name) for name in names]

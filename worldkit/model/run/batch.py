"""Run one world under many seeds, without leaving compiled code between them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np

from worldkit.errors import RoundError, StateError
from worldkit.kernel.columns import Array
from worldkit.model.export import scenario
from worldkit.model.run import history, running
from worldkit.model.run.plan import plan_for
from worldkit.model.run.seed_runner import SeedRunner
from worldkit.results import dataset
from worldkit.results.schema import PUBLIC, RECORDED

if TYPE_CHECKING:
    from worldkit.model.world import World

# Seeds are run a few at a time when their rounds cannot be written straight to the result.
_SCRATCH_BYTES = 2**22
# Setting up a runner costs several runs of a small world. A large one's only takes memory.
_WORTH_KEEPING = 10_000


@contextmanager
def protected(world: "World") -> Iterator[None]:
    """Refuse edits to a world while a user's function is meant to be editing its fork."""
    store = world._store
    store.busy = True
    try:
        yield
    except StateError as error:
        if "middle of a round" not in str(error):
            raise
        raise StateError(
            "A branch may edit only the fork that it is given, as in fork.arenas['lake'], and not "
            "the original world or its arenas and players."
        ) from None
    finally:
        store.busy = False


class Batch:
    """The futures of a world from its present round on, one for each seed.

    A seed's run equals `world.fork(seed=seed).run_rounds(rounds)`, from the present round on. A
    world that closes early holds its last state, with flows of 0. With `every`, the first and last
    rounds are kept and flows are summed in between. `run` may be called from many threads at once.

    With `past`, the rounds already played come first in every run.

    Attributes
    ----------
    world : World
        A fork of the one given, which is never run.
    rounds : array
        The rounds kept.
    coords : dict
        The names along "arena", "link", "treaty", "label" and, if recorded, "player".
    offered, variables : list of str
        All the variables that this world has, and those of them that were asked for.
    compiled : bool
        Whether runs release the GIL, so that threads help.
    seconds : float
        A rough guess at how long a compiled run takes, for cutting work into tasks.
    """

    def __init__(
        self,
        world: "World",
        rounds: int,
        variables: Iterable[str] | None = None,
        every: int = 1,
        *,
        past: bool = False,
    ) -> None:
        self.world = world = world.fork()
        store = world._store
        self._start = 0 if past else store.round
        self._length = store.round - self._start + rounds + 1
        history.record_opening(world, describe=False)
        self.offered = [each.name for each in store.variables if each.name in PUBLIC]
        self.offered += [*store.tracks, "final_gini"]
        wanted = set(self.offered if variables is None else variables)
        self.variables = [name for name in self.offered if name in wanted]
        self._recorded = [each for each in RECORDED if each.name in self.variables]
        self._widths = store.widths()
        self._seed_bytes = 8 * self._length * sum(self._widths[each.dim] for each in self._recorded)
        history.check_bytes(store, max(self._seed_bytes, 8 * self._length), rounds)
        self._kept = np.append(np.arange(0, self._length - 1, every), self._length - 1)
        self.rounds: Array = self._start + self._kept
        played = store.recorder.read(store.variables, self._widths, self._start, store.round)
        self._played = {each.name: played[each.name] for each in self._recorded}
        self._columns = self._present(played)
        self.coords = history.coordinates(store, self._columns)
        self.compiled = not running.needs_python(world, plan_for(store))
        # Each runner makes its own plan, and this one's scratch would only wait in memory.
        store.plan = None
        self._idle: list[SeedRunner] = []
        self.seconds = 2e-8 * (rounds + 1) * (len(store.players) + 4 * len(store.arenas) + 4)

    def __getstate__(self) -> dict[str, Any]:
        # A runner is made of addresses in this process.
        return vars(self) | {"_idle": []}

    def scenario(self) -> str | None:
        """The world as a scenario file, where it can be written."""
        store = self.world._store
        return store.scenario if store.round else scenario.remembered(store)

    def _present(self, played: dict[str, Array]) -> dict[str, Array]:
        """The columns of whatever is in these rows, or has been added since they were recorded."""
        store = self.world._store
        columns = dataset.present(played, self._widths)
        for dim in columns:
            here = store.alive("player" if dim == "label" else dim)
            here = store.players.rows["label"][here] if dim == "label" else here
            columns[dim] = np.union1d(columns[dim], here)
        return columns

    def layout(self, name: str) -> tuple[tuple[str, ...], Any]:
        """The dimensions of one run's variable, and its dtype."""
        if name not in PUBLIC:
            return (() if name == "final_gini" else ("round",)), np.dtype(float)
        each = PUBLIC[name]
        return each.dims, np.dtype(object if name == "player_arena" else each.column.dtype)

    def empty(self, n: int) -> dict[str, Array]:
        """Arrays for `run` to fill for `n` seeds."""
        sizes = {"round": len(self.rounds)} | {dim: len(each) for dim, each in self.coords.items()}
        layouts = {name: self.layout(name) for name in self.variables}
        return {k: np.empty((n, *map(sizes.__getitem__, d)), t) for k, (d, t) in layouts.items()}

    def run(
        self, seeds: Sequence[int], out: Mapping[str, Array], stop: Event | None = None
    ) -> None:
        """Fill `out`, which is shaped as `empty(len(seeds))` and fastest when contiguous.

        Once `stop` is set it returns within moments, with `out` unfinished. A `RoundError` has the
        `seed` of the run that failed.
        """
        seeds, stop = list(seeds), stop or Event()
        direct = {each.name for each in self._recorded if self._fits(each, out[each.name])}
        scratch = 8 * len(self.world._store.players) * ("final_gini" in self.variables)
        scratch += self._seed_bytes * (len(direct) < len(self._recorded))
        step = max(_SCRATCH_BYTES // max(scratch, 1), 1)
        for start in range(0, len(seeds), step):
            part = {name: out[name][start : start + step] for name in self.variables}
            some = seeds[start : start + step]
            raw = {name: part[name] for name in direct}
            for name, played in self._played.items():
                if name not in direct:
                    raw[name] = np.empty((len(some), self._length, *played.shape[1:]), played.dtype)
            play = self._play_compiled if self.compiled else self._play_stepped
            ends = play(some, raw, part, stop)
            if stop.is_set():
                return
            self._finish(raw, part, ends, direct)

    def _fits(self, variable: Any, target: Array) -> bool:
        shape = (self._length, *self._played[variable.name].shape[1:])
        alike = target.shape[1:] == shape and target.dtype == variable.column.dtype
        return alike and target.flags.c_contiguous

    def _play_compiled(
        self, seeds: list[int], raw: dict[str, Array], out: dict[str, Array], stop: Event
    ) -> Array:
        store, first = self.world._store, self._start
        try:
            runner = self._idle.pop()
        except IndexError:
            runner = SeedRunner(store, first, first + self._length - 1)
        wealth = np.empty((len(seeds), len(store.players) if "final_gini" in out else 0))
        ends = runner.play(seeds, raw, self._recorded, wealth, stop)
        if len(store.players) + len(store.arenas) <= _WORTH_KEEPING:
            self._idle.append(runner)
        if "final_gini" in out and not stop.is_set():
            # `take` keeps each run contiguous, so its sums round as those of a run alone do.
            out["final_gini"][:] = dataset.gini(wealth.take(store.alive("player"), axis=1))
        return ends - first

    def _play_stepped(
        self, seeds: list[int], raw: dict[str, Array], out: dict[str, Array], stop: Event
    ) -> Array:
        first, ends = self._start, np.zeros(len(seeds), int)
        for run, seed in enumerate(seeds):
            world = self.world.fork(seed=seed)
            store = world._store
            try:
                history.record_opening(world, describe=False)
                while store.round < first + self._length - 1 and not store.closed:
                    if stop.is_set():
                        return ends
                    running.finish(running.play(world, 1))
            except RoundError as error:
                error.seed = seed
                raise
            ends[run] = store.round - first
            played = store.recorder.read(self._recorded, self._widths, first, store.round)
            for name, rows in played.items():
                raw[name][run, : len(rows)] = rows
            for name in store.tracks.keys() & out.keys():
                tracked = store.recorder.tracked(name, first, store.round)
                out[name][run] = tracked[np.minimum(self._kept, ends[run])]
            if "final_gini" in out:
                out["final_gini"][run] = history.final_gini(store)
        return ends

    def _finish(
        self, raw: dict[str, Array], out: dict[str, Array], ends: Array, direct: set[str]
    ) -> None:
        early = np.flatnonzero(ends < self._length - 1).tolist()
        for each in self._recorded:
            values = raw[each.name]
            values[:, : len(self._played[each.name])] = self._played[each.name]
            for run in early:
                last = values[run, ends[run]]
                values[run, ends[run] + 1 :] = last - last if each.column.flow else last
            if each.name in direct:
                continue
            if each.column.flow and len(self._kept) < self._length:
                values = np.add.reduceat(values, np.append(0, self._kept[:-1] + 1), axis=1)
            else:
                values = values[:, self._kept]
            values = values[..., self._columns[each.dim]] if each.dim else values
            if each.name == "player_arena":
                values = history.arena_names(self.world._store, values)
            out[each.name][:] = values

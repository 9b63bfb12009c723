"""Run points a batch at a time, and keep only what the user's functions make of each batch."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from worldkit.errors import WorldkitError, warn
from worldkit.experiments.builders import checked_builder, parameters_of
from worldkit.experiments.executors import executor_for
from worldkit.experiments.experiment import Experiment
from worldkit.experiments.grid import Cells, Grid, read_seeds
from worldkit.experiments.memory import check_room
from worldkit.experiments.run import run_experiment
from worldkit.experiments.templates import LEAST_POINTS, Templates
from worldkit.inference.ranges import Ranges
from worldkit.inference.scores import Score
from worldkit.kernel.columns import Array

F = TypeVar("F")
BATCH_BYTES = 2**25
_MOST_POINTS = 2**14
# Batches are sized by guesses and not by the clock, so that a call repeats to the last bit.
_BATCH_SECONDS, _BUILDING_SECONDS, _PYTHON_IS_SLOWER = 1.0, 0.005, 200
_WORTH_THREADS_SECONDS = 0.01
# One set of other seeds may happen to agree with the first.
RERUN_POINTS, _RERUNS = 16, 4

OPTIONS = """rounds : int
        How many to play.
    seeds : int or iterable of int
        The seeds under which each point is run. A number `n` means 0 to n − 1.
    seed : int or None
        For the method's own draws, so that the call repeats exactly. None gives new ones.
    variables, every, workers, client, progress
        As for `sweep`. Naming the `variables` that you use makes a study faster."""


def with_options(function: F) -> F:
    """Fill in the options that the docstrings of studies share."""
    if function.__doc__:
        indented = "\n    {options}" in function.__doc__
        options = OPTIONS if indented else OPTIONS.replace("\n    ", "\n")
        function.__doc__ = function.__doc__.replace("{options}", options)
    return function


class Study:
    """A builder, its ranges and the options of a sweep. About `points` will be run in all."""

    def __init__(
        self,
        caller: str,
        build: Callable[..., Any],
        ranges: Ranges,
        points: int,
        *,
        seeds: Any,
        workers: int | None,
        client: Any,
        **options: Any,
    ) -> None:
        parameters_of(build, caller)
        executor_for(workers, client)
        self._build, seeded = checked_builder(build, dict.fromkeys(ranges.names, 0.0))
        self.ranges, self.seeds = ranges, read_seeds(seeds, 1)
        templates = Templates(self._build, max(points, LEAST_POINTS))
        self._options: Any = options | {"seeded": seeded, "past": True, "templates": templates}
        self._workers, self._client, self._warned = workers, client, set[str]()
        self.run_bytes, self._run_seconds, self._building_seconds = 0, 0.0, 0.0

    def _experiment(self, cube: Array, seeds: Array, stride: int = 0) -> Experiment:
        points, n = self.ranges.at(cube), len(cube)
        columns = {name: values.tolist() for name, values in points.items()}
        # Where each point has seeds of its own, they are labelled by their places.
        labels = {"run": np.arange(n), "seed": np.arange(len(seeds)) if stride else seeds}
        coords: Any = {name: xr.Variable(name, values) for name, values in labels.items()}
        coords |= {name: xr.Variable("run", values) for name, values in points.items()}
        sizes = {"run": n, "seed": len(seeds)}
        grid = Grid(Cells(n, columns, columns), seeds, sizes, coords, stride)
        return Experiment(self._build, grid, **self._options)

    def _measure(self, cube: Array) -> None:
        """Find how large and how slow a run is."""
        probe = self._experiment(cube[: LEAST_POINTS + 2], self.seeds[:1])
        probe.survey(False, lambda layout: check_room(layout, len(self.seeds)))
        self.run_bytes = max(probe.layout.nbytes, 8)
        self._run_seconds = probe.seconds * (1 if probe.compiled else _PYTHON_IS_SLOWER)
        self._building_seconds = _BUILDING_SECONDS * (not probe.shares_worlds)

    def batches(self, cube: Array, seeds: Array, stride: int = 0) -> Iterator[xr.Dataset]:
        """The runs of these points, in order. With a `stride`, each point's seeds are new."""
        if not self.run_bytes:
            self._measure(cube)
        seconds = self._run_seconds * len(seeds) + self._building_seconds
        by_memory = BATCH_BYTES // (self.run_bytes * len(seeds))
        size = max(min(by_memory, int(_BATCH_SECONDS / seconds), _MOST_POINTS), 1)
        for first in range(0, len(cube), size):
            some = cube[first : first + size]
            experiment = self._experiment(some, seeds + stride * first, stride)
            is_brief = self._run_seconds * experiment.grid.runs < _WORTH_THREADS_SECONDS
            workers = 1 if is_brief and self._client is None else self._workers
            yield run_experiment(experiment, workers, self._client, None, False, self._warned)
            self._warned.update(experiment.cautions)

    def scores(
        self, cube: Array, scores: Mapping[str, Score], seeds: Array | None = None, stride: int = 0
    ) -> Array:
        """A row for each point and a column for each score."""
        batches = self.batches(cube, self.seeds if seeds is None else seeds, stride)
        parts = [[each.of(runs).to_numpy() for each in scores.values()] for runs in batches]
        return np.concatenate(parts, axis=1).T

    def fresh_seeds(self, rng: np.random.Generator) -> Array:
        """As many as `seeds`, in a row from a place where no other run of the study will be."""
        return rng.integers(2**40, 2**62) + np.arange(len(self.seeds))

    def luck(self, cube: Array, score: Score, found: Array, rng: np.random.Generator) -> float:
        """The variance that the choice of seeds adds to the scores `found` at some points.

        It is 0 where that cannot be told, since a finished study must not fail here.
        """
        with suppress(WorldkitError, LookupError, ValueError):
            batches = (b for _ in range(_RERUNS) for b in self.batches(cube, self.fresh_seeds(rng)))
            again = np.concatenate([score.of(runs).to_numpy() for runs in batches])
            gaps = again.reshape(_RERUNS, *found.shape) - found
            if not np.isfinite(gaps).all():
                return np.inf
            # A shift that all points share changes no comparison between them.
            return float(gaps.var(axis=1).sum() / (2 * _RERUNS))
        return 0.0


@dataclass
class Interruption:
    happened: bool = False


@contextmanager
def until_interrupted(has_found: Callable[[], object]) -> Iterator[Interruption]:
    """End the block quietly at a Ctrl-C, provided that there is something to give back."""
    interruption = Interruption()
    try:
        yield interruption
    except KeyboardInterrupt:
        if not has_found():
            raise
        interruption.happened = True
        warn("Interrupted. The result is what had been found so far.", RuntimeWarning)

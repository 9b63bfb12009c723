"""Run a design's tasks and file their results, strictly in order.

Taking results in order is what makes the dataset, the first error and a store's contents the
same whichever workers ran them and however fast.
"""

import math
import os
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xarray as xr

from worldkit.errors import InvalidTypeError, InvalidValueError, RoundError
from worldkit.experiments.crews import Crew, Result, crew_for, perform
from worldkit.experiments.design import Design, Task
from worldkit.experiments.layout import Block, Layout
from worldkit.experiments.memory import Memory, check_room
from worldkit.model.batch import Batch
from worldkit.model.running import progress_bar
from worldkit.results.files import need_zarr

if TYPE_CHECKING:
    from worldkit.experiments.store import Store

_TASK_BYTES = 2**24
_PENDING_BYTES = 2**29


def conduct(
    design: Design, workers: int | None, client: Any, store: Any, progress: bool | None
) -> xr.Dataset:
    grid, path = design.grid, None if store is None else _folder(store)
    make_crew = crew_for(workers, client)
    design.survey(path is not None, partial(check_room, runs=1 if path else grid.runs))
    with _open(design, path) as results:
        before = results.done
        with (
            closing(make_crew(design.compiled)) as crew,
            progress_bar("runs", grid.runs - before, progress, unit="run") as report,
        ):
            for block in _blocks(design, crew, results):
                results.add(block)
                if report:
                    report(results.done - before)
        return results.dataset()


def _folder(store: object) -> Path:
    if not isinstance(store, str | os.PathLike):
        raise InvalidTypeError(f"store is the path of a folder, but got {type(store).__name__}.")
    if "://" in str(store) or not str(store).strip():
        raise InvalidValueError(
            f"store is a folder on this machine, such as 'runs.zarr', but got {store!r}."
        )
    need_zarr()
    # Absolute, so that the lazy dataset outlives a change of working directory.
    return Path(store).expanduser().absolute()


def _open(design: Design, path: Path | None) -> "AbstractContextManager[Memory | Store]":
    if path is None:
        return nullcontext(Memory(design.grid, design.layout, design.attrs))
    from worldkit.experiments.store import open_store

    return open_store(path, design.grid, design.layout, design.attrs, design.identity)


def _blocks(design: Design, crew: Crew, results: "Memory | Store") -> Iterator[Block]:
    tasks = design.tasks(results.done, partial(_task_size, design, crew))
    pending: deque[tuple[Task, Result]] = deque()
    while True:
        try:
            task = next(tasks)
        except Exception as error:
            # Also when a builder fails, the runs before it are finished and kept.
            while pending:
                yield from _collect(design, *pending.popleft())
            if isinstance(error, StopIteration):
                return
            raise
        room = results.room(task.first, len(task.seeds), task.layout)
        pending.append((task, crew.start(task, room)))
        while len(pending) >= crew.window:
            yield from _collect(design, *pending.popleft())


def _collect(design: Design, task: Task, result: Result) -> Iterator[Block]:
    try:
        arrays = result()
    except RoundError as error:
        finished = task.seeds.tolist().index(getattr(error, "seed", task.seeds[0]))
        if finished:
            yield Block(task.layout, finished, perform(task.batch, task.seeds[:finished]))
        number, at = divmod(task.first + finished, len(design.grid.seeds))
        which = design.grid.cells[number].describe(seed=int(design.grid.seeds[at]))
        raise RoundError(f"The run with {which} failed. {error}") from error
    yield Block(task.layout, len(task.seeds), arrays)


def _task_size(design: Design, crew: Crew, batch: Batch, layout: Layout, left: int) -> int:
    """Enough runs to hide a task's overhead, and few enough to share out and to hold."""
    if not batch.compiled:
        return 1
    by_time = int(crew.task_seconds / batch.seconds)
    by_memory = min(_TASK_BYTES, _PENDING_BYTES // crew.window) // max(layout.nbytes, 8)
    by_share = math.ceil(design.grid.runs / crew.threads)
    # Tasks shrink towards the end, so that threads finish together even if one core is slower.
    by_rest = int(max(left / (1.5 * crew.threads), crew.least_seconds / batch.seconds))
    return max(1, min(by_time, by_memory, by_share, by_rest))

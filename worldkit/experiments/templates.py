"""One world for many points, which differ only in numbers that each run fills in."""

import logging
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from worldkit._stand_ins import Trace, Unsuited
from worldkit.definitions.fingerprint import fingerprint
from worldkit.experiments.grid import Cells
from worldkit.experiments.layout import RunLayout
from worldkit.experiments.tracing import traced
from worldkit.kernel.columns import Array
from worldkit.model.batches.batch import Batch
from worldkit.model.batches.variation import digest
from worldkit.model.world import World

# Making and checking a template costs about as much as building five points.
LEAST_POINTS = 12
_WORTH_A_WARNING = 200
_log = logging.getLogger("worldkit")


@dataclass(frozen=True, eq=False)
class Template:
    """A world with marks, and how to work out a point's numbers for them."""

    batch: Batch
    trace: Trace
    layout: RunLayout

    def values(self, cells: Cells, numbers: Array) -> Array:
        """A row for each of these cells. One with a NaN has to be built alone."""
        assert self.batch.variation
        return self.batch.variation.completed(_evaluated(self.trace, cells, numbers))


@dataclass(frozen=True, eq=False)
class Share:
    """The cells that use one template, in order, and a row of values for each."""

    template: Template
    numbers: Array
    values: Array


def _evaluated(trace: Trace, cells: Cells, numbers: Array) -> Array:
    rows = numbers.tolist()
    points = {name: [each[row] for row in rows] for name, each in cells.arguments.items()}
    return trace.evaluate(points, len(rows))


def _is_fit(values: Array) -> Array:
    return np.asarray(~np.isnan(values).any(axis=1))


class Templates:
    """The templates of one builder, which may be asked about one set of cells after another.

    `points` is how many there will be in all.
    """

    def __init__(self, build: Callable[..., Any], points: int) -> None:
        self._build, self._points = build, points
        self._before = ""
        self._known: dict[Any, Template | None] = {}
        self._varying: list[str] | None = None
        self._reason, self._has_explained = "", False

    def _surroundings(self) -> str:
        return fingerprint((self._build, hash(random.getstate()), np.random.get_state()))

    def _check_untouched(self) -> None:
        if self._surroundings() != self._before:
            raise Unsuited("the builder changes something outside it, or draws global randomness")

    def plain_builds_wanted(self) -> int:
        """How many cells to build before `share`, to see whether building changes anything."""
        if self._points >= LEAST_POINTS and self._varying is None:
            self._before = self._surroundings()
        return 2 * (self._varying is None)

    def share(
        self, cells: Cells, first: int, make_batch: Callable[[World, Trace], Batch]
    ) -> list[Share]:
        """Templates for as many as may be of the cells from `first` on."""
        if self._points < LEAST_POINTS:
            return []
        if self._varying is None:
            self._varying = [name for name, each in cells.arguments.items() if _varies(each)]
        while self._varying:
            try:
                if first:
                    self._check_untouched()
                return self._shares(cells, first, make_batch)
            except Unsuited as refusal:
                # Points that agree in what was to blame may still share a world.
                blamed = refusal.names or set(self._varying)
                self._varying = [name for name in self._varying if name not in blamed]
                self._known, self._reason = {}, refusal.reason
        return []

    def _shares(
        self, cells: Cells, first: int, make_batch: Callable[[World, Trace], Batch]
    ) -> list[Share]:
        fixed = [
            cells.labels[name] for name in cells.arguments if name not in (self._varying or ())
        ]
        groups: dict[Any, Any] = {} if fixed else {(): np.arange(first, len(cells))}
        for number in range(first, len(cells)) if fixed else ():
            # 1 and 1.0 are equal, and so are 0.0 and -0.0, but a builder can tell them apart.
            groups.setdefault(tuple(repr(each[number]) for each in fixed), []).append(number)
        shares = []
        for key, group in groups.items():
            numbers = np.asarray(group)
            if key not in self._known and (len(numbers) >= LEAST_POINTS or not fixed):
                self._known[key] = self._template(cells, numbers, make_batch)
            if template := self._known.get(key):
                values = template.values(cells, numbers)
                if (fit := _is_fit(values)).any():
                    shares.append(Share(template, numbers[fit], values[fit]))
        return shares

    def _template(
        self, cells: Cells, numbers: Array, make_batch: Callable[[World, Trace], Batch]
    ) -> Template | None:
        self._before = self._surroundings()
        world, trace = traced(self._build, cells[numbers[0]].arguments, self._varying or ())
        self._check_untouched()
        try:
            batch = make_batch(world, trace)
            values = _evaluated(trace, cells, numbers)
            fit = np.flatnonzero(_is_fit(values))
            # The trace should be enough. This is for whatever nobody thought of.
            for row in {*fit[:1].tolist(), *fit[-1:].tolist()}:
                swaps = dict(zip(trace.marks, values[row].tolist(), strict=False))
                built = self._build(**cells[numbers[row]].arguments)
                if digest(built, {}) != digest(world, swaps):
                    raise Unsuited("a world built with stand-ins differs from one built plainly")
            return Template(batch, trace, RunLayout.of(batch)) if len(fit) else None
        except Exception as error:  # A point built alone meets it again, and is named.
            raise Unsuited(f"a world built with stand-ins raises {type(error).__name__}") from None

    def explain(self, alone: int, of: int, reason: str = "") -> None:
        """Say, once, why so many of some points are being built one by one."""
        if self._has_explained or self._points < LEAST_POINTS or alone <= max(of // 4, 2):
            return
        self._has_explained = True
        # Building matters little beside rounds in which Python takes part.
        is_dear = alone / of * self._points >= _WORTH_A_WARNING and "Python" not in reason
        reason = reason or self._reason
        if not reason and self._varying:
            reason = (
                f"fewer than {LEAST_POINTS} points agree in all but numbers, or a number is out of "
                "range, is a default, or equals its like elsewhere in the world"
            )
        _log.log(
            logging.WARNING if is_dear else logging.INFO,
            "worldkit is building each point's world in turn, which is slow, because %s.",
            reason or "no parameter is a number that varies",
        )


def _varies(values: list[Any]) -> bool:
    return set(map(type, values)) <= {int, float} and len(set(values)) > 1

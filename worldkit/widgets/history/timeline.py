"""What has been done to a world, kept so that it can be rewound, reset and written as code."""

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

import xarray as xr

import worldkit as wk
from worldkit.errors import InvalidValueError, StateError, WorldkitError
from worldkit.widgets.history.calls import Call, make
from worldkit.widgets.history.journal import Entry, world_at
from worldkit.widgets.history.script import write_script
from worldkit.widgets.reading import Reading

# Rewinding replays from the last saved state, so one is saved after this much play.
SECONDS_BETWEEN_CHECKPOINTS = 1.0
MAX_CHECKPOINTS = 16


class Timeline:
    """A world and its journal. Every panel on the same world shares one."""

    entries: list[Entry]
    """The first is always the start, as the user's cells left it."""
    abandoned: xr.Dataset | None
    _replaced: tuple[list[Entry], bytes] | None

    def __init__(self, world: wk.World) -> None:
        self.world = world
        self.watchers: list[Callable[[], None]] = []
        self.last_run_seconds = 0.0
        self._begin()
        self._settle()

    @property
    def start(self) -> int:
        return self.entries[0].round

    def catch_up(self) -> None:
        """Take in whatever a cell has done to the world since the last action."""
        state = self._save()
        if self._fingerprint(state) == self._seen:
            return
        clock = self.world.global_clock
        if clock <= self.start or clock < self.now.round:
            self._begin()
        else:
            self.entries.append(Entry(clock, by_cell=True, state=state))
        self._settle()

    def do(self, call: Call, note: str, *, lasting: bool = False) -> Any:
        """Make a call and, unless it is refused, journal it."""
        clock = self.world.global_clock
        try:
            result = make(call, self.world)
            self.entries.append(Entry(clock, call, note, lasting, self.world.global_clock - clock))
        finally:
            self._settle()
        return result

    def run(self, rounds: int) -> None:
        began = time.perf_counter()
        try:
            self.world.run_rounds(rounds, progress=False)
        finally:
            self.last_run_seconds = time.perf_counter() - began
            self._unsaved_seconds += self.last_run_seconds
            if self._unsaved_seconds > SECONDS_BETWEEN_CHECKPOINTS:
                self._checkpoint()
            self._settle()

    def open(self, other: wk.World) -> None:
        """Turn the user's world into `other`. `undo` brings the old one back."""
        replaced = (self.entries, self.world._snapshot())
        self.world.restore(other._snapshot())
        self._begin()
        self._replaced = replaced
        self._settle()

    def rewind(self, round: int) -> bool:
        """Go back to the end of `round`. Returns whether the replay matched the record."""
        if not self.start <= round <= self.now.round:
            raise InvalidValueError(
                f"Cannot rewind to round {round}. Choose one from {self.start} to {self.now.round}."
            )
        fixed = max(i for i, e in enumerate(self.entries) if e.by_cell and e.round <= round) + 1
        later = self.entries[fixed:]
        kept = [e for e in later if e.round < round or (e.round == round and e.lasting)]
        before = self.now.dataset
        self._replay([*self.entries[:fixed], *kept], round)
        self.abandoned = before
        self._settle()
        # A cell's changes, or an agent's whims, may not come out the same a second time.
        past = {"round": slice(None, round - 1)}
        totals = ["total_stock", "total_wealth"]
        return self.now.dataset[totals].sel(past).equals(before[totals].sel(past))

    def reset(self) -> list[str]:
        """Go back to the start, and make the edits again there. Returns those that were lost."""
        since = self.entries[1:]
        self._replay(self.entries[:1], self.start)
        kept, lost = self._redo_edits(self.world, since)
        self.entries += kept
        self.abandoned = None
        self._settle()
        return lost

    def design(self) -> wk.World:
        """The world that Reset would give, leaving this one where it is."""
        if self.now.round == self.start:
            return self.world
        twin = world_at(self.world, self.entries[0])
        self._redo_edits(twin, self.entries[1:])
        return twin

    @property
    def can_undo(self) -> bool:
        if len(self.entries) == 1 and self.now.round == self.start:
            return self._replaced is not None
        last = self.entries[-1]
        return last.call is not None and last.round + last.plays == self.now.round

    def undo(self) -> str:
        """Take back the last action, if no round has been played since. Returns its note."""
        if not self.can_undo:
            raise StateError("There is nothing to undo. To take back rounds, rewind.")
        last = self.entries[-1]
        if last.call is None and self._replaced:
            self.world.restore(self._replaced[1])
            self.entries = self._replaced[0]
            self._replaced = None
        else:
            self._replay(self.entries[:-1], last.round)
        self._settle()
        return last.note or "Opened another world"

    def to_code(self) -> str:
        return write_script(self.world, self.entries)

    def _begin(self) -> None:
        self.entries = [Entry(self.world.global_clock, by_cell=True, state=self._save())]
        self.abandoned = None
        self._replaced = None
        self._unsaved_seconds = 0.0

    def _settle(self) -> None:
        self.now = Reading(self.world)
        for watcher in list(self.watchers):
            watcher()
        self._seen = self._fingerprint(self._save())

    def _save(self) -> bytes | None:
        try:
            return self.world._snapshot()
        except WorldkitError as error:
            # A world whose agents cannot be pickled still plays; it only cannot go back.
            self._unsaveable = str(error)
            return None

    def _fingerprint(self, state: bytes | None) -> object:
        return hashlib.sha1(state).digest() if state else self.world.summary()

    def _redo_edits(self, world: wk.World, entries: list[Entry]) -> tuple[list[Entry], list[str]]:
        """Make the edits on a world that is at the start. Returns those kept and those lost."""
        kept, lost = [], []
        for entry in entries:
            if entry.by_cell:
                lost.append(f"Whatever a cell changed by round {entry.round}")
            elif entry.lasting:
                try:
                    make(entry.call, world)
                except (WorldkitError, IndexError):
                    lost.append(entry.note)
                else:
                    kept.append(replace(entry, round=self.start))
        return kept, lost

    def _checkpoint(self) -> None:
        self._unsaved_seconds = 0.0
        saved = [i for i, entry in enumerate(self.entries) if entry.state and not entry.by_cell]
        if len(saved) >= MAX_CHECKPOINTS:
            self.entries = [e for i, e in enumerate(self.entries) if i not in saved[::2]]
        if state := self._save():
            self.entries.append(Entry(self.world.global_clock, state=state))

    def _replay(self, entries: Sequence[Entry], round: int) -> None:
        first = max(i for i, entry in enumerate(entries) if entry.state or entry.by_cell)
        state, present = entries[first].state, self._save()
        if not state or not present:
            raise StateError(f"This world cannot go back to an earlier state. {self._unsaveable}")
        self.world.restore(state)
        try:
            for entry in (*entries[first + 1 :], Entry(round)):
                if entry.round > self.world.global_clock:
                    self.world.run_rounds(entry.round - self.world.global_clock, progress=False)
                make(entry.call, self.world)
        except BaseException:
            self.world.restore(present)
            self._settle()
            raise
        self.entries = list(entries)


# A timeline holds its world, so an id cannot be reused while it is a key here.
_timelines: WeakValueDictionary[int, Timeline] = WeakValueDictionary()


def timeline_of(world: wk.World) -> Timeline:
    timeline = _timelines.get(id(world)) or Timeline(world)
    _timelines[id(world)] = timeline
    timeline.catch_up()
    return timeline

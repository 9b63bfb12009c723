"""The World: a thin front on composing, running, recording and copying."""

import os
from collections.abc import Callable, Mapping
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

import pandas as pd
import xarray as xr

from ..ecs import SystemDescriptor
from ..ecs import World as EcsWorld
from ..errors import StateError
from ..results.logs import TurnLog
from . import checks, history, merging, reports, running, script, snapshots, writing
from .agents import View, preview
from .extension.systems import Extension
from .federation import Federation
from .oversight import aggregated
from .player import Player
from .running import TickResult
from .store import Store


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class World(Federation):
    """Arenas that play their turns together, joined by links, routes, treaties and governance.

    Parameters
    ----------
    name : str
    seed : int
        The same seed gives the same run.
    record : {"arenas", "players"}
        With "players", the dataset also has every player's values in every round.
    portable_reputation : bool
        Whether reputation and offences travel with a player who moves.
    log_dir : path, optional
        A folder for turn logs, which are written as the world runs. See `read_logs`.

    Examples
    --------
    >>> world = wk.World(seed=7)
    >>> lake = world.add_arena(wk.Arena("lake", engines.logistic(capacity=100, growth=0.4)))
    >>> fishers = lake.add_players(strategies.constant(3), n=4)
    >>> world.run_rounds(3).total_stock.values.round(1)
    array([100. ,  92.2,  86.6,  82.2])
    """

    _extension: Extension | None = None
    _log: TurnLog | None = None
    _closed_at: str | None = None

    def __init__(
        self,
        name: str = "world",
        *,
        seed: int = 0,
        record: str = "arenas",
        portable_reputation: bool = False,
        log_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        store = self._store = Store()
        store.world, store.name = self, checks.name("A world's name", name)
        title = f"World {name!r}"
        levels = "arenas", "players"
        store.record = levels[checks.choice(title, "level of record", record, levels)]
        store.clock["portable"] = checks.flag(title, "portable_reputation", portable_reputation)
        self._reseed(seed)
        self._id, self._created_at = str(uuid4()), _now()
        if log_dir is not None:
            self._log = TurnLog(log_dir, self._id)

    @property
    def id(self) -> str:
        """Different for every world, even a fork. It names the folder of the turn logs."""
        return self._id

    @property
    def name(self) -> str:
        return self._store.name

    @property
    def seed(self) -> int:
        """The seed of the next round."""
        return self._store.seeds[-1][1]

    @property
    def record(self) -> str:
        return self._store.record

    @property
    def portable_reputation(self) -> bool:
        return bool(self._store.clock["portable"][0])

    @property
    def status(self) -> str:
        """`"idle"`, then `"running"`, then `"closed"`."""
        return "closed" if self._store.closed else "running" if self._store.started else "idle"

    @property
    def close_reason(self) -> str | None:
        return self._store.close_reason if self._store.closed else None

    @property
    def global_clock(self) -> int:
        """The number of rounds played."""
        return self._store.round

    @property
    def ecs(self) -> EcsWorld:
        """The entity-component-system world in which players and arenas are entities."""
        return self._extended().ecs

    def _extended(self) -> Extension:
        self._extension = self._extension or Extension(self)
        return self._extension

    def register_system(self, system: SystemDescriptor) -> None:
        """Run a system in every round from now on, after the routes and before the record."""
        self.ecs.register_system(system)

    def merge_players(self, a: Player | str, b: Player | str, *, name: str | None = None) -> Player:
        """Replace two players with a new one, who has their summed wealth.

        Your own components are merged as in `ecs.merge_entities`. All else is `b`'s: the arena,
        strategy, memory, label, reputation, offences and signatures. By default the name is the
        arena's and a number.
        """
        return merging.merge(self, a, b, name)

    def split_player(self, player: Player | str) -> tuple[Player, Player]:
        """Replace a player with two like them, who have half the wealth each.

        Your own components are split as in `ecs.split_entity`. A Python agent goes to the first,
        and a deep copy of it to the second.
        """
        return merging.split(self, player)

    def start(self) -> None:
        """Mark the world as running. The first round does so by itself."""
        self._store.check_editable()
        self._store.started = True

    def close(self, reason: str = "manual") -> None:
        """End the run. The world can still be read, and closing it again changes nothing."""
        store, reason = self._store, checks.name("A reason", reason)
        if not store.closed:
            store.check_editable()
            store.close_reason, store.clock["closed"] = reason, 1
            self._note_closing()

    def _note_closing(self) -> None:
        self._closed_at = self._closed_at or _now()

    def tick(self) -> TickResult:
        """Play one round.

        Raises
        ------
        RoundError
            If a strategy, agent, engine or system fails. The round is undone.
        StateError
            If the world is closed.
        """
        logged = self._store.clock["events"][0]
        running.finish(running.play(self, 1))
        return self._result(logged)

    async def tick_async(self) -> TickResult:
        """Play one round, awaiting async agents on the caller's own event loop."""
        logged = self._store.clock["events"][0]
        await running.finish_async(running.play(self, 1))
        return self._result(logged)

    def _result(self, logged: int) -> TickResult:
        store = self._store
        totals = aggregated(store.recorder.totals(store.round))
        return TickResult(
            store.round, totals, store, store.events[logged : store.clock["events"][0]]
        )

    def run_rounds(self, n: int, *, progress: bool | None = None) -> xr.Dataset:
        """Play `n` more rounds, or until the world closes, and return the whole history so far.

        By default a progress bar appears once a run has taken two seconds. After an error or an
        interrupt the world stands between two rounds, and `to_dataset` has those that were played.
        """
        n = checks.whole("run_rounds", "n", n)
        if n:
            with running.progress_bar(self.name, n, progress) as report:
                running.finish(running.play(self, n, report))
            history.warn_of_overflow(self._store)
        return self.to_dataset()

    def to_dataset(self) -> xr.Dataset:
        """Every round so far, from round 0, as a dataset that later rounds leave alone."""
        return history.to_dataset(self)

    def track(self, name: str, fn: Callable[["World"], float]) -> None:
        """Record `fn(world)`, a number, at the end of each round, as the variable `name`."""
        history.track(self, name, fn)

    def summary(self) -> dict[str, Any]:
        """The world as it stands, in a dict that is safe to write as JSON."""
        return reports.summary(self)

    def arenas_frame(self) -> pd.DataFrame:
        """The arenas as they stand: status, stock, capacity and number of players."""
        return reports.arenas_frame(self._store)

    def players_frame(self) -> pd.DataFrame:
        """The players as they stand: arena, label, strategy, wealth, reputation and offences."""
        return reports.players_frame(self._store, self._store.alive("player"))

    def events(self) -> pd.DataFrame:
        """What has happened, in order: `round kind arena player target value cause`.

        What was done between rounds carries the number of the last round played.
        """
        return reports.events_frame(self._store)

    def messages(self) -> pd.DataFrame:
        """Every message sent, in order: `round turn arena kind sender recipient text`."""
        return reports.messages_frame(self._store)

    def views(self) -> Mapping[str, View]:
        """What each player would see if the next turn opened now, by name. It changes nothing."""
        return preview(self._store)

    def to_code(self) -> str:
        """A Python script that builds this world as it starts, in the variable `world`.

        It writes and refuses what `save_scenario` does.
        """
        return script.as_script(writing.starting_design(self))

    def fork(self, *, seed: int | None = None) -> "World":
        """An independent copy with the same past, a new id and no turn log.

        Python agents are deep-copied. A new `seed` applies from the next round.
        """
        seed = None if seed is None else checks.seed(seed)
        twin = deepcopy(self)
        if seed is not None:
            twin._reseed(seed)
        return twin

    def _reseed(self, seed: int) -> None:
        store, seed = self._store, checks.seed(seed)
        earlier = [entry for entry in store.seeds if entry[0] < store.round]
        store.seeds = (
            earlier if earlier and earlier[-1][1] == seed else [*earlier, (store.round, seed)]
        )
        store.clock["seed"] = seed
        if not store.round:
            store.edited()

    def snapshot(self) -> bytes:
        """All of the world's state, for `restore`. Systems are code, and are left out."""
        self._check_between_rounds()
        return snapshots.dump(self)

    def restore(self, data: bytes) -> None:
        """Become the world in a snapshot, keeping this one's id and systems.

        Handles to what the snapshot holds go on working, and others raise `StaleHandleError`.
        Python agents are unpickled, which can run code, so restore only files that you trust.

        Raises
        ------
        FormatError
            If the bytes are damaged or from a later release. Nothing changes.
        """
        self._check_between_rounds()
        snapshots.restore(self, data)
        self._closed_at = _now() if self._store.closed else None
        self._log = self._log and self._log.successor()

    def _check_between_rounds(self) -> None:
        if self._store.busy:
            raise StateError(f"World {self.name!r} cannot be copied or restored during a round.")

    def __copy__(self) -> "World":
        # A shallow copy would be a second front on the same tables.
        return self.fork()

    def __getstate__(self) -> dict[str, Any]:
        self._check_between_rounds()
        # The store goes first, so that agents who hold handles find its copy already begun.
        return {"_store": self._store} | vars(self) | {"_log": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _id=str(uuid4()), _created_at=_now())

    def _describe(self) -> str:
        sizes = {"arenas": len(self.arenas), "players": len(self.players), "links": len(self.links)}
        parts = ", ".join(f"{size:,} {name}" for name, size in sizes.items())
        return f"{parts}, round {self.global_clock}, seed {self.seed}, {self.status}"

    def __repr__(self) -> str:
        return f"<World {self.name!r}: {self._describe()}>"

    def _repr_html_(self) -> str:
        return reports.world_html(self)

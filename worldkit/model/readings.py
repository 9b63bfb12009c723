"""The half of a World that only reads: what it holds, and what it has recorded."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from worldkit._support import checks
from worldkit._support.checks import shorten
from worldkit.errors import InvalidTypeError, InvalidValueError
from worldkit.kernel.columns import Array
from worldkit.kernel.events import EVENTS, MANUAL, REASONS
from worldkit.mechanisms.functions import Rule
from worldkit.mechanisms.perturbations import Perturbation
from worldkit.mechanisms.state import declaration_of
from worldkit.model import forking
from worldkit.model.arena import Arena
from worldkit.model.connections import Link, Route, Treaty
from worldkit.model.handle import Directory
from worldkit.model.holding import Holder
from worldkit.model.player import Player
from worldkit.results.outcomes import Outcome
from worldkit.runtime import reports
from worldkit.runtime.rounds import history, playable, staging
from worldkit.runtime.rounds.resuming import play_early_rules
from worldkit.runtime.rounds.viewing.player_view import View, preview
from worldkit.runtime.store import extras, originals, rules
from worldkit.runtime.store.sealing import keeps_numbers_hidden
from worldkit.runtime.store.store import Store

_LISTINGS = ("players", "events", "messages")
_ARENA_COLUMNS = ("stock", "capacity", "players", "running", "limit", "x", "y")


def list_of_names(caller: str, given: Any) -> list[str]:
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    names = list(given) if is_several else [given]
    if not all(isinstance(name, str) for name in names):
        raise InvalidTypeError(f"{caller} takes a list of names, not {shorten(given)}.")
    return names


def _positions(given: Any, count: int) -> Array:
    rows = np.asarray(given)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise InvalidTypeError(
            f"events takes a slice or a list of positions, not {shorten(given)}."
        )
    if rows.size and (rows.min() < -count or rows.max() >= count):
        raise InvalidValueError(f"There are {count:,} events, but rows={shorten(given)}.")
    return rows.astype(int)


def _described(chosen: Any) -> Any:
    if isinstance(chosen, str):
        return chosen
    values = chosen.parameters.items()
    return {"kind": chosen.name} | {k: None if v in (np.inf, -np.inf) else v for k, v in values}


class Readings(Holder):
    """All that can be read of a world, and its state. `World` adds building and playing."""

    _store: Store = originals.Guarded()  # type: ignore[assignment]
    _id: str
    _created_at: str
    _closed_at: str | None = None

    @property
    def id(self) -> str:
        """Different for every world, even a fork. It names the folder of the turn logs."""
        return self._id

    @property
    @keeps_numbers_hidden
    def name(self) -> str:
        """What figures and files call it."""
        return self._store.name

    @property
    @keeps_numbers_hidden
    def seed(self) -> int:
        """The seed of the next round."""
        return self._store.seed

    @property
    def record(self) -> str:
        """What the dataset keeps: "arenas", or "players" as well."""
        return self._store.record

    @property
    def portable_reputation(self) -> bool:
        """Whether reputation and offences travel with a player who moves."""
        return bool(self._store.clock["portable"][0])

    @property
    def status(self) -> str:
        """`"idle"`, then `"running"`, then `"closed"`."""
        return "closed" if self._store.closed else "running" if self._store.started else "idle"

    @property
    def close_reason(self) -> str | None:
        """Why it closed, or None if it has not."""
        return self._store.close_reason if self._store.closed else None

    @property
    def global_clock(self) -> int:
        """The number of rounds played."""
        return self._store.round

    @property
    def arenas(self) -> Mapping[str, Arena]:
        """Its arenas, by name."""
        return Directory(self, Arena)

    @property
    def players(self) -> Mapping[str, Player]:
        """Every player, by name. A UUID works as a key too."""
        return Directory(self, Player)

    @property
    def links(self) -> Mapping[str, Link]:
        """Its links, by id, such as "upper->middle"."""
        return Directory(self, Link)

    @property
    def routes(self) -> Mapping[str, Route]:
        """Its routes, by id, such as "upper->lower"."""
        return Directory(self, Route)

    @property
    def treaties(self) -> Mapping[str, Treaty]:
        """Its treaties, by name."""
        return Directory(self, Treaty)

    @property
    def meta_agents(self) -> tuple[Any, ...]:
        """The meta-agents, in the order in which their perturbations are applied."""
        return tuple(agent for agent, _ in self._store.meta_agents)

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The rules, in the order added."""
        return rules.listed(self._store)

    @property
    def scheduled(self) -> tuple[tuple[int, Perturbation], ...]:
        """The perturbations still to come, each after its round."""
        return tuple(entry for entry in self._store.schedule if entry[0] > self._store.round)

    @property
    def rule_options(self) -> tuple[dict[str, bool], ...]:
        """For each of `rules`, the `before` and `at_end` that say when it runs."""
        points = self._store.rules.rows[["before", "at_end"]].tolist()
        return tuple({"before": before, "at_end": at_end} for before, at_end in points)

    @property
    def is_mid_round(self) -> bool:
        """Whether a round is being played, or stands still waiting for an answer."""
        return self._store.busy

    @property
    def holds_objects(self) -> bool:
        """Whether it has agents, systems or components, which can change with no call on it."""
        return forking.holds_objects(self._store)

    @property
    def states(self) -> dict[str, Any]:
        """Its classes of state, by name."""
        return extras.state_classes(self._store)

    @property
    def variables(self) -> list[str]:
        """The names of the variables that it records in every round."""
        store = self._store
        widths = store.widths()
        public = store.public_variables.items()
        names = [name for name, variable in public if widths.get(variable.dim)]
        return [*names, *store.tracks]

    @property
    def recorded_state(self) -> dict[str, tuple[Any, str]]:
        """The class and field of each recorded number of state, by its name in the dataset."""
        recorded = {}
        for cls in self.states.values():
            declaration = declaration_of(cls)
            for field in declaration.shape.fields:
                if declaration.record and not field.shape:
                    recorded[f"{declaration.shape.of}_{field.name}"] = cls, field.name
        return recorded

    def to_dataset(self, variables: Collection[str] | None = None) -> xr.Dataset:
        """Every round so far, from round 0, as a dataset that later rounds leave alone.

        Parameters
        ----------
        variables : list of str, optional
            Give only those of these that the world records, and no attributes. For a large world
            that is much quicker.
        """
        self._store.check_remembers()
        if variables is None:
            return history.to_dataset(self._store)
        return history.some_variables(self._store, list_of_names("to_dataset", variables))

    def summary(self) -> dict[str, Any]:
        """The world as it stands, in a dict that is safe to write as JSON."""
        store = self._store
        if store.edited_in >= store.round and not store.busy:
            store.count_wealth()

        rules = [
            {"rule": _described(rule)} | options
            for rule, options in zip(self.rules, self.rule_options, strict=True)
        ]

        def ends(each: Any) -> dict[str, Any]:
            return {"id": each.id, "source": each.source.name, "target": each.target.name}

        return {
            "id": self.id,
            "name": self.name,
            "status": self.status,
            "close_reason": self.close_reason,
            "global_clock": self.global_clock,
            "arenas": [
                {
                    "id": arena.name,
                    "status": arena.status,
                    "turn": arena.turn,
                    "players": len(arena.players),
                    "stock": arena.stock,
                    "capacity": arena.capacity,
                    "model": {"name": arena.engine.name, "scheduler": arena.scheduler},
                }
                | ({"position": list(arena.position)} if arena.position else {})
                | ({"stages": list(arena.stages)} if len(store.stages) else {})
                for arena in self.arenas.values()
            ],
            "links": [
                ends(link) | {"type": link.type} | link.settings | link._given
                for link in self.links.values()
            ],
            "routes": [
                ends(route) | route.settings | {"when": _described(route.when)}
                for route in self.routes.values()
            ],
            "treaties": [
                {"id": treaty.name, "arenas": [arena.name for arena in treaty.arenas]}
                | treaty.settings
                | {"terms": treaty.terms, "breached": treaty.breached}
                for treaty in self.treaties.values()
            ],
            "aggregated": {
                name: total if np.isfinite(total) else None
                for name, total in reports.add_up(store, store.alive("arena")).items()
            },
            "created_at": self._created_at,
            "closed_at": self._closed_at,
        } | ({"rules": rules} if rules else {})

    def arenas_frame(self, columns: Iterable[str] | None = None) -> pd.DataFrame:
        """The arenas as they stand: status, stock, capacity and number of players.

        Parameters
        ----------
        columns : list of str, optional
            Give these instead, from "stock", "capacity", "players", "running", "limit", "x"
            and "y".
        """
        if columns is None:
            return reports.arenas_frame(self._store)
        columns = list_of_names("arenas_frame", columns)
        for column in columns:
            checks.choice("arenas_frame", "column", column, _ARENA_COLUMNS)
        return reports.arena_fields(self._store, columns)

    def players_frame(self) -> pd.DataFrame:
        """The players as they stand: arena, label, strategy, wealth, reputation and offences."""
        return reports.players_frame(self._store, self._store.alive("player"))

    def strategy_ids(self) -> Array:
        """A number for each of `players`, which is the same for those who share strategies."""
        ids: Array = self._store.players.rows["strategy"][self._store.alive("player")]
        return ids

    def events(self, rows: slice | Array = slice(None)) -> pd.DataFrame:
        """What has happened, in order: `round kind arena player target value cause`.

        What was done between rounds carries the number of the last round played.

        Parameters
        ----------
        rows : slice or array of int
            Which of them, by position. By default all.
        """
        if not isinstance(rows, slice):
            rows = _positions(rows, self.count("events"))
        return reports.events_frame(self._store, rows)

    def event_index(self) -> pd.DataFrame:
        """The `round`, `kind`, `reason` and `by_user` of every event, quickly even for millions.

        Only a refusal has a `reason`. An event is `by_user` if you caused it, or scheduled it.
        """
        events = self._store.events[: self.count("events")]
        kinds = pd.Categorical.from_codes(events["kind"], pd.Index(list(EVENTS)), validate=False)
        reasons = pd.Categorical.from_codes(events["reason"], pd.Index(REASONS), validate=False)
        scheduled = self._store.words.rows.get("schedule", MANUAL)
        by_user = (events["cause"] == MANUAL) | (events["cause"] == scheduled)
        columns = {"round": events["round"], "kind": kinds, "reason": reasons, "by_user": by_user}
        return pd.DataFrame(columns)

    def check(self) -> None:
        """Raise what the next round would, if the world's parts do not fit together.

        Parts may be added in any order, so faults such as an engine's price beside a market wait
        for a round. This finds them now. It plays nothing, and calls no function of yours.
        """
        playable.check(self._store)
        staging.check_named_arenas(self._store)

    def messages(self, rows: slice = slice(None)) -> pd.DataFrame:
        """Every message sent, in order: `round turn arena kind sender recipient text stage`.

        Parameters
        ----------
        rows : slice
            Which of them, by position. By default all.
        """
        if not isinstance(rows, slice):
            raise InvalidTypeError(f"messages takes a slice, not {shorten(rows)}.")
        return reports.messages_frame(self._store, rows)

    def count(self, listing: str) -> int:
        """How many players, events or messages there are.

        Parameters
        ----------
        listing : {"players", "events", "messages"}
            What to count.
        """
        checks.choice("count", "listing", listing, _LISTINGS)
        return reports.count(self._store, listing)

    def page(self, listing: str, offset: int, limit: int) -> pd.DataFrame:
        """Some rows of the table of players, events or messages, without making all of it.

        Parameters
        ----------
        listing : {"players", "events", "messages"}
            Which table.
        offset : int
            How many rows to skip.
        limit : int
            The most rows to give.
        """
        checks.choice("page", "listing", listing, _LISTINGS)
        offset = checks.whole("page", "offset", offset)
        limit = checks.whole("page", "limit", limit)
        return reports.page(self._store, listing, slice(offset, offset + limit))

    def views(self) -> Mapping[str, View]:
        """What each player would see if the next turn opened now, by name. It changes nothing.

        That is after any rules that run before the arenas play.
        """
        return preview(self._store, None if self._store.busy else play_early_rules)

    def outcomes(self, player: Player | str) -> tuple[Outcome, ...]:
        """How each stage of a player's last two rounds came out, as a person is told it.

        They are kept only while the player's agent has `wants_outcomes = True`.

        Parameters
        ----------
        player : Player or str
            It may be the name of one who has retired.
        """
        store = self._store
        name = checks.name_of("player", player)
        row = store.find("player", name)
        return store.outcomes.get(row if row >= 0 else store.row_of("player", name), ())

    def _holding(self) -> tuple[Store, str, int]:
        return self._store, "world", 0

    def _describe(self) -> str:
        sizes = {"arenas": len(self.arenas), "players": len(self.players), "links": len(self.links)}
        parts = ", ".join(f"{size:,} {name}" for name, size in sizes.items())
        return f"{parts}, round {self.global_clock}, seed {self.seed}, {self.status}"

    def __repr__(self) -> str:
        return f"<World {self.name!r}: {self._describe()}>"

    def _repr_html_(self) -> str:
        return reports.as_html(f"World {self.name}", self._describe(), self.arenas_frame())

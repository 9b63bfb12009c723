"""What meta-agents see: a read-only picture of the world after the links have run."""

import json
import math
from collections.abc import Callable, Mapping
from functools import cached_property, wraps
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from worldkit.kernel.columns import Array
from worldkit.kernel.events import TERMS
from worldkit.kernel.fields import META_AGENTS, ArenaFields, PlayerFields
from worldkit.kernel.random import Rng, key_of, scramble_int
from worldkit.kernel.sights import Viewed, showing
from worldkit.runtime.reports import add_up
from worldkit.runtime.rounds.looking import as_views, look, without_a_plan
from worldkit.runtime.rounds.orders import translate_issued
from worldkit.runtime.store import extras
from worldkit.runtime.store.pacts import pact_name
from worldkit.runtime.store.store import Store
from worldkit.runtime.store.user_state import get_state

T = TypeVar("T")


@showing(
    ArenaFields,
    to=META_AGENTS,
    first="name status limit stock capacity n_players turn harvest payoff violations caught",
)
class ArenaSnapshot(Viewed):
    """An arena after this round's turns. Its `limit` is None if it has none."""


@showing(
    PlayerFields,
    to=META_AGENTS,
    first="name arena label reputation offences wealth last_action last_harvest last_payoff",
)
class PlayerSnapshot(Viewed):
    """A player after this round's turns. The `last_` values are this round's."""


class TreatySnapshot(NamedTuple):
    """A treaty, with its arenas' names and their summed harvest in this round."""

    name: str
    arenas: tuple[str, ...]
    breached: bool
    harvest: float
    max_harvest: float | None
    min_stock: float | None
    terms: Any


ArenaSnapshot._kind = "arena"  # type: ignore[attr-defined]
PlayerSnapshot._kind = "player"  # type: ignore[attr-defined]


def rng_for(store: Store, *names: str) -> Rng:
    """The draws, in the round being played, of whatever these names identify."""
    # The seed is scrambled once more than the round, or the two could change places.
    stream = scramble_int(scramble_int(int(store.clock["seed"][0]))) ^ scramble_int(store.round + 1)
    return Rng([scramble_int(scramble_int(stream) ^ key_of(*names))])


def _shared(method: Callable[[Any], T]) -> T:
    """A property that is worked out once for all the governors that see the same."""

    @wraps(method)
    def get(self: Any) -> T:
        key, known = (method.__name__, self._within), vars(self).setdefault("_known", {})
        if key not in known:
            known[key] = method(self)
        return cast(T, known[key])

    return cast(T, property(get))


class Snapshot:
    """The `round` being played, and mappings by name of `arenas`, `players` and `treaties`.

    `aggregated` has the totals. A player's own governance agent sees one arena, and no treaties.
    """

    def __init__(
        self, store: Store, within: int = -1, whose: tuple[str, int] = ("", 0), known: Any = None
    ) -> None:
        known = {} if known is None else known
        vars(self).update(_store=store, _within=within, _whose=whose, _known=known)

    _store: Store
    _within: int
    # The governor's name, and how many of that name come before it.
    _whose = "", 0
    # Why a governor did nothing, for the driver to log.
    _fallback: str | None = None

    @cached_property
    def rng(self) -> Rng:
        """Draws that follow from the seed, the round and the agent's name, as a strategy's do.

        It has `random()`, `uniform(a, b)` and `normal(mean, sd)`.
        """
        return rng_for(self._store, "govern", *map(str, self._whose))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A snapshot is read-only. To change the world, return perturbations.")

    @property
    def round(self) -> int:
        """The round being played."""
        return self._store.round + 1

    @_shared
    def _arenas(self) -> Array:
        return self._store.alive("arena") if self._within < 0 else np.array([self._within])

    @_shared
    def arenas(self) -> Mapping[str, ArenaSnapshot]:
        """The arenas as they stand, by name."""
        store = self._store
        sight = ArenaSnapshot._sight
        rows = look(without_a_plan(store), sight, len(self._arenas), arena=self._arenas)
        names = store.names_of("arena", rows["name"])
        arenas = as_views(
            sight,
            rows,
            name=names,
            status=["running" if running else "closed" for running in rows["status"].tolist()],
            limit=map(_set, rows["limit"].tolist()),
        )
        return MappingProxyType(dict(zip(names, arenas, strict=True)))

    @_shared
    def players(self) -> Mapping[str, PlayerSnapshot]:
        """The players as they stand, by name."""
        store = self._store
        sight = PlayerSnapshot._sight
        machine = without_a_plan(store)
        seats = store.seats() if self._within < 0 else store.residents(self._within)
        homes = store.players.rows["arena"][seats]
        # The seats are in order of arena, so each arena's first is where its number first occurs.
        places = np.arange(len(seats)) - homes.searchsorted(homes)
        rows = look(machine, sight, len(seats), arena=homes, player=seats, place=places)
        names = store.names_of("player", rows["name"])
        players = as_views(
            sight,
            rows,
            name=names,
            arena=store.names_of("arena", rows["arena"]),
            label=store.names_of("label", rows["label"]),
        )
        return MappingProxyType(dict(zip(names, players, strict=True)))

    @_shared
    def treaties(self) -> Mapping[str, TreatySnapshot]:
        """The treaties, as just measured, by name."""
        store, states = self._store, {}
        for row, parties in store.parties.items() if self._within < 0 else ():
            name, treaty = store.name_of("treaty", row), store.treaties.rows[row]
            states[name] = TreatySnapshot(
                name,
                tuple(store.names_of("arena", np.array(parties))),
                bool(treaty["breached"]),
                float(treaty["harvest"]),
                _set(treaty["max_harvest"]),
                _set(treaty["min_stock"]),
                json.loads(store.terms[row]),
            )
        return MappingProxyType(states)

    @_shared
    def aggregated(self) -> Mapping[str, Any]:
        """The world's totals, such as `total_stock`, by name."""
        return MappingProxyType(add_up(self._store, self._arenas))

    @property
    def pacts(self) -> list[dict[str, Any]]:
        """The `name`, the `arena` and the terms of each pact."""
        store, arenas = self._store, self._arenas.tolist()
        return [
            {"name": pact_name(store, row), "arena": store.name_of("arena", arena)}
            | {term: store.pacts.rows[term].item(row) for term in TERMS}
            for arena in arenas
            for row in store.pacts_of(arena).tolist()
        ]

    def all_state(self) -> list[Any]:
        """A copy of each `WorldState` that the world has."""
        classes = extras.state_classes(self._store).values()
        return [get_state(self._store, "world", 0, cls) for cls in classes if cls._of == "world"]

    def check(self, change: Any) -> None:
        """Raise a `WorldkitError` if a perturbation would fail the round. It is not carried out.

        Parameters
        ----------
        change : Perturbation
            The one to try.
        """
        translate_issued(self._store, change, self._within)

    def note_fallback(self, reason: str) -> None:
        """Have it entered in the world's events that the meta-agent could not decide.

        Parameters
        ----------
        reason : str
            Why not.
        """
        vars(self)["_fallback"] = reason

    def __repr__(self) -> str:
        return f"<Snapshot of round {self.round}: {len(self._arenas)} arenas>"


def _set(stored: float) -> float | None:
    return float(stored) if 0 <= stored < math.inf else None

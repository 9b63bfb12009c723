"""Pacts: quotas that bind the players of one arena."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from worldkit._support import checks
from worldkit._support.checks import shorten
from worldkit.errors import InvalidTypeError, InvalidValueError
from worldkit.kernel.columns import Array
from worldkit.kernel.tables import PactSettings
from worldkit.model.editing import edit
from worldkit.model.handle import ArenaPart, Directory
from worldkit.model.player import Player
from worldkit.runtime.store.pacts import change_signature, check_resident, pact_name, put_pact
from worldkit.runtime.store.references import resolve, resolve_all
from worldkit.runtime.store.sealing import keeps_numbers_hidden
from worldkit.runtime.store.stages import check_limits, key_in

if TYPE_CHECKING:
    from worldkit.model.arena import Arena


class Pact(ArenaPart, PactSettings):
    """A quota on the action, with monitoring and fines. Make one with `Arena.add_pact`."""

    _kind = "pact"

    @property
    def signed(self) -> bool:
        """Whether it binds only those who sign it, and not every resident."""
        return bool(self._record["signed"])

    @property
    def members(self) -> tuple[Player, ...]:
        """The residents or, of a signed pact, all who have signed, absentees included."""
        rows = self._store.signatures.get(self._live_row)
        if rows is None:
            return tuple(self.arena.players.values())
        return tuple(Player._at(self._store, row) for row in rows)

    @property
    def absentees(self) -> tuple[Player, ...]:
        """Members who are in another arena, and so are not bound until they return."""
        here = self.arena
        return tuple(p for p in self.members if p.arena is not here) if self.signed else ()

    @edit(placeholders=True)
    def sign(self, player: Player | str) -> None:
        """Bind a player of this arena from the next turn on. Signing twice changes nothing.

        Parameters
        ----------
        player : Player or str
            The player, or their name.
        """
        self._change(player, sign=True)

    @edit()
    def leave(self, player: Player | str) -> None:
        """Release a member from the next turn on.

        Parameters
        ----------
        player : Player or str
            The player, or their name.
        """
        self._change(player, sign=False)

    def _change(self, player: Player | str, sign: bool) -> None:
        store = self._store
        row = resolve(store, "player", player)
        if not sign and self.signed and row not in store.signatures[self._row]:
            raise InvalidValueError(f"{store.roster.name(row)!r} has not signed {self._title}.")
        change_signature(store, self._live_row, row, sign, "manual")


def add_pact(arena: "Arena", name: str | None, members: Any, terms: Mapping[str, Any]) -> Pact:
    store, here = arena._store, arena._live_row
    if name is None:
        n = store.lookup.numbered_pacts.get(here, 0)
        while store.find("pact", key_in(store, here, f"pact-{n}")) >= 0:
            n += 1
        name, store.lookup.numbered_pacts[here] = f"pact-{n}", n
    name = checks.name("A pact's name", name)
    if name in arena.pacts:
        raise InvalidValueError(f"{arena._title} already has a pact {name!r}. Choose another name.")
    encoded, rows = Pact._encode(f"Pact {name!r}", terms), None
    if not (isinstance(members, str) and members == "residents"):
        if isinstance(members, str) or not isinstance(members, Iterable):
            raise InvalidTypeError(
                f"Pact {name!r} has members={shorten(members)}. "
                'Pass "residents" or a list of players.'
            )
        rows = resolve_all(store, "player", members)
        for row in rows:
            check_resident(store, here, row)
    check_limits(store, here, arena.engine, pact=True)
    return Pact._at(store, put_pact(store, here, name, encoded, rows))


class Pacts(Directory[Pact]):
    """An arena's pacts."""

    def _rows(self) -> Array:
        return self._store.pacts_of(self._owner._live_row)

    def _find(self, name: object) -> int:
        return self._store.find("pact", key_in(self._store, self._owner._live_row, name))

    @keeps_numbers_hidden
    def __contains__(self, name: object) -> bool:
        if isinstance(name, Pact):
            return name._alive and name.arena is self._owner
        return super().__contains__(name)

    @keeps_numbers_hidden
    def __iter__(self) -> Iterator[str]:
        return iter([pact_name(self._store, row) for row in self._rows().tolist()])

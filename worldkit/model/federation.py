"""The half of `World` that is about what it is made of."""

from bisect import insort
from collections.abc import Iterable, Mapping
from reprlib import repr as shorten
from typing import Any, TypeVar

from ..errors import InvalidTypeError, InvalidValueError, LimitError, MigrationError
from ..governance import BuiltIn, ExcludeViolators
from ..limits import MAX_META_AGENTS
from . import checks, connections, messages, orders, transplant
from .arena import Arena
from .connections import Link, Route, Treaty
from .handle import Directory, Handle, resolve
from .messages import Message
from .perturbations import Migrate, Perturbation
from .player import Migration, Player, as_governor
from .store import Store

T = TypeVar("T")


class Federation:
    """Arenas, and all that joins or governs them. A refused call raises and changes nothing."""

    _store: Store

    @property
    def arenas(self) -> Mapping[str, Arena]:
        return Directory(self, Arena)

    @property
    def players(self) -> Mapping[str, Player]:
        """Every player, by name. A UUID works as a key too."""
        return Directory(self, Player)

    @property
    def links(self) -> Mapping[str, Link]:
        return Directory(self, Link)

    @property
    def routes(self) -> Mapping[str, Route]:
        return Directory(self, Route)

    @property
    def treaties(self) -> Mapping[str, Treaty]:
        return Directory(self, Treaty)

    @property
    def meta_agents(self) -> tuple[Any, ...]:
        """The meta-agents, in the order in which their perturbations are applied."""
        return tuple(agent for agent, _ in self._store.meta_agents)

    @property
    def scheduled(self) -> tuple[tuple[int, Perturbation], ...]:
        """The perturbations still to come, each after its round."""
        return tuple(entry for entry in self._store.schedule if entry[0] > self._store.round)

    def add_arena(self, arena: Arena) -> Arena:
        """Add an arena, with its players and pacts, and return the same object.

        An arena of another world is taken from there, provided that it has not played.

        Raises
        ------
        StateError
            If it has played in another world that it is still in, or has a turn log under one.
        InvalidValueError
            If its name or a player's is taken, even by one that has left after being recorded.
        """
        if not isinstance(arena, Arena):
            raise InvalidTypeError(f"add_arena takes a wk.Arena(name, ...), not {shorten(arena)}.")
        transplant.join(self._store, arena)
        return arena

    def remove_arena(self, arena: Arena | str) -> Arena:
        """Detach an arena, with its players and pacts, and return it. Its recorded past stays.

        Its links, routes and treaties are dropped, as is an `ExcludeViolators` that sends to it.
        """
        self._store.check_editable(even_if_closed=True)
        leaving = Arena._at(self._store, resolve(self._store, "arena", arena))
        transplant.leave(leaving)
        return leaving

    def add_link(
        self, source: Arena | str, target: Arena | str, *, rate: float, type: str = "resource"
    ) -> Link:
        """Move the share `rate` of one arena's stock to another, after every round's turns."""
        checks.choice("A link", "type", type, [Link.type])
        return Link._add(self._store, source, target, {"rate": rate})

    def add_route(
        self,
        source: Arena | str,
        target: Arena | str,
        *,
        probability: float,
        when: str = "richer",
        cost: float = 0.0,
        min_reputation: float = 0.0,
    ) -> Route:
        """Let players move from one arena to another by choice.

        Parameters
        ----------
        source, target : Arena or str
        probability : float
            Each player's chance, in each round, of considering the move.
        when : {"richer", "better_paid", "always"}
            They go if the target would have more stock a head, if its mean payoff beat their
            own, or in any case.
        cost, min_reputation : float
            What they pay to go, and the reputation that they need.
        """
        given = locals()
        return Route._add(self._store, source, target, {k: given[k] for k in Route._settings})

    def add_treaty(
        self,
        arenas: Iterable[Arena | str],
        *,
        max_harvest: float | None = None,
        min_stock: float | None = None,
        terms: Any = None,
        name: str | None = None,
    ) -> Treaty:
        """Measure two or more arenas against shared terms. By itself a treaty enforces nothing.

        It is breached in a round when their summed harvest is above `max_harvest`, or any of their
        stocks is below `min_stock`. `terms` is for your own meta-agents, and must fit in JSON.
        """
        settings = {"max_harvest": max_harvest, "min_stock": min_stock}
        return connections.add_treaty(self._store, arenas, name, terms, settings)

    def remove_link(self, link: Link | str) -> None:
        self._remove("link", link)

    def remove_route(self, route: Route | str) -> None:
        self._remove("route", route)

    def remove_treaty(self, treaty: Treaty | str) -> None:
        self._remove("treaty", treaty)

    def _remove(self, kind: str, thing: Handle | str) -> None:
        self._store.check_editable()
        connections.drop(self._store, kind, resolve(self._store, kind, thing))

    def add_meta_agent(self, agent: T) -> T:
        """Add one from `worldkit.governance`, or any object with a `govern(snapshot)` method."""
        store = self._store
        store.check_editable()
        if not isinstance(agent, BuiltIn):
            as_governor(agent)
        elif isinstance(agent, ExcludeViolators):
            store.row_of("arena", agent.to)
        free = set(range(MAX_META_AGENTS)) - {bit for _, bit in store.meta_agents}
        if not free:
            raise LimitError(
                f"World {store.name!r} has reached the limit of {MAX_META_AGENTS} meta-agents."
            )
        store.meta_agents.append((agent, min(free)))
        store.edited()
        return agent

    def remove_meta_agent(self, agent: object) -> None:
        """Remove a meta-agent, and lift any moratorium that it imposed."""
        store, agents = self._store, self.meta_agents
        store.check_editable()
        same = [place for place, each in enumerate(agents) if each is agent]
        equal = same or [place for place, each in enumerate(agents) if each == agent]
        if not equal:
            raise InvalidValueError(f"{shorten(agent)} is not a meta-agent {store.where}.")
        _, bit = store.meta_agents.pop(equal[0])
        store.arenas.rows["moratoria"] &= ~(1 << bit)
        store.edited()

    def migrate_agent(self, player: Player | str, to: Arena | str) -> Migration:
        """Move a player to another arena in this world, now.

        Their wealth, strategy, memory and history go with them. Their inbox and signatures stay
        behind, and their reputation starts afresh unless it is portable in this world.

        Raises
        ------
        MigrationError
            If they are there already, or `to` is closed, full or not in this world.

        Examples
        --------
        >>> world = wk.World()
        >>> lake, marsh = world.add_arena(wk.Arena("lake")), world.add_arena(wk.Arena("marsh"))
        >>> fisher = lake.add_player(strategies.constant(3), wealth=12)
        >>> world.migrate_agent(fisher, to=marsh).wealth_carried
        12.0
        >>> fisher.arena is marsh
        True
        """
        store = self._store
        for end in (player, to):
            if isinstance(end, Handle) and end._store is not store:
                raise MigrationError(
                    f"{end._title} is not {store.where}. Moves stay within a world."
                )
        mover = Player._at(store, resolve(store, "player", player))
        source, target = mover.arena, Arena._at(store, resolve(store, "arena", to))
        orders.apply_now(store, [Migrate(mover, target)])
        return Migration(mover.id, source.name, target.name, source.turn, target.turn, mover.wealth)

    def route_cross_arena_message(
        self, sender: Player | str, recipient: Player | str, text: str
    ) -> Message:
        """Send a private message between any two players. It can be read after the next turn."""
        rows = [resolve(self._store, "player", end) for end in (sender, recipient)]
        return messages.post(self._store, text, sender=rows[0], recipient=rows[1])

    def perturb(self, *perturbations: Perturbation) -> None:
        """Apply perturbations now, in order: all of them, or if one is refused, none."""
        orders.apply_now(self._store, orders.flatten(perturbations))

    def schedule(self, *perturbations: Perturbation, at: int) -> None:
        """Apply perturbations in the governance step of round `at`, after any meta-agents'.

        One that is refused when its round comes is logged as an event, and the run goes on.
        """
        store, changes = self._store, orders.flatten(perturbations)
        store.check_editable()
        at = checks.whole(
            f"The schedule of a world in round {store.round}", "at", at, store.round + 1
        )
        for change in changes:
            orders.translate(store, change)
        for change in changes:
            insort(store.schedule, (at, orders.by_name(store, change)), key=lambda entry: entry[0])
        store.edited()

    def unschedule(self, perturbation: Perturbation, *, at: int) -> None:
        """Cancel a perturbation that is scheduled for round `at`."""
        store = self._store
        store.check_editable()
        entry = at, orders.by_name(store, perturbation)
        if entry not in self.scheduled:
            raise InvalidValueError(f"{perturbation!r} is not scheduled for round {at}.")
        store.schedule.remove(entry)
        store.edited()

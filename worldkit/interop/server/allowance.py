"""Keep one world within the server's limits, by refusing a request before it changes anything."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from worldkit import core as wk
from worldkit import engines, rules
from worldkit.interop.server import limits
from worldkit.results.schema import RECORDED

_BYTES_PER_COLUMN = Counter(each.dim for each in RECORDED for _ in range(8))
_BYTES_PER_EVENT = 32

Census = dict[str, set[str]]


def _census(world: wk.World) -> Census:
    """The names along each of the dataset's dimensions, and those of the stages."""
    players = world.players_frame()
    here = {"arena": set(world.arenas), "link": set(world.links), "treaty": set(world.treaties)}
    here["stage"] = {name for arena in world.arenas.values() for name in arena.stages}
    here["choice"] = set(_choices(world))
    return here | {"player": set(players.index), "label": set(players["label"])}


def _choices(world: wk.World) -> Iterator[str]:
    """Each option of each stage, which the dataset counts in every arena."""
    for arena in world.arenas.values():
        by_stage = {name: stage.engine for name, stage in arena.stages.items()}
        for name, engine in (by_stage | {"main": arena.engine}).items():
            for option in engine.action_space.options:
                yield repr((name, option))


def _most_events(world: wk.World, players: int) -> int:
    """An upper bound on the events of one round, less the few that happen only once."""
    arenas = world.arenas.values()
    per_player = max((len(arena.pacts) for arena in arenas), default=0) + bool(world.routes)
    others = len(world.treaties)
    for agent in world.meta_agents:
        per_player += getattr(agent, "description", wk.Description()).events_per_player
        others += len(arenas) + 1
    for rule in world.rules:
        per_player += rule.definition.description.events_per_player
        others += rule.definition.description.events_per_arena * len(arenas)
    for engine, times in _engines(world):
        per_player += engine.definition.description.events_per_player * times
        others += engine.definition.description.events_per_arena * times
    return players * per_player + others


def _engines(world: wk.World) -> Iterator[tuple[wk.Engine, int]]:
    """Each engine of an arena or a stage, and how many times it may play in a round."""
    for arena in world.arenas.values():
        yield arena.engine, 1
        for stage in arena.stages.values():
            yield stage.engine, stage.repeat


def _may_add_players(world: wk.World) -> bool:
    functions = [*world.rules, *(engine for engine, _ in _engines(world))]
    if any(function.definition.description.adds_players for function in functions):
        return True
    return any(isinstance(change, wk.Spawn) for _, change in world.scheduled)


def _check_decisions(world: wk.World, players: int) -> None:
    """Anybody who can move may end up in the arena with the longest turn."""
    may_join = any(engine.definition is engines.join for engine, _ in _engines(world))
    may_migrate = world.routes or world.meta_agents or world.scheduled
    moving = may_join or may_migrate or players > len(world.players)
    counts = []
    for arena in world.arenas.values():
        n = players if moving else len(arena.players)
        network = arena.network
        pairs = n * (n - 1) if network is None else 2 * len(network)
        decisions = 0
        for stage in arena.stages.values():
            decisions += stage.repeat * (pairs if stage.engine.definition.targeted else n)
        counts.append(decisions)
    count = max(counts, default=0) if moving else sum(counts)
    for rule in world.rules:
        if rule.definition is rules.imitation:
            count += cast(int, rule.parameters["updates"])
    if count > limits.MAX_DECISIONS:
        raise wk.LimitError(
            f"A round could take {count:,} decisions, counting its stages and the `updates` of "
            f"imitation, and this server's limit is {limits.MAX_DECISIONS:,}."
        )


class Allowance:
    """What a world has used up."""

    def __init__(self, world: wk.World) -> None:
        self._world = world
        self._ever = _census(world)
        self._sent = 0
        # Once players can be born, the world counts as having as many as the server allows.
        self._has_births = False

    @contextmanager
    def sending(self, size: int) -> Iterator[None]:
        """Count a request's body against the world, unless the request is refused."""
        if self._sent + size > limits.MAX_SENT_BYTES:
            raise wk.LimitError(
                f"The requests that change one world may add up to {limits.MAX_SENT_BYTES:,} "
                f"bytes, and this one has taken {self._sent:,}. Start another world."
            )
        yield
        self._sent += size

    def grow_to(self, grown: wk.World) -> None:
        """Allow the world to become `grown`, a copy of it with something added."""
        ever = {dim: names | self._ever[dim] for dim, names in _census(grown).items()}
        for dim, limit in (("arena", limits.MAX_ARENAS), ("player", limits.MAX_PLAYERS)):
            if len(ever[dim]) > limit:
                raise wk.LimitError(
                    f"That makes {len(ever[dim]):,} {dim}s, counting those that were removed, and "
                    f"this server's limit is {limit:,}."
                )
        if self._room(ever) < 0:
            raise wk.LimitError(f"With that addition, {_too_large()}. Start another world.")
        self._ever = ever

    def allow_births(self) -> None:
        self._has_births = True

    def play(self, rounds: int) -> None:
        """Allow so many more rounds."""
        if rounds > limits.MAX_ROUNDS_PER_REQUEST:
            raise wk.LimitError(
                f"A request may run {limits.MAX_ROUNDS_PER_REQUEST:,} rounds at most. Send several."
            )
        world = self._world
        if _may_add_players(world):
            self.allow_births()
        players = limits.MAX_PLAYERS if self._has_births else len(world.players)
        _check_decisions(world, players)
        events = _most_events(world, players)
        cost = self._bytes_per_round(self._ever) + events * _BYTES_PER_EVENT
        if rounds * cost > (room := self._room(self._ever)):
            fit = max(room // cost, 0)
            advice = f"Ask for {fit:,} or fewer" if fit else "Download it and start another world"
            raise wk.LimitError(f"With {rounds:,} more rounds, {_too_large()}. {advice}.")

    def _bytes_per_round(self, ever: Census) -> int:
        dims = [dim for dim in ever if dim != "player" or self._world.record == "players"]
        each = _BYTES_PER_COLUMN + Counter(
            arena=8 * (len(ever["stage"]) + len(ever["choice"])), player=8 * len(ever["stage"])
        )
        sizes = {dim: len(ever[dim]) for dim in dims}
        if self._has_births and "player" in sizes:
            sizes["player"] = limits.MAX_PLAYERS
        return each[""] + sum(each[dim] * size for dim, size in sizes.items())

    def _room(self, ever: Census) -> int:
        dataset = (self._world.global_clock + 1) * self._bytes_per_round(ever)
        return limits.MAX_RECORD_BYTES - dataset - self._world.count("events") * _BYTES_PER_EVENT


def _too_large() -> str:
    return (
        "the world's dataset and events could pass this server's limit of "
        f"{limits.MAX_RECORD_BYTES / 2**20:g} MiB"
    )

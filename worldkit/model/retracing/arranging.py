"""Make a copy of a world with a seat for everybody in a table, and say who sat where."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low
from typing import Any

import numpy as np

from worldkit import strategies
from worldkit.errors import FormatError, InvalidValueError, unknown
from worldkit.kernel.columns import Array
from worldkit.kernel.random import Rng
from worldkit.kernel.staged.orders import Orders
from worldkit.kernel.staged.views import RuleArena, RulePlayer
from worldkit.mechanisms.meta_agents import is_compiled, unlisted_rule
from worldkit.mechanisms.state import PlayerState
from worldkit.model.arena import Arena
from worldkit.model.retracing.decisions import Decisions
from worldkit.model.world import World
from worldkit.runtime.store import extras
from worldkit.runtime.store.store import MAIN
from worldkit.user_code.references import mentions

# In one round: for each group, the first entry of each of its members.
Sittings = dict[str, dict[str, int]]

# Those in empty arenas are given this, and have no strategy of their own.
NOBODY = strategies.replay([0])
_BY_CHANCE = ("rematch", "imitation")
_REPEATED_IDS = (
    "If ids begin afresh in each treatment or session, name them by several columns, as in "
    "group=['session', 'group'] and player=['session', 'player']."
)


class RecordedSeat(PlayerState, record=False):
    """The `index` of the arena in which a player sits next, and their `rank` in being seated."""

    index: int = 0
    rank: int = 0


@unlisted_rule
def _seat_as_recorded(
    arenas: Sequence[RuleArena],
    players: Sequence[RulePlayer],
    orders: Orders,
    rng: Rng,
    seats: RecordedSeat,
) -> None:
    in_order = np.empty(len(players), np.int64)
    for player in range(len(players)):
        in_order[seats[player].rank] = player  # type: ignore[index]
    for rank in range(len(players)):
        seated = int(in_order[rank])
        orders.seat(seated, seats[seated].index)  # type: ignore[index]


@dataclass(frozen=True)
class Arrangement:
    """Rows are those of the `world`'s store.

    Attributes
    ----------
    rows : dict
        Each player's, by their id in the table.
    arenas : array
        That in which each entry of the table was played.
    stages : list of str
        Those in which there is something to decide, other than the main one.
    seats : array or None
        By round and row, the fields of `RecordedSeat`, if anybody has to be moved.
    stocks : array
        By round and arena, the opening stock, or NaN where the table gives none.
    changes : dict
        By the table's round, what a teacher did to the world before it.
    """

    world: World
    first_round: int
    rows: dict[str, int]
    arenas: Array
    stages: list[str]
    seats: Array | None
    stocks: Array
    changes: Mapping[int, Callable[[World], None]]


def arrange(original: World, decisions: Decisions) -> Arrangement:
    _check_world(original)
    world = original.fork()
    store = world._store
    store.tracks = {}
    entries = decisions.entries
    stages = _check_stages(world, decisions)
    first_round, sittings = _sittings(world, decisions)

    is_named = set(entries["group"]) <= set(world.arenas)
    if is_named:
        homes = [{group: world.arenas[group] for group in groups} for groups in sittings]
    else:
        homes = _deal_arenas(world, decisions, sittings)
    has_names = is_named and set(entries["player"]) <= set(world.players)
    # Who was not asked has no row in a class's table, so only the world knows where they sat.
    has_scripts = has_names and decisions.from_class
    has_scripts &= entries["player"].nunique() < len(world.players)
    if has_scripts and _has_imitation(world):
        raise InvalidValueError(
            f"Decisions cannot be played again in world {world.name!r}, because players who are "
            "not in the table imitate others, and it does not say whom. Give everybody a seat."
        )
    seats_itself = has_scripts or _has_a_choice_of_arena(world)

    usual = median_low(map(len, sittings[0].values()))
    for arena in homes[0].values() if not has_names else ():
        if not arena.players:
            arena.add_players(NOBODY, usual)
    if not (has_names and seats_itself):
        _check_sizes(decisions, sittings[: 1 if seats_itself else None], homes)
    if has_names:
        rows = {name: world.players[name]._row for name in entries["player"].unique()}
    else:
        rows = {}
        for group, members in sittings[0].items():
            rows.update(zip(members, store.residents(homes[0][group]._row).tolist(), strict=True))

    extras.join(store, [extras.for_state(RecordedSeat)])
    seats = None
    if not has_scripts:
        _leave_nothing_to_chance(world)
    if not seats_itself:
        seats = _seats(world, decisions, sittings, homes, rows)
    if seats is not None:
        world.add_rule(_seat_as_recorded(), before=True)

    turns = entries["round"].to_numpy() - first_round
    pairs = zip(turns.tolist(), entries["group"], strict=True)
    where = [homes[turn].get(group) or world.arenas.get(group) for turn, group in pairs]
    arenas = np.array([-1 if arena is None else arena._row for arena in where])
    stocks = _stocks(decisions, turns, arenas, (len(sittings), len(store.arenas)))
    return Arrangement(world, first_round, rows, arenas, stages, seats, stocks, decisions.changes)


def _check_world(world: World) -> None:
    store = world._store
    in_python = bool(store.governance) or not all(map(is_compiled, world.meta_agents))
    problems = {
        "no arenas": not world.arenas,
        "closed": world.status == "closed",
        "routes": bool(world.routes),
        "Python meta-agents": in_python,
        "systems": bool(world._extension and world._extension.active),
    }
    for what, found in problems.items():
        if found:
            raise InvalidValueError(
                f"Decisions cannot be played again in world {world.name!r}, because it has {what}."
            )


def _has_a_choice_of_arena(world: World) -> bool:
    engines = [f[0] for f in world._store.functions if f and f[0].role == "engine"]
    return any("seat" in mentions(engine.function.__code__).attributes for engine in engines)


def _check_stages(world: World, decisions: Decisions) -> list[str]:
    """The table has to have just the world's stages, each as often as it is played."""
    entries = decisions.entries
    repeats = {MAIN: 1}
    engines = [(MAIN, arena.engine) for arena in world.arenas.values()]
    for arena in world.arenas.values():
        for name, stage in arena.stages.items():
            repeats[name] = max(repeats.get(name, 1), stage.settings["repeat"])
            engines.append((name, stage.engine))
    for entry in np.flatnonzero(~entries["stage"].isin(list(repeats))):
        raise decisions.refuse(entry, str(unknown("stage", entries["stage"].iloc[entry], repeats)))
    for entry in np.flatnonzero(entries["repeat"] >= entries["stage"].map(repeats)):
        player, number, stage = entries.iloc[entry][["player", "round", "stage"]]
        advice = "" if len(repeats) == 1 else " Other stages are named in a column `stage`."
        raise decisions.refuse(
            entry,
            f"The player {player!r} has decided already in round {number}, in the {stage} stage. "
            f"{_REPEATED_IDS}{advice}",
        )
    for name, engine in engines:
        if engine.action_space.kind == "fields":
            raise InvalidValueError(
                f"The {name} stage takes a wk.Action with several fields. Only an amount or a "
                "choice can be fitted."
            )
    asking = [name for name, engine in engines if engine.action_space.kind != "nothing"]
    for name in set(asking) - set(entries["stage"]):
        if name == MAIN or not decisions.from_class:
            raise FormatError(
                f"{decisions.where} has no row of the stage {name!r}, so the game cannot "
                "be played as it was. Name each row's stage in a column `stage`."
            )
    return [name for name in dict.fromkeys(asking) if name != MAIN]


def _sittings(world: World, decisions: Decisions) -> tuple[int, list[Sittings]]:
    """The table's first round, and the groups of each from there on."""
    entries = decisions.entries
    first = int(entries["round"].min())
    if first != world.global_clock + 1 and (first or world.global_clock):
        raise decisions.refuse(
            entries["round"].argmin(),
            f"The table begins with round {first}, and the world's next is round "
            f"{world.global_clock + 1}. Pass the whole history, and the world as it was before.",
        )
    sittings: list[Sittings] = []
    present: set[str] = set()
    firsts = entries.drop_duplicates(["round", "player"])
    for number, rows in firsts.sort_values("place", kind="stable").groupby("round"):
        groups: Sittings = {}
        follows = number == first + len(sittings)
        for entry, group, player in zip(rows.index, rows["group"], rows["player"], strict=True):
            if sittings and not (follows and player in present):
                raise decisions.refuse(
                    entry,
                    f"The player {player!r} is in round {number}, but not in the round before. A "
                    "decision that is missing needs a row with an empty action.",
                )
            groups.setdefault(group, {})[player] = entry
        present = set(rows["player"])
        sittings.append(groups)
    return first, sittings


def _game_in(arena: Arena) -> Any:
    stages = [(name, stage.engine, stage.settings) for name, stage in arena.stages.items()]
    pacts = [pact.settings for pact in arena.pacts.values()]
    return arena.engine, arena.stock, arena.settings, stages, pacts, len(arena.players)


def _deal_arenas(
    world: World, decisions: Decisions, sittings: list[Sittings]
) -> list[dict[str, Arena]]:
    """For each round, an arena for each group. A group keeps its own for as long as it lasts."""
    arenas = list(world.arenas.values())
    tied = bool(world.links or world.treaties or world.meta_agents or world.scheduled)
    tied = tied or any(not _is_by_chance(rule) for rule in world.rules)
    differ = any(_game_in(arena) != _game_in(arenas[0]) for arena in arenas[1:])
    if differ or (tied and len(arenas) + len(sittings[0]) > 2):
        stranger = np.argmax(~decisions.entries["group"].isin(list(world.arenas)))
        why = "its arenas differ" if differ else "it has rules, links or a schedule for its own"
        raise decisions.refuse(
            stranger,
            f"The group {decisions.entries['group'].iloc[stranger]!r} is no arena of the world, "
            f"and none can be copied for it, because {why}. Build the world with an arena for each "
            "group, named after it.",
        )
    for number in range(len(arenas), len(sittings[0])):
        arenas.append(world.add_arena(arenas[0].copy(f"copy {number} of an arena")))
    homes = [dict(zip(sittings[0], arenas, strict=False))]
    for before, groups in pairwise(sittings):
        kept = {group: homes[-1][group] for group in groups if group in before}
        present = {player for members in groups.values() for player in members}
        vacated = [
            homes[-1][group]
            for group, members in before.items()
            if group not in groups and present >= members.keys()
        ]
        for group in (group for group in groups if group not in before):
            if not vacated:
                entry = next(iter(groups[group].values()))
                problem = f"The group {group!r} is new, but no other has broken up to make it."
                raise decisions.refuse(entry, problem)
            kept[group] = vacated.pop(0)
        homes.append(kept)
    return homes


def _check_sizes(
    decisions: Decisions, sittings: list[Sittings], homes: list[dict[str, Arena]]
) -> None:
    for groups, arenas in zip(sittings, homes, strict=False):
        for group, members in groups.items():
            size = int(arenas[group]._record["players"])
            if len(members) != size:
                advice = _REPEATED_IDS
                if len(members) < size:
                    advice = "A decision that is missing needs a row with an empty action."
                entry = max(members.values())
                raise decisions.refuse(
                    entry,
                    f"The group {group!r} has {len(members)} players in round "
                    f"{decisions.entries['round'].iloc[entry]}, and its arena has {size}. {advice}",
                )


def _is_by_chance(rule: Any) -> bool:
    return bool(rule.definition.built_in and rule.name in _BY_CHANCE)


def _has_imitation(world: World) -> bool:
    by_rule = any(_is_by_chance(rule) and rule.name == "imitation" for rule in world.rules)
    return by_rule or bool(world._store.arenas.rows["imitation"].any())


def _leave_nothing_to_chance(world: World) -> None:
    """The table says who met whom, and a type does not turn into another."""
    for rule in filter(_is_by_chance, world.rules):
        world.remove_rule(rule)
    world._store.arenas.rows["imitation"] = 0


def _seats(
    world: World,
    decisions: Decisions,
    sittings: list[Sittings],
    homes: list[dict[str, Arena]],
    rows: dict[str, int],
) -> Array | None:
    store = world._store
    everybody = store.seats()
    arenas = store.players.rows["arena"].copy()
    indexes = np.cumsum(store.arenas.rows["alive"]) - 1
    has_places = decisions.entries["place"].notna().any()
    seats = np.zeros((len(sittings), len(arenas)), [("index", int), ("rank", int)])
    moves = False
    for turn, groups in enumerate(sittings):
        listed = []
        for group, members in groups.items():
            arena = homes[turn][group]._row
            own = [rows[player] for player in members]
            as_compared: Any = list if has_places else sorted
            moves = moves or as_compared(own) != as_compared(store.residents(arena).tolist())
            arenas[own] = arena
            listed += own
        in_order = np.append(everybody[~np.isin(everybody, listed)], listed)
        seats["index"][turn] = indexes[arenas]
        seats["rank"][turn, in_order] = np.arange(len(in_order))
    return seats if moves else None


def _stocks(decisions: Decisions, turns: Array, arenas: Array, shape: tuple[int, int]) -> Array:
    stocks = np.full(shape, np.nan)
    given = decisions.entries["stock"].to_numpy()
    known = np.flatnonzero(~np.isnan(given))
    stocks[turns[known[::-1]], arenas[known[::-1]]] = given[known[::-1]]
    for entry in known[stocks[turns[known], arenas[known]] != given[known]]:
        raise decisions.refuse(
            entry,
            f"The stock is {given[entry]:g}, but an earlier row of that group and round has "
            f"{stocks[turns[entry], arenas[entry]]:g}. Give the stock with which the round opened.",
        )
    return stocks

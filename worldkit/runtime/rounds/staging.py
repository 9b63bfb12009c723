"""The part of a plan that only a world with state, stages, networks, rules or choices has."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from worldkit.errors import unknown
from worldkit.kernel.columns import Array
from worldkit.kernel.directory import OWNERS, TABLES
from worldkit.kernel.machine import Machine, address_of
from worldkit.kernel.staged.needs import may_write
from worldkit.kernel.staged.turn import entry_point
from worldkit.kernel.staged.views import Ties
from worldkit.kernel.tables import STAGE_TABLES
from worldkit.mechanisms.functions import Configured, Strategy
from worldkit.mechanisms.state import is_built_in
from worldkit.runtime.rounds.acting import offers
from worldkit.runtime.rounds.overseeing import matching
from worldkit.runtime.store import extras, networks, stages
from worldkit.runtime.store.store import ALL, MAIN, Function, Store


def needs_staged_turns(store: Store, slots: Iterable[int]) -> bool:
    """Whether a world that has the staged part has to play its turns there too.

    The plain turn is quicker. It will do if only rules and route choices, among the functions in
    these slots, need more than it offers.
    """
    for slot in slots:
        function = store.functions[slot]
        if function is None:
            return True
        definition = function[0]
        plays = definition.role in ("strategy", "engine")
        if plays and (definition._staged or not definition.compiled):
            return True
    notes_decisions = any(extra.action or extra.options for extra in store.extras.values())
    in_order = store.arenas.rows["in_order"].any()
    return bool(extras.stage_names(store) or store.networks or in_order or notes_decisions)


def _stage_plays(store: Store) -> Array:
    """By row of `strategies` and name of stage, the row that plays it or -1."""
    names = extras.stage_names(store)
    plays = np.full((len(store.strategies), len(names)), -1, TABLES["stage_plays"])
    for row, own in store.stage_policies.items():
        plays[row] = [own.get(name, own.get(ALL, -1)) for name in names]
    return plays


def strategies_in_use(store: Store) -> Array:
    """The rows of `strategies` that players have or may explore, in any stage."""
    counts = np.bincount(store.players.rows["strategy"][store.seats()], None, len(store.strategies))
    rows = np.flatnonzero(counts + store.strategies.rows["founded"])
    plays = _stage_plays(store)[rows]
    return np.union1d(rows, plays[plays >= 0])


def _acts(store: Store, turns: Array) -> Array:
    names, table = {name: n for n, name in enumerate(extras.stage_names(store))}, store.stages.rows
    rows, arenas = np.flatnonzero(table["alive"]), np.arange(len(store.arenas))
    acts = np.zeros(len(rows) + len(arenas), TABLES["acts"])
    acts["stage"] = np.append(rows, np.full(len(arenas), -1))
    acts["name"][: len(rows)] = [names[store.words.texts[word]] for word in table["word"][rows]]
    acts["word"] = np.append(table["word"][rows], np.full(len(arenas), store.words.add(MAIN)))
    owners = np.append(table["arena"][rows], arenas)
    side = np.append(np.where(table["before"][rows], -1, 1), 0 * arenas)
    turns["last_act"] = np.cumsum(sizes := np.bincount(owners, minlength=len(arenas)))
    turns["first_act"] = turns["last_act"] - sizes
    return acts[np.lexsort((np.append(table["added"][rows], 0 * arenas), side, owners))]


def _turns(store: Store) -> dict[str, Array]:
    turns, first = np.zeros(len(store.arenas), TABLES["turns"]), 0
    for arena, network in store.networks.items():
        turn = turns[arena]
        turn["networked"], turn["first_edge"] = 1, first
        turn["last_edge"] = first = first + len(network)
    edges = np.concatenate([np.zeros((0, 2), np.uint32), *store.networks.values()])
    in_pairs = [bool(f) and (f[0].targeted or Ties in f[0]._needs) for f in store.functions]  # type: ignore[index]
    table = store.stages.rows[store.alive("stage")]
    turns["tied"] = np.take(in_pairs, store.arenas.rows["function"])
    turns["tied"][table["arena"][np.take(in_pairs, table["function"])]] = 1
    acts = _acts(store, turns)
    turns["seating_act"] = matching.seating_acts(store, acts)
    return {
        "acts": acts,
        "turns": turns,
        "edges": edges.view(TABLES["edges"]).ravel(),
    }


def _state_tables(store: Store, functions: Array) -> Array:
    addresses: list[int] = []
    for slot, function in enumerate(store.functions):
        functions["state_tables"][slot] = len(addresses)
        for cls in function[0]._states if function else ():
            # A class in a module may have changed since a snapshot of this world was taken.
            extra = store.extras.get(extras.state_key(cls.__name__))
            if extra is None or extra.spec.dtype != cls._declaration.shape.dtype:
                raise unknown("state", f"{cls.__name__} with these fields", [], store.where)
            addresses.append(address_of(extra.table.rows))
    return np.array(addresses, TABLES["state_tables"])


def _written_by(store: Store, function: Function | None) -> list[extras.Extra]:
    """The state in which a function may leave what does not belong. Built-ins are trusted."""
    if function is None:
        # A Python agent may run any strategy.
        role = "strategy"
        classes = [cls for cls in extras.state_classes(store).values() if not is_built_in(cls)]
    else:
        role = function[0].role
        classes = [] if function[0].built_in else function[0]._states
    states = [store.extras[extras.state_key(cls.__name__)] for cls in classes]
    return [state for state in states if may_write(role, state.declaration.shape)]


def _guards(store: Store, functions: Array) -> Array:
    guards: list[tuple[float, ...]] = []
    for slot, function in enumerate(store.functions):
        functions["first_guard"][slot] = len(guards)
        # The slot of Python agents is there even if none plays.
        is_used = function or functions["played"][slot]
        for state in _written_by(store, function) if is_used else ():
            rows = state.table.rows
            owner = OWNERS.index(state.spec.of)
            for field in state.declaration.guarded_arrays:
                where = address_of(rows[field.name]), rows.itemsize, math.prod(field.shape)
                guards.append((*where, field.kind == "i8", owner, field.low, field.high))
        functions["last_guard"][slot] = len(guards)
    return np.array(guards, TABLES["guards"])


def _in_use(store: Store, strategies: Array) -> Iterator[Configured]:
    """The functions that may be called, or at least those that name arenas."""
    for row in strategies.tolist():
        if isinstance(store.policies[row], Strategy):
            yield store.policies[row]
    names_one = [bool(f) and any(p.arena for p in f[0].parameters) for f in store.functions]  # type: ignore[index]
    for table in store.with_functions():
        yield from map(store.configured_at, table[np.take(names_one, table["function"])])


def _named_arenas(store: Store, chosen: Iterable[Configured]) -> Array:
    rows = np.zeros(len(store.words), TABLES["named_arenas"])
    for each in chosen:
        for parameter, value in zip(each.definition.parameters, each.values, strict=True):
            names: Any = value if parameter.series else [value]
            for name in names if parameter.arena else ():
                row: Any = store.find("arena", name)
                if not store.is_alive("arena", row):
                    known = store.names_of("arena", store.alive("arena"))
                    raise unknown("arena", name, known, f"for `{parameter.name}` of {each.name}")
                rows[store.words.rows[str(name)]] = store.arenas.rows["index"][row]
    return rows


def check_named_arenas(store: Store) -> None:
    """Refuse a function whose parameter names an arena that is not in the world."""
    _named_arenas(store, _in_use(store, strategies_in_use(store)))


def name_arenas(store: Store, machine: Machine) -> None:
    """All that rules at the end of the round need of this, in a world with the plain turn."""
    machine.attach(named_arenas=_named_arenas(store, _in_use(store, np.zeros(0, int))))


def lay_out(store: Store, machine: Machine) -> None:
    """Attach what stages need, or refuse what cannot be played."""
    strategies, plays = strategies_in_use(store), _stage_plays(store)
    names = extras.stage_names(store)
    for name, column in zip(names, plays[strategies].T, strict=True):
        stages.check_aim(
            store, ((name, store.policies[row]) for row in set(column.tolist()) - {-1})
        )
    tables = [
        tuple(address_of(extras.stage_rows(store, n, k)) for k in STAGE_TABLES) for n in names
    ]
    machine.attach(
        **_turns(store),
        stage_tables=np.array(tables, TABLES["stage_tables"]),
        stage_plays=plays.ravel(),
        state_tables=_state_tables(store, machine.tables["functions"]),
        guards=_guards(store, machine.tables["functions"]),
        named_arenas=_named_arenas(store, _in_use(store, strategies)),
        arena_rows=store.alive("arena"),
        decision_marks=offers.decision_marks(store),
    )
    offers.lay_out(store, machine, plays)
    make_room_for_ties(store, machine)
    job, routes = machine.job, store.routes.rows
    job["staged_part"] = entry_point().address
    job["planned_arrivals"] = store.clock["arrivals"][0]
    turns = machine.tables["turns"]
    job["any_ties"] = (turns["networked"] | turns["tied"]).any()
    job["stages_seat"] = (turns["seating_act"] >= 0).any()
    job["choices"] = routes["function"][store.alive("route")].any()


def size_scratch(store: Store, machine: Machine, n: int) -> None:
    """For `n` seats."""
    machine.scratch(
        **dict.fromkeys(("plays", "sums", "candidates"), n),
        owed=n if machine.job["orders_in_turns"] else 0,
        credited=len(machine.tables["players"]) if machine.job["orders_in_turns"] else 0,
        places=len(machine.tables["players"]) if store.networks else 0,
        tie_starts=n + len(store.arenas),
        spare_state=n
        * int(machine.tables["heritable"]["size"].max(initial=0) if store.extras else 0),
    )


def make_room_for_ties(store: Store, machine: Machine) -> None:
    """An arena's pairs grow in number as players move in."""
    turns, players = machine.tables["turns"], store.arenas.rows["players"]
    edges, pairs = turns["last_edge"] - turns["first_edge"], players * (players - 1) * turns["tied"]
    playing = store.arenas.rows["running"] | turns["played"]
    needed = int(np.where(turns["networked"], 2 * edges, pairs) @ playing)
    networks.check_count(store, needed)
    room = len(machine.tables.get("tie_targets", ()))
    if needed > room or "tie_targets" not in machine.tables:
        machine.scratch(
            **dict.fromkeys(("tie_sources", "tie_targets", "tie_actions"), needed + room // 4)
        )
        machine.job["ties_listed"] = 0

"""Make entries of a table of decisions, checked as far as they can be without a world."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import pydantic

from worldkit.errors import FormatError, WorldkitError
from worldkit.inference.people.records import Names, Records, Source, column_names, read_records
from worldkit.model.retracing.decisions import EVERYBODY, Decisions
from worldkit.model.world import World
from worldkit.runtime.store.store import MAIN
from worldkit.scenarios.changes import Change, make_changes
from worldkit.scenarios.numerals import readings

# What `room.decisions` and oTree have besides.
_OF_A_CLASS = ("arena", "student", "stand_in", "aimed", "sign", "leave", "changes")
_SESSION = "session.code"
# By which a class's table keeps a spreadsheet from running a sign.
_APOSTROPHE = re.compile(r"(?<!\w)'(?=[-=+@])")


class _TeachersChange(pydantic.BaseModel, extra="allow"):
    kind: Literal["ScaleStock", "SetStock", "SetLimit", "SetParameter"]
    arena: str


def read_decisions(source: Source, group: Names | None, player: Names, **options: Any) -> Decisions:
    """`options` are those of `read_records`."""
    players = column_names("player", player)
    groups = [] if group is None else column_names("group", group)
    records = read_records(
        source,
        [*players, "round", "action", *groups],
        [*players, *groups, "group", "stage", "target", _SESSION, *_OF_A_CLASS],
        ["round", "action", "stock", "place", "payoff"],
        **options,
    )
    entries = pd.DataFrame(
        {
            "line": [row.line for row in records.rows],
            "group": records.ids(groups or _group_columns(records)),
            "player": records.ids(players),
            "round": _rounds(records),
            "stage": [stage or MAIN for stage in records.words("stage")],
            "target": _targets(records, players),
            "stock": records.numbers("stock"),
            "place": records.numbers("place"),
            "payoff": records.numbers("payoff"),
            "stand_in": records.flags("stand_in"),
        }
    )
    records.check(entries["stock"] < 0, lambda _: "The stock is below 0.")
    entries["person"] = _people(records, entries["player"])
    actions = [_action(records, row) for row in range(len(records.rows))]
    entries["action"] = [np.nan if isinstance(given, str) else given for given in actions]
    entries["word"] = [given if isinstance(given, str) else "" for given in actions]
    entries["repeat"] = entries.groupby(["player", "round", "stage", "target"]).cumcount()
    for column in ("sign", "leave"):
        records.check(
            records.words(column) != "",
            lambda _: "Somebody signs or leaves a pact, which cannot be played again.",
        )
    from_class = records.has("stand_in") and records.has("arena")
    changes = _changes(records, entries["round"].tolist()) if from_class else {}
    if records.has("aimed"):
        entries = _spread_aims(records, entries)
    return Decisions(records.where, entries, from_class, changes)


def _json_in(cell: str) -> Any:
    return json.loads(_APOSTROPHE.sub("", cell))


def _changes(records: Records, rounds: list[int]) -> dict[int, Callable[[World], None]]:
    """An arena's are repeated in each of its rows of the round."""
    found: dict[int, dict[str, tuple[int, list[Change]]]] = defaultdict(dict)
    cells = records.words("changes")
    for row in np.flatnonzero(cells != "").tolist():
        try:
            listed = [_TeachersChange.model_validate(it) for it in _json_in(cells[row])]
        except (ValueError, TypeError):
            raise records.refuse(row, "changes is not as `room.decisions` gives it.") from None
        by_arena = defaultdict(list)
        for change in listed:
            by_arena[change.arena].append(change.model_dump())
        for arena, own in by_arena.items():
            found[rounds[row]].setdefault(arena, (row, own))

    def make(round: int, world: World) -> None:
        for row, own in found[round].values():
            try:
                make_changes(world, own)
            except WorldkitError as error:
                problem = f"The teacher's changes cannot be made in this world. {error}"
                raise records.refuse(row, problem) from None

    return {round: partial(make, round) for round in found}


def _group_columns(records: Records) -> list[str]:
    if records.has("group"):
        # oTree numbers the groups afresh in each session.
        return [_SESSION, "group"] if records.has(_SESSION) else ["group"]
    if records.has("arena"):
        return ["arena"]
    raise FormatError(
        f"{records.where}: It needs a column 'group', for who played together. If that has "
        "another heading, pass it as group=."
    )


def _rounds(records: Records) -> Any:
    rounds = records.numbers("round")
    wrong = ~((rounds >= 0) & (rounds < 2**31) & (rounds % 1 == 0))
    records.check(wrong, lambda _: "The round must be a whole number of 0 or more.")
    return rounds.astype(int)


def _targets(records: Records, players: list[str]) -> Any:
    """A target is given by the last of a player's columns, and shares the others with them."""
    aims = records.words("target") != ""
    targets = np.full(len(aims), "", object)
    targets[aims] = records.keep(aims).ids([*players[:-1], "target"])
    return targets


def _people(records: Records, players: Any) -> Any:
    """In a class a seat can change hands, and somebody can change seats."""
    if not records.has("student"):
        return players
    students = pd.Series(records.words("student"))
    seats = players.groupby(students).transform("first")
    is_shared = students.where(students != "").groupby(seats).transform("nunique") > 1
    people = seats.where(~is_shared, seats + " (student " + students + ")")
    return people.where(students != "", players)


def _action(records: Records, row: int) -> float | str:
    cell = records.rows[row].cells.get("action")
    if isinstance(cell, str) and not readings(cell):
        return cell
    return records.number(row, "action")


def _spread_aims(records: Records, entries: pd.DataFrame) -> pd.DataFrame:
    """A class's table has all that a player aimed in one cell."""
    aims = records.words("aimed")
    spread = []
    for row, entry in zip(
        np.flatnonzero(aims != ""), entries[aims != ""].to_dict("records"), strict=True
    ):
        try:
            given = {EVERYBODY: 0.0} | _json_in(aims[row])
            for target, action in given.items():
                word = action if isinstance(action, str) else ""
                number = np.nan if word else float(action)
                spread.append(entry | {"target": target, "action": number, "word": word})
        except (ValueError, TypeError):
            problem = f"aimed is {aims[row]!r}, but it must be a dict in JSON, by neighbour."
            raise records.refuse(row, problem) from None
    whole = pd.concat([entries[aims == ""], pd.DataFrame(spread)])
    return whole.sort_values("line", kind="stable", ignore_index=True)

"""A store's state as totals, tables and HTML."""

from collections.abc import Sequence
from dataclasses import fields
from html import escape
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from worldkit.definitions.functions import name_of_policy
from worldkit.kernel.columns import Array
from worldkit.kernel.events import KINDS, REASONS
from worldkit.model.state.messages import Message
from worldkit.model.state.store import Store

_HTML_ROWS = 20


class Event(NamedTuple):
    """Something that happened, as a row of `World.events`."""

    round: int
    kind: str
    arena: str | None
    player: str | None
    target: str | None
    value: float
    cause: str | None


def _event_columns(store: Store, events: Array) -> dict[str, Array]:
    def named(codes: Array, name: Any) -> Array:
        used, which = np.unique(codes, return_inverse=True)
        return np.array([None if code < 0 else name(code) for code in used.tolist()], object)[which]

    word = store.words.texts.__getitem__
    cause = named(events["cause"], word)
    for place in np.flatnonzero(events["reason"]):
        cause[place] = f"{cause[place]}: {REASONS[events['reason'][place]]}"
    return {
        "round": events["round"].astype(np.int64),
        "kind": named(events["kind"], KINDS.__getitem__),
        "arena": named(events["arena"], word),
        "player": named(events["player"], store.roster.name),
        "target": named(events["target"], word),
        "value": events["value"].copy(),
        "cause": cause,
    }


def read_events(store: Store, events: Array) -> tuple[Event, ...]:
    return tuple(
        map(Event, *(column.tolist() for column in _event_columns(store, events).values()))
    )


def _frame(columns: dict[str, Any], texts: tuple[str, ...], index: Any = None) -> pd.DataFrame:
    # Text is typed as text even when there are no rows, so that `.str` always works.
    typed = {k: pd.array(v, dtype=_TEXT) if k in texts else v for k, v in columns.items()}
    return pd.DataFrame(typed, index=index)


_TEXT: Any = pd.Series(["text"]).dtype


def events_frame(store: Store) -> pd.DataFrame:
    columns = _event_columns(store, store.events[: store.clock["events"][0]])
    return _frame(columns, ("kind", "arena", "player", "target", "cause"))


def messages_frame(store: Store) -> pd.DataFrame:
    names = [each.name for each in fields(Message)]
    columns: dict[str, Any] = {n: [getattr(m, n) for m in store.transcript] for n in names}
    columns |= {name: np.array(columns[name], np.int64) for name in names[:2]}
    return _frame(columns, tuple(names[2:]))


def players_frame(store: Store, rows: Array) -> pd.DataFrame:
    players, standing = store.players.rows, store.standing.rows
    policies = np.array([name_of_policy(policy) for policy in store.policies], object)
    columns = {
        "arena": store.names_of("arena", players["arena"][rows]),
        "label": store.names_of("label", players["label"][rows]),
        "strategy": policies[players["strategy"][rows]],
        "wealth": players["wealth"][rows],
        "reputation": standing["reputation"][rows],
        "offences": standing["offences"][rows].astype(np.int64),
    }
    index = pd.Index(store.names_of("player", rows), name="player", dtype=_TEXT)
    return _frame(columns, ("arena", "label", "strategy"), index)


def arenas_frame(store: Store) -> pd.DataFrame:
    rows, arenas = store.alive("arena"), store.arenas.rows
    columns = {"status": np.where(arenas["running"][rows], "running", "closed").tolist()}
    columns |= {field: arenas[field][rows] for field in ("stock", "capacity", "players")}
    index = pd.Index(store.names_of("arena", rows), name="arena", dtype=_TEXT)
    return _frame(columns, ("status",), index)


AGGREGATES = (
    "total_stock",
    "total_capacity",
    "total_wealth",
    "total_harvest",
    "total_players",
    "arenas_running",
    "arenas_closed",
)


def aggregated(totals: Sequence[Any]) -> dict[str, Any]:
    """Name the fields of the kernel's totals."""
    return dict(zip(AGGREGATES, totals, strict=True), arenas=totals[-2] + totals[-1])


def add_up(store: Store, arenas: Array) -> dict[str, Any]:
    """The totals over some arenas, added in the kernel's order so that they match to the bit."""
    rows = store.arenas.rows[arenas]
    amounts = (rows["stock"], rows["capacity"], rows["wealth"], rows["harvest"])
    running = int(rows["running"].sum())
    sums = [float(np.cumsum(column)[-1]) if len(column) else 0.0 for column in amounts]
    return aggregated((*sums, int(rows["players"].sum()), running, len(rows) - running))


def as_html(title: str, facts: str, table: pd.DataFrame) -> str:
    body = table.to_html(max_rows=_HTML_ROWS, float_format="{:,.2f}".format, border=0)
    # The classes keep MathJax from reading a name with $ in it as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{escape(title)}</strong>: '
        f"{escape(facts)}</p>{body if len(table) else ''}</div>"
    )


def labels_frame(store: Store, rows: Array) -> pd.DataFrame:
    players = store.players.rows
    groups = pd.Series(players["wealth"][rows]).groupby(players["label"][rows])
    table = pd.DataFrame({"players": groups.size(), "mean wealth": groups.mean()})
    table.index = pd.Index(store.names_of("label", table.index.to_numpy()), name="label")
    return table

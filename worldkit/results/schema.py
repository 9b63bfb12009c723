"""The dataset's variables, and the field of the kernel's tables that each is read from."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernel.tables import TABLES

DIMENSIONS = ("arena", "link", "treaty", "label", "player")


@dataclass(frozen=True)
class Variable:
    """`dim` is its dimension besides `round`, or "". A flow adds up over rounds."""

    name: str
    dim: str
    table: str
    field: str
    long_name: str
    flow: bool

    @property
    def dims(self) -> tuple[str, ...]:
        return ("round", self.dim) if self.dim else ("round",)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(TABLES[self.table][self.field])

    @property
    def absent(self) -> float:
        """What is recorded for something that is not in the world."""
        return math.nan if self.dtype == float else -1 if self.name == "player_arena" else 0


def _group(dim: str, table: str, states: dict[str, str], flows: dict[str, str]) -> list[Variable]:
    return [
        Variable(f"{dim or 'total'}_{field}", dim, table, field, long_name, field in flows)
        for field, long_name in (states | flows).items()
    ]


RECORDED = (
    *_group(
        "",
        "totals",
        {
            "stock": "total stock",
            "capacity": "total capacity",
            "wealth": "total wealth",
            "players": "players",
        },
        {"harvest": "total harvest"},
    ),
    Variable("arenas_running", "", "totals", "running", "arenas running", False),
    Variable("arenas_closed", "", "totals", "closed", "arenas closed", False),
    *_group(
        "arena",
        "arenas",
        {
            "stock": "stock",
            "capacity": "capacity",
            "players": "players",
            "wealth": "wealth",
            "running": "running",
            "collapsed": "collapsed",
        },
        {
            "payoff": "payoff",
            "growth": "growth",
            "harvest": "harvest",
            "inflow": "inflow",
            "outflow": "outflow",
            "perturbed": "stock changed from outside",
            "arrivals": "arrivals",
            "departures": "departures",
            "bound": "players bound by a pact",
            "violations": "violations",
            "caught": "violations caught",
            "fines": "fines",
        },
    ),
    *_group(
        "link",
        "links",
        {},
        {"outflow": "stock sent", "inflow": "stock received", "spillage": "stock spilled"},
    ),
    *_group("treaty", "treaties", {"alive": ""}, {"breached": "breached"}),
    *_group(
        "label",
        "labels",
        {"players": "players", "wealth": "wealth", "followers": "followers"},
        {"harvest": "harvest"},
    ),
    *_group(
        "player",
        "players",
        {"wealth": "wealth", "arena": "arena"},
        {"action": "action", "harvest": "harvest", "payoff": "payoff"},
    ),
    Variable("player_reputation", "player", "standing", "reputation", "reputation", False),
)
# For each dimension, a variable that is never `absent` for something that is in the world.
PRESENCE = {
    "arena": "arena_stock",
    "link": "link_outflow",
    "treaty": "treaty_alive",
    "label": "label_players",
    "player": "player_wealth",
}
BY_NAME = {each.name: each for each in RECORDED}
PUBLIC = {name: each for name, each in BY_NAME.items() if name != "treaty_alive"}
RESERVED = frozenset(
    {*BY_NAME, *DIMENSIONS, "round", "final_gini", "link_source", "link_target"}
) | {
    "seed",
    "branch",
    "run",
}


def attributes_of(name: str) -> dict[str, str]:
    """A variable's `long_name`, and its `kind`: "flow" or "state"."""
    if name in BY_NAME:
        each = BY_NAME[name]
        return {"long_name": each.long_name, "kind": "flow" if each.flow else "state"}
    long_name = "final Gini coefficient of wealth" if name == "final_gini" else name
    return {"long_name": long_name, "kind": "state"}

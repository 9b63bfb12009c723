"""The JSON that agents post to their servers, and the JSON that they take as a reply."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pydantic
import pydantic_core

from worldkit import core as wk
from worldkit._support.checks import shorten
from worldkit.interop.fields import DecisionFields
from worldkit.interop.schemas import described
from worldkit.scenarios.building import perturbation

VIEW_FORMAT = SNAPSHOT_FORMAT = 1


class _Reply(DecisionFields):
    action: float
    note: str | None = None


class _OptionReply(_Reply):
    action: str  # type: ignore[assignment]


class _ReplyByName(_Reply):
    """It has the fields of an action, or what is aimed at each neighbour."""

    action: dict[str, pydantic.JsonValue]  # type: ignore[assignment]


def _states(states: list[Any]) -> dict[str, Any]:
    return {
        type(state).__name__: {k: np.asarray(v).tolist() for k, v in vars(state).items()}
        for state in states
    }


def _parsed(body: bytes) -> Any:
    try:
        return pydantic_core.from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise wk.FormatError(f"It is not JSON ({error}): {body[:60]!r}") from None


def write_view(view: wk.View) -> bytes:
    me = view.me._asdict()
    del me["memory"]
    fields = {
        "format": VIEW_FORMAT,
        "name": view.name,
        "arena_name": view.arena_name,
        "round": view.round,
        "stage": view.stage,
        "targeted": view.targeted,
        "action": described(view.action_space),
        # It stands in for `view.rng`, and fits every language's generators.
        "seed": int(view.rng.random() * 2**31),
        "me": me,
        "arena": view.arena._asdict(),
        "others": [other._asdict() for other in view.others],
        "last_others": [other._asdict() for other in view.last_others],
        "played_in": view.played_in,
        "inbox": [asdict(message) for message in view.inbox],
        "pacts": [pact._asdict() for pact in view.pacts],
        "routes": [route._asdict() for route in view.routes],
        "state": _states(view.all_state()),
    }
    # JSON has no infinity, which is the quota of a player who has none.
    return pydantic_core.to_json(fields, inf_nan_mode="null")


def read_decision(body: bytes, space: wk.ActionSpace) -> wk.Decision:
    """A number, an option's name, or an object with the fields of `Decision`."""
    reply = _parsed(body)
    reply = reply if isinstance(reply, dict) else {"action": reply}
    shape: type[DecisionFields] = _Reply
    if isinstance(reply.get("action"), dict):
        shape = _ReplyByName
    elif isinstance(reply.get("action"), str) and space.options:
        shape = _OptionReply
    return wk.Decision(**dict(shape.read(reply)))


def write_snapshot(snapshot: wk.Snapshot) -> bytes:
    fields = {
        "format": SNAPSHOT_FORMAT,
        "round": snapshot.round,
        "seed": int(snapshot.rng.random() * 2**31),
        "arenas": [arena._asdict() for arena in snapshot.arenas.values()],
        "players": [player._asdict() for player in snapshot.players.values()],
        "treaties": [treaty._asdict() for treaty in snapshot.treaties.values()],
        "pacts": snapshot.pacts,
        "aggregated": dict(snapshot.aggregated),
        "state": _states(snapshot.all_state()),
    }
    return pydantic_core.to_json(fields, inf_nan_mode="null")


def read_perturbations(body: bytes) -> list[wk.Perturbation]:
    if not isinstance(reply := _parsed(body), list):
        raise wk.FormatError(f"It is {shorten(reply)}, not a list of perturbations such as [].")
    return list(map(perturbation, reply))

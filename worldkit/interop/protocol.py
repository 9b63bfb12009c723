"""The JSON that an `HttpAgent` posts, and the JSON that it takes as a decision."""

from dataclasses import asdict

import numpy as np
import pydantic
import pydantic_core

import worldkit as wk
from worldkit.interop._checks import complaints

VIEW_FORMAT = 1


class _Reply(pydantic.BaseModel, strict=True, extra="forbid"):
    action: float
    say: str | None = None
    whisper: dict[str, str] | None = None
    sign: str | list[str] | None = None
    leave: str | list[str] | None = None
    move_to: str | None = None
    note: str | None = None


class _AimedReply(_Reply, strict=True, extra="forbid"):
    action: dict[str, float]  # type: ignore[assignment]


def write_view(view: wk.View) -> bytes:
    me = view.me._asdict()
    del me["memory"]
    fields = {
        "format": VIEW_FORMAT,
        "name": view.name,
        "arena_name": view.arena_name,
        "round": view.round,
        "stage": view.stage,
        "targeted": view._targeted,
        # It stands in for `view.rng`, and fits every language's generators.
        "seed": int(view.rng.random() * 2**31),
        "me": me,
        "arena": view.arena._asdict(),
        "others": [other._asdict() for other in view.others],
        "inbox": [asdict(message) for message in view.inbox],
        "pacts": [pact._asdict() for pact in view.pacts],
        "routes": [route._asdict() for route in view.routes],
        "state": {
            type(state).__name__: {k: np.asarray(v).tolist() for k, v in vars(state).items()}
            for state in view._all_state()
        },
    }
    # JSON has no infinity, which is the quota of a player who has none.
    return pydantic_core.to_json(fields, inf_nan_mode="null")


def read_decision(body: bytes) -> wk.Decision:
    """A number, or an object with the fields of `Decision`."""
    try:
        reply = pydantic_core.from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise wk.FormatError(f"It is not JSON ({error}): {body[:60]!r}") from None
    reply = reply if isinstance(reply, dict) else {"action": reply}
    try:
        fields = (_AimedReply if isinstance(reply.get("action"), dict) else _Reply).model_validate(
            reply
        )
    except pydantic.ValidationError as error:
        raise wk.FormatError(complaints(error.errors())) from None
    return wk.Decision(**dict(fields))

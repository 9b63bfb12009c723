"""Check the adapters' arguments, and put pydantic's complaints into one line."""

from collections.abc import Mapping, Sequence
from typing import Any

_MOST_COMPLAINTS = 3


def complaints(errors: Sequence[Mapping[str, Any]]) -> str:
    """Where each of the first few errors lies, and what it is."""
    lines = []
    for error in errors[:_MOST_COMPLAINTS]:
        place = ".".join(str(step)[:60] for step in error["loc"])
        lines.append(f"{place}: {error['msg']}" if place else error["msg"])
    return "; ".join(lines)

"""Check the adapters' arguments, and put pydantic's complaints into one line."""

import sys
from collections.abc import Mapping, Sequence
from numbers import Real
from reprlib import repr as shorten
from typing import Any

from worldkit.errors import InvalidTypeError, InvalidValueError

_MOST_COMPLAINTS = 3


def amount(owner: str, name: str, value: object, *, positive: bool = False) -> float:
    """A finite number of 0 or more, or if `positive`, above 0."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InvalidTypeError(f"{owner} has {name}={shorten(value)}, but it must be a number.")
    number: Any = value
    if not 0 <= number <= sys.float_info.max or (positive and not number):
        least = "above 0" if positive else "of 0 or more"
        raise InvalidValueError(
            f"{owner} has {name}={shorten(value)}, but it must be a finite number {least}."
        )
    return float(value)


def complaints(errors: Sequence[Mapping[str, Any]]) -> str:
    """Where each of the first few errors lies, and what it is."""
    lines = []
    for error in errors[:_MOST_COMPLAINTS]:
        place = ".".join(str(step)[:60] for step in error["loc"])
        lines.append(f"{place}: {error['msg']}" if place else error["msg"])
    return "; ".join(lines)

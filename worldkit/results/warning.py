"""Warn of what can happen thousands of times in a run: once in each of the user's calls."""

import threading
import time
import warnings
from dataclasses import dataclass
from types import FrameType

# So many calls in a row each get their warning. After that the 8th does, the 16th, and so on.
_ALWAYS = 4
# A pause this long ends the row, so that a cell that is run again by hand always warns.
_PAUSE_SECONDS = 5.0


@dataclass
class _Topic:
    call: object = None
    in_a_row: int = 0
    last_seen: float = 0.0


_call = object()
_topics: dict[str, _Topic] = {}
_lock = threading.RLock()


def begin_call() -> None:
    """Say that the user has asked for something new, which deserves warnings of its own."""
    global _call
    _call = object()


def warn(topic: str, message: str, category: type[Warning], frame: FrameType) -> None:
    """Warn at the line of `frame`, unless this call has heard of `topic`. Any thread may do so."""
    with _lock:
        seen, call, now = _topics.setdefault(topic, _Topic()), _call, time.monotonic()
        if seen.call is not call:
            count = 1 if now - seen.last_seen > _PAUSE_SECONDS else seen.in_a_row + 1
            if count >= _ALWAYS:
                message += f" That makes {count:,} calls in a row, so not every one will warn."
            if count <= _ALWAYS or count.bit_count() == 1:
                # With no registry, Python does not hide a second warning from the same line.
                place = frame.f_code.co_filename, frame.f_lineno, frame.f_globals.get("__name__")
                warnings.warn_explicit(message, category, place[0], place[1], place[2] or "")
            # Only now, so that a warning that was made an error is raised on every try.
            seen.call, seen.in_a_row = call, count
        seen.last_seen = now

"""Notes of the places at which users' compiled code has gone on where Python would not have.

Compiled code cannot warn, so it sets a byte, and Python looks at the bytes after a run.
"""

import threading

import numpy as np

from worldkit.kernel.jit import inlined
from worldkit.kernel.pointers import copy_bytes

# The first byte is 1, to be copied from. The second says whether any of the rest is set.
_flags = np.zeros(2**16, np.uint8)
_flags[0] = 1
_FIRST = int(_flags.ctypes.data)
_places = dict.fromkeys(("", " "), 0)
_lock = threading.Lock()


def place_for(message: str) -> int:
    """What to pass to `note` to have this message given."""
    with _lock:
        return _places.setdefault(message, min(len(_places), len(_flags) - 1))


@inlined
def note(place: int) -> None:
    copy_bytes(_FIRST + place, _FIRST, 1)
    copy_bytes(_FIRST + 1, _FIRST, 1)


def note_from_python(message: str) -> None:
    _flags[[place_for(message), 1]] = 1


def take_notes() -> list[str]:
    """The messages noted since this was last called."""
    if not _flags[1]:
        return []
    with _lock:
        _flags[1] = 0
        noted = {message: place for message, place in _places.items() if place and _flags[place]}
        _flags[list(noted.values())] = 0
        return list(noted)

"""Where a user's compiled code has stopped, and why.

numba loses an exception that compiled code catches, as the kernel has to. So on its way out a
function leaves the address of a note in its thread's own slot. That runs no Python and needs no
lock, which matters to a solver, whose trials stop by the hundred thousand.
"""

import ctypes
import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

from llvmlite.binding import add_symbol

# A file and a line.
Place: TypeAlias = tuple[str, int]

# For each problem that the compiler looks for, the error that stands for it.
PROBLEMS = {
    "domain": (ValueError, "math domain error"),
    "range": (OverflowError, "math range error"),
    "root": (ValueError, "a negative number has no real power that is a fraction"),
    "pole": (ZeroDivisionError, "0 cannot be raised to a negative power"),
    "shift": (ValueError, "negative shift count"),
    "not finite": (ValueError, "cannot convert infinity or NaN to a whole number"),
    "too large": (
        OverflowError,
        "a whole number is too large for compiled code. Use floats, as in 2.0 ** n, or "
        "compiled=False with plain helpers",
    ),
    "fraction": (
        ValueError,
        "a negative power is a fraction, where compiled code needs a whole number. Use a float, "
        "as in 2.0 ** n",
    ),
}
# Python would have gone on after these, so the user's own `except` must not catch them.
COMPILED_ONLY = ("too large", "fraction")


class Stop(NamedTuple):
    """Its `problem` is one of `PROBLEMS`, or is empty for any other error.

    Cached code may have been compiled from another file, or from other lines. So it also has the
    `position` of its line among the function's places.
    """

    file: str
    line: int
    problem: str
    position: int | None

    def among(self, places: Sequence[Place]) -> "Stop":
        """The same stop, in a function whose instructions are now at these places."""
        if self.position is None or self.position >= len(places):
            return self
        return Stop(*places[self.position], self.problem, None)

    def as_error(self) -> Exception:
        kind, message = PROBLEMS[self.problem]
        return kind(message)


_compiling = threading.local()


@contextmanager
def numbering(places: Sequence[Place]) -> Iterator[None]:
    """Within it, this thread compiles a function that has these places."""
    _compiling.places = places
    try:
        yield
    finally:
        _compiling.places = ()


def note_for(place: Place, problem: str) -> str:
    """What the code that is being compiled is to leave in the slot."""
    places = getattr(_compiling, "places", ())
    return json.dumps(Stop(*place, problem, places.index(place) if place in places else None))


def _from_c_api(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


# A note is a constant in machine code, which numba never unloads, so its address stays good.
_read_slot = _from_c_api("PyThread_tss_get", ctypes.c_char_p, ctypes.c_void_p)
_fill_slot = _from_c_api("PyThread_tss_set", ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
_slot = _from_c_api("PyThread_tss_alloc", ctypes.c_void_p)()
if not _slot or _from_c_api("PyThread_tss_create", ctypes.c_int, ctypes.c_void_p)(_slot):
    raise MemoryError("There is no thread-local storage left for worldkit.")


def _latest_stop() -> Stop | None:
    note = _read_slot(_slot)
    return Stop(*json.loads(note)) if note else None


def take_stop() -> Stop | None:
    """The place at which this thread's compiled code has just stopped. It is given once."""
    stop = _latest_stop()
    _fill_slot(_slot, None)
    return stop


@ctypes.CFUNCTYPE(ctypes.c_int64)  # type: ignore[untyped-decorator]
def has_to_go_on_stopping() -> int:
    """Compiled code has caught an error, and asks whether Python would have had none to catch."""
    stop = _latest_stop()
    if stop and stop.problem in COMPILED_ONLY:
        return 1
    take_stop()
    return 0


# Compiled code knows them by name, since their addresses differ from one process to the next.
SLOT = "worldkit_slot_for_stops"
FILL_SLOT = "worldkit_fill_slot"
HAS_TO_GO_ON_STOPPING = "worldkit_has_to_go_on_stopping"
add_symbol(SLOT, _slot)
add_symbol(FILL_SLOT, ctypes.cast(_fill_slot, ctypes.c_void_p).value)
add_symbol(HAS_TO_GO_ON_STOPPING, ctypes.cast(has_to_go_on_stopping, ctypes.c_void_p).value)

"""How kernel code is compiled."""

import ctypes
import gc
import itertools
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.bytecode import FunctionIdentity
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.extending import overload_method

from worldkit.kernel.uncompiled.calling import BY_ADDRESS
from worldkit.kernel.uncompiled.twins import members

F = TypeVar("F", bound=Callable[..., Any])

# Steps are called only from compiled code and never allocate, which shortens compiling.
_INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
STEP_OPTIONS = {"_nrt": False, "error_model": "numpy"}


class _Step(CPUDispatcher):  # type: ignore[misc]
    """Takes every integer as int64, where numba would compile anew for each width and constant."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        widened = [
            numba.int64 if isinstance(each, numba.types.Integer) and each != numba.uint64 else each
            for each in args
        ]
        return super().get_call_template(widened, kws)


def compiled(function: F, **options: bool | str) -> F:
    """Compile a step of the round, when it is first needed."""
    return cast(
        F, _Step(function, targetoptions={"nopython": True, **_INNER, **STEP_OPTIONS, **options})
    )


def inlined(function: F) -> F:
    """Compile a helper that runs once for each player, or a step that every plain round takes."""
    return compiled(function, forceinline=True)


def pasted(function: F) -> F:
    """For a tiny helper. numba pastes it into each caller, which is quicker than compiling it."""
    return compiled(function, inline="always")


def giving_array(function: F) -> F:
    """Compile a helper that gives part of a table, which numba allows only if it may allocate."""
    return compiled(function, forceinline=True, _nrt=True)


def checked(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a strategy or engine, which fails where Python would."""
    return numba.njit(function, forceinline=True, **_INNER, **{"boundscheck": True} | options)


class MachineCode:
    """A compiled function of four integers.

    The kernel calls it by its `address`, which is that of a pointer to its `start`.
    """

    def __init__(self, compiled: Any) -> None:
        self.compiled = compiled
        with global_compiler_lock:
            name = compiled.fndesc.llvm_cfunc_wrapper_name
            self.start: int = compiled.library.get_pointer_to_function(name)
        self.ctypes = BY_ADDRESS(self.start)
        self.address = ctypes.addressof(self.ctypes)


def compile_c_function(make: Callable[[], Any], **options: Any) -> Any:
    """Compile the function of four integers that `make` gives, and give numba's result."""
    signature = (numba.int64,) * 4, numba.int64
    with global_compiler_lock:
        # numba tells functions of one name apart by a count, and links by name. Two versions of a
        # helper that were cached by different processes must not come to have the same.
        FunctionIdentity._unique_ids = itertools.count(secrets.randbits(62))
        function: Any = CFunc(make(), signature, locals={}, options=options)
        return function._compile_uncached()


def share_method(kind: Any, cls: type, name: str, method: Callable[..., Any]) -> None:
    """Let compiled code call a method of a named tuple, whose numba type is of this `kind`."""

    def pick(self: Any, *args: Any, **kwargs: Any) -> Any:
        return method if self.instance_class is cls else None

    # numba wants the chooser to have the signature of what it chooses.
    pick.__wrapped__ = method  # type: ignore[attr-defined]
    overload_method(kind, name)(pick)
    members[cls][name] = method


@cache
def announce_compiling() -> None:
    print(
        "worldkit is compiling its kernel, which can take half a minute. Later runs start at once.",
        file=sys.stderr,
    )


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        announce_compiling()

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def announcing() -> Iterator[None]:
    """Within it, the user is told if anything has to be compiled."""
    # Compiling makes millions of objects, and searching them for cycles takes a twelfth of it.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        with event.install_listener("numba:compile", _Announcer()):
            yield
    finally:
        if was_collecting:
            gc.enable()

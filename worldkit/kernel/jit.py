"""How kernel code is compiled."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core.registry import CPUDispatcher

F = TypeVar("F", bound=Callable[..., Any])

# Stages are called only from compiled code and never allocate, which shortens compiling.
_INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
STAGE = {"_nrt": False, "error_model": "numpy"}


class _Stage(CPUDispatcher):  # type: ignore[misc]
    """Takes every integer as int64, where numba would compile anew for each width and constant."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        widened = [
            numba.int64 if isinstance(each, numba.types.Integer) and each != numba.uint64 else each
            for each in args
        ]
        return super().get_call_template(widened, kws)


def compiled(function: F, **options: bool) -> F:
    """Compile a stage of the round, when it is first needed."""
    return cast(F, _Stage(function, targetoptions={"nopython": True, **_INNER, **STAGE, **options}))


def inlined(function: F) -> F:
    """Compile a helper that runs once for each player."""
    return compiled(function, forceinline=True)


def checked(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a strategy or engine, which fails where Python would."""
    return numba.njit(function, boundscheck=True, forceinline=True, **_INNER, **options)


@cache
def announce_compiling() -> None:
    print("worldkit is compiling its kernel. Later runs start at once.", file=sys.stderr)

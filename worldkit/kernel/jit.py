"""How kernel code is compiled, cached and handed its tables."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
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


def checked(function: Callable[..., Any]) -> Any:
    """Compile a strategy or engine, which fails where Python would."""
    return numba.njit(function, boundscheck=True, forceinline=True, **_INNER)


@cache
def _sources_digest() -> str:
    package = Path(__file__).parents[1]
    built_in = [package / f"{name}.py" for name in ("strategies", "engines", "governance")]
    sources = [*package.glob("kernel/**/*.py"), *built_in]
    text = b"".join(path.read_bytes() for path in sorted(sources))
    return hashlib.sha256(text).hexdigest()[:16]


def variant(template: Any, tag: str, **names: Any) -> Any:
    """A copy of `template` that sees `names` as globals, and has a cache entry of its own.

    numba watches only the file of the function that it caches, and would run stale code after a
    change to a callee. It files entries by name, so the name covers all the compiled sources.
    """
    function = FunctionType(template.__code__, {**template.__globals__, **names})
    function.__qualname__ = f"{template.__name__}_{tag}_{_sources_digest()}"
    return function


def cacheable(function: Any) -> bool:
    """Whether there is a folder to cache in. Without one, numba refuses to compile at all."""
    try:
        FunctionCache(function)
    except RuntimeError:
        return False
    return True


@cache
def announce_compiling() -> None:
    print("worldkit is compiling its kernel. Later runs start at once.", file=sys.stderr)

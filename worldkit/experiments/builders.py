"""Check a function that builds a world, before it is called."""

import inspect
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

from worldkit.checks import shorten
from worldkit.definitions.references import instructions
from worldkit.errors import InvalidTypeError, unknown, warn
from worldkit.model.world import World


def checked_builder(
    build: Callable[..., Any], arguments: dict[str, Any]
) -> tuple[Callable[..., Any], bool]:
    """The function to call with such arguments, and whether it takes `seed` too."""
    seeded = _takes_seed(build, arguments)
    if seeded and not _reads_seed(build):
        warn(
            "The builder takes `seed` and never uses it, so the sweep seeds each world itself. "
            "Remove the parameter, or pass it on as in wk.World(seed=seed)."
        )
        return partial(build, seed=0), False
    return build, seeded


def parameters_of(build: Any, caller: str) -> list[str]:
    if not callable(build):
        way = "the function, without calling it"
        if isinstance(build, World) and caller == "sweep":
            way += ", or for seeds alone lambda: world"
        raise InvalidTypeError(
            f"{caller}() takes a function that builds a world, but got {shorten(build)}. "
            f"Pass {way}."
        )
    return list(inspect.signature(build).parameters)


def _reads_seed(build: Any) -> bool:
    """False only where the code shows that it cannot."""
    while isinstance(build, partial):
        build = build.func
    if not isinstance(build, FunctionType) or hasattr(build, "__wrapped__"):
        return True
    used = set[object]()
    for step in instructions(build.__code__):
        # From Python 3.13 one instruction can load two variables.
        used.update(step.argval if step.opname.count("FAST") > 1 else [step.argval])
    return bool(used & {"seed", "locals", "vars"})


def _takes_seed(build: Any, arguments: dict[str, Any]) -> bool:
    """Check that the builder can be called with these arguments, and say if it takes `seed`."""
    signature = inspect.signature(build)
    known = signature.parameters
    if not any(each.kind == each.VAR_KEYWORD for each in known.values()):
        for name in arguments:
            if name not in known:
                raise unknown("parameter", name, known, f"in build{signature}")
    try:
        signature.bind(**arguments, **({"seed": 0} if "seed" in known else {}))
    except TypeError as error:
        raise InvalidTypeError(
            f"The sweep cannot call build{signature}: {error}. Add it to params, or give it a "
            "default."
        ) from None
    return "seed" in known

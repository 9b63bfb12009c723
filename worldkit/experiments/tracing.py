"""Call a builder with stand-ins, and watch that it learns nothing about their values.

A stand-in cannot refuse `type(x)`, and a mark can be read back out of the world. So the calls of
that one build are watched, through Python's hook for profilers.
"""

import sys
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from types import FrameType
from typing import Any

from worldkit._stand_ins import Trace, Unsuited, active
from worldkit.definitions.fingerprint import fingerprint
from worldkit.definitions.references import is_library, mentions
from worldkit.model import listening
from worldkit.model.changes.forking import users_code
from worldkit.model.world import World

# These would see a stand-in for what it is, or do something that an extra call would spoil.
_TELLING = {"type", "id", "next", "print", "input", "eval", "exec", "globals", "__builtins__"}
# Besides those that start with "add_", worldkit's functions that give no number back.
_BLIND = {
    "__init__", "__call__", "update", "set", "set_stock", "set_network", "schedule", "copy", "join",
    "name", "id", "seed", "world", "arena", "arenas", "players", "pacts", "stages", "links",
    "routes", "treaties", "__getattr__", "__getitem__", "__iter__", "__len__", "__contains__",
    "_define",
}  # fmt: skip
_DECORATORS = {"strategy", "engine", "rule", "route_choice"}
_LANDSCAPES = {"grid", "from_graph", "from_matrix", "from_geodataframe"}
# The examples are builders like any other, and a listener only passes a call on.
_NOT_ENTRIES = "worldkit.scenarios.examples", listening.__name__, Trace.__module__


def _is_entry(module: str, frame: FrameType) -> bool:
    is_ours = module.partition(".")[0] == "worldkit" and module not in _NOT_ENTRIES
    # A docstring's example runs under its module's name.
    return is_ours and frame.f_globals is getattr(sys.modules.get(module), "__dict__", None)


class _Watcher:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._entry: FrameType | None = None
        self.attributes: set[str] = set()

    def __call__(self, frame: FrameType, event: str, _: Any) -> None:
        if event == "return" and frame is self._entry:
            self._entry, self._trace.inside = None, False
            self._check_ours(frame)
        elif event == "call":
            module = str(frame.f_globals.get("__name__"))
            if not is_library(module):
                self._check_users(frame)
            elif not self._entry and _is_entry(module, frame):
                self._check_ours(frame)
                self._entry, self._trace.inside = frame, True

    def _check_users(self, frame: FrameType) -> None:
        used = mentions(frame.f_code)
        self.attributes.update(used.attributes)
        if used.sets_globals:
            self._trace.refuse("the builder sets a global")
        for name in sorted(_TELLING.intersection(used.globals)):
            self._trace.refuse(f"the builder calls {name}()")

    def _check_ours(self, frame: FrameType) -> None:
        name, full_name = frame.f_code.co_name, frame.f_code.co_qualname
        is_blind = (
            name in _BLIND or name.startswith("add_") or full_name in _DECORATORS | _LANDSCAPES
        )
        if self._trace.marks and not is_blind:
            what = "a setting" if name == "__get__" else full_name
            reason = f"the builder uses {what} once a parameter is in the world"
            self._trace.refuse(reason, self._trace.names_in(self._trace.marks))


def traced(
    build: Callable[..., Any], arguments: Mapping[str, Any], varying: Collection[str]
) -> tuple[World, Trace]:
    """The world that a builder makes with stand-ins for the `varying` arguments, or `Unsuited`."""
    trace = Trace()
    watcher, given = _Watcher(trace), {**arguments, **{n: trace.stand_in(n) for n in varying}}

    def watched() -> Any:
        active.set(trace)
        sys.setprofile(watcher)
        try:
            world = build(**given)
            sys.setprofile(None)
            # A stand-in that a function has closed over refuses this.
            trace.inside = True
            fingerprint(users_code(world))
            return world
        except Exception as error:
            trace.refusal = trace.refusal or Unsuited(
                f"with stand-ins for its numbers the builder raises {type(error).__name__}"
            )
        finally:
            sys.setprofile(None)

    # In a thread of its own, since the user may be running a profiler in this one.
    thread = ThreadPoolExecutor(1)
    try:
        world = thread.submit(copy_context().run, watched).result()
    finally:
        thread.shutdown(wait=False)
    if trace.refusal:
        raise trace.refusal
    if type(world) is not World:
        raise Unsuited("the builder gives something other than a plain World")
    for held in (*world.meta_agents, *(change for _, change in world.scheduled)):
        for name, value in getattr(held, "__dict__", {}).items():
            if type(value) is float and value in trace.marks and name in watcher.attributes:
                raise Unsuited(f"the builder may read .{name} back", trace.names_in([value]))
    return world, trace

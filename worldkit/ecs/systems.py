"""Declaring systems, and what each may touch."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any

from worldkit.ecs.components import namesakes
from worldkit.ecs.query import Query, as_query
from worldkit.ecs.values import by_name, check_kind

Declaration = tuple[type | Query, ...] | Query | None
Decorator = Callable[[Callable[[Any], Any]], "SystemDescriptor"]


class AccessViolationError(Exception):
    """A system touched something that its declaration or its mode does not allow."""


class SystemMode(Enum):
    """How a system may change the world: as it goes, only by returning changes, or not at all."""

    INTERACTIVE = "interactive"
    PURE = "pure"
    READONLY = "readonly"


@dataclass(frozen=True)
class AllAccess:
    """Stands for every component type, in a descriptor's `reads` or `writes`."""

    def __contains__(self, kind: object) -> bool:
        return True


Grant = frozenset[type] | AllAccess


@dataclass(frozen=True, repr=False)
class SystemDescriptor:
    """A function and the access that it declared. `@system(...)` makes one.

    Parameters
    ----------
    name : str
        What errors call it.
    run : function
        The system itself.
    reads : optional
        The components that it may read.
    writes : optional
        The components that it may write.
    mode : SystemMode
        How it gives its changes, if it may make any.
    is_async : bool
        Whether `run` has to be awaited.
    runs_alone : bool
        Whether it has a group to itself.
    """

    name: str
    run: Callable[[Any], Any]
    reads: Grant
    writes: Grant
    mode: SystemMode = SystemMode.INTERACTIVE
    is_async: bool = False
    runs_alone: bool = False

    def __repr__(self) -> str:
        return f"<system {self.name}: reads {_listed(self.reads)}; writes {_listed(self.writes)}>"

    def _check_read(self, kind: type) -> None:
        check_kind(kind)
        if kind not in self.reads:
            raise AccessViolationError(
                f"System {self.name!r} cannot read {kind.__name__}: it is not in readable types "
                f"({_listed(self.reads)}). {_remedy(kind, self.reads, 'reads')}"
            )

    def _check_write(self, kind: type) -> None:
        check_kind(kind)
        if kind not in self.writes or self.mode is SystemMode.READONLY:
            reason = "declared as read-only, so " if kind in self.reads else ""
            raise AccessViolationError(
                f"System {self.name!r} cannot write {kind.__name__}: it is {reason}not in writable "
                f"types ({_listed(self.writes)}). {_remedy(kind, self.writes, 'writes')}"
            )


class _System:
    """Turn a function of one argument, sync or async, into a system.

    Parameters
    ----------
    reads, writes : tuple of types, Query or tuple of queries
        What the system may touch; it may read whatever it may write. With neither given it may
        touch everything.
    mode : SystemMode
        How it gives its changes, if it may make any.

    Examples
    --------
    >>> @system(reads=(int,), writes=(str,))
    ... def label(world):
    ...     for entity, number in world(int):
    ...         world[entity, str] = f"No. {number}"
    >>> label
    <system label: reads int, str; writes str>
    """

    def __call__(
        self,
        reads: Declaration | AllAccess = None,
        writes: Declaration | AllAccess = None,
        mode: SystemMode = SystemMode.INTERACTIVE,
    ) -> Decorator:
        mode = SystemMode(mode)
        readable, writable = _grant("reads", reads), _grant("writes", writes)
        if mode is SystemMode.READONLY and writable:
            raise ValueError(
                f"A READONLY system cannot declare writes ({_listed(writable)}). "
                "Leave out writes, or the mode."
            )
        if reads is None and mode is SystemMode.READONLY:
            readable = AllAccess()
        elif reads is None and writes is None:
            writable = AllAccess()
        if isinstance(readable, AllAccess) or isinstance(writable, AllAccess):
            return _describer(AllAccess(), writable, mode)
        return _describer(readable | writable, writable, mode)

    def readonly(self, reads: Declaration | AllAccess = None) -> Decorator:
        """Declare an observer, which changes nothing. With no `reads` it may read everything."""
        return self(reads, mode=SystemMode.READONLY)

    def dev(self) -> Decorator:
        """Declare a system that may touch everything, and runs alone before the others."""
        return _describer(AllAccess(), AllAccess(), SystemMode.INTERACTIVE, alone=True)


system = _System()


def _grant(argument: str, declared: object) -> Grant:
    if declared is None:
        return frozenset()
    if isinstance(declared, AllAccess):
        return declared
    if isinstance(declared, Query | tuple):
        return as_query(tuple(declared)).types()
    if inspect.isfunction(declared):
        raise TypeError(f"The decorator of {declared.__name__} needs parentheses: @system().")
    name = declared.__name__ if isinstance(declared, type) else "Position"
    raise TypeError(
        f"{argument} must be a tuple of types, a Query or a tuple of queries, not {declared!r}. "
        f"For one type, write {argument}=({name},)."
    )


def _describer(reads: Grant, writes: Grant, mode: SystemMode, alone: bool = False) -> Decorator:
    def describe(run: Callable[[Any], Any]) -> SystemDescriptor:
        name = getattr(run, "__name__", type(run).__name__)
        try:
            inspect.signature(run).bind(None)
        except TypeError as error:
            raise TypeError(
                f"System {name!r} must be a function of one argument, the world: {error}."
            ) from None
        is_async = any(map(inspect.iscoroutinefunction, (run, type(run).__call__)))
        return SystemDescriptor(name, run, reads, writes, mode, is_async, alone)

    return describe


def check_descriptor(descriptor: object) -> None:
    if not isinstance(descriptor, SystemDescriptor):
        raise TypeError(f"{descriptor!r} is not a system. Decorate it with @system(...).")


def _remedy(kind: type, grant: Grant, argument: str) -> str:
    if isinstance(grant, frozenset) and any(namesakes(kind, each) for each in grant):
        return f"{kind.__name__} was redefined since; define and register the system again."
    return f"Declare it with @system({argument}=({kind.__name__}, ...))."


def _listed(grant: Grant) -> str:
    if isinstance(grant, AllAccess):
        return "everything"
    return ", ".join(kind.__name__ for kind in by_name(grant)) or "nothing"

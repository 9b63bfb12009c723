"""A digest of what an object is made of, which is the same in every process.

A pickle will not do. It differs with the order of sets, with which equal strings happen to be
one object, and with the temporary file name that each notebook kernel gives to a cell.
"""

import copyreg
import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from worldkit.definitions.functions import Configured

_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, type(...))
# Python's own bookkeeping on a class, some of which appears only once it has been copied.
_NOT_BEHAVIOUR = {
    "__dict__", "__doc__", "__firstlineno__", "__module__", "__slotnames__", "__weakref__",
    "__dataclass_fields__", "__dataclass_params__", "__annotations__", "_abc_impl",
    "__annotate_func__", "__annotations_cache__",
}  # fmt: skip


def fingerprint(value: object) -> str:
    """Follows the user's functions and classes into their code and the globals that it reads.

    A library's functions and classes count by name, and what cannot be pickled by its type.
    """
    return _Digester().digest(value).hex()


@cache
def this_release() -> str:
    """A digest of worldkit's source. A world's fingerprint holds only within one release."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return fingerprint([path.read_bytes() for path in sources])


class _Digester:
    def __init__(self) -> None:
        # Each object is held beside its digest, so that its id cannot pass to another.
        self._seen: dict[int, tuple[object, bytes]] = {}

    def digest(self, value: Any) -> bytes:
        if type(value) in _ATOMS:
            return hashlib.sha256(ascii(value).encode()).digest()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"cycle"
            whole = hashlib.sha256(type(value).__name__.encode())
            for part in self._parts(value):
                whole.update(self.digest(part))
            self._seen[id(value)] = value, whole.digest()
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Iterator[Any]:
        if type(value) in (list, tuple):
            yield from value
        elif isinstance(value, set | frozenset):
            yield from sorted(_Digester().digest(each) for each in value)
        elif type(value) in (dict, MappingProxyType):
            yield from value.items()
        elif isinstance(value, np.ndarray | np.generic):
            yield from _array_parts(np.asarray(value))
        elif names := getattr(type(value), "_incidental", None):
            state = value.__getstate__()
            yield [(name, state[name]) for name in sorted(state.keys() - set(names))]
        elif isinstance(value, Configured):
            yield value.definition, value.values
        elif isinstance(value, ModuleType):
            yield value.__name__
        elif isinstance(value, CodeType):
            yield value.co_code, value.co_consts, value.co_names, value.co_varnames
        elif isinstance(value, FunctionType):
            yield from _function_parts(value)
        elif isinstance(value, type):
            yield from _class_parts(value)
        elif isinstance(value, MethodType):
            yield value.__func__, value.__self__
        elif isinstance(value, property | cached_property):
            yield value.fget if isinstance(value, property) else value.func
        else:
            yield from _object_parts(value)


def _array_parts(array: np.ndarray[Any, Any]) -> Iterator[Any]:
    yield str(array.dtype), array.shape
    if array.dtype.names:
        # Field by field, because the padding between them holds anything.
        yield from (array[name] for name in array.dtype.names)
    elif array.dtype.hasobject:
        yield array.tolist()
    else:
        yield hashlib.sha256(array.tobytes()).digest()


def _function_parts(function: FunctionType) -> Iterator[Any]:
    yield function.__qualname__
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has not been assigned.
            yield cell.cell_contents
    if _is_library(function.__globals__.get("__name__")):
        yield function.__module__
        return
    yield function.__code__, function.__defaults__, function.__kwdefaults__
    steps = list(_instructions(function.__code__))
    attributes = sorted({step.argval for step in steps if step.opcode in dis.hasname})
    for name in sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"}):
        used = function.__globals__.get(name)
        yield used
        if isinstance(used, ModuleType) and not _is_library(used.__name__):
            yield [vars(used).get(attribute) for attribute in attributes]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _class_parts(kind: type) -> Iterator[Any]:
    yield kind.__qualname__
    if not _is_library(kind.__module__):
        yield kind.__bases__
        yield {name: part for name, part in vars(kind).items() if name not in _NOT_BEHAVIOUR}


def _object_parts(value: Any) -> Iterator[Any]:
    yield type(value)
    # Caches, numba dispatchers and static methods all stand for the function inside them.
    if callable(value) or isinstance(value, classmethod):
        inner = getattr(value, "__wrapped__", None)
        if isinstance(inner, FunctionType):
            yield inner
            return
    reducers: Mapping[type, Any] = copyreg.dispatch_table
    try:
        reducer = reducers.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # Locks, files and connections each refuse in their own way.
        return
    for part in [reduced] if isinstance(reduced, str) else reduced:
        yield list(part) if isinstance(part, Iterator) else part


@cache
def _is_library(module: str | None) -> bool:
    package = (module or "__main__").partition(".")[0]
    if package == "worldkit" or package in sys.builtin_module_names:
        return True
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    if package == "__main__" or file is None:
        return False
    path = Path(file)
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return bool(installed) or path.is_relative_to(sysconfig.get_path("stdlib"))

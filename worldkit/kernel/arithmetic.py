"""A numba compiler for users' functions, under which arithmetic is Python's or says that it is not.

A power of two whole numbers becomes a float, as in Python when the exponent is negative, and
`round` breaks ties as Python does. What cannot be made alike goes on as numba has it, and leaves a
note: see `departures.py`.
"""

import math
import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numba import types
from numba.core import analysis, ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typed_passes import NopythonTypeInference
from numba.core.untyped_passes import InlineClosureLikes
from numba.extending import overload

from worldkit.kernel.departures import note
from worldkit.kernel.editor import CodeEditor
from worldkit.kernel.jit import inlined
from worldkit.kernel.writes import watch_writes

_BEYOND_INT, _SPLIT = 2.0**63, 2.0**27 + 1
_OVERFLOWING = (operator.add, operator.sub, operator.mul, operator.pow, operator.lshift)
_TO_INT = (int, round, math.floor, math.ceil, math.trunc)
_NEED_INTS = (operator.mod, operator.floordiv, operator.and_, operator.or_, operator.xor)
_NEED_INTS += (operator.lshift, operator.rshift, range, divmod)  # type: ignore[assignment]
_UNBOUND = "a variable is read before it has a value, and counts as 0"
_WRAPPED = "a whole number does not fit in 64 bits, or is a fraction, and comes out wrong"
_NOT_FINITE = "a result is infinite or NaN, where Python raises an error"


def _base(base: Any, exponent: Any) -> Any:
    raise NotImplementedError


@overload(_base)
def _compiled_base(base, exponent):  # type: ignore[no-untyped-def]
    if all(isinstance(each, types.Integer | types.Boolean) for each in (base, exponent)):
        return lambda base, exponent: float(base)
    return lambda base, exponent: base


def _round(value: Any, digits: Any) -> Any:
    raise NotImplementedError


@overload(_round)
def _compiled_round(value, digits):  # type: ignore[no-untyped-def]
    if value != types.float64:
        return lambda value, digits: round(value, digits)

    def like_python(value, digits):  # type: ignore[no-untyped-def]
        # numba scales first, which can make a tie of what is none. Dekker's product says which way.
        scale = 10.0**digits
        scaled = value * scale
        if not 0 < digits <= 11 or scaled % 1 != 0.5:
            return round(value, digits)
        high = value * _SPLIT - (value * _SPLIT - value)
        error = (high * scale - scaled) + (value - high) * scale
        return (scaled + math.copysign(0.5, error)) / scale if error else round(value, digits)

    return like_python


@inlined
def _check_bound(place: int, bound: bool) -> None:
    if not bound:
        note(place)


@inlined
def _check_finite(place: int, result: float, a: float, b: float) -> None:
    if not np.isfinite(result) and np.isfinite(a) and np.isfinite(b):
        note(place)


@inlined
def _check_fits(place: int, value: float) -> None:
    if not abs(value) < _BEYOND_INT:
        note(place)


@cache
def _overflow_check(operation: Any) -> Any:
    shifts, counts = operation is operator.lshift, operation in (operator.pow, operator.lshift)
    estimate = operator.mul if shifts else operation

    def check(place: int, a: int, b: int) -> None:
        size = estimate(float(a), 2.0**b if shifts else float(b))
        if abs(size) >= _BEYOND_INT or (counts and b < 0):
            note(place)

    return inlined(check)


def _needed_whole(editor: CodeEditor) -> set[str]:
    """The variables that go into a remainder, an index or the like, which a float would spoil."""
    statements = [each for block in editor.code.blocks.values() for each in block.body]
    whole: set[str] = set()
    sources: dict[str, set[str]] = {}
    for each in statements:
        operation, args = editor.operation(each)
        if any(operation is known for known in _NEED_INTS):
            whole |= {arg.name for arg in args}
        elif isinstance(each, ir.Assign):
            passes_on = any(operation is known for known in _OVERFLOWING)
            args = [each.value] if isinstance(each.value, ir.Var) else args * passes_on
            sources.setdefault(each.target.name, set()).update(arg.name for arg in args)
            if getattr(each.value, "_kws", {}).get("index") and each.value.op == "getitem":
                whole.add(each.value.index.name)
    while more := set().union(*(sources.get(name, ()) for name in whole)) - whole:
        whole |= more
    return whole


def _float_powers(editor: CodeEditor) -> None:
    whole = _needed_whole(editor)
    for statement in editor.statements():
        operation, args = editor.operation(statement)
        if operation is not operator.pow or len(args) != 2 or statement.target.name in whole:
            continue
        exponent = editor.constant(args[1])
        if isinstance(exponent, float) or (isinstance(exponent, int) and exponent >= 0):
            continue
        # It is used twice, and numba would fold a temporary array into the first use.
        exponent = editor.assign(args[1])
        base = editor.call(_base, args[0], exponent)
        if statement.value.op == "call":
            statement.value.args = [base, exponent]
        else:
            statement.value.lhs, statement.value.rhs = base, exponent


def _exact_rounding(editor: CodeEditor) -> None:
    for statement in editor.statements():
        operation, args = editor.operation(statement)
        if operation is round and len(args) == 2:
            statement.value.func = editor.assign(ir.Global("round", _round, editor.loc))


def _watch_unbound(editor: CodeEditor) -> None:
    blocks = editor.code.blocks
    uses = analysis.compute_use_defs(blocks)
    graph = analysis.compute_cfg_from_blocks(blocks)
    # numba's own liveness leaves out what has no definition yet, which is what is sought here.
    live, before = dict(uses.usemap), None
    while live != before:
        before = dict(live)
        for label in blocks:
            later = set().union(*(live[each] for each, _ in graph.successors(label)))
            live[label] = live[label] | (later - uses.defmap[label])
    doubtful = sorted(name for name in live[graph.entry_point()] if not name.startswith("$"))
    first = blocks[graph.entry_point()].body[0]

    def mark(name: str, bound: bool) -> None:
        editor.assign(ir.Const(bound, editor.loc), name=f"bound {name}")

    for statement in editor.statements():
        assigns = isinstance(statement, ir.Assign)
        read = statement.value if assigns else statement
        read = [read] if isinstance(read, ir.Var) else getattr(read, "list_vars", list)()
        for name in doubtful:
            if statement is first:
                mark(name, False)
            if any(each.name == name for each in read):
                editor.check(
                    _check_bound,
                    _UNBOUND,
                    editor.block.scope.get_or_define(f"bound {name}", editor.loc),
                )
            if assigns and statement.target.name == name:
                mark(name, True)


def _watch_results(editor: CodeEditor) -> None:
    typemap = editor.state.typemap
    for statement in editor.statements():
        operation, args = editor.operation(statement)
        kinds = [types.unliteral(typemap[each.name]) for each in args]
        if not args or not all(isinstance(each, types.Integer | types.Float) for each in kinds):
            continue
        result = typemap[statement.target.name]
        if kinds == [types.int64] * 2 and any(operation is each for each in _OVERFLOWING):
            editor.check(_overflow_check(operation), _WRAPPED, *args)
        elif len(args) == 1 and any(operation is each for each in _TO_INT):
            editor.check(_check_fits, _WRAPPED, *args)
        elif isinstance(result, types.Float) and (
            operation is operator.pow or getattr(operation, "__module__", "") == "math"
        ):
            given = statement.target, args[0], args[-1]
            editor.after.append(partial(editor.check, _check_finite, _NOT_FINITE, *given))


def _as_pass(edit: Callable[[CodeEditor], None]) -> Any:
    def run_pass(_: Any, state: Any) -> bool:
        edit(CodeEditor(state))
        return True

    members = {
        "_name": f"worldkit{edit.__name__}",
        "run_pass": run_pass,
        "__init__": lambda _: None,
    }
    return register_pass(mutates_CFG=False, analysis_only=False)(
        type("Pass", (FunctionPass,), members)
    )


_POWERS, _TYPED = _as_pass(_float_powers), (_as_pass(_watch_results), _as_pass(watch_writes))
_ALWAYS = _as_pass(_exact_rounding), _as_pass(_watch_unbound)


class LikePython(CompilerBase):  # type: ignore[misc]
    untyped: tuple[Any, ...] = (_POWERS, *_ALWAYS)

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        for each in self.untyped:
            passes.add_pass_after(each, InlineClosureLikes)
        for each in _TYPED:
            passes.add_pass_after(each, NopythonTypeInference)
        passes.finalize()
        return [passes]


class WithWholePowers(LikePython):
    """For a function that does not compile once its powers are floats."""

    untyped = _ALWAYS

"""Turn a user's function into machine code that stops where its arithmetic would not be Python's.

Each way in which the function can fail also notes its line: see `stops.py`.
"""

import math
import operator
from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import callconv, cgutils, ir
from numba.core.lowering import Lower
from numba.core.unsafe import eh

from worldkit.kernel.compiler import stops
from worldkit.kernel.compiler.arithmetic import TO_WHOLE, held_as_floats, needs_every_digit
from worldkit.kernel.compiler.editor import applied

_WORD = llvm.IntType(64)
# Wide enough for any sum, product or shift of two words.
_WIDE = llvm.IntType(128)
_DOUBLE = llvm.DoubleType()
_EXACT = {operator.add: "add", operator.sub: "sub", operator.mul: "mul"}
_LOGARITHMS = (math.log, math.log2, math.log10, math.log1p, math.atanh)
_SOUND_ENDS = {
    code.constant for code in (callconv.RETCODE_OK, callconv.RETCODE_NONE, callconv.RETCODE_STOPIT)
}


def _power_is_too_large(base: int, exponent: int) -> bool:
    return math.pow(abs(float(base)), float(exponent)) >= 2.0**63


def _whole_power(base: int, exponent: int) -> int:
    """numba 0.61 passes its own through a float, which loses the last digits."""
    result = 1
    while exponent:
        if exponent & 1:
            result *= base
        base *= base
        exponent >>= 1
    return result


def _sum_is_too_large(values: Any) -> bool:
    total = 0.0
    for value in values:
        total += value
    return abs(total) >= 2.0**63


class CheckedLowering(Lower):  # type: ignore[misc]
    def init(self) -> None:
        super().init()
        self._floated = held_as_floats(self.func_ir, self.fndesc.typemap)
        # The ways out that have been given their note, or need none.
        self._noted: set[Any] = set()

    def lower_inst(self, statement: Any) -> None:
        first = self.builder.block
        known = len(self.function.blocks)
        super().lower_inst(statement)
        if self._calls_helper(getattr(statement, "value", None)):
            return  # The helper has noted a line of its own.
        for block in (first, *self.function.blocks[known:]):
            if _is_failure(block.terminator) and block not in self._noted:
                self._noted.add(block)
                builder = llvm.IRBuilder(block)
                builder.position_before(block.terminator)
                builder.debug_metadata = self.builder.debug_metadata
                self._note(builder, "")

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        operation, args = applied(expression, self.fndesc.typemap)
        leaves = expression.op == "cast" or self._calls_helper(expression)
        floated = [arg for arg in args if arg.name in self._floated]
        if leaves or needs_every_digit(operation, len(floated)):
            for arg in floated:
                self._stop_if(self._size_is(">", self._float(arg), 2.0**53), "too large")
        numbers = bool(args) and all(map(self._is_number, args))
        if operation is sum and kind == types.int64 and len(args) == 1:
            self._check_sum(args[0])
        elif numbers and isinstance(kind, types.Integer):
            if operation in TO_WHOLE and len(args) == 1:
                self._check_conversion(args[0], kind)
            elif kind == types.int64:
                self._check_whole(operation, args)
                if operation is operator.pow:
                    return self._raised(*args)
        result = super().lower_expr(kind, expression)
        if operation is eh.exception_check:
            self._check_caught(result)
        elif numbers and operation is operator.rshift and kind == types.int64:
            return self._shifted_right(*args)
        elif numbers and isinstance(kind, types.Float) and _can_fail(operation):
            self._check_float(operation, args, self._cast(result, kind, types.float64))
        return result

    def _calls_helper(self, expression: Any) -> bool:
        if not isinstance(expression, ir.Expr) or expression.op != "call":
            return False
        callee = self.fndesc.typemap.get(getattr(expression.func, "name", None))
        if isinstance(callee, types.Dispatcher):
            return hasattr(callee.dispatcher._compiler.pipeline_class, "notes_stops")
        return isinstance(callee, types.RecursiveCall)

    def _check_whole(self, operation: Any, args: list[Any]) -> None:
        if any(isinstance(self.typeof(arg.name), types.Float) for arg in args):
            return
        builder = self.builder
        if operation in _EXACT:
            self._check_fits(getattr(builder, _EXACT[operation])(*map(self._wide, args)))
        elif operation in (operator.neg, abs):
            self._check_fits(builder.neg(self._wide(args[0])))
        elif operation in (operator.floordiv, operator.mod):
            value, divisor = map(self._wide, args)
            self._check_fits(divisor)
            by_minus_one = builder.icmp_signed("==", divisor, _WIDE(-1))
            self._check_fits(builder.select(by_minus_one, builder.neg(value), value))
        elif operation is operator.lshift:
            self._check_fits(builder.shl(self._wide(args[0]), self._shift_count(args[1])))
        elif operation is operator.pow:
            self._stop_if(builder.icmp_signed("<", self._wide(args[1]), _WIDE(0)), "fraction")
            self._stop_if(self._ask(_power_is_too_large, *args), "too large")

    def _check_fits(self, wide: Any) -> None:
        narrowed = self.builder.sext(self.builder.trunc(wide, _WORD), _WIDE)
        self._stop_if(self.builder.icmp_signed("!=", wide, narrowed), "too large")

    def _shift_count(self, variable: Any) -> Any:
        """No more than 64. That moves every bit out, and the processor would start again at 0."""
        count = self._wide(variable)
        self._stop_if(self.builder.icmp_signed("<", count, _WIDE(0)), "shift")
        is_long = self.builder.icmp_signed(">", count, _WIDE(64))
        return self.builder.select(is_long, _WIDE(64), count)

    def _shifted_right(self, value: Any, count: Any) -> Any:
        shifted = self.builder.ashr(self._wide(value), self._shift_count(count))
        return self.builder.trunc(shifted, _WORD)

    def _raised(self, base: Any, exponent: Any) -> Any:
        values = [self._load(variable, types.int64) for variable in (base, exponent)]
        signature = types.int64(types.int64, types.int64)
        return self.context.compile_internal(self.builder, _whole_power, signature, values)

    def _check_sum(self, values: Any) -> None:
        # An array's sum is NumPy's in Python too, and an iterator cannot be gone through twice.
        if isinstance(self.typeof(values.name), types.List | types.UniTuple | types.RangeType):
            self._stop_if(self._ask(_sum_is_too_large, values), "too large")

    def _check_conversion(self, variable: Any, kind: Any) -> None:
        if isinstance(self.typeof(variable.name), types.Float):
            value = self._float(variable)
            with cgutils.if_unlikely(self.builder, self._size_is(">=", value, kind.maxval + 1.0)):
                self._stop_if(self._size_is(">=", value, math.inf), "not finite")
                self._stop_if(cgutils.true_bit, "too large")

    def _check_float(self, operation: Any, args: list[Any], result: Any) -> None:
        """Python raises for a NaN that was not given to it, and for an infinity likewise."""
        builder = self.builder
        is_power = operation is operator.pow
        with cgutils.if_unlikely(builder, self._size_is(">=", result, math.inf)):
            first = self._float(args[0])
            last = self._float(args[-1])
            is_nan = builder.fcmp_unordered("uno", result, result)
            no_nan_given = builder.fcmp_ordered("ord", first, last)
            self._stop_if(builder.and_(is_nan, no_nan_given), "root" if is_power else "domain")
            not_finite = [self._size_is(">=", value, math.inf) for value in (first, last)]
            with builder.if_then(builder.not_(builder.or_(*not_finite))):
                at_zero = builder.fcmp_ordered("==", first, _DOUBLE(0))
                self._stop_if(at_zero, "pole" if is_power else "domain")
                self._stop_if(cgutils.true_bit, "domain" if operation in _LOGARITHMS else "range")

    def _check_caught(self, caught: Any) -> None:
        builder = self.builder
        with cgutils.if_unlikely(builder, caught):
            answer = _call_back(builder, stops.HAS_TO_GO_ON_STOPPING, _WORD)
            with builder.if_then(cgutils.is_not_null(builder, answer)):
                self._noted.add(builder.block)
                builder.ret(callconv.RETCODE_USEREXC)

    def _stop_if(self, condition: Any, problem: str) -> None:
        builder = self.builder
        error, message = stops.PROBLEMS[problem]
        with cgutils.if_unlikely(builder, condition):
            self._noted.add(builder.block)
            self._note(builder, problem)
            if problem in stops.COMPILED_ONLY:
                self.set_exception(error, (message,), loc=self.loc)
                builder.ret(callconv.RETCODE_USEREXC)
            else:
                self.return_exception(error, (message,), loc=self.loc)

    def _note(self, builder: Any, problem: str) -> None:
        note = stops.note_for((self.loc.filename, self.loc.line), problem)
        text = self.context.insert_const_string(builder.module, note)
        slot = self.context.get_c_value(builder, llvm.IntType(8), stops.SLOT, dllimport=True)
        _call_back(builder, stops.FILL_SLOT, llvm.IntType(32), slot, text)

    def _ask(self, question: Any, *args: Any) -> Any:
        kinds = [types.unliteral(self.typeof(arg.name)) for arg in args]
        values = [self._load(arg, kind) for arg, kind in zip(args, kinds, strict=True)]
        return self.context.compile_internal(self.builder, question, types.boolean(*kinds), values)

    def _size_is(self, comparison: str, value: Any, bound: float) -> Any:
        """Compare a float's absolute value with a bound. For NaN the answer is yes."""
        absolute = self.module.declare_intrinsic("llvm.fabs", [_DOUBLE])
        size = self.builder.call(absolute, [value])
        return self.builder.fcmp_unordered(comparison, size, _DOUBLE(bound))

    def _is_number(self, variable: Any) -> bool:
        return isinstance(self.typeof(variable.name), types.Integer | types.Float | types.Boolean)

    def _float(self, variable: Any) -> Any:
        return self._load(variable, types.float64)

    def _wide(self, variable: Any) -> Any:
        if types.unliteral(self.typeof(variable.name)) == types.uint64:
            return self.builder.zext(self._load(variable, types.uint64), _WIDE)
        return self.builder.sext(self._load(variable, types.int64), _WIDE)

    def _load(self, variable: Any, kind: Any) -> Any:
        return self._cast(self.loadvar(variable.name), self.typeof(variable.name), kind)

    def _cast(self, value: Any, given: Any, wanted: Any) -> Any:
        return self.context.cast(self.builder, value, given, wanted)


def _can_fail(operation: Any) -> bool:
    return operation is operator.pow or getattr(operation, "__module__", "") == "math"


def _is_failure(terminator: Any) -> bool:
    if not isinstance(terminator, llvm.Ret):
        return False
    return getattr(terminator.return_value, "constant", None) not in _SOUND_ENDS


def _call_back(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = llvm.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

"""Stand-ins for a builder's numbers, which note what is done with them.

A stand-in allows arithmetic, and refuses whatever would let the builder learn its value. Where
worldkit would check a number it takes a *mark* instead: a float found nowhere else, which shows
afterwards where in the world the number went.
"""

import dis
import math
import operator
import random
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

active: "ContextVar[Trace | None]" = ContextVar("trace", default=None)
_NUMBERS = (int, float, np.integer, np.floating)


class Unsuited(BaseException):
    """Why points cannot share a world, and the parameters to blame. It passes users' `except`s."""

    def __init__(self, reason: str, names: Iterable[str] = ()) -> None:
        super().__init__(reason)
        self.reason, self.names = reason, frozenset(names)


class _Operation(NamedTuple):
    """A parameter if there is no `function`. An argument is a step's place, or a tuple of one."""

    function: Callable[..., Any] | None
    arguments: tuple[Any, ...]
    names: frozenset[str]


class Trace:
    """All that one call of a builder did with its stand-ins.

    Attributes
    ----------
    marks : dict
        For each mark, the step that it stands for.
    conditions : set
        Each is a comparison and two marks or numbers, and must hold of any point.
    inside : bool
        Whether the builder is in a call to worldkit.
    """

    def __init__(self) -> None:
        self.marks: dict[float, int] = {}
        self.conditions: set[tuple[Callable[[Any, Any], Any], float, float]] = set()
        self.inside = False
        self.refusal: Unsuited | None = None
        self._steps: list[_Operation] = []
        self._places: dict[tuple[Any, str], int] = {}

    def stand_in(self, name: str) -> "StandIn":
        return self._add(_Operation(None, (name,), frozenset([name])))

    def _add(self, step: _Operation) -> "StandIn":
        # The same sum done twice is one step, so that equal strategies stay equal.
        place = self._places.setdefault((step.function, repr(step.arguments)), len(self._steps))
        self._steps += [step] * (place == len(self._steps))
        return StandIn(self, place)

    def apply(self, function: Callable[..., Any], *operands: Any) -> "StandIn":
        theirs = [each for each in operands if type(each) is StandIn]
        if any(type(each) is not StandIn and not isinstance(each, _NUMBERS) for each in operands):
            theirs[0]._refuse("combines {} with something that is not one number")
        arguments = tuple(each._place if type(each) is StandIn else (each,) for each in operands)
        names = frozenset[str]().union(*(self._steps[each._place].names for each in theirs))
        return self._add(_Operation(function, arguments, names))

    def refuse(self, reason: str, names: Iterable[str] = ()) -> NoReturn:
        if active.get() is not self:
            raise TypeError("A sweep's stand-in for a number was kept after its builder returned.")
        # Kept too, since a bare `except` would swallow it.
        self.refusal = self.refusal or Unsuited(reason, names)
        raise self.refusal

    def mark(self, value: Any, low: float, high: float) -> float | None:
        """The mark for a number that must be in this range. None if it is an ordinary one."""
        if type(value) is StandIn:
            place, value = value._place, 0.25 + random.Random(f"mark {value._place}").random() / 4
            self.marks[value] = place
        elif type(value) is not float or value not in self.marks:
            return None
        self.conditions |= {(operator.le, low, value), (operator.le, value, high)}
        return float(value)

    def names_in(self, marks: Iterable[float]) -> set[str]:
        """The parameters on which these depend."""
        return {name for mark in marks for name in self._steps[self.marks[mark]].names}

    def evaluate(self, points: Mapping[str, Sequence[Any]], n: int) -> NDArray[np.float64]:
        """A row for each point and a column for each mark. NaN marks a point that is unfit.

        Each step is done on the point's own Python numbers, so it rounds as the builder's would.
        """
        results: list[Sequence[Any]] = []
        fit = np.ones(n, bool)
        for function, arguments, _ in self._steps:
            if function is None:
                results.append(points[arguments[0]])
                continue
            given = [results[a] if isinstance(a, int) else a * n for a in arguments]
            results.append(_at_each(function, given, fit))
        columns = {mark: _as_floats(results[place]) for mark, place in self.marks.items()}
        for compare, a, b in self.conditions:
            fit &= compare(columns.get(a, a), columns.get(b, b))
        values = np.array(list(columns.values())).reshape(len(columns), n).T
        # The last column is there even if the builder used no parameter.
        return np.column_stack([values, np.where(fit & np.isfinite(values).all(axis=1), 0, np.nan)])


def _at_each(function: Callable[..., Any], given: list[Any], fit: NDArray[np.bool_]) -> list[Any]:
    results = []
    for place, operands in enumerate(zip(*given, strict=True)):
        try:
            results.append(function(*operands))
        except Exception:  # The builder will meet it too, and may have its own answer.
            fit[place] = False
            results.append(math.nan)
    return results


def _is_plain(value: Any) -> bool:
    is_huge = isinstance(value, int) and value.bit_length() > 1000
    return isinstance(value, _NUMBERS) and type(value) is not bool and not is_huge


def _as_floats(values: Sequence[Any]) -> NDArray[np.float64]:
    if set(map(type, values)) - {float, np.float64}:
        values = [each if _is_plain(each) else math.nan for each in values]
    return np.array(values, float)


def holds(compare: Callable[[Any, Any], Any], a: float, b: float) -> bool:
    """`compare(a, b)`. For a mark it is assumed, and points where it fails are built alone."""
    trace = active.get()
    if trace is None or not trace.marks.keys() & {a, b}:
        return bool(compare(a, b))
    trace.conditions.add((compare, a, b))
    return True


def sum_is_at_most(values: Sequence[float], most: float) -> bool:
    """As `holds`. Each mark among the values gets an equal share of what the others leave."""
    trace = active.get()
    marks = [each for each in values if trace and each in trace.marks]
    left = most - math.fsum(each for each in values if each not in marks)
    return left >= 0 and all(holds(operator.le, each, left / len(marks)) for each in marks)


class StandIn:
    """One of a builder's parameters, or the result of arithmetic on some."""

    __slots__ = ("_place", "_trace")

    def __init__(self, trace: Trace, place: int) -> None:
        self._trace, self._place = trace, place

    def _refuse(self, what: str) -> NoReturn:
        names = sorted(self._trace._steps[self._place].names)
        self._trace.refuse(f"the builder {what.format(' and '.join(map(repr, names)))}", names)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # `isinstance` asks for this.
        if active.get() is self._trace and not self._trace.inside:
            self._refuse("tests the type of {}, or gives it to a library that does")
        return StandIn

    def __getattr__(self, name: str) -> Any:
        if active.get() is not self._trace or self._trace.inside or name == "__array_priority__":
            raise AttributeError(name)
        self._refuse("puts {} in an array" if "array" in name else f"asks {{}} for .{name}")

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        # With a NumPy number on its left, `**` comes here too, and may round unlike `np.power`.
        is_unclear = ufunc is np.power and issubclass(type(operands[0]), np.generic)
        if method != "__call__" or options or ufunc.nout > 1 or is_unclear:
            self._refuse(f"gives {{}} to np.{ufunc.__name__} in that way")
        return self._trace.apply(ufunc, *operands)

    def __array_function__(self, function: Any, _: Any, operands: Any, options: Any) -> Any:
        if options or function not in (np.clip, np.round):
            self._refuse(f"gives {{}} to np.{function.__name__}")
        return self._trace.apply(function, *operands)


def _forward(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others: self._trace.apply(function, self, *others)


def _reflected(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, other: self._trace.apply(function, other, self)


def _adding(add: Callable[..., Any]) -> Callable[..., Any]:
    """From Python 3.12, `sum` rounds floats more carefully than a chain of `+` does."""

    def checked(self: StandIn, other: Any) -> Any:
        caller = sys._getframe(1)
        if caller.f_code.co_code[caller.f_lasti] != dis.opmap["BINARY_OP"]:
            self._refuse("adds {} with `sum`, and not with +")
        return add(self, other)

    return checked


def _refusing(what: str) -> Callable[..., Any]:
    return lambda self, *_: self._refuse(what)


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(StandIn, f"__{_name}__", _forward(getattr(operator, _name)))
    setattr(StandIn, f"__r{_name}__", _reflected(getattr(operator, _name)))
for _name in ("__add__", "__radd__"):
    setattr(StandIn, _name, _adding(getattr(StandIn, _name)))
for _function in (operator.neg, operator.pos, abs, round):
    setattr(StandIn, f"__{_function.__name__}__", _forward(_function))
for _what, _names in {
    "compares {}, as `if`, `min` and `max` do": "bool lt le gt ge eq ne hash",
    "needs {} as a plain number, as `float` and `math` do": "float complex divmod rdivmod",
    "needs {} as a whole number": "int index floor ceil trunc invert and rand or ror xor rxor "
    "lshift rlshift rshift rrshift",
    "needs {} as a whole number, or writes it as text": "repr",
    "writes {} as text": "str format",
    "keeps {} in a function, an object or a variable outside it": "reduce_ex",
}.items():
    for _name in _names.split():
        setattr(StandIn, f"__{_name}__", _refusing(_what))

"""The parameters of strategies and engines: reading them off a function, checking and packing."""

import inspect
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias, get_args, get_origin

import numpy as np
from annotated_types import Ge, Gt, Le

from worldkit import checks
from worldkit.checks import shorten
from worldkit.errors import InvalidTypeError, InvalidValueError, LimitError
from worldkit.kernel.columns import Floats
from worldkit.limits import MAX_SERIES_LENGTH

Value: TypeAlias = float | tuple[float, ...]
Amount: TypeAlias = Annotated[float, Ge(0)]
Positive: TypeAlias = Annotated[float, Gt(0)]
Share: TypeAlias = Annotated[float, Ge(0), Le(1)]

_NO_DEFAULT = inspect.Parameter.empty
LEADING = {
    "strategy": ("me", "arena", "rng"),
    "engine": ("arena", "actions", "harvest", "payoff", "rng"),
}


@dataclass(frozen=True)
class Parameter:
    """One parameter of a strategy or engine. `default`, `low` and `high` may be None.

    `series` says that it takes a one-dimensional array, and `above_low` that `low` itself is out.
    """

    name: str
    default: Value | None = None
    low: float | None = None
    high: float | None = None
    integer: bool = False
    series: bool = False
    above_low: bool = False

    def _accept(self, owner: str, value: object) -> Value:
        """The value as it is stored, or an error."""
        undeclared = self == Parameter(self.name)
        if self.series or (undeclared and _is_series(value)):
            return self._check_series(owner, value)
        if self.integer:
            value = int(value) if isinstance(value, bool | np.bool_) else value
            value = checks.whole(owner, self.name, value, -(2**53), 2**53)
            self._check_number(owner, value)
            return value
        if isinstance(value, bool | np.bool_) and self._is_unbounded:
            value = float(value)
        return self._check_number(owner, value)

    @property
    def _is_unbounded(self) -> bool:
        return self.low is None and self.high is None

    def _check_number(self, owner: str, value: object) -> float:
        if self._is_unbounded and isinstance(value, float) and math.isinf(value):
            return float(value)
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        result = checks.number(owner, self.name, value, low, high)
        if self.above_low and result == low:
            raise InvalidValueError(
                f"{owner} has {self.name}={low:g}, but it must be above {low:g}."
            )
        return result

    def _check_series(self, owner: str, value: Any) -> tuple[float, ...]:
        if not _is_series(value) or len(getattr(value, "shape", ())) > 1:
            raise InvalidTypeError(
                f"{owner} has {self.name}={shorten(value)}, but it must be a list of numbers."
            )
        if len(value) > MAX_SERIES_LENGTH:
            raise LimitError(
                f"{owner} has {len(value):,} {self.name}, and the limit is {MAX_SERIES_LENGTH:,}."
            )
        return tuple(
            Parameter(f"{self.name}[{place}]", None, self.low, self.high)._check_number(owner, each)
            for place, each in enumerate(value)
        )


def _is_series(value: object) -> bool:
    return isinstance(value, list | tuple | range) or len(getattr(value, "shape", ())) > 0


def _describe(owner: str, declared: inspect.Parameter, annotation: Any) -> Parameter:
    if declared.kind not in (declared.POSITIONAL_OR_KEYWORD, declared.POSITIONAL_ONLY):
        raise InvalidTypeError(
            f"{owner} takes {declared}, but its parameters must be plain ones, with no * or **."
        )
    base, *bounds = get_args(annotation) if get_origin(annotation) is Annotated else [annotation]
    lows = [b.ge if isinstance(b, Ge) else b.gt for b in bounds if isinstance(b, Ge | Gt)]
    highs = [each.le for each in bounds if isinstance(each, Le)]
    given = declared.default is not declared.empty
    listed = (get_origin(base) or base) in (np.ndarray, list, tuple, Sequence)
    shape: dict[str, Any] = {
        "low": lows[0] if lows else 0.0 if declared.name == "capacity" else None,
        "high": highs[0] if highs else None,
        "integer": base in (int, bool),
        "series": listed or (given and _is_series(declared.default)),
        "above_low": any(isinstance(each, Gt) for each in bounds),
    }
    default = Parameter(declared.name, **shape)._accept(owner, declared.default) if given else None
    return Parameter(declared.name, default, **shape)


def read_signature(function: Callable[..., Any], role: str) -> tuple[Parameter, ...]:
    """The parameters that follow the leading arguments."""
    owner, leading = f"The {role} {function.__name__!r}", LEADING[role]
    declared = list(inspect.signature(function).parameters.values())
    if len(declared) < len(leading) or declared[len(leading) - 1].default is not _NO_DEFAULT:
        raise InvalidTypeError(
            f"{owner} must begin with the arguments ({', '.join(leading)}), then its parameters."
        )
    annotations = inspect.get_annotations(function)
    # Postponed annotations may name things that only a type checker imports.
    with suppress(NameError):
        annotations = inspect.get_annotations(function, eval_str=True)
    own = declared[len(leading) :]
    return tuple(_describe(owner, each, annotations.get(each.name)) for each in own)


def kind_of(value: Value) -> str:
    return "series" if isinstance(value, tuple) else "int" if isinstance(value, int) else "float"


def pack(values: Sequence[Value]) -> list[float]:
    """Lay values out as the kernel's `parameter_reader` expects."""
    slots: list[float] = []
    series: list[float] = []
    for value in values:
        if isinstance(value, tuple):
            slots.append(len(values) + len(series))
            series += [len(value), *value]
        else:
            slots.append(value)
    return slots + series


def unpack(pool: Floats, kinds: Sequence[str]) -> tuple[Value, ...]:
    """The inverse of `pack`, from the start of `pool`."""

    def read(slot: float, kind: str) -> Value:
        if kind == "series":
            first = int(slot) + 1
            return tuple(pool[first : first + int(pool[first - 1])].tolist())
        return int(slot) if kind == "int" else slot

    return tuple(map(read, pool[: len(kinds)].tolist(), kinds))

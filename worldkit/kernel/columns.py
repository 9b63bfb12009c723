"""The words in which `tables.py` declares a world's state."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeAlias, TypeVar, cast, overload

import numpy as np

# numba gives records attribute access, which no static type describes.
Row: TypeAlias = Any
Tables: TypeAlias = Any
Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Array: TypeAlias = np.ndarray[Any, Any]
T = TypeVar("T")
CACHE_LINE = 64


@dataclass
class Column:
    """A field of a table.

    Attributes
    ----------
    dtype : str
    default : number
        What a new row holds, and what stands in for the field in a file from before it existed.
    absent : number, optional
        What it is set to when its row leaves the world. By default it is left alone.
    recorded : str, optional
        The `long_name` of its variable in the dataset. With "" it is recorded and not shown.
    flow : bool
        Whether it is one round's amount, which adds up over rounds.
    between_rounds : bool
        Whether a flow also gathers what is done between rounds.
    idle : number
        What a flow is in a round in which nothing is played, such as round 0. Unless it is 0, that
        holds for what is no flow too.
    """

    dtype: str
    default: Any = 0
    absent: float | None = None
    recorded: str | None = None
    flow: bool = False
    between_rounds: bool = False
    idle: float = 0

    @property
    def is_of_one_round(self) -> bool:
        """Whether it is `idle`, and not carried over, where nothing is played."""
        return self.flow or self.idle != 0


def recorded(long_name: str, dtype: str = "f8", default: float = 0, **more: Any) -> Column:
    """A column that is a variable of the dataset too. Its `dtype` is "f8" or "i8"."""
    absent = more.pop("absent", math.nan if dtype == "f8" else 0)
    return Column(dtype, default, absent, long_name, **more)


def recorded_action(long_name: str) -> Column:
    """A flow that is NaN until somebody acts, since 0 is an action like any other."""
    return recorded(long_name, default=math.nan, flow=True, idle=math.nan)


@dataclass(kw_only=True)
class Setting(Column, Generic[T]):
    """A column that users set. On a handle's class it reads the value from the handle's row.

    Attributes
    ----------
    help, label : str
        For the docstring and the form. By default the label is made from the name.
    low, high : number
    options : sequence of str
        The words that it takes, which are stored by position.
    blank : str
        If it may be None, what that means. None is stored as the default.
    example : number, optional
        Given for a setting that users must pass. A form starts with it.
    """

    help: str
    label: str = ""
    low: float = 0
    high: float = math.inf
    options: Sequence[str] = ()
    blank: str = ""
    example: float | None = None

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.__doc__ = name, self.help

    def decode(self, stored: Any) -> Any:
        if self.options:
            return self.options[stored]
        if self.blank and (stored == self.default or stored != stored):
            return None
        return {"f8": float, "i8": int, "?": bool, "arena": str}[self.dtype](stored)

    @overload
    def __get__(self, handle: None, owner: type) -> Self: ...
    @overload
    def __get__(self, handle: object, owner: type) -> T: ...
    def __get__(self, handle: Any, owner: type) -> Any:
        return self if handle is None else self.decode(handle._record[self.name])


def number(help: str, default: float = 0, **more: Any) -> Setting[float]:
    return Setting("f8", default, help=help, **more)


def whole(help: str, default: int = 0, **more: Any) -> Setting[int]:
    return Setting("i8", default, help=help, **more)


def flag(help: str, **more: Any) -> Setting[bool]:
    return Setting("?", False, help=help, **more)


def choice(help: str, options: Sequence[str], **more: Any) -> Setting[str]:
    """The first option is the default."""
    return Setting("i4", help=help, options=options, **more)


def optional(setting: Setting[T], blank: str = "none") -> Setting[T | None]:
    """Let a setting be None. Its default has to be a value that has no effect."""
    return cast(Setting[T | None], replace(setting, blank=blank))


def declared(cls: type, kind: type[T]) -> dict[str, T]:
    """The attributes of a class that are of this kind, its bases' first."""
    members = (pair for base in cls.__mro__[::-1] for pair in vars(base).items())
    return {name: each for name, each in members if isinstance(each, kind)}


@dataclass
class TableSpec:
    """Put on a class of columns, it declares a table. With no columns the rows are floats.

    Attributes
    ----------
    name : str
    of : str
        The kind of thing that each row is, which is also its dimension in the dataset.
    kept : {"rows", "log", "clock", "tally"}
        Python adds "rows". The kernel adds to a "log", whose length is in the clock. A "tally"
        is worked out afresh in each round, and is no part of the state.
    fixed_in_rounds : bool
        No round writes to it, so it need not be saved for undoing one.
    stored_as : str
        Its name in snapshots, if that differs.
    leading : str
        Fields to lay first, in this order.
    multiple_of : int
        A row with `leading` fields is padded to a multiple of so many bytes.
    """

    name: str
    of: str = ""
    kept: str = "rows"
    fixed_in_rounds: bool = False
    stored_as: str = ""
    leading: str = ""
    multiple_of: int = CACHE_LINE

    def __call__(self, cls: type) -> Self:
        return self.with_columns(declared(cls, Column))

    def with_columns(self, columns: dict[str, Column]) -> Self:
        self.columns = columns
        widest_first = sorted(columns, key=lambda name: -np.dtype(columns[name].dtype).alignment)
        names = dict.fromkeys([*self.leading.split(), *widest_first])
        fields = [(name, columns[name].dtype) for name in names]
        self.dtype = np.dtype(fields or "f8", align=True)
        if self.leading:
            size = self.dtype.itemsize + -self.dtype.itemsize % self.multiple_of
            layout: Any = {"names": [*names], "formats": [kind for _, kind in fields]}
            self.dtype = np.dtype(layout | {"itemsize": size}, align=True)
        self.default_row: Array = np.zeros(1, self.dtype)
        for name, column in columns.items():
            self.default_row[name] = column.default
        self.default_bytes = np.void(self.default_row.tobytes())
        self.absent = {k: each.absent for k, each in columns.items() if each.absent is not None}
        self.absent_row = self.default_row.copy()
        for name, value in self.absent.items():
            self.absent_row[name] = value
        self.flows = tuple(name for name, column in columns.items() if column.flow)
        return self

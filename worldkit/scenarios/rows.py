"""The rows of a table that has been read, and their cells as words, numbers and series."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from worldkit.checks import shorten
from worldkit.errors import FormatError
from worldkit.scenarios.numerals import Numerals

YEAR = "year"


def trim(text: str) -> str:
    # A name's luck comes from its letters, so an accent has to be stored in one way.
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b").strip()


def fold(text: str) -> str:
    """What is left of a word once case and spacing are set aside."""
    return re.sub(r"[\s_-]+", "_", trim(text).casefold())


class Spellings:
    """Finds the name that a cell means, however it is typed."""

    def __init__(self, names: Iterable[str]) -> None:
        self._alike: dict[str, list[str]] = {}
        for name in names:
            self._alike.setdefault(fold(name), []).append(name)

    def match(self, text: str) -> str:
        alike = self._alike.get(fold(text), [text])
        if text not in alike and len(alike) > 1:
            raise FormatError(f"{text!r} could be {alike[0]!r} or {alike[1]!r}. Spell it exactly.")
        return text if text in alike else alike[0]


@dataclass(frozen=True)
class TableKind:
    """The columns of one of the tables. The names of parameters are among its `numbers`."""

    title: str
    needed: tuple[str, ...]
    words: tuple[str, ...]
    numbers: tuple[str, ...]
    limit: int | None = None

    @property
    def known(self) -> tuple[str, ...]:
        return (*self.words, *self.numbers)


@dataclass
class InputTable:
    """A table's rows, and what its user should be told about them."""

    kind: TableKind
    where: str
    from_file: bool = False
    separator: str = ""
    is_matrix: bool = False
    rows: list["Row"] = field(default_factory=list)
    numerals: Numerals = field(default_factory=lambda: Numerals(None, ()))
    #: The cells of the columns that were left out, by heading.
    unused: dict[str, list[Any]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    defaulted: list[str] = field(default_factory=list)

    def messages(self) -> list[str]:
        told = list(dict.fromkeys(self.warnings))
        if len(told) > 5:
            told[5:] = [f"{self.where} has {len(told) - 5:,} more cells or rows to check."]
        if self.defaulted:
            cells = ", ".join(self.defaulted[:5])
            cells += f" and {len(self.defaulted) - 5:,} more" * (len(self.defaulted) > 5)
            advice = (
                "Give the value, or leave the cell empty if the default is meant."
                if self.from_file
                else "pandas reads an error such as #DIV/0!, a merged cell and an uncomputed "
                "formula as missing too, so pass the file's path to have them told apart. If the "
                'default is meant, pass table.astype(object).fillna("").'
            )
            told.append(
                f"{self.where} has missing values, which got the default: {cells}. {advice}"
            )
        return told


@dataclass(frozen=True)
class Row:
    """The cells of a row that are not empty, by column.

    `missing` has the columns that say NaN or N/A, which need not mean that they were left empty.
    """

    table: InputTable
    line: int
    cells: dict[str, Any]
    missing: frozenset[str] = frozenset()

    @property
    def where(self) -> str:
        name = self.cells.get(self.table.kind.needed[0])
        return f"{self.table.where}, row {self.line}" + f" ({shorten(name)})" * (name is not None)

    def warn(self, message: str) -> None:
        self.table.warnings.append(f"{self.where}: {message}")

    def doubt(self, problem: str, taken: str) -> None:
        """Refuse what is unclear in a file. A DataFrame that once loaded still has to."""
        if self.table.from_file:
            raise FormatError(problem)
        self.warn(f"{problem} It was read as {taken}.")

    def require(self, columns: Iterable[str]) -> None:
        for name in columns:
            if name not in self.cells:
                hint = " If the file says NA or None there, or has merged cells, pass its path."
                raise FormatError(f"{name} is empty.{hint * (not self.table.from_file)}")

    def note_defaults(self, columns: Iterable[str]) -> None:
        """Say that these columns bear on the row, so that a missing value gives the default."""
        self.table.defaulted += [f"{c} in row {self.line}" for c in columns if c in self.missing]

    def text(self, column: str) -> str:
        value = self.cells.get(column, "")
        if isinstance(value, Real) and not isinstance(value, bool):
            # One blank row is enough for pandas to read the name 7 as 7.0.
            return str(value).removesuffix(".0")
        if not isinstance(value, str):
            raise FormatError(f"{column} is {shorten(value)}, but it must be text.")
        return value

    def number(self, column: str, default: float | None = None) -> Any:
        """Text as a number. Anything else is left for the model to check."""
        value = self.cells.get(column, default)
        if not isinstance(value, str):
            _check_unmasked(column, value)
            return float(value) if isinstance(value, Decimal) else value

        def doubt(problem: str, taken: str) -> None:
            if "," in value:
                raise FormatError(problem)
            # Where commas part the cells, a point is nearly always a decimal point.
            if self.table.separator == ",":
                self.warn(f"{problem} It was read as {taken}.")
            else:
                self.doubt(problem, taken)

        return self.table.numerals.number(column, value, doubt)

    def series(self, column: str) -> Any:
        value = self.cells[column]
        if isinstance(value, str):
            return self.table.numerals.series(column, value, self.doubt)
        _check_unmasked(column, value)
        return [value] if np.ndim(value) == 0 else value


def _check_unmasked(column: str, value: Any) -> None:
    """NumPy would turn a masked value into 0."""
    is_series = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
    for place, each in enumerate(value if is_series else ()):
        if each is np.ma.masked:
            raise FormatError(
                f"{column}[{place}] is masked. A series needs a value for every turn."
            )

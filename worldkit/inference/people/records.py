"""Read a table of people's decisions, with the reader that `from_tables` has."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from worldkit._support import checks
from worldkit._support.checks import shorten
from worldkit.errors import FormatError, InvalidTypeError, InvalidValueError
from worldkit.kernel.columns import Array, Floats
from worldkit.limits import MAX_DECISIONS
from worldkit.scenarios.cells import check_options, fold
from worldkit.scenarios.headings import Headings
from worldkit.scenarios.rows import Row, TableKind
from worldkit.scenarios.sheets import TableReader

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]

_FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0", ""), False)


class _Decisions(TableKind):
    @property
    def which_sheet(self) -> str:
        return "Pass the name of one as sheet=."


def column_names(what: str, given: Any) -> list[str]:
    """One name of a column or several, as the reader knows them."""
    names = [given] if isinstance(given, str) else given
    if not is_list_like(names) or not len(names) or not all(isinstance(n, str) for n in names):
        raise InvalidTypeError(
            f"{what} is {shorten(given)}, but it must be the name of a column, or a list of them."
        )
    return list(dict.fromkeys(map(fold, names)))


def _as_text(cell: Any) -> str:
    # One blank row is enough for pandas to read the id 7 as 7.0.
    return str(cell).removesuffix(".0") if isinstance(cell, Real) else str(cell)


@dataclass(frozen=True)
class Records:
    """The rows that are used. Whatever is wrong with one is refused with its number."""

    where: str
    rows: list[Row]

    def refuse(self, row: Any, problem: str) -> FormatError:
        return FormatError(f"{self.where}, row {self.rows[row].line}: {problem}")

    def check(self, wrong: Any, problem: Callable[[int], str]) -> None:
        """Refuse the first row that is `wrong`."""
        if np.any(wrong):
            row = int(np.argmax(wrong))
            raise self.refuse(row, problem(row))

    def has(self, column: str) -> bool:
        return any(column in row.cells for row in self.rows)

    def words(self, column: str) -> Array:
        """An empty cell is the empty word."""
        return np.array([_as_text(row.cells.get(column, "")) for row in self.rows], object)

    def ids(self, columns: Sequence[str]) -> Array:
        """What several columns together call each row."""
        parts = [self.words(column) for column in columns]
        for column, part in zip(columns, parts, strict=True):
            if (part == "").any():
                raise self.refuse(np.argmax(part == ""), f"{column} is empty. Fill it in.")
        if len(parts) > 1:
            # Or the ids "a/b", "c" would be the same as "a", "b/c".
            parts = [np.array([word.replace("/", r"\/") for word in part]) for part in parts]
        return np.array(list(map("/".join, zip(*parts, strict=True))), object)

    def flags(self, column: str) -> Array:
        words = self.words(column)
        flags = [_FLAGS.get(word.casefold()) for word in words]
        unclear = [flag is None for flag in flags]
        self.check(unclear, lambda row: f"{column} is {words[row]!r}, and not TRUE or FALSE.")
        return np.array(flags, bool)

    def number(self, row: int, column: str) -> float:
        """NaN if the cell is empty, or says that the value is missing."""
        cell = self.rows[row].cells.get(column, np.nan)
        if isinstance(cell, float | int | np.bool_) and not np.isinf(cell):
            return float(cell)
        try:
            value = self.rows[row].number(column)
        except FormatError as error:
            raise self.refuse(row, str(error)) from None
        if not isinstance(value, Real) or np.isinf(float(value)):
            raise self.refuse(row, f"{column} is {shorten(cell)}, which is not a finite number.")
        return float(value)

    def numbers(self, column: str) -> Floats:
        return np.array([self.number(row, column) for row in range(len(self.rows))])

    def keep(self, kept: Any) -> "Records":
        return replace(
            self, rows=[row for row, is_kept in zip(self.rows, kept, strict=True) if is_kept]
        )


def read_records(
    source: Source,
    needed: Sequence[str],
    words: Sequence[str],
    numbers: Sequence[str],
    *,
    where: Mapping[str, Any] | None,
    columns: Mapping[str, str | None] | None,
    sheet: str | None,
    decimal: str | None,
    encoding: str,
) -> Records:
    """The columns that are `needed` are among the `words` and `numbers`. The rest are optional."""
    check_options("The table", decimal, encoding)
    check_where(where)
    if sheet is not None:
        checks.text("The sheet", sheet)
    if source is None:
        raise InvalidTypeError("The table is None, but it must be a DataFrame or a file's path.")
    wanted = {column_names("A key of where", key)[0]: value for key, value in (where or {}).items()}
    words = [name for name in dict.fromkeys([*words, *wanted]) if name not in numbers]
    spans = [name for name, value in wanted.items() if isinstance(value, slice)]
    numbers = list(dict.fromkeys([*numbers, *spans]))
    needed = tuple(dict.fromkeys([*needed, *wanted]))
    kind = _Decisions("decisions", needed, tuple(words), tuple(numbers), MAX_DECISIONS)
    headings = Headings([kind], columns, ignore_unknown=True)
    table = TableReader(headings, decimal, encoding, sheet).read(kind, source)
    headings.check_all_seen()
    if not table.rows:
        raise FormatError(f"{table.where} has no rows.")
    records = Records(table.where, table.rows)
    for column, value in wanted.items():
        records = _having(records, column, value)
    return records


def check_where(where: Any) -> None:
    if not isinstance(where, Mapping | None):
        raise InvalidTypeError(
            f"where is {shorten(where)}, but it must be a dict such as {{'Treatment': 'Control'}}."
        )


def _between(records: Records, column: str, span: slice) -> Array:
    """Which rows lie in a slice. It holds both its ends, as in xarray's `sel`."""
    ends = [end for end in (span.start, span.stop) if end is not None]
    if span.step is not None or not all(isinstance(end, Real) for end in ends):
        raise InvalidValueError(
            f"where has {column}={span}, but for a table a slice is a lowest and a highest number, "
            "as in slice(11, 20). For anything else, list the values."
        )
    low = -np.inf if span.start is None else span.start
    high = np.inf if span.stop is None else span.stop
    numbers = records.numbers(column)
    kept: Array = (low <= numbers) & (numbers <= high)
    if not kept.any():
        raise InvalidValueError(f"where: no row has {column} from {low} to {high}.")
    return kept


def _having(records: Records, column: str, value: Any) -> Records:
    if isinstance(value, slice):
        return records.keep(_between(records, column, value))
    cells = records.words(column)
    found = {cell.casefold() for cell in cells}
    values = [_as_text(one) for one in (value if is_list_like(value) else [value])]
    for text in values or [""]:
        if text.casefold() not in found:
            known = ", ".join(map(repr, list(dict.fromkeys(cells))[:12]))
            raise InvalidValueError(f"where: no row has {column}={text!r}. There is {known}.")
    kept = {text.casefold() for text in values}
    return records.keep([cell.casefold() in kept for cell in cells])

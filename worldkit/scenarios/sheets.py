"""Read the cells of a DataFrame as people fill them in, or say why that cannot be done."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from reprlib import repr as shorten
from typing import Any

import numpy as np
import pandas as pd

from worldkit.errors import FormatError, InvalidTypeError, unknown
from worldkit.scenarios.reading import check_count, located

_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?|[+-]?inf)\s*(%?)", re.IGNORECASE)
_WITH_COMMA = re.compile(r"[+-]?[\d. ]*,[\d.,]+(e[+-]?\d+)?\s*%?", re.IGNORECASE)
_REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks")
_TOTALS = ("total", "totals", "total:", "grand_total", "sum")


def _trim(text: str) -> str:
    # A name's luck comes from its letters, so an accent has to be stored in one way.
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b").strip()


def fold(text: str) -> str:
    """What is left of a word once case and spacing are set aside."""
    return re.sub(r"[\s_-]+", "_", _trim(text).casefold())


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


def _number(column: str, value: Any) -> Any:
    """Text as a number. Anything else is left for the model to check."""
    if not isinstance(value, str):
        return float(value) if isinstance(value, Decimal) else value
    if found := _NUMBER.fullmatch(value.replace("−", "-")):
        return float(Decimal(found[1]) / 100 if found[2] else found[1])
    hint = "Write digits and a decimal point only."
    if _WITH_COMMA.fullmatch(value):
        hint = (
            'If that is a decimal comma, read the file with decimal=",", and if it marks '
            'thousands, with thousands=",".'
        )
    raise FormatError(f"{column} is {shorten(value)}, which is not a number. {hint}")


@dataclass(frozen=True)
class Row:
    """The cells of a row that are not empty, by column."""

    where: str
    cells: dict[str, Any]

    def text(self, column: str) -> str:
        value = self.cells.get(column, "")
        if isinstance(value, Real) and not isinstance(value, bool):
            # One blank row is enough for pandas to read the name 7 as 7.0.
            return str(value).removesuffix(".0")
        if not isinstance(value, str):
            raise FormatError(f"{column} is {shorten(value)}, but it must be text.")
        return value

    def number(self, column: str, default: float | None = None) -> Any:
        return _number(column, self.cells.get(column, default))

    def series(self, column: str) -> Any:
        value = self.cells[column]
        if isinstance(value, str):
            # Outside brackets, a comma with no space after it may be a decimal comma.
            gap = r"[\s;,]+" if value.startswith("[") else r",?[\s;]+"
            return [_number(column, each) for each in re.split(gap, value.strip("[] ")) if each]
        return [value] if np.ndim(value) == 0 else value


def _cell(value: Any) -> Any:
    """None for an empty one."""
    if isinstance(value, str):
        return _trim(value) or None
    return None if pd.api.types.is_scalar(value) and pd.isna(value) else value


def _heading(column: Any) -> str:
    heading = fold(str(column))
    return "" if _cell(column) is None or heading.startswith("unnamed:") else heading


def _check_shape(frame: pd.DataFrame, needed: Sequence[str]) -> None:
    """Name the usual reasons for which a CSV file comes out of pandas in the wrong shape."""
    headings = list(map(_heading, frame.columns))
    missing = [name for name in needed if name not in headings]
    # Where rows have more cells than the header, pandas takes the first ones for an index.
    labels = frame.index.get_level_values(0)
    shifted = isinstance(frame.index, pd.MultiIndex) or not pd.api.types.is_numeric_dtype(labels)
    if not missing:
        if len(frame) and shifted and frame.index.names[0] is None:
            raise FormatError(
                f"Its index holds {shorten(labels[0])}, as happens when rows have more cells than "
                "the header. Look for a decimal comma or a stray separator. If the index is "
                "meant, pass table.reset_index(drop=True)."
            )
        return
    for column in map(str, frame.columns):
        for sep in ";\t|,":
            if missing[0] in (fold(part.strip('"')) for part in column.split(sep)):
                raise FormatError(
                    f"It has a column {shorten(column)}, so it was read with the wrong separator. "
                    f"Read the file with sep={sep!r}."
                )
    top = frame.head(20).reset_index(allow_duplicates=True).to_numpy().tolist()
    if any(set(needed) <= {fold(str(cell)) for cell in cells} for cells in top):
        raise FormatError(
            "Its header is not in the first line. Delete what is above it, or pass skiprows= when "
            "you read the file."
        )
    found = ", ".join(shorten(column) for column in frame.columns[:12]) or "none"
    raise FormatError(f"It needs a column {missing[0]!r}. Its columns are: {found}.")


def _columns(frame: pd.DataFrame, known: Sequence[str]) -> dict[str, list[Any]]:
    columns, allowed = {}, dict.fromkeys(map(fold, known))
    for place, column in enumerate(frame.columns):
        heading, cells = _heading(column), list(map(_cell, frame.iloc[:, place].tolist()))
        filled = [cell for cell in cells if cell is not None]
        # `to_csv` writes the row numbers first, with no heading.
        numbering = not heading and not place and all(isinstance(each, Real) for each in filled)
        if numbering or not filled or (heading in _REMARKS and heading not in allowed):
            continue
        if not heading:
            raise FormatError(
                f"Column {place + 1} holds {shorten(filled[0])} but has no heading. Look for a "
                "decimal comma or a stray separator."
            )
        if heading in columns or heading.removesuffix(".1") in columns:
            raise FormatError(f"It has the column {heading.removesuffix('.1')!r} twice. Keep one.")
        if heading not in allowed:
            raise FormatError(
                f"{unknown('column', column, allowed, 'is known')} If it is not meant for "
                f"worldkit, pass table.drop(columns={column!r})."
            )
        columns[heading] = cells
    return columns


def read_sheet(
    title: str, frame: Any, needed: Sequence[str], known: Sequence[str], limit: int | None = None
) -> list[Row]:
    """The rows that are not blank. They are numbered as in a spreadsheet, whose header is row 1."""
    if frame is None:
        return []
    if not isinstance(frame, pd.DataFrame):
        raise InvalidTypeError(
            f"The {title} table is {shorten(frame)}, but it must be a DataFrame. Read a file with "
            "pandas.read_csv or pandas.read_excel."
        )
    if not len(frame.columns) and not len(frame):
        return []
    with located(f"The {title} table"):
        if any(name is not None and _heading(name) in known for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        _check_shape(frame, needed)
        check_count("rows", int(frame.notna().any(axis=1).sum()), limit)
        columns = _columns(frame, known)
    rows = []
    for place, values in enumerate(zip(*columns.values(), strict=True)):
        cells = {name: v for name, v in zip(columns, values, strict=True) if v is not None}
        where = f"The {title} table, row {place + 2}"
        for name in needed if cells else ():
            if name not in cells:
                raise FormatError(
                    f"{where}: {name} is empty. If the file says NA or None there, read it with "
                    "keep_default_na=False."
                )
        if cells:
            named = f" ({shorten(cells[needed[0]])})"
            rows.append(Row(where + named, cells))
    if len(rows) > 1 and fold(str(rows[-1].cells[needed[0]])) in _TOTALS:
        raise FormatError(
            f"{rows[-1].where} looks like a row of totals. Delete it, or if it is not, move it up."
        )
    return rows

"""Read a table from a DataFrame or a file: find its header, and make rows of what is below."""

import os
import re
from collections.abc import Collection, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from worldkit.checks import shorten
from worldkit.errors import FormatError, InvalidTypeError
from worldkit.scenarios.frames import check_shape, frame_rows
from worldkit.scenarios.grids import CellGrid, Covered, Uncomputed, is_workbook, read_grids
from worldkit.scenarios.headings import Headings, plain_heading
from worldkit.scenarios.matrices import as_pairs, is_matrix
from worldkit.scenarios.numerals import Numerals
from worldkit.scenarios.reading import check_count, located
from worldkit.scenarios.rows import YEAR, InputTable, Row, TableKind, fold, trim
from worldkit.scenarios.stray_rows import is_note, without_stray_rows

# Spreadsheets translate their errors, as in #WERT! and #¡VALOR!, but keep this shape.
_ERROR = re.compile(r"#(N/A|[¡¿]?[^\W\d][\w/.]*[!?]|#{2,})|Err:\d{3}")
_NO_VALUE = frozenset(["na", "n/a", "n.a.", "<na>", "nan", "null", "none", "-", "–", "—"])
_MISSING = object()
_TOP = 100

Lines = list[tuple[int, list[Any]]]


def _cell(value: Any) -> Any:
    """None for an empty one."""
    if isinstance(value, str):
        return trim(value) or None
    if value is None:
        return None
    absent = value is np.ma.masked or (pd.api.types.is_scalar(value) and pd.isna(value))
    return _MISSING if absent else value


def _shown(cell: Any) -> Any:
    """What a reader of the sheet sees in a cell, or None."""
    cell = _cell(cell.value) if isinstance(cell, Covered) else cell
    return None if cell is _MISSING else cell


def _filled(cells: Sequence[Any]) -> list[Any]:
    return [each for each in map(_shown, cells) if each is not None]


def _make_row(table: InputTable, line: int, given: dict[str, Any]) -> Row:
    kind = table.kind
    for name, cell in given.items() if table.from_file else ():
        # NA may be the name of an arena.
        is_name = name in kind.needed and name in kind.words
        if isinstance(cell, str) and cell.casefold() in _NO_VALUE and not is_name:
            given[name] = _MISSING
    cells = {name: value for name, cell in given.items() if (value := _shown(cell)) is not None}
    row = Row(table, line, cells, frozenset(k for k, cell in given.items() if cell is _MISSING))
    for name, cell in given.items():
        value, problem = cells.get(name), ""
        if isinstance(value, Uncomputed):
            problem = (
                f"{name} is a formula ({value.address}) that was never computed. Open the workbook "
                "in a spreadsheet program, recalculate it and save it."
            )
        elif isinstance(value, str) and _ERROR.fullmatch(value):
            problem = f"{name} is {value!r}, a spreadsheet's error. Mend its formula."
            if name in kind.words and not table.from_file:
                problem = ""
                row.warn(f"{name} is {value!r}, which looks like a spreadsheet's error.")
        elif isinstance(cell, Covered) and value is None:
            problem = f"{name} is hidden by the merged cells {cell.span}. Unmerge them."
        elif isinstance(cell, Covered) and name in kind.numbers:
            row.warn(
                f"{name} is in the merged cells {cell.span}, so each of their rows got {value!r}. "
                "If the rows share that amount, unmerge the cells and divide it."
            )
        if problem:
            raise FormatError(f"{row.where}: {problem}")
    return row


def _check_widths(table: InputTable, header: list[Any], lines: Lines) -> None:
    """A comma in a number pushes the rest of its row along, unseen if the last cell is empty."""
    usual = max(len(header), min((len(cells) for _, cells in lines), default=0))
    for line, cells in lines:
        if len(cells) > usual:
            for pair in pairwise(cells):
                if all(isinstance(each, str) and each.isdecimal() for each in pair):
                    table.warnings.append(
                        f"{table.where}, row {line} has more cells than the header. If "
                        f"{','.join(pair)} is one number, put it in quotes."
                    )
                    break


def _drop_notes(table: InputTable, lines: Lines) -> None:
    """Leave out the notes under a file's table, and its comment lines."""
    kept: Lines = []
    for line, cells in reversed(lines):
        filled = _filled(cells)
        text = filled[0] if isinstance(filled[0], str) else ""
        alone = len(filled) == 1 < len(_filled(lines[0][1]))
        if text.startswith("# ") or (not kept and is_note(text, alone)):
            table.warnings.append(
                f"{table.where}, row {line}: {shorten(text)} looks like a note, and was left out."
            )
        else:
            kept.append((line, cells))
    lines[:] = kept[::-1]


class TableReader:
    """Reads the tables of one world, opening each file once."""

    def __init__(self, headings: Headings, decimal: str | None, encoding: str | None) -> None:
        self._headings, self._decimal, self._encoding = headings, decimal, encoding
        self._files: dict[Path, list[CellGrid]] = {}

    def _grids(self, source: str | os.PathLike[str]) -> list[CellGrid]:
        path = Path(source).expanduser()
        if path not in self._files:
            self._files[path] = read_grids(path, self._encoding)
        return self._files[path]

    def has_sheet(self, source: Any, kind: TableKind) -> bool:
        if not isinstance(source, str | os.PathLike) or not is_workbook(Path(source)):
            return False
        return any(fold(grid.sheet) == kind.title for grid in self._grids(source))

    def _names(self, kind: TableKind, cells: Sequence[Any]) -> set[str | None]:
        return {self._headings.name(kind, each) for each in _filled(list(map(_cell, cells)))}

    def _find_header(self, kind: TableKind, grid: CellGrid) -> int:
        """The first of the rows that have the most known headings. A title has one cell."""

        def merit(place: int) -> tuple[int, int]:
            names = self._names(kind, grid.rows[place])
            return len(names.intersection(kind.known)), min(len(names), 2)

        return max(range(min(len(grid.rows), _TOP)), key=merit)

    def _pick(self, kind: TableKind, grids: list[CellGrid]) -> CellGrid:
        filled = [grid for grid in grids if any(self._names(kind, row) for row in grid.rows)]
        if named := [grid for grid in grids if fold(grid.sheet) == kind.title]:
            return named[0]
        if len(filled) < 2:
            return (filled or [CellGrid([])])[0]
        fitting = [
            grid
            for grid in filled
            if self._names(kind, grid.rows[self._find_header(kind, grid)]) >= set(kind.needed)
        ]
        if len(fitting) != 1:
            names = ", ".join(repr(grid.sheet) for grid in fitting or filled)
            raise FormatError(f"It could be any of the sheets {names}. Name one {kind.title!r}.")
        return fitting[0]

    def read(self, kind: TableKind, source: Any, arenas: Collection[str] = ()) -> InputTable:
        """Rows are numbered as in a spreadsheet. Given `arenas`, the table may be their matrix."""
        table, first = InputTable(kind, f"The {kind.title} table"), 0
        if source is None:
            return table
        if isinstance(source, pd.DataFrame):
            table.unused["its index"] = list(source.index)
            with located(table.where):
                rows = frame_rows(source, kind, partial(self._headings.name, kind))
        elif isinstance(source, os.PathLike) or (isinstance(source, str) and "\n" not in source):
            table.from_file, table.where = True, f"{table.where} in {os.fspath(source)}"
            with located(table.where):
                grid = self._pick(kind, self._grids(source))
                if not any(self._names(kind, row) for row in grid.rows):
                    if grid.sheet and kind.title != "arenas":
                        return table
                    raise FormatError("It is empty.")
            first, table.separator = self._find_header(kind, grid), grid.separator
            table.where += f", sheet {grid.sheet!r}" * bool(grid.sheet)
            rows = grid.rows[first:]
        else:
            raise InvalidTypeError(
                f"{table.where} is {shorten(source)}, but it must be a DataFrame, or the path of a "
                "CSV or Excel file."
            )
        if rows[0] or (isinstance(source, pd.DataFrame) and len(source)):
            self._fill(table, source, rows, first + 2, arenas)
        if table.separator and not table.rows:
            table.warnings.append(f"{table.where} has a header and no rows.")
        return table

    def _fill(
        self,
        table: InputTable,
        source: Any,
        rows: list[list[Any]],
        first_line: int,
        arenas: Collection[str],
    ) -> None:
        kind, header = table.kind, [_shown(_cell(each)) for each in rows[0]]
        self._headings.mark_seen(kind, header)
        with located(table.where):
            check_count("rows", sum(map(any, rows[1:])) if table.from_file else 0, kind.limit)
            lines = [(n, list(map(_cell, row))) for n, row in enumerate(rows[1:], first_line)]
            lines = [(n, cells) for n, cells in lines if _filled(cells)]
            if table.from_file:
                # Pasted tables and printed pages repeat the header.
                again = list(map(plain_heading, _filled(header)))
                lines = [(n, c) for n, c in lines if [*map(plain_heading, _filled(c))] != again]
                _drop_notes(table, lines)
            if table.separator == ",":
                _check_widths(table, header, lines)
            width = max([len(header), *(len(cells) for _, cells in lines)])
            for cells in (header, *(cells for _, cells in lines)):
                cells += [None] * (width - len(cells))
            names = [self._headings.name(kind, each) for each in header]
            if matrix := is_matrix(names, arenas):
                header, lines = as_pairs(kind, names, header, lines)
            self._check_needed(kind, source, header)
            columns = [_filled([cells[at] for _, cells in lines]) for at in range(len(header))]
            places = self._headings.choose(table, header, columns)
        made = [
            _make_row(table, n, {k: cells[at] for k, at in places.items()}) for n, cells in lines
        ]
        numbers = (
            each for name in places if name in kind.numbers for each in columns[places[name]]
        )
        table.numerals = Numerals(
            self._decimal, (each for each in numbers if isinstance(each, str))
        )
        table.is_matrix, table.rows = matrix, [row for row in made if row.cells]
        table.rows = table.rows if matrix else without_stray_rows(table)

    def _check_needed(self, kind: TableKind, source: Any, header: list[Any]) -> None:
        names = self._names(kind, header)
        missing = [name for name in kind.needed if name not in names]
        # A table of catches by year need not say who took them, or how.
        if not missing or (kind.title == "players" and YEAR in names):
            return
        if isinstance(source, pd.DataFrame):
            check_shape(source, kind)
        found = ", ".join(map(shorten, _filled(header)[:12])) or "none"
        raise FormatError(
            f"It needs a column {missing[0]!r}. Its columns are: {found}. If one of them is that, "
            f"pass columns={{'its heading': {missing[0]!r}}}. ignore_unknown=True leaves out those "
            "that worldkit does not know."
        )

"""Turn a CSV file or an Excel workbook into plain grids of cells."""

import csv
import io
import warnings
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from worldkit.errors import FormatError, LimitError
from worldkit.limits import MAX_SCENARIO_BYTES
from worldkit.scenarios.reading import check_count

_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
# A small table is too little text from which to tell one legacy code page from another.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_MAX_SHEET_CELLS = 5_000_000


@dataclass(frozen=True)
class CellGrid:
    """A CSV file, which has a separator, or a sheet, which has a name."""

    rows: list[list[Any]]
    sheet: str = ""
    separator: str = ""


@dataclass(frozen=True)
class Uncomputed:
    """A formula for which the workbook holds no result."""

    address: str


@dataclass(frozen=True)
class Covered:
    """A cell hidden by a merge. It has the merge's value if it lies straight below its first."""

    span: str
    value: Any


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in _WORKBOOKS


def _check_size(size: int) -> None:
    if size > MAX_SCENARIO_BYTES:
        raise LimitError(f"It holds more than the limit of {MAX_SCENARIO_BYTES:,} bytes.")


def _decode(data: bytes, encoding: str | None) -> str:
    import chardet

    encoding = (
        encoding
        or chardet.detect(data, max_bytes=len(data) or 1, include_encodings=_ENCODINGS)["encoding"]
    )
    if not encoding:
        raise FormatError("It is not text. Pass a CSV file, or a workbook named .xlsx.")
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise FormatError(
            f"It cannot be read as {encoding!r} ({error}). Save it as CSV UTF-8, or pass its "
            "encoding=."
        ) from None


def _read_text(data: bytes, encoding: str | None) -> CellGrid:
    import clevercsv

    text = _decode(data, encoding)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise FormatError(f"Line {line} holds a NUL byte, so it is damaged or is not a CSV file.")
    sample = "".join(islice(io.StringIO(text[:50_000], newline=None), 100))
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    if dialect is None:
        raise FormatError("Its separator is unclear. Use one of , ; | or a tab throughout.")
    # A table of one column has no separator, and the reader insists on one.
    separator = dialect.delimiter or "\x1f"
    # A series may be far longer than the default limit on a cell.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_SCENARIO_BYTES))
    lines = io.StringIO(text, newline="")
    # Were it not strict, a quote left open would swallow the rows below it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows: list[list[Any]] = []
    try:
        for row in reader:
            rows.append(row)
    except csv.Error as error:
        raise FormatError(
            f"Row {len(rows) + 1} has a quotation mark that is left open or out of place ({error})."
        ) from None
    return CellGrid(rows, separator=separator)


def _read_worksheet(values: Any, formulas: Any, never_computed: bool) -> CellGrid:
    size = values.max_row * values.max_column
    check_count(f"cells in use on the sheet {values.title!r}", size, _MAX_SHEET_CELLS)

    def read(cell: Any, written: Any) -> Any:
        # A formula whose result is "" has no value either, but is marked as text.
        no_result = cell.value is None and cell.data_type != "str"
        if written.data_type == "f" and (no_result or (never_computed and cell.value == 0)):
            return Uncomputed(cell.coordinate)
        return cell.value

    pairs = zip(values.iter_rows(), formulas.iter_rows(), strict=True)
    rows = [list(map(read, *pair)) for pair in pairs]
    for span in values.merged_cells.ranges:
        first = rows[span.min_row - 1][span.min_col - 1] if rows else None
        for row, column in islice(span.cells, 1, None) if first is not None else ():
            below = first if column == span.min_col else None
            rows[row - 1][column - 1] = Covered(span.coord, below)
    return CellGrid(rows, sheet=values.title)


def _read_workbook(data: bytes) -> list[CellGrid]:
    import openpyxl

    try:
        with ZipFile(io.BytesIO(data)) as archive:
            _check_size(sum(each.file_size for each in archive.infolist()))
            # XlsxWriter stores 0 as every result, and leaves this request for Excel. openpyxl
            # cannot be asked, because it reports the request wherever it is absent too.
            never_computed = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        with warnings.catch_warnings():
            # These are about styles and drawings that would be lost if it were saved.
            warnings.filterwarnings("ignore", module="openpyxl")
            values = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
            formulas = openpyxl.load_workbook(io.BytesIO(data))
    except (LimitError, MemoryError):
        raise
    # Damage shows as errors of zipfile, zlib, the XML parser and openpyxl, with no common base.
    except Exception as error:
        raise FormatError(
            f"It is no Excel workbook, is damaged or has a password ({error}). Open it and save it "
            "again as .xlsx."
        ) from None
    pairs = zip(values.worksheets, formulas.worksheets, strict=True)
    return [_read_worksheet(*pair, never_computed) for pair in pairs]


def read_grids(path: Path, encoding: str | None) -> list[CellGrid]:
    """The one grid of a CSV file, or one for each sheet of a workbook."""
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise FormatError(f"A {path.suffix} file cannot be read. Save it as .xlsx or as CSV.")
    with path.open("rb") as file:
        data = file.read(MAX_SCENARIO_BYTES + 1)
    _check_size(len(data))
    return _read_workbook(data) if is_workbook(path) else [_read_text(data, encoding)]

"""Read a connectivity matrix, however it is held and labelled, as names and entries."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from worldkit.checks import shorten
from worldkit.errors import InvalidTypeError, InvalidValueError, warn
from worldkit.kernel.columns import Array
from worldkit.landscapes.options import name_for
from worldkit.model.handles import bulk
from worldkit.scenarios.stray_rows import is_summary

_FROM = {"source", "sources", "from", "origin", "release"}
_TO = {"target", "targets", "to", "destination", "sink", "settlement"}


class Entries(NamedTuple):
    """The cells that are not 0, by row. `sources` is what the margins say, or ""."""

    names: list[str]
    pairs: Array
    values: Array
    sources: str = ""


def read(matrix: Any, names: Sequence[Any] | None) -> Entries:
    if isinstance(matrix, str | os.PathLike):
        raise InvalidTypeError("from_matrix takes a table. Pass pd.read_csv(path, index_col=0).")
    matrix = matrix.to_pandas() if isinstance(matrix, xr.DataArray) and matrix.ndim == 2 else matrix
    if hasattr(matrix, "tocoo"):
        found = _sparse(matrix)
    else:
        if not isinstance(matrix, pd.DataFrame):
            matrix = (
                np.ma.filled(matrix, np.nan)
                if hasattr(matrix, "shape")
                else np.array(matrix, object)
            )
            _check_square(matrix.shape)
        found = _labelled(pd.DataFrame(matrix))
    if names is not None:
        if isinstance(names, str) or len(names) != len(found.names):
            raise InvalidValueError(f"names needs one for each of {len(found.names):,} arenas.")
        found = found._replace(names=list(map(name_for, names)))
    for place in np.flatnonzero(~(np.isfinite(found.values) & (found.values > 0)))[:1]:
        row, column = (found.names[end] for end in found.pairs[place])
        raise InvalidValueError(
            f"The matrix has {found.values[place]:g} in row {row!r} and column {column!r}, but a "
            "share is a finite number of 0 or more."
        )
    return found


def _check_square(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InvalidValueError(
            f"The matrix has the shape {shape}, but needs a row and a column for each arena."
        )
    bulk.check_count(shape[0])


def _sparse(matrix: Any) -> Entries:
    _check_square(matrix.shape)
    cells = matrix.tocoo(copy=True)
    cells.sum_duplicates()
    cells.eliminate_zeros()
    bulk.check_connections("link", cells.nnz)
    names = list(map(str, range(matrix.shape[0])))
    return Entries(
        names, np.column_stack([cells.row, cells.col]).astype(int), cells.data.astype(float)
    )


def _is_unlabelled(margin: pd.Index) -> bool:
    return isinstance(margin, pd.RangeIndex) and margin.equals(pd.RangeIndex(len(margin)))


def _loose(name: str) -> str:
    """What is left of a label after R or a spreadsheet has had it as a heading."""
    name = re.sub(r"[\W_]+", ".", unicodedata.normalize("NFC", name).casefold())
    return re.sub(r"^x?0*(?=\d)", "", name)


def _without_blanks(frame: pd.DataFrame) -> pd.DataFrame:
    """Spreadsheets save empty rows and columns."""
    is_empty = frame.isna()
    unnamed = frame.columns.astype(str).str.startswith("Unnamed: ")
    frame = frame.loc[:, ~(unnamed & is_empty.all().to_numpy())]
    if _is_unlabelled(frame.index) and len(frame) and frame.shape[1] > 1:
        first = frame.iloc[:, 0].dropna()
        headings = {_loose(name_for(each)) for each in frame.columns[1:]}
        is_text = pd.to_numeric(first, errors="coerce").isna().all()
        if (
            len(first)
            and not _is_unlabelled(frame.columns)
            and (is_text or (first.is_unique and {_loose(name_for(x)) for x in first} == headings))
        ):
            frame = frame.set_index(frame.columns[0])
    nameless = np.asarray(frame.index.to_flat_index().isna())
    return pd.DataFrame(frame[~(nameless & is_empty.all(axis=1).to_numpy())])


def _margins(frame: pd.DataFrame) -> tuple[list[str], list[str]]:
    rows, columns = (list(map(name_for, margin)) for margin in (frame.index, frame.columns))
    for side, labels in (("row", rows), ("column", columns)):
        for name, count in Counter(labels).most_common(1):
            if count > 1:
                raise InvalidValueError(f"The matrix has more than one {side} {name!r}.")
        for name in filter(is_summary, labels[-1:]):
            raise InvalidValueError(f"The matrix's {side} {name!r} looks like totals. Delete it.")
    if set(rows) != set(columns) and (_is_unlabelled(frame.index) or _is_unlabelled(frame.columns)):
        if len(rows) != len(columns):
            raise InvalidValueError(
                f"The matrix has {len(rows):,} rows and {len(columns):,} columns, and labels for "
                "only one of them. Read it with index_col=0, and mind its header and separator."
            )
        return (columns, columns) if _is_unlabelled(frame.index) else (rows, rows)
    spellings, exact = {_loose(name): name for name in rows}, set(rows)
    if len(spellings) == len(rows):
        spelt = [each if each in exact else spellings.get(_loose(each), each) for each in columns]
        columns = spelt if len(set(spelt)) == len(spelt) else columns
    only_rows, only_columns = sorted(exact - set(columns)), sorted(set(columns) - exact)
    if only_rows or only_columns:
        raise InvalidValueError(
            f"The matrix's margins differ: {shorten(only_rows)} have no column, and "
            f"{shorten(only_columns)} have no row. Correct the labels, or for arenas that only "
            "give or receive, use table.reindex(index=names, columns=names, fill_value=0)."
        )
    return rows, columns


def _labelled(frame: pd.DataFrame) -> Entries:
    bulk.check_count(max(frame.shape))
    if len(frame) and not frame.shape[1]:
        raise InvalidValueError(
            f"The matrix has no columns, and its first row is named {shorten(frame.index[0])}. "
            "Read it with its own separator, such as sep=';'."
        )
    frame = _without_blanks(frame)
    rows, columns = _margins(frame)
    numbers = frame.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    for row, column in np.argwhere(np.isnan(numbers) & frame.notna().to_numpy())[:1]:
        raise InvalidValueError(
            f"The matrix has {shorten(frame.iat[row, column])} in row {rows[row]!r} and column "
            f"{columns[column]!r}, which is no number. For 0,5 read it with decimal=','."
        )
    if blanks := np.count_nonzero(np.isnan(numbers)):
        warn(
            f"{blanks:,} cells of the matrix are empty or NaN, and are read as 0. Say that this is "
            "meant with .fillna(0)."
        )
    place = {name: at for at, name in enumerate(columns)}
    numbers = np.where(np.isnan(numbers), 0, numbers)[:, [place[name] for name in rows]]
    bulk.check_connections("link", int(np.count_nonzero(numbers)))
    down, across = (
        re.split(r"\W+", str(m.name).strip().casefold())[0] for m in (frame.index, frame.columns)
    )
    says = (
        "rows"
        if down in _FROM or across in _TO
        else "columns"
        if down in _TO or across in _FROM
        else ""
    )
    return Entries(rows, np.argwhere(numbers), numbers[numbers != 0], says)

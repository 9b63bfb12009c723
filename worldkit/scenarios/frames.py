"""Take the cells out of a DataFrame, or say why pandas read its file in the wrong shape."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from worldkit.checks import shorten
from worldkit.errors import FormatError
from worldkit.scenarios.reading import check_count
from worldkit.scenarios.rows import TableKind, fold

Namer = Callable[[Any], str | None]


def frame_rows(frame: pd.DataFrame, kind: TableKind, name: Namer) -> list[list[Any]]:
    """The header and then the rows. An index that is one of worldkit's columns becomes one."""
    columns = set(map(name, frame.columns))
    levels = [each for each in frame.index.names if each is not None and name(each) in kind.known]
    if levels:
        frame = frame.reset_index(allow_duplicates=True)
    # Where rows have more cells than the header, pandas takes the first ones for an index.
    labels = frame.index.get_level_values(0)
    shifted = isinstance(frame.index, pd.MultiIndex) or not pd.api.types.is_numeric_dtype(labels)
    if len(frame) and shifted and frame.index.names[0] is None and columns >= set(kind.needed):
        raise FormatError(
            f"Its index holds {shorten(labels[0])}, as happens when rows have more cells than "
            "the header. Look for a decimal comma or a stray separator, or pass the file's path. "
            "If the index is meant, pass table.reset_index(drop=True)."
        )
    check_count("rows", int(frame.notna().any(axis=1).sum()), kind.limit)
    cells = [frame.iloc[:, place].tolist() for place in range(frame.shape[1])]
    return [list(frame.columns), *map(list, zip(*cells, strict=True))]


def check_shape(frame: pd.DataFrame, kind: TableKind) -> None:
    """Name the usual reasons for which a column that is needed does not come out of pandas."""
    for column in map(str, frame.columns):
        for sep in ";\t|,":
            if sep in column and set(kind.known) & {fold(c.strip('"')) for c in column.split(sep)}:
                raise FormatError(
                    f"It has a column {shorten(column)}, so it was read with the wrong separator. "
                    f"Pass the file's path, or read it with sep={sep!r}."
                )
    top = frame.head(20).reset_index(allow_duplicates=True).to_numpy().tolist()
    if any(set(kind.needed) <= {fold(str(cell)) for cell in cells} for cells in top):
        raise FormatError(
            "Its header is not in the first line. Pass the file's path, or read it with skiprows=."
        )

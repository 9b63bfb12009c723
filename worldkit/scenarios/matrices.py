"""Read links or routes from a matrix, which has a row and a column for each arena."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from worldkit.errors import FormatError
from worldkit.scenarios.reading import located
from worldkit.scenarios.rows import InputTable, Row, TableKind, fold
from worldkit.scenarios.stray_rows import is_summary

_ENDS = ("source", "target")


def is_matrix(names: Sequence[str | None], arenas: Collection[str]) -> bool:
    """Whether arenas head its columns, where a list of pairs would have both ends."""
    found = set(names).intersection(map(fold, arenas))
    return not set(names) >= set(_ENDS) and len(found) >= (1 if set(names) & set(_ENDS) else 2)


def as_pairs(
    kind: TableKind,
    names: Sequence[str | None],
    header: Sequence[Any],
    lines: Sequence[tuple[int, list[Any]]],
) -> tuple[list[Any], list[tuple[int, list[Any]]]]:
    """The header and lines of the same table with a line for each cell."""
    side = next((name for name in names if name in _ENDS), None)
    if side is None:
        raise FormatError(
            "It is a matrix, and does not say which way it runs. Head the column of arenas "
            "'source' if each row is where things leave, or 'target' if it is where they arrive. "
            "For a DataFrame with arenas as its index, pass table.rename_axis('source')."
        )
    label = names.index(side)
    places = [place for place, name in enumerate(names) if name is not None and place != label]
    pairs = [
        (line, [cells[label], header[place], cells[place]])
        for line, cells in lines
        for place in places
        if cells[place] is not None
    ]
    return [side, _ENDS[side == "source"], kind.needed[-1]], pairs


def connections(table: InputTable, arenas: Collection[str]) -> list[Row]:
    """A matrix's cells without the zeros, and without a diagonal that holds what stays."""
    amount, found = table.kind.needed[-1], []
    leaving: dict[str, float] = defaultdict(float)
    for row in table.rows:
        with located(row.where):
            row.require(_ENDS)
            source, target = (row.text(end) for end in _ENDS)
            for end in (source, target):
                if is_summary(end) and end not in arenas:
                    raise FormatError(f"{end!r} looks like a row or column of totals. Delete it.")
            if source != target:
                row.note_defaults([amount])
            if (value := row.number(amount, 0)) != 0:
                leaving[fold(source)] += value if isinstance(value, int | float) else 0
                found.append((row, fold(source), fold(target)))
    for row, source, target in found:
        if source == target and not math.isclose(leaving[source], 1, abs_tol=0.01):
            raise FormatError(
                f"{row.where}: the diagonal is {row.cells[amount]!r}, and the shares from this "
                f"arena add up to {leaving[source]:g}. It must be empty, 0, or what stays."
            )
    return [row for row, source, target in found if source != target]

"""Notice the rows that describe a table and are no part of it: units, totals and notes."""

import math
import re
from typing import Any

from worldkit.checks import shorten
from worldkit.errors import FormatError
from worldkit.scenarios.numerals import readings, split_series
from worldkit.scenarios.rows import YEAR, InputTable, Row, fold

_TOTALS = ("total", "totals", "total:", "grand_total", "sum")
_SUMMARY = re.compile(
    r"((grand|sub)_?)?total(s|e|es|t|en)?([_:(].*)?|.*_total|all_.*s"
    r"|(sum|summe|somme|suma|gesamt|insgesamt|totaal|mean|average|median|overall):?"
)
_NOTE = re.compile(r"(sources?|notes?|data|quelle|fuente)\s*:|[*†©]+\s", re.IGNORECASE)
_PROSE_OR_RULE = re.compile(r"(\S+\s+){5}|\*|[-=_`~]+$")


def is_note(text: str, alone: bool) -> bool:
    """Whether a row that starts with this text, and may have nothing else, is a remark."""
    return bool(_NOTE.match(text) or (alone and _PROSE_OR_RULE.match(text)))


def _value(table: InputTable, cell: Any) -> float | None:
    if isinstance(cell, str):
        return readings(cell).get(table.numerals.mark or ".")
    return cell if isinstance(cell, int | float) else None


def _sums_matched(table: InputTable) -> int:
    """In how many columns the last row has the sum of two or more rows above."""
    *above, last = table.rows
    matched = 0
    for name, cell in last.cells.items():
        if name in table.kind.numbers and (total := _value(table, cell)):
            parts = [part for row in above if (part := _value(table, row.cells.get(name)))]
            matched += len(parts) > 1 and math.isclose(sum(parts), total, rel_tol=1e-6)
    return matched


def _is_unit(cell: Any) -> bool:
    if not isinstance(cell, str) or readings(cell):
        return False
    # "1000 t" is a unit too, but so would "80 t" be, where a number was meant.
    words = split_series(cell, None)[0]
    numbers = [each for each in words if readings(each)]
    return len(numbers) < len(words) and set(numbers) <= {"1000"}


def _check_units(table: InputTable, needed: tuple[str, ...]) -> None:
    row, below = table.rows[:2]
    cells = {name: cell for name, cell in row.cells.items() if name in table.kind.numbers}
    units = [name for name, cell in cells.items() if _is_unit(cell)]
    label = fold(str(row.cells.get(needed[0], "unit")))
    unnamed = label.startswith(("unit", "(", "[", "text"))
    likely = units and (unnamed or len(units) == len(cells) > 1)
    if likely and not any(_is_unit(below.cells.get(name)) for name in units):
        raise FormatError(
            f"{row.where} looks like a row of units: {units[0]} is {shorten(cells[units[0]])}. "
            "Delete it. worldkit converts no units, so keep to one for all amounts, and write a "
            "percentage as 5% or 0.05."
        )


def is_summary(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_SUMMARY.fullmatch(fold(cell)))


def without_stray_rows(table: InputTable) -> list[Row]:
    """Leave out a row only where both its label and its sums say that it is one of totals."""
    rows, needed = table.rows, table.kind.needed
    if len(rows) < 2:
        return rows
    dated = table.kind.title == "players" and all(YEAR in r.cells for r in rows[1:-1] or rows[:1])
    # A DataFrame of complete players has to load whatever its index of years holds.
    if dated and (table.from_file or any(set(needed) - row.cells.keys() for row in rows)):
        needed = (YEAR,)
    _check_units(table, needed)
    sums, are_arenas = _sums_matched(table), table.kind.title == "arenas"
    for above, row in zip([rows[0], *rows], rows, strict=False):
        last, label = row is rows[-1], row.cells.get(needed[0])
        bare = len(row.cells) == 1 < len(rows[0].cells)
        partial = any(name not in row.cells for name in needed)
        labelled = is_summary(label) or (partial and any(map(is_summary, row.cells.values())))
        certain = (labelled and (partial or needed == (YEAR,))) or (
            last and fold(str(label)) in _TOTALS
        )
        if last and sums and (certain or (labelled and table.from_file)):
            row.warn("it holds the totals of the rows above, and was left out.")
            return rows[:-1]
        if certain or (last and sums and partial):
            other = "fill in its empty cells" if partial else "move it up"
            raise FormatError(
                f"{row.where} looks like a row of totals. Delete it, or if it is not, {other}."
            )
        # In the other tables such a row names no arena, and is refused for that.
        if are_arenas and not partial:
            if labelled or (last and sums * (len(rows) - 1) >= 4):
                row.warn("it looks like a row of totals, but became an arena. If so, delete it.")
            elif is_note(str(label), bare) or (bare and row.line > above.line + 1):
                row.warn("it looks like a note, but became an arena. If so, delete it.")
    return rows

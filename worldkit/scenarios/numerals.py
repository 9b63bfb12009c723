"""Read numbers and series from text, with a decimal point or a decimal comma."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import lru_cache

from worldkit.checks import shorten
from worldkit.errors import FormatError

_SPACES = "\u00a0\u202f\u2009"
_GROUPING = f" '’{_SPACES}"
_OTHER = {".": ",", ",": "."}
# The real minus sign, and the wide point, comma and percent sign of East Asian keyboards.
_PLAIN = str.maketrans("−\uff0e\uff0c\uff05", "-.,%")
_GAP = re.compile(r"^\s*(;|,\s)|[;,]\s*[;,]|\t *\t")


def _pattern(mark: str) -> re.Pattern[str]:
    # A comma with no digit on one side of it is more likely a separator.
    digits = r"\d+\.?\d*|\.\d+" if mark == "." else r"\d+(?:,\d+)?"
    plain = rf"(?:{digits})(?:e[+-]?\d{{1,3}})?|inf"
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{_OTHER[mark]}{_GROUPING}])\d{{3}}(?:(?P=gap)\d{{3}})*"
    return re.compile(rf"([+-]?(?>{grouped}(?:[{mark}]\d+)?(?!\d)|{plain}))\s*(%?)", re.IGNORECASE)


_PATTERNS = {mark: _pattern(mark) for mark in _OTHER}


@lru_cache(maxsize=4096)
def readings(text: str) -> dict[str, float]:
    """What the text is worth with each decimal mark under which it is a number."""
    found = {}
    for mark, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(text.translate(_PLAIN)):
            digits = match[1].replace(match["gap"] or " ", "").replace(mark, ".")
            found[mark] = float(Decimal(digits) / 100 if match[3] else digits)
    return found


def _words(text: str) -> list[str]:
    # A no-break space marks thousands, unless it is all that keeps the numbers apart.
    gap = r",?[ \t\r\n;]+" if re.search(r"[ \t\r\n;]", text) else r",?\s+"
    words = ([each] if readings(each) else re.split(r",?\s+", each) for each in re.split(gap, text))
    return [part for parts in words for part in parts if part]


def split_series(text: str, mark: str | None) -> tuple[list[str], str]:
    """The numbers of a series, and why they might be meant otherwise, if they might."""
    body = text.strip("[] ")
    words, doubt = _words(body), ""
    if any(" " in each and readings(each) for each in _items(body)):
        doubt = "a space could part two numbers or mark thousands. Write thousands with no mark"
    if text.startswith("[") and any("," in each for each in words):
        are_numbers = all(map(readings, words))
        # Numbers that something other than a comma keeps apart may have commas of their own.
        parted = ";" in body or (len(words) > 1 and not re.search(r",\s", body))
        if not (are_numbers and (parted or mark == ",")):
            alone = len(words) == 1 and (mark == "." or "," not in readings(body))
            if ";" in body or (are_numbers and not alone):
                doubt = "a comma could part two numbers or be in one. Put ; between all the numbers"
            words = [part for each in words for part in each.split(",") if part]
    if _GAP.search(body) or (text.startswith("[") and body.startswith(",")):
        doubt = "a value is missing, so those after it would come a turn early. Fill it in"
    return words, doubt


def _items(body: str) -> list[str]:
    items = re.split(r";|,\s", body)
    return [each.strip() for each in items] if len(items) > 1 else []


class Numerals:
    """Reads the numbers of one table, whose decimal mark is given or shown by its own cells.

    `doubt(problem, taken)` is told of text that could be read in another way. It may refuse.
    """

    def __init__(self, decimal: str | None, texts: Iterable[str]) -> None:
        self._given = decimal
        self._examples: dict[str, str] = {}
        for text in () if decimal else texts:
            for word in [text] if readings(text) else split_series(text, None)[0]:
                if len(found := readings(word)) == 1:
                    self._examples.setdefault(next(iter(found)), word)
        self.mark = decimal or (next(iter(self._examples)) if len(self._examples) == 1 else None)

    def number(self, column: str, text: str, doubt: Callable[[str, str], None]) -> float:
        found, cell = readings(text), f"{column} is {shorten(text)}"
        if not found:
            raise FormatError(f"{cell}, which is not a number. Write it in digits, with no unit.")
        if self.mark:
            if self.mark not in found:
                raise FormatError(f"{cell}, which is not a number with decimal={self.mark!r}.")
            return found[self.mark]
        if len(set(found.values())) > 1:
            doubt(
                f'{cell}, which could be {found["."]:g} or {found[","]:g}. Pass decimal="." for '
                'the first or decimal="," for the second.',
                f"{found['.']:g}",
            )
        elif "." not in found:
            doubt(
                f"{cell}, with a decimal comma, but the table also has {self._examples['.']!r}, "
                "with a decimal point. Use one throughout."
                if "." in self._examples
                else f'{cell}. If that is a decimal comma, pass decimal=",".',
                f"{found[',']:g}",
            )
        return found["." if "." in found else ","]

    def series(self, column: str, text: str, doubt: Callable[[str, str], None]) -> list[float]:
        words, why = split_series(text, self.mark)
        if words == [text] and "," in text and (self.mark != "," or not readings(text)):
            raise FormatError(
                f"{column} is {shorten(text)}, which could be one number or several. Write a "
                "series in brackets, or with ; between its numbers."
            )
        if why:
            doubt(f"{column} is {shorten(text)}, where {why}.", f"{len(words)} numbers")
        for word in words:
            if not readings(word):
                raise FormatError(
                    f"{column} holds {shorten(word)}, which is not a number. A series needs a "
                    "value for every turn, so write 0 if there was nothing."
                )
        return [self.number(column, word, doubt) for word in words]

"""Telling from a file's first rows what separates its fields and whether it has a header."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any, NamedTuple

from enmf.errors import InputError
from enmf.interactions.reading import delimited
from enmf.interactions.reading.columns import role_of, spelling
from enmf.interactions.reading.delimited import BLANKS, Chunk
from enmf.interactions.reading.table import Row

logger = logging.getLogger("enmf")

SAMPLE_ROWS = 200
_SEPARATORS = ("::", "\t", ";", ",", "|", BLANKS)  # Those that are rarer inside fields come first.
_MOST_TITLE_ROWS = 30
_NUMBERS = re.compile(r"\d+ \d+( [\d,]+)+ ?")
_NUMBER_OR_DATE = re.compile(r"[-+]?\.?\d[-+\d.,:/ TZeE]*")


class Layout(NamedTuple):
    names: list[Any]  # Positions from 0, if there is no header.
    rows: Sequence[Row]  # The part of the sample that is data.


def sample(chunk: Chunk, sep: str) -> list[Row]:
    filled = (row for row in delimited.rows(chunk, sep, strict=False) if any(row.cells))
    return list(islice(filled, SAMPLE_ROWS))


def find_separator(chunk: Chunk, wanted: Collection[str] = ()) -> str:
    """The separator that reveals a known header, or else the one that splits rows most evenly."""
    lines = [line for line in chunk.text[:100_000].split("\n")[:SAMPLE_ROWS] if line] or [""]
    evenness = {}
    for sep in (sep for sep in _SEPARATORS if sep in chunk.text[:100_000]):
        rows = sample(chunk, sep)
        widths = [len(row.cells) for row in rows if len(row.cells) > 1]
        if not rows:  # There is nothing but separators.
            return sep
        splits_most = 2 * len(widths) >= len(rows)
        if (splits_most or sep != BLANKS) and known_header(rows, wanted) is not None:
            return sep
        # Spaces are common inside fields, so they come last, unless they part plain numbers.
        likely = sep != BLANKS or all(map(_NUMBERS.fullmatch, lines))
        if splits_most and not (_names_ids(lines[0]) and len(rows[0].cells) == 1):
            evenness[sep] = (likely, max(Counter(widths).values()), likely and sep == BLANKS)
    # Without any, each line is one cell.
    return max(evenness, key=evenness.__getitem__, default="\t")


def known_header(rows: Sequence[Row], wanted: Collection[str] = ()) -> int | None:
    """The index of the row that names the user and the item column."""
    asked = {spelling(name) for name in wanted}
    for at, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        named = {role_of(cell) for cell in row.cells} & {"user", "item"}
        if len(named) + len(asked & {spelling(cell) for cell in row.cells}) >= 2:
            # A customer called "reader" who bought a "book" does not turn earlier rows into titles.
            data_above = at > 1 and all(above.width == row.width for above in rows[:at])
            return None if data_above or _numbers(row) > row.width - 2 else at
    return None


def find_layout(rows: Sequence[Row], header: bool | None, wanted: Collection[str] = ()) -> Layout:
    """Split sample rows into titles, a header and data. Only a header can have titles above it."""
    if not rows:
        raise InputError("the file is empty")
    width = Counter(row.width for row in reversed(rows)).most_common(1)[0][0]
    at = None if header is False else known_header(rows, wanted)
    if at is None and header is not False:
        first = next(n for n, row in enumerate(rows) if sum(map(bool, row.cells)) >= min(width, 2))
        if header or _looks_like_header(rows[first], rows[first + 1 :], wanted):
            at = first
    if at is None:
        return Layout(list(range(max(row.width for row in rows))), rows)
    if at:
        logger.warning("Skipped the title above the header on line %d", rows[at].line)
    return Layout(list(rows[at].cells), rows[at + 1 :])


def is_number_or_date(cell: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(cell))


def _names_ids(cell: str) -> bool:
    return role_of(cell) in ("user", "item") or spelling(cell) == "id"


def _numbers(row: Row) -> int:
    return sum(map(is_number_or_date, row.cells))


def _looks_like_header(row: Row, below: Sequence[Row], wanted: Collection[str]) -> bool:
    if _numbers(row) and not _names_ids(row.cells[0]):
        return False
    for at, cell in enumerate(row.cells):
        column = [other.cells[at] for other in below if at < len(other.cells) and other.cells[at]]
        if cell and cell not in column:
            if role_of(cell) or spelling(cell) in ("id", *map(spelling, wanted)):
                return True
            if column and all(map(is_number_or_date, column)):
                return True
    return False

"""Telling from a file's first rows what separates its fields and whether it has a header."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any

from enmf.errors import InputError
from enmf.interactions.reading.delimited import BLANKS, Chunk, Row, Splitter
from enmf.interactions.reading.names import role_of, spelling

logger = logging.getLogger("enmf")

SAMPLE_ROWS = 200
MOST_COLUMNS = 20_000
_SEPARATORS = ("::", "\t", ";", ",", "|", BLANKS)  # Those that are rarer inside fields come first.
_MOST_TITLE_ROWS = 30
_NUMBERS = re.compile(r"\d+ \d+( [\d,]+)+ ?")
_NUMBER_OR_DATE = re.compile(r"[-+]?\.?\d[-+\d.,:/ TZeE]*")


def sample(chunk: Chunk, splitter: Splitter) -> list[Row]:
    head = chunk._replace(text=chunk.text[: chunk.text.find("\n", 1 << 19) + 1 or None])
    return list(islice((row for row in splitter.rows(head) if any(row.cells)), SAMPLE_ROWS))


def find_separator(chunk: Chunk, wanted: Collection[str] = ()) -> str:
    """The separator that reveals a known header, or else the one that splits rows most evenly."""
    head, evenness = chunk.text[:100_000], {}
    lines = [line for line in head.split("\n")[:SAMPLE_ROWS] if line] or [""]
    for sep in (sep for sep in _SEPARATORS if sep in head):
        rows = sample(chunk, Splitter(sep))
        widths = [len(row.cells) for row in rows if len(row.cells) > 1]
        splits_most = 2 * len(widths) >= len(rows)
        if not rows or ((splits_most or sep != BLANKS) and known_header(rows, wanted) is not None):
            return sep
        # Spaces are common inside fields, so they come last, unless they part plain numbers.
        likely = sep != BLANKS or all(map(_NUMBERS.fullmatch, lines))
        if splits_most and not (len(rows[0].cells) == 1 and _names_ids(lines[0])):
            evenness[sep] = (likely, max(Counter(widths).values()), likely and sep == BLANKS)
    return max(evenness, key=evenness.__getitem__, default="\t")


def known_header(rows: Sequence[Row], wanted: Collection[str] = ()) -> int | None:
    """The index of the row that names the user and the item column."""
    asked = {spelling(name) for name in wanted if not name.isdecimal()}
    for at, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        cells = row.cells[:MOST_COLUMNS]
        named = set(map(role_of, cells)) & {"user", "item"}
        if len(named) + len(asked & {spelling(one) for one in cells}) >= 2:
            # A customer called "reader" who bought a "book" does not turn earlier rows into titles.
            data_above = at > 1 and all(above.width == row.width for above in rows[:at])
            return None if data_above or _numbers(row) > row.width - 2 else at
    return None


def find_layout(
    rows: Sequence[Row], header: bool | None, wanted: Collection[str]
) -> tuple[list[Any], int]:
    """The columns' names, and the first line of data. Only a header can have titles above it."""
    if not rows:
        raise InputError("the file is empty")
    if max(len(row.cells) for row in rows) > MOST_COLUMNS:
        raise InputError(f"a line is over the limit of {MOST_COLUMNS:,} columns")
    width = Counter(row.width for row in reversed(rows)).most_common(1)[0][0]
    at = None if header is False else known_header(rows, wanted)
    if at is None and header is not False:
        filled = [sum(map(bool, row.cells)) >= min(width, 2) for row in rows]
        first = filled.index(max(filled))
        if header or _looks_like_header(rows[first], rows[first + 1 :], wanted):
            at = first
    if at is None:
        return list(range(max(row.width for row in rows))), rows[0].line
    if at:
        logger.warning("Skipped the title above the header on line %d", rows[at].line)
    return rows[at].cells, rows[at + 1].line if rows[at + 1 :] else rows[at].line + 1


def _names_ids(cell: str) -> bool:
    return role_of(cell) in ("user", "item") or spelling(cell) == "id"


def _numbers(row: Row) -> int:
    return sum(map(bool, map(_NUMBER_OR_DATE.fullmatch, row.cells)))


def _looks_like_header(row: Row, below: Sequence[Row], wanted: Collection[str]) -> bool:
    if row.cells[:3] == ["", "0", "1"]:  # pandas' numbers for columns, after its index.
        return True
    if _numbers(row) and not _names_ids(row.cells[0]):
        return False
    for at, cell in enumerate(row.cells):
        column = [other.cells[at] for other in below if at < len(other.cells) and other.cells[at]]
        if cell and cell not in column:
            if role_of(cell) or spelling(cell) in ("id", *map(spelling, wanted)):
                return True
            if column and all(map(_NUMBER_OR_DATE.fullmatch, column)):
                return True
    return False

"""Splitting delimited text: with Arrow, or with the csv module where lines are irregular."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import islice, zip_longest
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from enmf.errors import InputError, Option
from enmf.interactions.reading.table import Block, matches, plain

BLANKS = " "  # As a separator, any run of spaces and tabs.
CHUNK_CHARACTERS = 1 << 23
LONGEST_LINE = 16_000_000
AS_LISTS = (
    "; for lines of a user followed by their items, pass ",
    Option("format", "lists", 'format="lists"'),
)
_STAND_IN = "\x1f"  # Both parsers take a separator of one byte.


class Chunk(NamedTuple):
    """Whole lines of text, and the number of the first."""

    text: str
    line: int


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells, up to the last one that is filled."""
        return next((at for at in range(len(self.cells), 0, -1) if self.cells[at - 1]), 0)


def chunks(stream: TextIO) -> Iterator[Chunk]:
    line = 1
    while text := stream.read(CHUNK_CHARACTERS):
        parts, quotes = [text], text.count('"') if '"' in text else 0
        begun = len(text) - text.rfind("\n") - 1
        # A quoted field may run over several lines; a stray quote must not swallow the file.
        while len(parts) == 1 or (quotes % 2 and parts[-1] and len(parts) < 10_000):
            parts.append(stream.readline(LONGEST_LINE + 1))
            if begun + len(parts[-1]) > LONGEST_LINE:
                line += text.count("\n") + len(parts) - 2
                raise InputError(f"line {line} is over the limit of {LONGEST_LINE:,} characters")
            quotes, begun = quotes + parts[-1].count('"'), 0
        text = "".join(parts).replace("\ufeff", "")
        yield Chunk(text if text.endswith("\n") else text + "\n", line)
        line += text.count("\n")


class Splitter(NamedTuple):
    sep: str
    quotes: bool | None = None
    width: int = 0
    """The fields of a row. With 0, it is not known, and no row is refused; with -1, it varies."""
    ragged: bool = False

    def rows(self, chunk: Chunk) -> Iterator[Row]:
        """The rows of the lines that are not empty."""
        lines, at = chunk.text.split("\n")[:-1], 0
        while at < len(lines):
            cells, used = lines[at].split(None if self.sep == BLANKS else self.sep), 1
            if self.quotes is not False and '"' in lines[at]:
                cells, used = self._quoted(lines, at, cells, chunk.line + at)
            if self.ragged and len(cells) > self.width:
                cells[self.width - 1 :] = [self.sep.join(cells[self.width - 1 :]).rstrip(self.sep)]
            if lines[at] and cells:
                yield Row(chunk.line + at, [cell.strip() for cell in cells])
            at += used

    def block(self, chunk: Chunk, names: Sequence[Any]) -> Block:
        if (columns := self._regular_columns(chunk.text)) is None:
            return block_of(list(self.rows(chunk)), names)
        if not chunk.text.isascii() or any(one in chunk.text for one in {" ", "\t"} - {self.sep}):
            columns = [pc.utf8_trim_whitespace(column) for column in columns]
        return _tidied(columns, names, lambda row: next(islice(self.rows(chunk), row, None)).line)

    def _regular_columns(self, text: str) -> list[pa.Array] | None:
        """The columns, if every line has `width` fields and all quoting is by the book."""
        sep, quoted = self.sep, self.quotes is not False and '"' in text
        if sep == BLANKS or len(sep.encode()) > 1:
            if quoted or _STAND_IN in text:
                return None
            text = _single_spaced(text) if sep == BLANKS else text
            text, sep = text.replace(sep, _STAND_IN), _STAND_IN
        spans = quoted and not _by_the_book(text, sep, r'[^"\n]')
        if spans and not _by_the_book(text, sep, '[^"]'):
            return None
        names = [str(at) for at in range(self.width)]
        types = dict.fromkeys(names, pa.string())
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(text.encode()),
                arrow_csv.ReadOptions(column_names=names),
                arrow_csv.ParseOptions(
                    delimiter=sep, quote_char=quoted and '"', newlines_in_values=spans
                ),
                arrow_csv.ConvertOptions(column_types=types, check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        columns = list(map(plain, table.columns))
        if spans and not self.quotes:
            for column in columns:  # A cell that may hold whole rows needs a closer look.
                cells = column.filter(pc.match_substring(column, "\n")).to_pylist()
                if any(map(self._holds_a_row, cells)):
                    return None
        return columns

    def _quoted(self, lines: list[str], at: int, bare: list[str], line: int) -> tuple[Any, int]:
        """The cells of the row that starts at `at`, and the number of its lines."""
        sep = self.sep if len(self.sep) == 1 else _STAND_IN
        found: list[tuple[int, bool, int, list[str]]] = []
        for mend in (str, self._mended):
            rest = (mend(lines[n]).replace(self.sep, sep) + "\n" for n in range(at, len(lines)))
            reader = csv.reader(rest, delimiter=sep, skipinitialspace=True, strict=True)
            with suppress(csv.Error):
                cells = [cell.replace(sep, self.sep) for cell in next(reader)]
                found.append((reader.line_num, len(cells) > self.width > 0, len(found), cells))
                if found[0][:2] == (1, False):
                    break
        used, *_, cells = min(found, default=(0, []))
        # Where the row's own separators have a space after them, that is no sign of prose.
        tight = f"{self.sep} " not in lines[at].partition('"')[0]
        spanned = [self._holds_a_row(text, tight) for text in lines[at : at + used] if text]
        unusual = self.sep not in (",", ";", "|", BLANKS)  # Writers of such files rarely quote.
        swallows = used > 1 and 2 * sum(spanned) > len(spanned) and self.width > 0
        swallows |= unusual and len(cells) < self.width == len(bare)
        if used and (self.quotes or not swallows):
            return cells, used
        bare = [cell.strip() for cell in bare]
        stray = next((cell for cell in bare if cell.startswith('"') and cell.count('"') % 2), None)
        if stray and self.width and not unusual:
            problem = f"line {line}: the quote in {stray[:40]!r} "
            advice = "; if quotes are plain text, pass ", Option("quotes", False)
            if swallows:
                problem += f"runs over {used} lines that look like rows; if they are one, pass "
                raise InputError(problem, Option("quotes", True), *advice)
            raise InputError(problem, "is never closed", *advice)
        return [re.sub(r'^"([^"]*)"$', r"\1", cell) for cell in bare], 1

    def _mended(self, line: str) -> str:
        """A line with backslash escapes, or with spaces after a closing quote, by the book."""
        line = re.sub(r'\\(["\\])', lambda escape: escape[1].replace('"', '""'), line)
        return re.sub(rf'" +({re.escape(self.sep)}|$)', r'"\1', line)

    def _holds_a_row(self, text: str, tight: bool = True) -> bool:
        """Whether it has a row's separators, beside those of prose, which a space follows."""
        prose = text.count(f"{self.sep} ") if tight and self.sep in (",", ";") else 0
        return text.count(self.sep) - prose >= self.width - 1


def block_of(rows: Sequence[Row], names: Sequence[Any]) -> Block:
    """Rows of text as a block. Short rows get empty cells; a long one is an error."""
    width = len(names)
    if long := next((row for row in rows if len(row.cells) > width < row.width), None):
        problem = f"line {long.line} has {long.width} fields instead of {width}"
        raise InputError(problem, "; quote a field that holds the separator", *AS_LISTS)
    cells = zip_longest([""] * width, *(row.cells for row in rows), fillvalue="")
    columns = [pa.array(column[1:], pa.string()) for column in islice(cells, width)]
    return _tidied(columns, names, lambda row: rows[row].line)


def _tidied(columns: list[pa.Array], names: Sequence[Any], line_of: Any) -> Block:
    """A block without empty rows, or repeats of the header."""
    void = np.zeros(len(columns[0]), bool)
    for cells in ([""] * len(names), names):
        if isinstance(cells[0], str) and pc.equal(columns[0], cells[0]).true_count:
            void |= np.asarray(reduce(pc.and_, map(pc.equal, columns, cells, strict=False)))
    if void.any():
        columns = [column.filter(~void) for column in columns]
    return Block(columns.__getitem__, lambda row: f"line {line_of(np.flatnonzero(~void)[row])}")


def _by_the_book(text: str, sep: str, inside: str) -> bool:
    """Whether a field that starts with a quote always ends with one. Arrow would not object."""
    end = rf"\x{ord(sep):02x}\n"
    field = rf'"{inside}*(?:""{inside}*)*"|[^\S{end}]*(?:[^"\s{end}][^{end}]*)?'
    return bool(matches(pa.array([text]), f"(?:(?:{field})[{end}])*")[0])


def _single_spaced(text: str) -> str:
    text = text.replace("\t", " ")
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace("\n ", "\n").replace(" \n", "\n").lstrip(" ")

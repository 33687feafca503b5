"""Splitting delimited text: with Arrow where it is regular, and row by row where it is not."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, TextIO

import pyarrow as pa
from pyarrow import csv

from enmf.errors import InputError
from enmf.interactions.reading.table import Block, Row, block_of, matches

BLANKS = " "  # As a separator, any run of spaces and tabs.
CHUNK_CHARACTERS = 1 << 23
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_STAND_IN = "\x1f"  # Arrow's separator is one byte.


class Chunk(NamedTuple):
    """Whole lines of text, and the number of the first."""

    text: str
    line: int

    def from_line(self, line: int) -> "Chunk":
        return Chunk(self.text.split("\n", line - self.line)[-1], line)


def chunks(stream: TextIO) -> Iterator[Chunk]:
    line = 1
    while text := stream.read(CHUNK_CHARACTERS):
        parts = [text, stream.readline()]
        quotes = sum(part.count('"') for part in parts if '"' in part)
        # A quoted field may run over several lines; a stray quote must not swallow the file.
        while quotes % 2 and parts[-1] and len(parts) < 10_000:
            parts.append(stream.readline())
            quotes += parts[-1].count('"')
        text = "".join(parts)
        yield Chunk(text if text.endswith("\n") else text + "\n", line)
        line += text.count("\n")


def rows(chunk: Chunk, sep: str, strict: bool = True) -> Iterator[Row]:
    """The rows of the lines that are not empty. Quotes count only around a whole field."""
    text, line = chunk
    blank = r"[^\S\n]" if sep == BLANKS else rf"[^\S\n{re.escape(sep)}]"
    between = rf"{blank}+(?=\S)" if sep == BLANKS else rf"{blank}*{re.escape(sep)}"
    bare = r"\S*" if sep == BLANKS else rf"(?:(?!{re.escape(sep)})[^\n])*"
    field = re.compile(rf"{blank}*(?:({_QUOTED})|({bare}))(?:({between})|{blank}*\n)")
    at = 0
    while at < len(text):
        start, at = at, text.index("\n", at) + 1
        if at - start == 1:
            line += 1
            continue
        if text.find('"', start, at) < 0:
            cells = text[start:at].split(None if sep == BLANKS else sep)
        else:
            cells, at = [], start
            while match := field.match(text, at):
                quoted, plain, more = match.groups()
                if strict and not quoted and plain.startswith('"') and plain.count('"') % 2:
                    raise InputError(f"line {line}: the quote in {plain[:40]!r} is never closed")
                cells.append(quoted[1:-1].replace('""', '"') if quoted else plain)
                at = match.end()
                if not more:
                    break
        yield Row(line, [cell.strip() for cell in cells])
        line += text.count("\n", start, at)


def block(chunk: Chunk, sep: str, width: int, hint: str) -> Block:
    columns = _regular_columns(chunk.text, sep, width)
    if columns is None:
        return block_of(list(rows(chunk, sep)), width, hint)

    def place(row: int) -> str:
        found = (one for one in rows(chunk, sep) if one.cells)
        return f"line {next(islice(found, row, None)).line}"

    return Block(columns, place)


def _regular_columns(text: str, sep: str, width: int) -> list[pa.Array] | None:
    """The columns, if every line has `width` fields and all quoting is by the book."""
    quotes = '"' in text
    if sep == BLANKS or len(sep.encode()) > 1:
        if quotes or _STAND_IN in text:
            return None
        if sep == BLANKS:
            text = _single_spaced(text)
        else:
            text, sep = text.replace(sep, _STAND_IN), _STAND_IN
    elif quotes:
        end = rf"\x{ord(sep):02x}\n"
        field = rf'{_QUOTED}|[^\S{end}]*(?:[^"\s{end}][^{end}]*)?'
        if not matches(pa.array([text]), f"(?:(?:{field})[{end}])*")[0]:
            return None
    names = [str(at) for at in range(width)]
    try:
        table = csv.read_csv(
            pa.BufferReader(text.encode()),
            csv.ReadOptions(column_names=names),
            csv.ParseOptions(delimiter=sep, newlines_in_values=quotes),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]


def _single_spaced(text: str) -> str:
    text = text.replace("\t", " ")
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace("\n ", "\n").replace(" \n", "\n").lstrip(" ")

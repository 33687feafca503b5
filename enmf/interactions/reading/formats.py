"""Each kind of file as a table."""

import datetime
import json
import logging
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count, islice, pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa

from enmf.errors import InputError, Option
from enmf.interactions.reading import layout
from enmf.interactions.reading.delimited import BLANKS, Chunk, Row, Splitter, block_of
from enmf.interactions.reading.names import role_of
from enmf.interactions.reading.table import Block, Table, plain

logger = logging.getLogger("enmf")

FORMATS = ("table", "lists", "counted")
_GAP = 10  # So many empty columns end a sheet's table.


@dataclass(frozen=True)
class Dialect:
    """How a file is written. None leaves it to be found from the first rows."""

    encoding: str | None = None
    sep: str | None = None
    header: bool | None = None
    sheet: str | None = None
    quotes: bool | None = None
    format: str = "table"
    wanted: Collection[str] = ()
    """The columns that the caller has chosen, which help to find the header."""
    ragged: bool = False
    """Whether the last column takes what is left of a line that has too many fields."""

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise InputError(Option("format"), f" must be one of {FORMATS}, not {self.format!r}")
        if self.sep is not None and (not self.sep or set(self.sep) & set('"\r\n\0')):
            raise InputError(Option("sep", self.sep), " cannot separate fields")


def delimited(first: Chunk, rest: Iterator[Chunk], dialect: Dialect) -> Table:
    splitter = Splitter(dialect.sep or layout.find_separator(first, dialect.wanted), dialect.quotes)
    sample, sep = layout.sample(first, splitter), splitter.sep
    names, start = layout.find_layout(sample, dialect.header, dialect.wanted)
    if dialect.header is None and names[0] == 0 and len(names) > 1:
        line, cells = sample[0]
        options = Option("header", True), " or ", Option("header", False)
        if cells == list(map(str, names)) and sep != BLANKS:
            raise InputError(f"line {line} could be data, or the columns' numbers; pass ", *options)
        if not any(re.search(r"\d", cell) for cell in cells):
            logger.warning("Line %d is read as data; if it is a header, pass %s", line, options[0])
    rest = chain([Chunk(first.text.split("\n", start - 1)[-1], start)], rest)
    splitter = splitter._replace(width=len(names), ragged=dialect.ragged)
    return Table(names, (splitter.block(chunk, names) for chunk in rest), sep)


def lists(first: Chunk, rest: Iterator[Chunk], dialect: Dialect) -> Iterator[Block]:
    """Lines of a user, or of a count, followed by items."""
    # Between plain numbers any punctuation separates, as in "7: 1, 2, 3".
    numeric = not dialect.sep and re.fullmatch(r"[\d\s,;:|]+", first.text[:100_000])
    sep = BLANKS if numeric else dialect.sep or layout.find_separator(first)
    idle, numbers = 0, map(str, count())
    for chunk in chain([first], rest):
        chunk = chunk._replace(text=re.sub("[,;:|]", " ", chunk.text)) if numeric else chunk
        rows = [row for row in Splitter(sep, dialect.quotes, -1).rows(chunk) if any(row.cells)]
        rows = rows[1:] if dialect.header and chunk.line == 1 else rows
        users = [row.cells[0] for row in rows]
        items = [list(filter(None, row.cells[1:])) for row in rows]
        counts = [user == str(len(own)) for user, own in zip(users, items, strict=True)]
        if dialect.format == "counted":
            if not all(counts):
                line = rows[counts.index(False)].line
                raise InputError(f"line {line} does not start with the number of its items")
            users = list(islice(numbers, len(rows)))
        elif all(counts) and len(rows) > 2 and chunk.line == 1 and "0" not in dialect.wanted:
            problem = "each line starts with the number of its items; if a line is a user, pass "
            otherwise = ", or if that number is the user, ", Option("user", 0)
            raise InputError(problem, Option("format", "counted"), *otherwise)
        idle += items.count([])
        owners = np.repeat(np.arange(len(rows)), np.fromiter(map(len, items), int))
        columns = pa.array(users, pa.string()).take(owners), pa.array(chain(*items), pa.string())
        yield _block(columns, np.array([row.line for row in rows])[owners], "line")
    if idle:
        logger.warning("Lines that name a user but no item: %d", idle)


def json_lines(first: Chunk, rest: Iterator[Chunk]) -> Table:
    """An object on each line. Numbers stay text, so that no ID is rounded."""
    decode = json.JSONDecoder(parse_int=str, parse_float=lambda n: n.removesuffix(".0")).decode

    def records(chunk: Chunk) -> dict[int, dict[str, Any]]:
        found = {}
        for line, text in enumerate(chunk.text.split("\n"), chunk.line):
            try:
                if text and not text.isspace():
                    found[line] = _flat(decode(text)) if text.rfind("{") else decode(text)
            except ValueError, AttributeError, RecursionError:
                raise InputError(f"line {line} is not a whole JSON object: {text[:40]!r}") from None
        return found

    def block(rows: dict[int, dict[str, Any]]) -> Block:
        if late := next(filter(role_of, set().union(*rows.values()).difference(names)), None):
            raise InputError(f"the key {late!r} must also occur in the first 8 MB, if only as null")
        return Block(
            lambda at: _json_column([row.get(names[at]) for row in rows.values()]),
            lambda row: f"line {list(rows)[row]}",
        )

    names = list(dict.fromkeys(chain(*(head := records(first)).values())))
    return Table(names, map(block, chain([head], map(records, rest))), ",")


def batches(schema: pa.Schema, source: Iterable[pa.RecordBatch]) -> Table:
    def blocks() -> Iterator[Block]:
        start = 1
        for batch in source:
            yield _block(batch.columns, range(start, start := start + len(batch)), "row")

    return Table(schema.names, blocks())


def workbook(stream: IO[bytes], dialect: Dialect) -> Table:
    import openpyxl

    def rows(sheet: Any, start: int = 1, width: int | None = None) -> Iterator[Row]:
        sheet.reset_dimensions()  # Programs record too small a size, or that of a stray cell.
        for line, row in enumerate(sheet.iter_rows(start, max_col=width), start):
            if any(cells := ["" if cell.value is None else _shown(cell) for cell in row]):
                yield Row(line, cells)

    book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
    samples = {one.title: list(islice(rows(one), layout.SAMPLE_ROWS)) for one in book.worksheets}
    filled = [name for name in samples if samples[name]]
    logs = [one for one in filled if layout.known_header(samples[one], dialect.wanted) is not None]
    if not filled:
        raise InputError("the file is empty")
    name, *others = [dialect.sheet] if dialect.sheet else logs or filled
    if others:
        raise InputError(f"{logs or filled} all hold data; choose one with ", Option("sheet"))
    if name not in filled:
        raise InputError(Option("sheet", name), f" is not one of {filled}")
    if len(filled) > 1 and dialect.sheet is None:
        logger.warning("Reading only the sheet %r", name)
    used = sorted({at for row in samples[name] for at, cell in enumerate(row.cells) if cell})
    width = 1 + next(at for at, then in pairwise([*used, 1 << 30]) if then - at > _GAP)
    sample = [Row(line, cells[:width]) for line, cells in samples[name] if any(cells[:width])]
    names, start = layout.find_layout(sample, dialect.header, dialect.wanted)
    data = rows(book[name], start, len(names))
    parts = iter(lambda: list(islice(data, 1 << 16)), [])
    return Table(names, (block_of(part, names) for part in parts))


def _block(columns: Any, numbers: Any, unit: str) -> Block:
    return Block(lambda at: plain(columns[at]), lambda row: f"{unit} {numbers[row]}")


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """{"user": {"id": 7}} as {"user.id": 7}."""
    for key in [key for key, value in record.items() if type(value) is dict]:
        record |= {f"{key}.{name}": value for name, value in _flat(record.pop(key)).items()}
    return record


def _json_column(cells: list[Any]) -> pa.Array:
    if list in set(map(type, cells)):
        listed = (one if type(one) is list else [one] for one in cells)
        return pa.array([[str(x) for x in one if x is not None] for one in listed])
    return pa.array(["" if one is None else str(one).strip() for one in cells], pa.string())


def _shown(cell: Any) -> str:
    """A workbook cell as text, with the leading zeros that its format displays."""
    value = cell.value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if type(value) is int and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return str(value).strip()

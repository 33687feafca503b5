"""The columns of a log, read from a file block by block so that memory stays near their size."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from enmf.errors import InputError
from enmf.interactions.reading import delimited, files, layout
from enmf.interactions.reading.columns import Column, log_roles, without_header
from enmf.interactions.reading.dates import TIME_PATTERN, TimeColumn, with_clock
from enmf.interactions.reading.files import LISTS_HINT, Dialect, FilePath
from enmf.interactions.reading.ids import IdColumn
from enmf.interactions.reading.quantities import quantities
from enmf.interactions.reading.table import Block, Cells, Table
from enmf.support.progress import Ticker

logger = logging.getLogger("enmf")

_MANY_CELLS = 10**7


@dataclass(frozen=True)
class Notation:
    """How numbers and dates are written. None leaves it to be found from the column."""

    decimal: str | None = None
    day_first: bool | None = None


def file_fields(
    path: FilePath, format: str, chosen: Mapping[str, Column], dialect: Dialect, notation: Notation
) -> dict[str, Any]:
    if format not in ("table", "lists"):
        raise InputError(f"format must be 'table' or 'lists', not {format!r}")
    with files.reporting(path) as file:
        if format == "lists":
            table = Table(["user", "item"], _list_blocks(file, dialect))
            return table_fields(table, log_roles(table.names, chosen), notation)
        wanted = [
            name for name in chosen.values() if isinstance(name, str) and not name.isdecimal()
        ]
        with files.open_table(file, dialect, wanted) as table:
            roles = _roles(table, chosen, dialect)
            try:
                return table_fields(table, roles, notation)
            except InputError as error:
                if table.has_header or LISTS_HINT in str(error):
                    raise
                raise InputError(f"{error}{LISTS_HINT}") from None


def table_fields(table: Table, roles: Mapping[str, int], notation: Notation) -> dict[str, Any]:
    """The fields of `Interactions` that the given columns hold."""
    ids = {role: IdColumn() for role in ("user", "item") if role in roles}
    amounts = {role: bytearray() for role in ("rating", "weight") if role in roles}
    time = TimeColumn(notation.day_first, notation.decimal, table.sep)
    cell_count, ticker = 0, Ticker()
    for block in table.blocks:
        ticker.report(f"Read {cell_count // len(roles):,} rows")
        for role, at in roles.items():
            cells = Cells(_plain(block.columns[at]), table.names[at], block.place)
            if not len(cells.values):
                break
            cell_count += len(cells.values)
            if role in ids:
                ids[role].add(cells)
            elif role == "time":
                clock = _plain(block.columns[roles["clock"]]) if "clock" in roles else None
                time.add(cells if clock is None else with_clock(cells, clock))
            elif role in amounts:
                amounts[role] += quantities(cells, role, notation.decimal, table.sep).data
    if not cell_count:
        raise InputError(f"there is {'a header but ' if table.sep else ''}no row of data")

    fields: dict[str, Any] = {}
    for role, column in ids.items():
        fields[f"{role}s"], fields[f"{role}_codes"] = column.finish()
    for role, values in amounts.items():
        fields[f"{role}s"] = np.frombuffer(values, np.float32)
    if "time" in roles:
        fields["times"], fields["ticks_per_second"] = time.finish()
    if cell_count > _MANY_CELLS:
        pa.default_memory_pool().release_unused()  # Arrow would keep the blocks' memory for itself.
    return fields


def _plain(values: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    return values.cast(pa.large_string()) if values.type == pa.string_view() else values


def _roles(table: Table, chosen: Mapping[str, Column], dialect: Dialect) -> dict[str, int]:
    if len(table.names) < 2:
        raise InputError("found one column, but a user and an item are needed; check sep=")
    if not table.has_header:
        chosen = _by_position(table, chosen, dialect)
    try:
        roles = log_roles(table.names, chosen)
    except InputError as error:
        guessed = table.has_header and dialect.header is None and str(error).startswith("no ")
        raise InputError(f"{error}{' (header=False if that is data)' if guessed else ''}") from None
    logger.info(
        "Columns: %s; not used: %s",
        ", ".join(f"{role}={table.names[at]}" for role, at in roles.items()),
        ", ".join(str(name) for at, name in enumerate(table.names) if at not in roles.values())
        or "none",
    )
    return roles


def _by_position(
    table: Table, chosen: Mapping[str, Column], dialect: Dialect
) -> Mapping[str, Column]:
    """The columns of a file without a header, unless its lines look like lists of items."""
    rows, width = table.sample, len(table.names)
    if chosen["user"] is None or chosen["item"] is None:
        usual, cells = rows[0].width, len(rows[0].cells)
        if odd := next((r for r in rows if r.width != usual and len(r.cells) != cells), None):
            raise InputError(
                f"line {odd.line} has {odd.width} filled columns and line {rows[0].line} has "
                f"{usual}, and there is no header{LISTS_HINT}"
            )
        packed = width == 2 and any(
            re.fullmatch(r"\d+([ ,]+\d+){2,}", row.cells[1]) for row in rows
        )
        if width > 4 + (chosen["weight"] is not None) or packed:
            raise InputError(
                f"without a header, give the columns' positions, as in user=0, item=1{LISTS_HINT}"
            )
    elif width > 4:
        return chosen
    if dialect.header is None and not any(map(layout.is_number_or_date, rows[0].cells)):
        logger.warning("Line %d is read as data; if it is a header, pass header=True", rows[0].line)
    unnamed = all(chosen[role] is None for role in ("rating", "time", "weight"))
    if width == 3 and unnamed and all(re.fullmatch(TIME_PATTERN, row.cells[-1]) for row in rows):
        chosen = {**chosen, "time": 2}
    return without_header(width, chosen)


def _list_blocks(path: Path, dialect: Dialect) -> Iterator[Block]:
    """Lines of a user followed by their items, as (user, item) rows."""
    idle = 0
    with files.open_chunks(path, dialect) as chunks:
        first = next(chunks)
        # Between plain numbers any punctuation separates, as in "7: 1, 2, 3".
        numeric = not dialect.sep and re.fullmatch(r"[\d\s,;:|]+", first.text[:100_000])
        sep = delimited.BLANKS if numeric else dialect.sep or layout.find_separator(first)
        for chunk in chain([first], chunks):
            if numeric:
                chunk = chunk._replace(text=re.sub("[,;:|]", " ", chunk.text))
            rows = [row for row in delimited.rows(chunk, sep) if any(row.cells)]
            rows = rows[1:] if dialect.header and chunk.line == 1 else rows
            lists = [[cell for cell in row.cells[1:] if cell] for row in rows]
            idle += lists.count([])
            owners = np.repeat(np.arange(len(rows)), np.fromiter(map(len, lists), int))
            users = pa.array([row.cells[0] for row in rows], pa.string()).take(owners)
            items = pa.array(lists, pa.list_(pa.string())).flatten()
            lines = np.array([row.line for row in rows])[owners]
            yield Block([users, items], lambda row, lines=lines: f"line {lines[row]}")  # type: ignore[misc]
    if idle:
        logger.warning("Lines that name a user but no item: %d", idle)

"""What every source of rows is turned into: named columns that arrive in blocks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from enmf.errors import InputError


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells, up to the last one that is filled."""
        return next((at for at in range(len(self.cells), 0, -1) if self.cells[at - 1]), 0)


@dataclass(frozen=True)
class Block:
    """Consecutive rows, as Arrow columns. `place` says where a row came from, for messages."""

    columns: Sequence[pa.Array]
    place: Callable[[int], str]


@dataclass(frozen=True)
class Table:
    names: Sequence[Any]  # Positions from 0, if there is no header.
    blocks: Iterable[Block]
    sample: Sequence[Row] = ()  # The first rows below the header.
    sep: str | None = None

    @property
    def has_header(self) -> bool:
        return list(self.names) != list(range(len(self.names)))


@dataclass(frozen=True)
class Cells:
    """One column of one block."""

    values: pa.Array
    name: Any
    place: Callable[[int], str]

    def error(self, row: int, problem: str) -> InputError:
        value = self.values[row].as_py()
        shown = "an empty cell" if value is None or value == "" else repr(str(value)[:60])
        return InputError(f"{self.place(row)}, column {self.name!r}: {shown} {problem}")

    def require(self, valid: Any, problem: str) -> None:
        """Raise an error about the first cell that is not valid."""
        valid = np.asarray(valid)
        if not valid.all():
            raise self.error(int(valid.argmin()), problem)


def cells_of(column: pd.Series) -> Cells:
    try:
        values = pa.array(column)
    except (pa.ArrowException, OverflowError, TypeError):  # Values of several types.
        values = pa.array(column.astype(str))
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    return Cells(values, column.name, lambda row: f"row {column.index[row]}")


def is_text(values: pa.Array) -> bool:
    return values.type in (pa.string(), pa.large_string())


def matches(text: pa.Array, pattern: str) -> Any:
    """A NumPy mask of the cells that match as a whole."""
    return np.asarray(pc.match_substring_regex(text, f"^(?:{pattern})$").fill_null(False))


def block_of(rows: Sequence[Row], width: int, hint: str = "") -> Block:
    """Rows of text as a block. Short rows get empty cells; a long one is an error."""
    for row in rows:
        if len(row.cells) > width and row.width > width:
            raise InputError(f"line {row.line} has {row.width} fields instead of {width}{hint}")
    columns = [
        pa.array([cells[at] if at < len(cells) else "" for _, cells in rows], pa.string())
        for at in range(width)
    ]
    return Block(columns, lambda row: f"line {rows[row].line}")


def tidied(block: Block, names: Sequence[Any]) -> Block:
    """A block of text without spaces around cells, empty rows, or repeats of the header."""
    columns = [pc.utf8_trim_whitespace(column) for column in block.columns]
    void = np.zeros(len(columns[0]), bool)
    for cells in ([""] * len(names), names):
        if isinstance(cells[0], str) and pc.any(pc.equal(columns[0], cells[0])).as_py():
            void |= np.asarray(reduce(pc.and_, map(pc.equal, columns, cells)))
    if not void.any():
        return Block(columns, block.place)
    kept = np.flatnonzero(~void)
    return Block([column.take(kept) for column in columns], lambda row: block.place(kept[row]))

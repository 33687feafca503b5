"""What every source of rows is turned into: named Arrow columns that arrive in blocks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from enmf.errors import InputError, Option
from enmf.support.arrays import Ints, Mask

NULLS = ("", " ", r"\N", "(not set)", "(none)", "(null)", "<null>", "<NA>")
"""What databases and analytics tools write for no value, and nobody would choose as an ID."""


class Block(NamedTuple):
    """Consecutive rows. `place` says where a row came from, for messages."""

    column: Callable[[int], pa.Array]
    place: Callable[[int], str]


class Table(NamedTuple):
    names: Sequence[Any]  # Positions from 0, if there is no header.
    blocks: Iterable[Block]
    sep: str | None = None

    @property
    def has_header(self) -> bool:
        return any(str(name) != str(at) for at, name in enumerate(self.names))


@dataclass(frozen=True)
class Cells:
    """One column of one block."""

    values: pa.Array
    name: Any
    place: Callable[[int], str]

    def take(self, rows: Ints) -> Cells:
        return Cells(self.values.take(rows), self.name, lambda row: self.place(rows[row]))

    def error(self, row: int, *problem: str | Option) -> InputError:
        value = self.values[row].as_py()
        shown = "an empty cell" if value is None or value == "" else repr(str(value)[:60])
        return InputError(f"{self.place(row)}, column {self.name!r}: {shown} ", *problem)

    def require(self, valid: Mask, *problem: str | Option) -> None:
        """Raise an error about the first cell that is not valid."""
        if not valid.all():
            raise self.error(int(valid.argmin()), *problem)


def cells_of(column: pd.Series) -> Cells:
    try:
        values = pa.array(column)
    except UnicodeError as error:
        raise InputError(f"column {column.name!r}: {error.args[1]!r:.60} is not text") from None
    except pa.ArrowException, OverflowError, TypeError:  # Values of several types.
        text = [int(one) if isinstance(one, float) and one % 1 == 0 else one for one in column]
        values = pa.array(pd.Series(text, dtype=object).astype(str))
    return Cells(plain(values), column.name, lambda row: f"row {column.index[row]}")


def plain(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, without the encodings that some of Arrow's functions do not take."""
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if pa.types.is_dictionary(values.type):
        return plain(values.dictionary).take(values.indices)
    return values.cast(pa.large_string()) if values.type == pa.string_view() else values


def is_text(values: pa.Array) -> bool:
    return values.type in (pa.string(), pa.large_string())


def matches(text: pa.Array, pattern: str) -> Mask:
    """Which cells match as a whole."""
    return np.asarray(pc.match_substring_regex(text, f"^(?:{pattern})$").fill_null(False))


def blank(values: pa.Array) -> Mask:
    if not is_text(values):
        return np.asarray(values.is_null(nan_is_null=True))
    return np.asarray(pc.is_in(values, pa.array([None, *NULLS], values.type)))

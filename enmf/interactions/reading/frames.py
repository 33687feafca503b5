"""Data frames as tables, and tables as data frames."""

from functools import cache
from typing import Any

import pandas as pd
import pyarrow as pa

from enmf.errors import InputError
from enmf.interactions.reading import files, formats
from enmf.interactions.reading.columns import Column, Columns
from enmf.interactions.reading.table import Block, Table, cells_of


def read_table(path: files.Paths, encoding: str | None = None, **dialect: Any) -> pd.DataFrame:
    """Any table that `Interactions.read` can open, with each cell as the text that was typed.

    It takes `sep`, `header`, `sheet` and `quotes` as `read` does. Without a header, columns are
    numbered from 0. Parquet columns keep their types.
    """
    parts: list[pd.DataFrame] = []
    for file, constants in files.listed(path).items():
        with files.opened(file, constants, formats.Dialect(encoding, **dialect)) as table:
            parts.append(_frame_of(table))
            if sorted(map(str, table.names)) != sorted(map(str, parts[0].columns)):
                raise InputError("its columns are not those of the first file")
    return pd.concat(parts, ignore_index=True)


def is_frame(data: Any) -> bool:
    """Whether it is a frame of pandas or Polars, or any other Arrow stream of rows."""
    return hasattr(data, "__arrow_c_stream__") and not isinstance(data, pd.Series)


def as_frame(data: Any) -> pd.DataFrame:
    return data if isinstance(data, pd.DataFrame) else _frame_of(table_of(data))


def table_of(frame: Any) -> Table:
    if not is_frame(frame):
        raise InputError(f"expected a DataFrame, got {type(frame).__name__}")
    if not isinstance(frame, pd.DataFrame):
        with files.reporting(type(frame).__name__):
            stream = pa.RecordBatchReader.from_stream(frame)
        return formats.batches(stream.schema, stream)
    frame = _with_named_index(frame)
    column = cache(lambda at: cells_of(frame.iloc[:, at]).values)
    return Table(list(frame.columns), [Block(column, lambda row: f"row {frame.index[row]}")])


def columns_of(frame: pd.DataFrame) -> Columns:
    table = table_of(frame)
    return Columns(table, next(iter(table.blocks)).column)


def pair_columns(
    frame: Any, user: Column = None, item: Column = None
) -> tuple[pd.Series, pd.Series]:
    """The user and the item column of a frame, row for row."""
    frame = _with_named_index(as_frame(frame))
    found = columns_of(frame).find({"user": user, "item": item})
    return frame.iloc[:, found["user"]], frame.iloc[:, found["item"]]


def _with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame, with the named levels of its index as columns after the others."""
    levels = [name for name in frame.index.names if isinstance(name, str) and name not in frame]
    return (
        frame.assign(**{one: frame.index.get_level_values(one) for one in levels})
        if levels
        else frame
    )


def _frame_of(table: Table) -> pd.DataFrame:
    places = range(len(table.names))
    parts = (pa.table({str(at): block.column(at) for at in places}) for block in table.blocks)
    frames = [part.to_pandas(integer_object_nulls=True) for part in parts]
    if not frames:
        return pd.DataFrame(columns=table.names, dtype=str)
    return pd.concat(frames, ignore_index=True).set_axis(table.names, axis="columns")

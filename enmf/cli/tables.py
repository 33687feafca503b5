"""Writing results as CSV, Parquet or xlsx, block by block. IDs are always written as text."""

import logging
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from enmf.errors import InputError
from enmf.support.files import replacing

logger = logging.getLogger("enmf")

SUFFIXES = (".csv", ".parquet", ".xlsx")
EXCEL_ROWS = 1_048_576
_EXCEL_CELL = 32_767
_ID_COLUMNS = ("user", "item", "similar")
_TEXT = pa.large_string()
_FORMULA = r"(?s)^\s*(=|[-+@].*[(|!])"

type Frames = pd.DataFrame | Iterable[pd.DataFrame]
"""A frame, or one or more blocks of rows with the same columns."""


def write(frames: Frames, path: str | os.PathLike[str]) -> None:
    """Write the format that the name's ending says. A failure leaves an older file whole."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"the name {path} must end in one of {', '.join(SUFFIXES)}")
    writer = {".csv": write_csv, ".parquet": _write_parquet, ".xlsx": _write_xlsx}[suffix]
    with replacing(path) as draft, draft.open("wb") as stream:
        writer(frames, stream)


def write_csv(frames: Frames, stream: BinaryIO) -> None:
    """UTF-8, quoted only where needed. pandas is far slower, and Arrow quotes all text.

    A cell that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    formulas = 0
    for number, table in enumerate(_tables(frames)):
        parts = [[pa.array([name]) for name in table.column_names]] if number == 0 else []
        if len(table):
            parts.append([column.combine_chunks() for column in table.columns])
        for columns in parts:
            fields, counts = zip(*map(_csv_field, columns), strict=True)
            formulas += sum(counts)
            stream.write(_csv_lines(list(fields)))
    if formulas:
        logger.warning(
            "%s cells that a spreadsheet would run got a leading apostrophe; .parquet and .xlsx "
            "files keep them exact",
            f"{formulas:,}",
        )


def _csv_lines(fields: list[pa.Array]) -> pa.Buffer:
    lines = _joined([_joined(fields, ","), ""], "\n")
    whole = pa.LargeListArray.from_arrays([0, len(lines)], lines)
    return pc.binary_join(whole, pa.scalar("", _TEXT))[0].as_buffer()


def _csv_field(column: pa.Array) -> tuple[pa.Array, int]:
    """A column as the file has it, and the number of formulas that were made text."""
    text = column.cast(_TEXT).fill_null("")
    is_text = column.type in (pa.string(), _TEXT) or pa.types.is_dictionary(column.type)
    if not is_text or not pc.match_substring_regex(text, '[",\r\n=(|!]').true_count:
        return text, 0
    formulas = pc.match_substring_regex(text, _FORMULA)
    text = pc.if_else(formulas, _joined(["'", text], ""), text)
    quoted = _joined(['"', pc.replace_substring(text, '"', '""'), '"'], "")
    return pc.if_else(pc.match_substring_regex(text, '[",\r\n]'), quoted, text), formulas.true_count


def _joined(parts: list[Any], separator: str) -> pa.Array:
    typed = [pa.scalar(one, _TEXT) if isinstance(one, str) else one for one in [*parts, separator]]
    return pc.binary_join_element_wise(*typed)


def _write_parquet(frames: Frames, stream: BinaryIO) -> None:
    from pyarrow import parquet

    tables = _tables(frames)
    first = next(tables)
    with parquet.ParquetWriter(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _write_xlsx(frames: Frames, stream: BinaryIO) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def cell(value: Any) -> Any:
        # Left to itself, openpyxl makes "=1+1" a formula and "#N/A" an error.
        if not (isinstance(value, str) and value.startswith(("=", "#"))):
            return value
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"
        return text

    table = _for_excel(frames)
    book = Workbook(write_only=True)
    sheet = book.create_sheet("results")
    sheet.append([cell(name) for name in table.column_names])
    for batch in table.to_batches(1 << 14):
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            sheet.append([cell(value) for value in row])
    book.save(stream)


def _for_excel(frames: Frames) -> pa.Table:
    """All the rows, once it is certain that a sheet holds them unchanged."""
    tables: list[pa.Table] = []
    for table in _tables(frames):
        tables.append(table)
        if sum(map(len, tables)) >= EXCEL_ROWS:
            raise InputError(f"a sheet holds {EXCEL_ROWS:,} rows at most: write .csv or .parquet")
    columns = dict(zip(tables[0].column_names, pa.concat_tables(tables).columns, strict=True))
    for name, column in columns.items():
        if column.type == pa.float32():  # By way of text, 0.1 does not become 0.10000000149.
            columns[name] = column.cast(_TEXT).cast(pa.float64())
        elif column.type in (pa.string(), _TEXT):
            control = pc.match_substring_regex(column, r"[\x00-\x08\x0b-\x1f\x{fffe}\x{ffff}]")
            unfit = column.filter(pc.or_(control, pc.greater(pc.utf8_length(column), _EXCEL_CELL)))
            if len(unfit):
                text = unfit[0].as_py()
                raise InputError(f"a sheet cannot hold {text[:40]!r}: write .csv or .parquet")
    return pa.table(columns)


def _tables(frames: Frames) -> Iterator[pa.Table]:
    for frame in [frames] if isinstance(frames, pd.DataFrame) else frames:
        columns = {str(name): pa.array(frame[name], from_pandas=True) for name in frame}
        yield pa.table({n: c.cast(_TEXT) if n in _ID_COLUMNS else c for n, c in columns.items()})

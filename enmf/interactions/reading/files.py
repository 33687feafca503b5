"""Opening delimited text, Parquet and xlsx files as tables."""

import bz2
import datetime
import gzip
import io
import logging
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa

from enmf.errors import InputError
from enmf.interactions.reading import delimited, layout
from enmf.interactions.reading.table import Block, Row, Table, block_of, tidied

logger = logging.getLogger("enmf")

FilePath = str | os.PathLike[str]
LISTS_HINT = '; for lines of a user followed by their items, pass format="lists"'
_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGED = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


@dataclass(frozen=True)
class Dialect:
    """How a file is written. None leaves it to be found from the first rows."""

    encoding: str | None = None
    sep: str | None = None
    header: bool | None = None
    sheet: str | None = None


def read_table(
    path: FilePath,
    encoding: str | None = None,
    *,
    sep: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Any table that `Interactions.read` can open, with each cell as the text that was typed.

    Without a header, columns are numbered from 0. Parquet columns keep their types.
    """
    with reporting(path) as file, open_table(file, Dialect(encoding, sep, header, sheet)) as table:
        numbered = [str(at) for at in range(len(table.names))]
        parts = [pa.table(list(block.columns), numbered) for block in table.blocks]
        if not parts:
            return pd.DataFrame(columns=table.names, dtype=str)
        frame = pa.concat_tables(parts).to_pandas(integer_object_nulls=True)
        return frame.set_axis(table.names, axis="columns")


@contextmanager
def reporting(path: FilePath) -> Iterator[Path]:
    """Turn whatever goes wrong with a file into one line that starts with its name."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a file, got {type(path).__name__}")
    file = Path(path).expanduser()
    try:
        if file.is_dir():
            raise InputError("this is a folder, not a file")
        yield file
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeError as error:
        raise InputError(
            f"{path}: this is a binary file, or not {getattr(error, 'encoding', 'such')} text; "
            "for text, name its encoding, as in encoding='cp1252' or encoding='utf-16'"
        ) from None
    except (OSError, *_DAMAGED) as error:
        cause = getattr(error, "strerror", None) or f"the file is damaged ({error})"
        raise InputError(f"{path}: {' '.join(cause.split())}") from None


def open_table(
    path: Path, dialect: Dialect, wanted: Collection[str] = ()
) -> AbstractContextManager[Table]:
    """`wanted` holds column names that the caller expects, which help to find the header."""
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        return _parquet(path)
    return (_xlsx if suffix in (".xlsx", ".xlsm") else _text)(path, dialect, wanted)


@contextmanager
def open_chunks(path: Path, dialect: Dialect) -> Iterator[Iterator[delimited.Chunk]]:
    """A text file's chunks; there is at least one."""
    if dialect.sep is not None and (not dialect.sep or set(dialect.sep) & set('"\n')):
        raise InputError(f"sep={dialect.sep!r} cannot separate fields")
    with _open_text(path, dialect.encoding or "utf-8") as stream:
        chunks = delimited.chunks(stream)
        first = next(chunks, delimited.Chunk("", 1)).text.removeprefix("\ufeff")
        if not first or first.isspace():
            raise InputError("the file is empty")
        if re.search(r"[\x00-\x08]", first[:4096]):
            raise InputError("this is a binary file, or text that needs encoding=")
        if re.match(r'\s*(\{\s*"|\[\s*[\[{]|<(!|\?xml|html))', first):
            raise InputError("this is JSON or markup, not a table; load it with pandas first")
        yield chain([delimited.Chunk(first, 1)], chunks)


def _open_text(path: Path, encoding: str) -> TextIO:
    try:
        if path.suffix.lower() != ".zip":
            return _DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding)
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
            if len(names) != 1:
                raise InputError(f"the archive holds {len(names)} files; unpack the one to read")
            return io.TextIOWrapper(archive.open(names[0]), encoding)
    except LookupError:
        raise InputError(f"encoding={encoding!r} is not a known text encoding") from None


@contextmanager
def _text(path: Path, dialect: Dialect, wanted: Collection[str]) -> Iterator[Table]:
    with open_chunks(path, dialect) as chunks:
        first = next(chunks)
        sep = dialect.sep or layout.find_separator(first, wanted)
        names, sample = layout.find_layout(layout.sample(first, sep), dialect.header, wanted)
        hint = f"; quote a field that holds the separator{LISTS_HINT}"
        data = chain([first.from_line(sample[0].line)] if sample else [], chunks)
        blocks = (tidied(delimited.block(chunk, sep, len(names), hint), names) for chunk in data)
        yield Table(names, blocks, sample, sep)


@contextmanager
def _parquet(path: Path) -> Iterator[Table]:
    from pyarrow import parquet

    def blocks() -> Iterator[Block]:
        start = 1
        for batch in file.iter_batches(1 << 19):
            yield Block(batch.columns, lambda row, start=start: f"row {start + row}")  # type: ignore[misc]
            start += len(batch)

    with path.open("rb") as stream, parquet.ParquetFile(stream) as file:
        yield Table(file.schema_arrow.names, blocks())


@contextmanager
def _xlsx(path: Path, dialect: Dialect, wanted: Collection[str]) -> Iterator[Table]:
    sheets = {name: rows for name, rows in _sheets(path).items() if rows}
    if not sheets:
        raise InputError("the file is empty")
    name = dialect.sheet
    if name is None:
        logs = [name for name in sheets if layout.known_header(sheets[name], wanted) is not None]
        candidates = logs or list(sheets)
        if len(candidates) > 1:
            raise InputError(f"the sheets {candidates} all hold data; choose one with sheet=")
        name = candidates[0]
        if len(sheets) > 1:
            logger.warning("Reading only the sheet %r of %s", name, path.name)
    elif name not in sheets:
        raise InputError(f"sheet={name!r} is not one of {list(sheets)}")
    names, rows = layout.find_layout(sheets[name], dialect.header, wanted)
    names += [""] * (max((row.width for row in rows), default=0) - len(names))
    yield Table(names, [tidied(block_of(rows, len(names)), names)], rows[: layout.SAMPLE_ROWS])


def _sheets(path: Path) -> dict[str, list[Row]]:
    import openpyxl

    sheets = {}
    with path.open("rb") as stream:
        try:
            for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some programs record too small a size.
                rows = (Row(n, list(map(_shown, row))) for n, row in enumerate(sheet.rows, 1))
                sheets[sheet.title] = [row for row in rows if any(row.cells)]
        except (KeyError, SyntaxError, ValueError) as error:
            raise InputError(f"this is not a readable workbook ({error!r:.80})") from None
    return sheets


def _shown(cell: Any) -> str:
    """A workbook cell as text, with the leading zeros that its format displays."""
    value = cell.value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if type(value) is int and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return "" if value is None else str(value).strip()

"""From paths, folders and patterns to open tables."""

import bz2
import glob
import gzip
import io
import lzma
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from enmf.errors import InputError, Option
from enmf.interactions.reading import delimited, formats
from enmf.interactions.reading.formats import Dialect
from enmf.interactions.reading.table import Block, Table

FilePath = str | os.PathLike[str]
Paths = FilePath | Iterable[FilePath]

# How each kind of file starts, for one whose suffix does not tell.
_STARTS = {
    ".parquet": rb"PAR1",
    ".arrow": rb"ARROW1|\xff{4}",
    ".zip": rb"PK\x03\x04",
    ".gz": rb"\x1f\x8b",
    ".bz2": rb"BZh\d1AY",
    ".xz": rb"\xfd7zXZ",
    ".zst": rb"\x28\xb5\x2f\xfd",
}
_UNPACK: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNPACK[".zst"] = lambda stream: pa.CompressedInputStream(stream, "zstd")
_DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
# What openpyxl and zipfile raise for parts that are missing, malformed or locked.
_BAD_ARCHIVE = (LookupError, SyntaxError, ValueError, TypeError, RuntimeError)


def listed(paths: Paths) -> dict[Path, dict[str, str]]:
    """Each file once, with the columns that folders such as `day=2024-03-01` give it."""
    found: dict[str, tuple[Path, dict[str, str]]] = {}
    for given in paths if isinstance(paths, list | tuple | Iterator) else [paths]:
        if not isinstance(given, str | os.PathLike):
            raise InputError(f"expected the path of a file, got {type(given).__name__}")
        with reporting(given):
            path = Path(given).expanduser()
            pattern = [] if path.exists() else glob.glob(str(path), recursive=True)  # noqa: PTH207
            for file in chain(*map(_files_in, sorted(map(Path, pattern)) or [path])):
                folders = file.parent.parts[0 if pattern else len(path.parts) :]
                pairs = [unquote(one).partition("=")[::2] for one in folders if "=" in one[1:]]
                found.setdefault(os.path.realpath(file), (file, dict(pairs)))
    if not found:
        raise InputError("the list of files is empty")
    return dict(found.values())


def _files_in(path: Path) -> list[Path]:
    if not stat.S_ISDIR(path.stat().st_mode):
        return [path]
    # Spark and others keep their own records in files such as _SUCCESS.
    parts = (one.relative_to(path).parts for one in sorted(path.rglob("*")) if one.is_file())
    if not (found := [path.joinpath(*one) for one in parts if all(p[0] not in "._" for p in one)]):
        raise InputError("this is a folder with no file to read")
    return found


@contextmanager
def reporting(path: object) -> Iterator[None]:
    """Turn whatever goes wrong with a file into one line that starts with its name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: ", error) from None
    except UnicodeError as error:
        raise InputError(
            f"{path}: this is a binary file, or not {getattr(error, 'encoding', 'such')} text; for "
            "text, name its encoding, as in ",
            *(Option("encoding", "cp1252"), " or ", Option("encoding", "utf-16")),
        ) from None
    except _DAMAGED as error:
        cause = getattr(error, "strerror", None) or f"the file is damaged ({error})"
        raise InputError(f"{path}: {' '.join(cause.split())}") from None


@contextmanager
def opened(path: Path, constants: dict[str, str], dialect: Dialect) -> Iterator[Table]:
    with reporting(path), ExitStack() as stack:
        table = _table(path, dialect, stack)
        extra = {name: one for name, one in constants.items() if name not in table.names}
        width, values = len(table.names), list(extra.values())

        def widened(block: Block) -> Block:
            def column(at: int) -> pa.Array:
                own = block.column(at if at < width else 0)
                return own if at < width else pa.repeat(values[at - width], len(own))

            return Block(column, block.place)

        if extra and table.has_header:
            table = Table([*table.names, *extra], map(widened, table.blocks), table.sep)
        yield table


def _table(path: Path, dialect: Dialect, stack: ExitStack) -> Table:
    stream: Any = stack.enter_context(path.open("rb"))
    kind, start = path.suffix.lower(), stream.peek()
    if kind not in (*_STARTS, ".xlsx"):
        kind = next((one for one in _STARTS if re.match(_STARTS[one], start)), "")
    if kind == ".parquet":
        from pyarrow import parquet

        file = stack.enter_context(parquet.ParquetFile(stream))
        return formats.batches(file.schema_arrow, file.iter_batches(1 << 19))
    if kind == ".arrow":
        whole = (pa.ipc.open_file if start[:1] == b"A" else pa.ipc.open_stream)(stream).read_all()
        return formats.batches(whole.schema, whole.to_batches(1 << 19))
    if kind not in (".zip", ".xlsx"):
        return _text(path, _UNPACK[kind](stream) if kind else stream, dialect, stack)
    stack.enter_context(_archive_errors())
    archive = stack.enter_context(zipfile.ZipFile(stream))
    if kind == ".xlsx" or "xl/workbook.xml" in archive.namelist():
        return formats.workbook(stream, dialect)
    names = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
    if len(names) != 1:
        raise InputError(f"the archive holds {len(names)} files; unpack the one to read")
    return _text(path, archive.open(names[0]), dialect, stack)


@contextmanager
def _archive_errors() -> Iterator[None]:
    try:
        yield
    except InputError, UnicodeError:
        raise
    except _BAD_ARCHIVE as error:
        raise InputError(f"this is not a readable workbook or archive ({error!r:.80})") from None


def _text(path: Path, stream: Any, dialect: Dialect, stack: ExitStack) -> Table:
    try:
        text = stack.enter_context(io.TextIOWrapper(stream, dialect.encoding or "utf-8"))
    except LookupError:
        unknown = Option("encoding", dialect.encoding)
        raise InputError(unknown, " is not a known text encoding") from None
    chunks = delimited.chunks(text)
    first = next(chunks, delimited.Chunk("\n", 1))
    if first.text.isspace():
        raise InputError("the file is empty")
    if re.search(r"[\x00-\x08]", first.text[:4096]):
        raise InputError("this is a binary file, or text that needs ", Option("encoding"))
    if re.match(r"\s*(\[\s*[\[{]|<(!|\?xml|html))", first.text):
        raise InputError("this is a JSON array or markup; write a table, or an object on each line")
    if re.match(r'\s*\{\s*"', first.text) or {".jsonl", ".ndjson"} & set(path.suffixes):
        return formats.json_lines(first, chunks)
    if dialect.format == "table":
        return formats.delimited(first, chunks, dialect)
    return Table(["user", "item"], formats.lists(first, chunks, dialect))

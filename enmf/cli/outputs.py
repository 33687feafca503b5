"""Where results go: standard output, or a file that is checked before any work."""

import os
import sys
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from enmf.cli import inputs, tables
from enmf.cli.options import Flags
from enmf.errors import InputError


def define(flags: Flags, what: str = "the results") -> None:
    flags.add_text("out", f"A .csv, .parquet or .xlsx file for {what}.")


def check(flags: Flags, suffixes: Sequence[str] = tables.SUFFIXES) -> None:
    """Fail now, not after training, if an input is missing or an output cannot be written."""
    read = inputs.check_files(flags)
    if flags.given("logdir"):
        check_folder(Path(flags.logdir))
    if flags.out is not None:
        if Path(flags.out).suffix not in suffixes:
            raise InputError(f"--out must end in {' or '.join(suffixes)}, not {flags.out}")
        check_file(Path(flags.out), read)


def check_file(out: Path, read: Collection[Path]) -> None:
    if out.is_dir():
        raise InputError(f"cannot write {out}: it is a folder")
    if out.exists():
        if not os.access(out, os.W_OK):
            raise InputError(f"cannot write {out}: it is read-only")
        if out.suffix != ".keras" and any(map(out.samefile, read)):
            raise InputError(f"--out would overwrite the input {out}")
    check_folder(out.resolve().parent)


def check_folder(folder: Path) -> None:
    try:
        nearest = next(
            one for one in (folder.absolute(), *folder.absolute().parents) if one.exists()
        )
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from None


def write(flags: Flags, frames: tables.Frames) -> None:
    """To `--out`, or else as CSV to standard output."""
    if flags.out is not None:
        tables.write(frames, flags.out)
    else:
        tables.write_csv(frames, sys.stdout.buffer)


def show(table: pd.DataFrame) -> None:
    """Print a small table for reading: text to the left, numbers to the right."""
    columns = []
    for name, values in table.items():
        cells = [str(name), *map(_cell, values)]
        align = str.rjust if pd.api.types.is_numeric_dtype(values) else str.ljust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    print("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)), flush=True)


def _cell(value: object) -> str:
    if pd.isna(value):
        return "-"
    return f"{value:.4f}" if isinstance(value, float) else str(value)

"""Writing a folder so that nobody sees it half done."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from enmf.errors import InputError
from enmf.support.files import copy_access


@contextlib.contextmanager
def replacing_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a new folder, which takes `path`'s place unless that would lose other files."""
    target = Path(path).resolve()
    if target.exists() and not target.is_dir():
        raise InputError(f"{path} is a file, but an export is a folder")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=target.parent) as scratch:
            draft, old = Path(scratch, "new"), Path(scratch, "old")
            draft.mkdir()
            yield draft
            if others := sorted(_contents(target) - _contents(draft)):
                raise InputError(
                    f"{path} holds other files, such as {others[0]}: name a new folder"
                )
            for entry in [*_contents(target), Path()] if target.exists() else ():
                copy_access(target / entry, draft / entry)
            try:
                if target.exists():
                    target.rename(old)
                draft.rename(target)
            finally:
                if old.exists() and not target.exists():
                    old.rename(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def _contents(folder: Path) -> set[Path]:
    return {entry.relative_to(folder) for entry in folder.rglob("*")}

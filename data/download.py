"""Checksummed downloads into a cache folder."""

import tempfile
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from enmf.errors import InputError


class Download(NamedTuple):
    """A file of a data set, or a zip archive that holds its files."""

    name: str
    url: str
    sha256: str


def cache_dir() -> Path:
    import pooch

    return Path(pooch.os_cache("enmf"))


def fetch(download: Download, folder: Path, members: Collection[str]) -> None:
    """Make sure that `folder` holds the checked download and, from an archive, its `members`."""
    import pooch
    from requests.exceptions import SSLError

    target = folder / download.name
    try:
        # pooch renames a download into place only after its checksum has matched.
        pooch.retrieve(download.url, f"sha256:{download.sha256}", download.name, folder)
    except SSLError:
        raise InputError(
            f"could not download {download.url}: its certificate has expired or is not trusted "
            "here, so trying again will not help. Fetch the file another way, as with "
            f'curl --insecure --create-dirs --output "{target}" {download.url}, and run this '
            "again: the file is used only if its checksum is right"
        ) from None
    except (ValueError, OSError) as error:
        cause = type(error).__name__ if isinstance(error, OSError) else "its checksum is wrong"
        raise InputError(
            f"could not download {download.url} ({cause}); try again, or fetch it by hand "
            f"and save it as {target}"
        ) from None
    if target.suffix == ".zip":
        try:
            _unpack(target, members)
        except OSError as error:
            raise InputError(f"could not unpack {target}: {error.strerror}") from None


def _unpack(archive_path: Path, members: Collection[str]) -> None:
    """Put the named files, from any folder of the archive, beside it: each whole or not at all."""
    with zipfile.ZipFile(archive_path) as archive:
        for entry in archive.infolist():
            target = archive_path.with_name(Path(entry.filename).name)
            if target.name not in members or entry.filename.startswith("__MACOSX"):
                continue
            if target.is_file() and zlib.crc32(target.read_bytes()) == entry.CRC:
                continue
            with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                Path(archive.extract(entry, scratch)).replace(target)

"""Each model's settings for each data set: `MODEL/DATASET.json`, with an entry for each split."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from enmf.errors import InputError
from enmf.support.files import replacing
from experiments.runner.protocols import Protocol

SHIPPED = Path(__file__).parents[1] / "settings"
ANY_SPLIT = "any"


@dataclass(frozen=True)
class Entry:
    settings: dict[str, Any] = field(default_factory=dict)
    source: str = ""
    """How the settings were chosen."""
    curve: dict[str, float] = field(default_factory=dict)
    """The chosen trial's validation metric, by epoch."""
    note: str = ""
    """Shown beside the result under every budget."""
    reduction: str = ""
    """How the default budget cuts the model short."""
    full: dict[str, Any] = field(default_factory=dict)
    """The settings that undo the reduction, under `--budget=full`."""
    runs: int | None = None
    """The most runs under the default budget."""


def folder_of(root: Path, model: str) -> Path:
    return root / quote(model, safe="+")


def find(own_folder: Path, model: str, protocol: Protocol) -> Entry | None:
    """The split's entry, the user's before the shipped one; else another split's, with a note."""
    files = [_read(_path(root, model, protocol)) for root in (own_folder, SHIPPED)]
    for entries in files:
        if entry := entries.get(protocol.split) or entries.get(ANY_SPLIT):
            return entry
    for entries in files:
        for split, entry in entries.items():
            if Protocol(protocol.dataset, split).task == protocol.task:
                notes = entry.note, f"settings chosen on the {split} split"
                return replace(entry, note="; ".join(filter(None, notes)))
    return None


def update(root: Path, model: str, protocol: Protocol, **fields: Any) -> Path:
    """Set some fields of a split's entry, and keep the rest of the file."""
    path = _path(root, model, protocol)
    entries = _read(path)
    entries[protocol.split] = replace(entries.get(protocol.split, Entry()), **fields)
    plain = {split: {k: v for k, v in asdict(e).items() if v} for split, e in entries.items()}
    with replacing(path) as draft:
        draft.write_text(json.dumps(plain, indent=2) + "\n", encoding="utf-8")
    return path


def _path(root: Path, model: str, protocol: Protocol) -> Path:
    return folder_of(root, model) / f"{protocol.dataset}.json"


def _read(path: Path) -> dict[str, Entry]:
    if not path.is_file():
        return {}
    try:
        return {split: Entry(**entry) for split, entry in json.loads(path.read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"cannot read the settings in {path}: {error}") from None

"""Allow lists and deny lists from flags."""

import logging
from typing import Any

import numpy as np

from enmf.cli import inputs
from enmf.cli.options import Flags
from enmf.errors import InputError
from enmf.interactions import Vocabulary

logger = logging.getLogger("enmf")


def allowed(flags: Flags, allow_flag: str, ids: Vocabulary, role: str) -> Any:
    """The IDs that the allow list and `--exclude` leave; None if neither is given."""
    marks = {}
    for name in (allow_flag, "exclude"):
        if (listed := inputs.read_ids(flags, name, role)) is None:
            continue
        codes = ids.encode(listed)
        if unknown := [one for one, code in zip(listed, codes, strict=True) if code < 0]:
            note = f"{len(unknown):,} of the {len(listed):,} {role}s of --{name}"
            note += f", such as {unknown[0]!r}, are unknown to the model"
            if name == allow_flag and len(unknown) == len(listed):
                raise InputError(note)
            logger.warning(note)
        marks[name] = np.isin(np.arange(len(ids)), codes)
    if not marks:
        return None
    return ids.ids[marks.get(allow_flag, True) & np.logical_not(marks.get("exclude", False))]

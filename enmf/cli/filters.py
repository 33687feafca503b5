"""Allow lists, deny lists and rules on attributes, from flags."""

import logging
import re
from typing import Any

import numpy as np

from enmf.cli import inputs
from enmf.cli.options import Flags
from enmf.errors import InputError
from enmf.interactions import Vocabulary

logger = logging.getLogger("enmf")

_CONDITION = re.compile(r"(.+?)\s*(<=|>=|!=|=)\s*(.+)")
_KEYS = {"<=": "max", ">=": "min", "!=": "not", "=": "in"}


def define_rules(flags: Flags) -> None:
    flags.add_repeated(
        "where",
        "List only items with such attributes: 'category=tea|coffee', 'brand!=acme', 'price<=20' "
        "or 'year>=2020'. It can be repeated.",
    )
    flags.add_repeated(
        "max_per", "brand=2 lists at most two items of each brand. It can be repeated."
    )


def rules(flags: Flags) -> dict[str, Any]:
    """`where` and `max_per`, if they are given."""
    where: dict[str, dict[str, Any]] = {}
    for text in flags.where:
        if (match := _CONDITION.fullmatch(text)) is None:
            raise InputError(f"--where takes NAME=VALUE, or !=, <= or >= for =, not {text!r}")
        name, sign, value = match.groups()
        condition, key = where.setdefault(name, {}), _KEYS[sign]
        if key in condition:
            raise InputError(f"--where has {name}{sign} twice; several values are written as a|b")
        condition[key] = value if key in ("min", "max") else list(map(str.strip, value.split("|")))
    max_per = {}
    for text in flags.max_per:
        name, _, most = text.rpartition("=")
        if not (name and most.isdecimal()):
            raise InputError(f"--max_per takes NAME=COUNT, as in brand=2, not {text!r}")
        max_per[name] = int(most)
    return {name: one for name, one in {"where": where, "max_per": max_per}.items() if one}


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

"""Items' names from a second file, to stand beside their IDs."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from enmf.cli.options import Flags
from enmf.errors import InputError
from enmf.interactions import Vocabulary, read_table
from enmf.interactions.reading.columns import find_roles, role_of, spelling
from enmf.support.arrays import Array

logger = logging.getLogger("enmf")

_USUAL_NAMES = ("name", "title", "label", "description")


def define(flags: Flags) -> None:
    flags.add_text("item_names", "A table of item IDs and their names, to show beside the IDs.")
    flags.add_text("name_column", "Its column of names. By default name, title or the like.")


def read(flags: Flags, items: Vocabulary) -> Array | None:
    """Each item's name, by code; empty where the file has none."""
    if flags.item_names is None:
        flags.forbid(["name_column"], "without --item_names")
        return None
    table = read_table(flags.item_names, flags.encoding)
    if table.shape[1] < 2:
        raise InputError(f"{flags.item_names} needs a column of IDs and a column of names")
    at = _name_position(list(table.columns), flags.name_column)
    logger.info("Item names from the column %s", table.columns[at])
    # The IDs are in the first other column, or the best known of those that are named like IDs.
    others = [place for place in range(table.shape[1]) if place != at]
    named = [place for place in others if role_of(table.columns[place]) == "item"]
    options = (items.encode(table.iloc[:, place]) for place in named or others[:1])
    codes = max(options, key=lambda codes: np.count_nonzero(codes >= 0))
    found = pd.DataFrame({"code": codes, "name": table.iloc[:, at].astype(str).fillna("")})
    found = found[codes >= 0].drop_duplicates()
    if found.empty:
        raise InputError(f"{flags.item_names} has none of the model's items")
    first = found.drop_duplicates("code")
    if len(first) < len(found):
        logger.warning("Some items have several names; the first is used")
    if len(first) < len(items):
        logger.warning(
            "%s of %s items have no name", f"{len(items) - len(first):,}", f"{len(items):,}"
        )
    names = np.full(len(items), "", object)
    names[first["code"]] = first["name"]
    return names


def added(
    flags: Flags, items: Vocabulary, frames: Iterable[pd.DataFrame]
) -> Iterator[pd.DataFrame]:
    """The frames, with an `item_name` after `item`, and a `similar_name` after `similar`."""
    names = read(flags, items)
    by_code = None if names is None else pd.array([*names, ""], dtype="str")
    for frame in frames:
        for column in ("item", "similar"):
            if by_code is not None and column in frame:
                named = by_code[items.encode(frame[column])]
                frame.insert(frame.columns.get_loc(column) + 1, f"{column}_name", named)
        yield frame


def _name_position(columns: list[object], chosen: str | None) -> int:
    if chosen is not None:
        return find_roles(columns, {"name_column": chosen}, required=())["name_column"]
    spellings = [spelling(name) for name in columns]
    for usual in _USUAL_NAMES:
        for at, name in enumerate(spellings):
            if name == usual or (name.endswith(usual) and role_of(name[: -len(usual)]) == "item"):
                return at
    if len(columns) > 2 and columns[0] != 0:
        raise InputError(f"choose the names among {columns} with --name_column")
    return 0 if role_of(columns[1]) == "item" and role_of(columns[0]) is None else 1

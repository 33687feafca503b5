"""Items' names from a second file, to stand beside their IDs."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from enmf.cli.options import Flags
from enmf.errors import InputError, Option
from enmf.interactions import Vocabulary, read_table
from enmf.interactions.reading.columns import Columns
from enmf.interactions.reading.frames import columns_of
from enmf.interactions.reading.names import role_of, spelling
from enmf.interactions.reading.table import NULLS, matches
from enmf.support.arrays import Array

logger = logging.getLogger("enmf")

_USUAL_NAMES = ("name", "title", "label", "description")
_AMOUNT = r"(\pL{3} )?[^\pL]*\d[^\pL]*(\pL{1,3}[^\pL]*){0,2}"


def define(flags: Flags) -> None:
    flags.add_text("item_names", "A table of item IDs and their names, to show beside the IDs.")
    flags.add_text("name_column", "Its column of names. By default name, title or the like.")


def read(flags: Flags, items: Vocabulary) -> Array | None:
    """Each item's most frequent name that is not blank, by code; empty where it has none."""
    if flags.item_names is None:
        flags.forbid(["name_column"], "without --item_names")
        return None
    table = read_table(flags.item_names, flags.encoding, ragged=True)
    if table.shape[1] < 2:
        raise InputError(f"{flags.item_names} needs a column of IDs and a column of names")
    at = _name_position(columns_of(table), flags.name_column)
    logger.info("Item names from the column %s", table.columns[at])
    # The IDs are in the first other column, or the best known of those that are named like IDs.
    others = [place for place in range(table.shape[1]) if place != at]
    named = [place for place in others if _names_items(table.columns[place])]
    options = (items.encode(table.iloc[:, place]) for place in named or others[:1])
    codes = max(options, key=lambda codes: np.count_nonzero(codes >= 0))
    if not (codes >= 0).any():
        raise InputError(f"{flags.item_names} has none of the model's items")
    found = pd.DataFrame({"code": codes, "name": table.iloc[:, at].astype(str).fillna("")})
    found = found[(codes >= 0) & ~found["name"].str.strip().isin(NULLS)]
    counts = found.groupby(["code", "name"], sort=False).size()
    first = counts.sort_values(ascending=False, kind="stable").reset_index().drop_duplicates("code")
    if len(first) < len(counts):
        logger.info("Some items have several names; the most frequent is used")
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


def _names_items(column: object) -> bool:
    return role_of(column) == "item" or spelling(column) == "id"


def _name_position(columns: Columns, chosen: str | None) -> int:
    if chosen is not None:
        return columns.position("name_column", chosen)
    names = columns.names
    for usual in _USUAL_NAMES:
        for at, name in enumerate(map(spelling, names)):
            if name == usual or (name.endswith(usual) and role_of(name[: -len(usual)]) == "item"):
                return at
    at = 0 if _names_items(names[1]) and role_of(names[0]) is None else 1
    if (len(names) == 2 or names[0] == 0) and _could_be_names(columns, at):
        return at
    raise InputError(
        f"choose the items' names among {columns.shown()} with ", Option("name_column")
    )


def _could_be_names(columns: Columns, at: int) -> bool:
    """Not prices or dates, which are mostly digits, nor categories, which many items share."""
    sample = columns.sample(at)
    numbers = int(matches(sample, _AMOUNT).sum())
    ids = columns.sample(1 - at).unique()
    return 2 * numbers < len(sample) and 2 * len(sample.unique()) >= len(ids)

"""Finding the user, item, rating, time and weight columns by their usual names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from enmf.errors import InputError

ROLES = ("user", "item", "rating", "time", "weight")
Column = str | int | bool | None
"""A column's name or its position from 0; None to find it by its usual names; False for none."""


def _id_names(*groups: str) -> list[set[str]]:
    endings = ("id", "", "idx", "index", "key", "no", "nr", "number", "code", "uuid", "name")
    return [
        {name for stem in group.split() for name in (stem + ending, ending + stem)}
        for group in groups
        for ending in endings
    ]


# For each role, sets of names from the most to the least telling.
_NAMES = {
    "user": [
        *_id_names("user", "customer cust client member visitor reviewer shopper buyer reader"),
        {"uid", "users", "customers"},
        *_id_names("account person listener viewer player student profile", "session"),
    ],
    "item": [
        *_id_names("item", "product movie film book article song track business game video anime"),
        {"iid", "items", "products", "sku", "asin", "isbn", "stockcode"},
        *_id_names("content recipe course venue place hotel news joke", "artist album", "title"),
    ],
    "rating": [{"rating", "ratings"}, {"stars", "overall", "bookrating", "userrating"}, {"score"}],
    "time": [
        {"timestamp", "datetime", "unixtime", "unixtimestamp", "unixreviewtime", "eventtime"},
        {"timestampms", "timems", "ts", "eventtimestamp"},
        {"date", "createdat", "ratedat", "eventdate", "orderdate", "invoicedate", "purchasedate"},
        {"time", "tdat", "reviewdate", "reviewtime", "transactiondate", "purchasedat"},
        {
            "purchasetime",
            "ordertime",
            "clicktime",
            "clickedat",
            "viewedat",
            "watchedat",
            "playedat",
        },
    ],
    "weight": [{"weight", "weights"}, {"plays", "playcount", "listencount", "count", "confidence"}],
}
_ROLE_OF = {name: role for role in ROLES for names in _NAMES[role] for name in names}


def spelling(name: object) -> str:
    """A name without its case, spaces and punctuation: `User-ID` and `user_id` are the same.

    The type suffixes of RecBole's files, as in `user_id:token`, go too.
    """
    return re.sub(r":(token|float)$|[\W_]", "", str(name)).casefold()


def role_of(name: object) -> str | None:
    """The role whose usual names include this one."""
    return _ROLE_OF.get(spelling(name))


def find_roles(
    names: Sequence[Any],
    chosen: Mapping[str, Column],
    required: Iterable[str] = ("user", "item"),
) -> dict[str, int]:
    """The position of the column for each role of `chosen` that has one."""
    found = {
        role: _position(names, role, column)
        for role, column in chosen.items()
        if column is not None and column is not False
    }
    if "user" in found and found["user"] == found.get("item"):
        raise InputError(f"user= and item= both name the column {names[found['user']]!r}")
    spellings = dict(enumerate(map(spelling, names)))
    for role in (role for role, column in chosen.items() if column is None):
        free = {at: name for at, name in spellings.items() if at not in found.values()}
        for usual in _NAMES[role] if role in map(_ROLE_OF.get, free.values()) else ():
            matches = [at for at, name in free.items() if name in usual]
            if len(matches) > 1:
                rivals = _listed([names[at] for at in matches])
                raise InputError(f"each of {rivals} could be the {role}; choose one with {role}=")
            if matches:
                found[role] = matches[0]
                break
    if missing := [role for role in required if role not in found]:
        raise InputError(
            f"no {' or '.join(missing)} column among {_listed(names)}; "
            f"name it with {' and '.join(f'{role}=' for role in missing)}"
        )
    return found


def log_roles(names: Sequence[Any], chosen: Mapping[str, Column]) -> dict[str, int]:
    """`find_roles`, and as "clock" a column called "time" that goes with one called "date"."""
    roles = find_roles(names, chosen)
    spellings = [spelling(name) for name in names]
    dated = chosen["time"] is None and "time" in roles and spellings[roles["time"]] == "date"
    if dated and "time" in spellings and spellings.index("time") not in roles.values():
        roles["clock"] = spellings.index("time")
    return roles


def pair_columns(
    frame: pd.DataFrame, user: Column = None, item: Column = None
) -> tuple[pd.Series, pd.Series]:
    """The user and the item column of a frame, row for row."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"expected a DataFrame of users and items, got {type(frame).__name__}")
    frame = with_named_index(frame)
    found = find_roles(list(frame.columns), by_position(frame, {"user": user, "item": item}))
    return frame.iloc[:, found["user"]], frame.iloc[:, found["item"]]


def with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame, with the named levels of its index as columns after the others."""
    levels = [name for name in frame.index.names if isinstance(name, str) and name not in frame]
    if not levels:
        return frame
    return frame.assign(**{name: frame.index.get_level_values(name) for name in levels})


def by_position(frame: pd.DataFrame, chosen: Mapping[str, Column]) -> Mapping[str, Column]:
    """`chosen`, completed for a frame whose columns have numbers but no names."""
    if list(frame.columns) != list(range(frame.shape[1])):
        return chosen
    return without_header(frame.shape[1], chosen)


def without_header(width: int, chosen: Mapping[str, Column]) -> dict[str, Column]:
    """`chosen`, completed by the order user, item, rating, time."""
    taken = {str(column) for column in chosen.values()}
    usual = {role: at for at, role in enumerate(ROLES[:4]) if at < width and str(at) not in taken}
    return {role: usual.get(role) if column is None else column for role, column in chosen.items()}


def _position(names: Sequence[Any], role: str, column: str | int) -> int:
    matches = [at for at, name in enumerate(names) if name == column] or [
        at for at, name in enumerate(names) if spelling(name) == spelling(column) != ""
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"{role}={column!r} names {len(matches)} columns; give its position")
    if str(column).isdecimal() and int(column) < len(names):
        return int(column)
    raise InputError(f"{role}={column!r} is not one of the columns {_listed(names)}")


def _listed(names: Sequence[Any]) -> str:
    return ", ".join(repr(name)[:40] for name in names[:12]) + (", ..." if len(names) > 12 else "")

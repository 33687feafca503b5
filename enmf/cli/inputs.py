"""The flags that name logs and tables, and reading what they name."""

import glob
import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from enmf.cli.options import ROLES, Flags
from enmf.errors import InputError, Option
from enmf.interactions import Interactions, demo, pair_columns, read_table
from enmf.interactions.reading.files import Paths, listed
from enmf.interactions.reading.formats import FORMATS
from enmf.interactions.reading.frames import columns_of
from enmf.interactions.reading.names import role_of
from enmf.support.imports import import_module

logger = logging.getLogger("enmf")

_DIALECT = ("encoding", "sep", "header", "sheet", "quotes")
_NOTATION = ("format", "decimal", "day_first")
_KINDS = ("event_weights", "consumed")
READER_FLAGS = (*(f"{role}_column" for role in ROLES), *_DIALECT[1:], *_NOTATION, *_KINDS)
_NO_SEPARATOR = "\x1f"


def define_data(flags: Flags) -> None:
    """For the commands that train."""
    flags.add_paths(
        "data",
        "A log (CSV or other delimited text, JSON Lines, Parquet, xlsx) or the name of a data set, "
        "such as ml-1m. By default a small generated shop.",
    )
    flags.add_text("data_dir", "The folder of named data sets. By default they are downloaded.")
    define_side(flags)
    flags.add_choice(
        "weight_scale",
        "Whether weights are log-scaled to mean 1, or used as given.",
        ["log", "raw"],
    )


def define_side(flags: Flags) -> None:
    flags.add_repeated(
        "side",
        "NAME=FILE adds side information: user_attributes, item_attributes, or a link such as "
        "trust. It can be repeated.",
    )


def define_reader(flags: Flags) -> None:
    _define_columns(flags, ROLES)
    flags.add_number("min_rating", "Rows rated lower count as seen, but not as liked.")
    flags.add_list("event_weights", "What each kind of event counts, as in view=1,buy=10.")
    flags.add_list("consumed", "The kinds of event that keep an item out of lists. By default all.")
    flags.add_choice(
        "format",
        "In lists, a line is a user and their items; in counted, their number and the items.",
        FORMATS,
    )
    _define_dialect(flags)
    flags.add_text("decimal", "The decimal mark, . or , where the file leaves it open.")
    flags.add_switch("day_first", "01/02/2024 is 1 February; with --noday_first, 2 January.", None)


def define_pair_reader(flags: Flags) -> None:
    _define_columns(flags, ROLES[:2])
    _define_dialect(flags)


def define_people(flags: Flags) -> None:
    flags.add_text("user_attributes", "A table of the attributes of people without a history.")


def read_people(flags: Flags) -> Any:
    return flags.user_attributes and read_table(flags.user_attributes, flags.encoding)


def define_encoding(flags: Flags) -> None:
    flags.add_text("encoding", "Of the text files, such as cp1252. By default UTF-8.")


def define_ids(flags: Flags, name: str, help: str) -> None:
    flags.add_list(name, f"{help} IDs with commas between them.")
    flags.add_text(f"{name}_file", f"Like --{name}: a file of IDs, one a line or in a column.")


def _define_columns(flags: Flags, roles: tuple[str, ...]) -> None:
    for role in roles:
        none = "" if role in ROLES[:2] else "; none ignores it"
        flags.add_text(f"{role}_column", f"The {role} column's name, or its position from 0{none}.")


def _define_dialect(flags: Flags) -> None:
    define_encoding(flags)
    flags.add_text("sep", r"What separates fields (\t for a tab). By default found from the file.")
    flags.add_switch("header", "The first line names the columns; --noheader if it does not.", None)
    flags.add_text("sheet", "The sheet of an xlsx file.")
    flags.add_switch("quotes", "Quotes enclose fields; with --noquotes they are plain text.", None)


def check_files(flags: Flags) -> list[Path]:
    """The files that the command will read. A missing one is reported before any slow import."""
    names = [name for name in flags if name.endswith("_file")]
    names += [
        "load",
        "validation",
        "test",
        "histories",
        "exclude_pairs",
        "item_names",
        "user_attributes",
    ]
    names += [] if "data_dir" in flags and _data_set(flags) else ["data"]
    paths = list(_sides(flags).values()) if "side" in flags else []
    for name, value in flags.values_of(*flags.given(*names)).items():
        if isinstance(value, str) and flags[name].present > 1:
            raise InputError(Option(name), " is given twice, and takes one file")
        paths += [value] if isinstance(value, str) else value
    for path in paths:
        if not Path(path).expanduser().exists() and not glob.has_magic(path):
            raise InputError(f"{path}: no such file")
    return list(listed(paths)) if paths else []


def read_data(flags: Flags, reading: Mapping[str, Any] | None = None) -> Interactions:
    """The log that `--data` names, with its side information. See `read_log` for `reading`."""
    name, reading = _data_set(flags), reading or {}
    if flags.data is not None and name is None:
        flags.forbid(["data_dir"], "when --data is a file")
        log = Interactions.read(flags.data, **_options(flags), reading=reading)
    else:
        if not flags.given("validation", "test"):
            flags.forbid(READER_FLAGS, "unless --data is a file")
        if name is None:
            flags.forbid(["data_dir", "validation", "test"], "without --data")
            log = demo()
        else:
            log = import_module("data.catalogue").load(name, flags.data_dir)
        least = reading.get("min_rating") if flags.min_rating is None else flags.min_rating
        log = log if least is None else log.with_min_rating(least)
    if side := read_side(flags):
        log = log.with_side(**side)
    size = f"{len(log):,} interactions, {len(log.users):,} users, {len(log.items):,} items"
    logger.info("%s: %s", ", ".join(flags.data or ["Generated data (--data reads your own)"]), size)
    return log


def read_side(flags: Flags) -> dict[str, Any]:
    """The tables of `--side`, as the arguments of `Interactions.with_side`."""
    tables = {name: read_table(path, flags.encoding) for name, path in _sides(flags).items()}
    names = [f"{role}_attributes" for role in ROLES[:2]]
    side = {name: tables.pop(name) for name in names if name in tables}
    return side | {"links": tables} if tables else side


def read_log(flags: Flags, paths: Paths, reading: Mapping[str, Any] | None = None) -> Interactions:
    """A further log, by the reader's flags over the `reading` of a model or of the first log.

    It needs no column of events: a test file may hold purchases alone.
    """
    options = _options(flags)
    kinds = {name: one for name in ("event", *_KINDS) if (one := options.pop(name)) is not None}
    return Interactions.read(paths, **options, reading={**(reading or {}), **kinds})


def read_pairs(
    flags: Flags, paths: Paths, reading: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """The user, item and any time of every row of a file, in order and with repeats."""
    return pd.concat(
        [_pairs(flags, one, reading or {}) for one in listed(paths)], ignore_index=True
    )


def _pairs(flags: Flags, path: Path, reading: Mapping[str, Any]) -> pd.DataFrame:
    columns, dialect = _columns(flags, ROLES[:2]), _dialect(flags)
    if flags.header is None and any(name and not name.isdecimal() for name in columns.values()):
        dialect["header"] = True
    earlier = {role: reading[role] for role in columns if reading.get(role)}
    table = read_table(path, **dialect, wanted=earlier.values())
    known = {role: name for role, name in earlier.items() if columns_of(table).named(name)}
    columns = {role: name or known.get(role) for role, name in columns.items()}
    try:
        users, items = pair_columns(table, **columns)
    except InputError as error:
        raise InputError(f"{path}: ", error) from None
    pairs = pd.DataFrame({"user": users, "item": items})
    if (empty := (pairs.isna() | (pairs == "")).any(axis=1)).any():
        raise InputError(f"{path}: row {empty.argmax() + 1} of the data lacks a user or an item")
    times = [name for name in table if name == reading.get("time") or role_of(name) == "time"]
    return pairs.assign(time=table[times[0]]) if times else pairs


def read_ids(flags: Flags, name: str, role: str) -> list[Any] | None:
    """The IDs of `--NAME` and `--NAME_file`; None if neither is given."""
    ids, path = flags[name].value, flags[f"{name}_file"].value
    if path is not None:
        ids = [*(ids or []), *_id_column(path, role, flags.encoding)]
    if ids == []:
        logger.warning("%s holds no %s ID", path, role)
    return None if ids is None else list(dict.fromkeys(ids))


def _id_column(path: str, role: str, encoding: str | None) -> list[Any]:
    """Whole lines, since an ID may hold spaces or commas, unless a header names the IDs."""

    def names_ids(name: Any) -> bool:
        return role_of(name) == role or str(name).strip().lower() == "id"

    table = read_table(path, encoding, sep=_NO_SEPARATOR, header=False)
    first = [] if table.empty or table.columns[0] != 0 else table.iloc[0].tolist()
    headings = [word for cell in first for word in re.split("[,;\t|]", cell)]
    if any(map(names_ids, headings)):
        sep = _NO_SEPARATOR if len(headings) == 1 else None
        table = read_table(path, encoding, sep=sep, header=True)
    columns = [name for name in table.columns if names_ids(name)] or list(table.columns)
    if len(columns) > 1:
        raise InputError(f"{path} must have one column of {role} IDs, but has {columns}")
    return [one for one in table[columns[0]].dropna().tolist() if one != ""]


def _options(flags: Flags) -> dict[str, Any]:
    """The arguments of `Interactions.read` that the flags give."""
    options = _columns(flags, ROLES) | _dialect(flags) | flags.values_of("min_rating", *_KINDS)
    if flags.event_weights is not None:
        try:
            pairs = (entry.rsplit("=", 1) for entry in flags.event_weights)
            options["event_weights"] = {kind.strip(): float(weight) for kind, weight in pairs}
        except ValueError:
            example = Option("event_weights", {"view": 1, "buy": 10})
            raise InputError("each kind of event needs a number, as in ", example) from None
    return options | flags.values_of(*flags.given(*_NOTATION, "weight_scale"))


def _columns(flags: Flags, roles: tuple[str, ...]) -> dict[str, Any]:
    chosen = {role: flags[f"{role}_column"].value for role in roles}
    return {role: False if name == "none" else name for role, name in chosen.items()}


def _dialect(flags: Flags) -> dict[str, Any]:
    return flags.values_of(*_DIALECT) | {"sep": flags.sep and flags.sep.replace(r"\t", "\t")}


def _sides(flags: Flags) -> Mapping[str, str]:
    sides = {}
    for side in flags.side:
        name, _, path = side.partition("=")
        if not (name and path) or name in sides:
            raise InputError(f"--side takes NAME=FILE, once for each name, not {side!r}")
        sides[name] = path
    return sides


def _data_set(flags: Flags) -> str | None:
    """A file comes first. Only a bare word can be a name, so a path never needs the catalogue."""
    name, *others = flags.data or [""]
    path = Path(name)
    if others or not re.fullmatch(r"[\w-]+", name) or (path.exists() and not path.is_dir()):
        return None
    names = import_module("data.catalogue").NAMES
    if name not in names and not path.exists():
        raise InputError(f"{name} is neither a file nor one of the data sets {', '.join(names)}")
    return name if name in names else None

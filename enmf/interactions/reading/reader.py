"""The events of a log, collected block by block so that memory stays near their size."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from enmf.errors import InputError, Option
from enmf.interactions.meaning import ROLES, Reading
from enmf.interactions.reading import files
from enmf.interactions.reading.columns import Columns
from enmf.interactions.reading.dates import TimeColumn, with_clock
from enmf.interactions.reading.delimited import AS_LISTS
from enmf.interactions.reading.formats import Dialect
from enmf.interactions.reading.ids import IdColumn, as_ids
from enmf.interactions.reading.names import is_label
from enmf.interactions.reading.quantities import quantities
from enmf.interactions.reading.table import Block, Cells, Table, blank
from enmf.support.progress import Ticker

logger = logging.getLogger("enmf")

_MANY_ROWS = 10**6


class Reader:
    """Takes one table or several, and gives the fields of an `Interactions` of their events."""

    def __init__(self, reading: Reading, decimal: str | None, day_first: bool | None) -> None:
        self._reading, self._decimal = reading, decimal
        self._ids: dict[str, IdColumn] = defaultdict(IdColumn)
        self._amounts: dict[str, bytearray] = defaultdict(bytearray)
        self._time = TimeColumn(day_first, decimal)
        self._roles: set[str] = set()
        self._rows, self._skipped, self._ticker = 0, {"user": 0, "item": 0}, Ticker()

    def read_files(self, paths: files.Paths, dialect: Dialect) -> dict[str, Any]:
        found = files.listed(paths)
        dialect = replace(dialect, wanted=self._reading.wanted)
        for path, constants in found.items():
            if len(found) > 1 and path.is_file() and not path.stat().st_size:
                continue
            with files.opened(path, constants, dialect) as table:
                try:
                    self._add(table)
                except InputError as error:
                    if table.has_header or AS_LISTS[1] in error.options:
                        raise
                    raise InputError(error, *AS_LISTS) from None
        with files.reporting(f"{next(iter(found))}{' and the other files' * (len(found) > 1)}"):
            return self._finish()

    def read_table(self, table: Table) -> dict[str, Any]:
        self._add(table)
        return self._finish()

    def _add(self, table: Table) -> None:
        if len(table.names) < 2:
            problem = "found one column, but a user and an item are needed; check "
            raise InputError(problem, Option("sep"))
        blocks = (block for block in table.blocks if len(block.column(0)))
        if (block := next(blocks, None)) is None:
            return
        roles = self._find_roles(Columns(table, block.column))
        for block in chain([block], blocks):  # noqa: B020
            self._ticker.report(f"Read {self._rows:,} rows")
            cells = self._without_guests(block, roles, table.names)
            if len(cells["user"].values):
                self._add_cells(cells, table.sep)

    def _find_roles(self, columns: Columns) -> dict[str, int]:
        roles = columns.find(self._reading.chosen(lambda name: bool(columns.named(name))))
        if "event" not in roles:
            self._reading.require_no_kinds(columns.shown)
        elif not self._reading.uses_kinds:
            at = roles.pop("event")
            kinds = columns.sample(at).unique().to_pylist()
            self._reading.note_unused_kinds(columns.names[at], kinds)
        if not self._roles:
            self._roles = set(roles) & set(ROLES)
            columns.report(roles)
        if odd := min(self._roles ^ (set(roles) & set(ROLES)), default=None):
            problem = f"only some of the files have a column for the {odd}; "
            raise InputError(problem, Option(odd, False), " ignores it")
        return roles

    def _without_guests(
        self, block: Block, roles: Mapping[str, int], names: Any
    ) -> dict[str, Cells]:
        cells = {}
        for role, at in roles.items():
            values = as_ids(block.column(at)) if role in self._skipped else block.column(at)
            cells[role] = Cells(values, names[at], block.place)
        no_user, no_item = (blank(cells[role].values) for role in self._skipped)
        if not (no_user.any() or no_item.any()):
            return cells
        self._skipped["user"] += int(no_user.sum())
        self._skipped["item"] += int((no_item & ~no_user).sum())
        kept = np.flatnonzero(~(no_user | no_item))
        return {role: column.take(kept) for role, column in cells.items()}

    def _add_cells(self, columns: Mapping[str, Cells], sep: str | None) -> None:
        self._rows += len(columns["user"].values)
        for role, cells in columns.items():
            if role in ("user", "item"):
                self._ids[role].add(cells.values)
            elif role == "event":
                cells.require(~blank(cells.values), "is not a kind of event")
                self._ids[role].add(as_ids(cells.values))
            elif role == "time":
                clock = columns.get("clock")
                self._time.add(with_clock(cells, clock.values) if clock else cells, sep)
            elif role != "clock":
                # A view has no quantity, and a label that is not set is a "no".
                blanks = {"rating": np.nan, "weight": 1 if "event" in columns else None}
                empty = 0 if is_label(cells.name) else blanks[role]
                self._amounts[role] += quantities(cells, role, self._decimal, sep, empty).data

    def _finish(self) -> dict[str, Any]:
        total = self._rows + sum(self._skipped.values())
        if not self._rows:
            raise InputError(
                "every row lacks a user or an item" if total else "there is no row of data"
            )
        for role, count in self._skipped.items():
            if count:
                note = "Skipped %s of %s rows that have no %s" + " (guests)" * (role == "user")
                logger.warning(note, f"{count:,}", f"{total:,}", role)
        fields: dict[str, Any] = {
            f"{role}s": np.frombuffer(one, np.float32) for role, one in self._amounts.items()
        }
        for role in ("user", "item"):
            fields[f"{role}s"], fields[f"{role}_codes"] = self._ids.pop(role).finish(role)
        if "event" in self._ids:
            fields |= self._reading.of_kinds(
                *self._ids.pop("event").finish("event"), fields.get("weights")
            )
        if "time" in self._roles:
            fields["times"], fields["ticks_per_second"] = self._time.finish()
        if self._rows > _MANY_ROWS:
            pa.default_memory_pool().release_unused()  # Arrow would keep the blocks' memory.
        return fields

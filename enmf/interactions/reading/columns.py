"""Which column is which: by the user's choice, by name, or by position. In doubt, a question."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from enmf.errors import InputError, Option
from enmf.interactions.meaning import ROLES
from enmf.interactions.reading.delimited import AS_LISTS
from enmf.interactions.reading.names import EXACT, LOOSE, WEAK, claims, is_label, spelling
from enmf.interactions.reading.quantities import NO, YES
from enmf.interactions.reading.table import Table, blank, matches

logger = logging.getLogger("enmf")

Column = str | int | bool | None
"""A column's name or its position from 0; None to find it by its usual names; False for none."""

_SAMPLE_ROWS = 20_000
_DATE = (
    r"(?i)(\d{4}[-./]\d\d?[-./]\d\d?|\d\d?[-./]\d\d?[-./]\d{4}|\d\d?/\d\d?/\d\d)([ T,Z+].*)?"
    r"|(\w+,? )?(\d\d?[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*\.?[- ]\d.*\d\d.*"
)
_UNIX_TIME = r"([7-9]|1\d)\d{8}(\d{3}){0,3}(\.\d+)?"
_COMPACT_DATE = r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?"
_DAY_NUMBER = r"[345]\d{4}(\.\d+)?"
_LABEL = rf"(?i)-?[01](\.0)?|{YES}|{NO}"
_NUMBER = rf"{_LABEL}|[-+(\x{{2212}}]?[\d.,' ]*\d(e[-+]?\d+|[-)])?"
_SMALL = r"-?(\d|10)([.,]\d+)?"


class Columns:
    """A table's names, with the first values of each column."""

    def __init__(self, table: Table, column: Callable[[int], pa.Array]) -> None:
        self.names, self._numbered, self._column = table.names, not table.has_header, column

    def sample(self, at: int) -> pa.Array:
        """The first cells that are filled, as text."""
        values = self._column(at)[:_SAMPLE_ROWS]
        with suppress(pa.ArrowException):
            return values.filter(~blank(values)).cast(pa.string())
        return pa.array([], pa.string())

    def shown(self, *places: int) -> str:
        """Names, each with a value: 'user' (ana), 'item' (tea)."""
        places = places or tuple(range(len(self.names)))
        shown = [f"{self.names[at]!r:.40} ({self.first(at)})" for at in places[:12]]
        return ", ".join(shown + ["..."] * (len(places) > 12))

    def first(self, at: int) -> str:
        return repr("".join(self.sample(at)[:1].to_pylist())[:30])[1:-1]

    def find(self, chosen: Mapping[str, Column]) -> dict[str, int]:
        """The position of the column for each role of `chosen` that has one."""
        if self._numbered and len(self.names) > 1:
            chosen = self._by_position(chosen)
        given = {role: one for role, one in chosen.items() if one is not None and one is not False}
        found = {role: self.position(role, column) for role, column in given.items()}
        if "user" in found and found["user"] == found.get("item"):
            both = f" both name the column {self.names[found['user']]!r}"
            raise InputError(Option("user"), " and ", Option("item"), both)
        for role in (role for role, column in chosen.items() if column is None):
            if (at := self._by_name(role, set(found.values()))) is not None:
                found[role] = at
        if missing := [role for role in ROLES[:2] if role not in found]:
            options = [part for role in missing for part in (" and ", Option(role))][1:]
            problem = f"no {' or '.join(missing)} column among {self.shown()}; name it with "
            raise InputError(problem, *options)
        if "rating" not in found and chosen.get("rating", False) is None:
            found |= self._spare_label(found)
        if "time" in found and chosen["time"] is None:
            clock = spelling(self.names[found["time"]]).replace("date", "time")
            for at in self.named(clock) if "time" in clock else ():
                if at not in found.values():
                    found["clock"] = at
        return found

    def named(self, name: Any) -> list[int]:
        return [at for at, one in enumerate(self.names) if one == name] or [
            at for at, one in enumerate(self.names) if spelling(one) == spelling(name) != ""
        ]

    def position(self, option: str, column: str | int) -> int:
        if len(found := self.named(column)) == 1:
            return found[0]
        if not found and str(column).isdecimal() and int(column) < len(self.names):
            return int(column)
        if found:
            raise InputError(Option(option, column), " names several columns; give its position")
        raise InputError(Option(option, column), f" is not one of the columns {self.shown()}")

    def holds(self, at: int, pattern: str) -> bool:
        """Whether the column has values, and all the first ones match."""
        return len(sample := self.sample(at)[:200]) > 0 and bool(matches(sample, pattern).all())

    def report(self, roles: Mapping[str, int]) -> None:
        if logger.isEnabledFor(logging.INFO):
            used = [f"{role}={self.names[at]} ({self.first(at)})" for role, at in roles.items()]
            others = [str(one) for at, one in enumerate(self.names) if at not in roles.values()]
            unused = ", ".join(filter(None, others[:30])) or "none"
            logger.info("Columns: %s; not used: %s", ", ".join(used), unused)

    def _by_name(self, role: str, taken: set[int]) -> int | None:
        found = {
            at: claim
            for at, name in enumerate(self.names)
            if at not in taken and (claim := claims(str(name)).get(role))
            if claim.kind == EXACT or self._fits(role, at, claim.kind)
        }
        if not found:
            return None
        best, *others = sorted(found, key=lambda at: found[at].rank)
        rivals = [at for at in others if found[at].rivals(found[best])]
        if role != "event" and not all(self._alike(best, at) for at in rivals):
            question = f"each of {self.shown(best, *rivals)} could be the {role}; choose one with "
            raise InputError(question, Option(role))
        return best

    def _spare_label(self, found: Mapping[str, int]) -> dict[str, int]:
        """A column of yes and no must not go unnoticed, or its no would be learnt as a like."""
        free = [at for at in range(min(len(self.names), 30)) if at not in found.values()]
        for at in free:
            if is_label(self.names[at]) and self.holds(at, _LABEL) and "weight" in found:
                return {"rating": at}
        for at in free if "weight" not in found else ():
            if self.holds(at, _LABEL) and len(self.sample(at).unique()) > 1:
                note = "The column %r is not used; if its yes or no is a like or none, pass %s"
                logger.warning(note, self.names[at], Option("rating", self.names[at]))
        return {}

    def _fits(self, role: str, at: int, kind: int) -> bool:
        """Whether the values bear out a name that is not exact."""
        if role == "rating" and kind == WEAK:
            return self.holds(at, f"{_LABEL}|{_SMALL}")
        if role != "time":
            return role not in ("rating", "weight") or self.holds(at, _NUMBER)
        forms = [_DATE]
        if kind == LOOSE or self._numbered:
            forms += [_UNIX_TIME, _COMPACT_DATE]
        if "date" in spelling(self.names[at]):
            forms.append(_DAY_NUMBER)
        return self.holds(at, "|".join(forms)) and not blank(self._column(at)).any()

    def _alike(self, *places: int) -> bool:
        """Whether two columns group the rows in the same way, as an ID and its barcode do."""
        first, second = (self.sample(at).to_pylist() for at in places)
        pairs = set(zip(first, second, strict=False))
        return len(set(first)) == len(set(second)) == len(pairs) < len(first) == len(second)

    def _by_position(self, chosen: Mapping[str, Column]) -> dict[str, Column]:
        """`chosen`, completed by the order user, item, rating, time."""
        width, taken = len(self.names), {str(column) for column in chosen.values()}
        usual = {role: at for at, role in enumerate(ROLES[:4]) if at < width}
        if chosen["user"] is None or chosen["item"] is None:
            if doubt := self._doubt(width - (chosen.get("weight") is not None)):
                raise InputError(
                    f"there is no header, and {doubt}. The columns are {self.shown()}; give their "
                    "positions, as in ",
                    *(Option("user", 0), " ", Option("item", 1), *AS_LISTS),
                )
        elif width > 4 or {str(chosen["user"]), str(chosen["item"])} != {"0", "1"}:
            return dict(chosen)  # The order is not the usual one.
        if width == 3 and self.holds(2, rf"{_DATE}|\d{{8,}}(\.\d+)?"):
            usual["time"] = usual.pop("rating")
        usual = {role: at for role, at in usual.items() if str(at) not in taken}
        return {role: usual.get(role) if one is None else one for role, one in chosen.items()}

    def _doubt(self, width: int) -> str | None:
        """Why the first two columns may not be the user and the item."""
        users, items = self.sample(0), self.sample(1)
        rows = min(len(self._column(0)), _SAMPLE_ROWS)
        if width > 4:
            return "there are more than four columns"
        if width > 2 and rows > 2 and all(self.holds(at, _LABEL) for at in range(width)):
            return "it looks like a matrix of users by items"
        if width > 2 and len(self.sample(width - 1)) < rows:
            return "some rows are shorter than others"
        if matches(items[:200], r"\d+([ ,]+\d+){2,}").any():
            return "the second column holds lists"
        if any(self.holds(at, f"{_DATE}|{_UNIX_TIME}") for at in (0, 1)):
            return "one of the first two columns looks like times"
        fractions = matches(items, r".*[.,].*").any()
        stars = rows >= 20 and matches(items, "-?[0-5]").all()
        if self.holds(1, _SMALL) and (fractions or stars):
            return "the second column looks like ratings"
        usual = width < 3 or self.holds(2, f"{_SMALL}|{_DATE}|{_UNIX_TIME}")
        if not usual and pc.count_distinct(users).as_py() == rows > 2 and self.holds(0, r"\d+"):
            return "the first column looks like row numbers"
        return None

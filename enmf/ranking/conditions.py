"""`where` and `max_per`: rules for lists, on the attributes that a model has stored."""

import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from enmf.errors import InputError, Option
from enmf.interactions.attribute_columns import Labels, Numbers, Vectors, unix_times
from enmf.interactions.attributes import Attributes
from enmf.kernels.search import TopK
from enmf.ranking.lists import as_list
from enmf.support.arrays import Ints, Mask

_TRUTHS = {"true": 1, "false": 0}
_PLACES_PER_BLOCK = 1 << 20


def meeting(where: Any, table: Attributes | None) -> Mask | None:
    """Which rows meet every condition: a value, a list of values, or a dict of tests."""
    met = None
    for name, column, wanted in _rules("where", where, table):
        try:
            marks = _meeting(column, wanted)
        except InputError as error:
            raise InputError(
                "cannot understand ", Option("where"), f" of {name!r}: ", error
            ) from None
        met = marks if met is None else met & marks
    return met


@dataclass(frozen=True)
class Quotas:
    """For some columns, how many items of a list may share a label."""

    limits: list[tuple[Labels, int]]

    @classmethod
    def of(cls, max_per: Any, table: Attributes | None) -> Quotas | None:
        limits = []
        for name, column, most in _rules("max_per", max_per, table):
            if isinstance(most, bool) or not isinstance(most, numbers.Integral) or int(most) < 1:
                problem = f" of {name!r} must be a whole number, at least 1, not {most!r}"
                raise InputError(Option("max_per"), problem)
            limits.append((column.as_labels if isinstance(column, Numbers) else column, int(most)))
        return cls(limits) if limits else None

    def lists(self, search: Callable[[Ints, int, Mask | None], TopK], users: Ints, k: int) -> TopK:
        """What is left at the top of each whole ranking, if items over a limit are passed over.

        `search(users, depth, allowed)` gives the rankings. Where one runs out, the search goes on
        without the labels that are used up, so no list needs the whole catalogue sorted.
        """
        depth, shape = 3 * k + 10, (len(users), k)
        lists = TopK(np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32))
        for start in range(0, len(users), size := max(1, _PLACES_PER_BLOCK // depth)):
            found = search(users[start : start + size], depth, None)
            for row, (items, scores) in enumerate(zip(*found, strict=True), start):
                tally = Tally(self)
                while True:
                    places = tally.admit(items, k)
                    into = row, slice(len(tally.items) - len(places), len(tally.items))
                    lists.items[into], lists.scores[into] = items[places], scores[places]
                    if len(tally.items) == k or len(items) < depth or items[-1] < 0:
                        break
                    [items], [scores] = search(users[row : row + 1], depth, tally.still_open())
        return lists


class Tally:
    """One list's items so far, and how often each label is among them."""

    def __init__(self, quotas: Quotas) -> None:
        self.items: list[int] = []
        self._limits, self._counts = quotas.limits, [dict[int, int]() for _ in quotas.limits]
        self._rows = [
            (one.cells.indptr.data, one.cells.indices.data, most, counts)
            for (one, most), counts in zip(self._limits, self._counts, strict=True)
        ]

    def admit(self, ranking: Ints, length: int) -> list[int]:
        """Take the items that fit, until the list has that length. Returns their places."""
        places = []
        for place, item in enumerate(ranking.tolist()):
            if item < 0 or len(self.items) == length:
                break
            if self._fits(item):
                places.append(place)
                self.items.append(item)
                for starts, labels, _, counts in self._rows:
                    for label in labels[starts[item] : starts[item + 1]]:
                        counts[label] = counts.get(label, 0) + 1
        return places

    def still_open(self) -> Mask:
        closed = np.zeros(self._limits[0][0].cells.shape[0], bool)
        closed[self.items] = True
        for (column, most), counts in zip(self._limits, self._counts, strict=True):
            closed |= _having(column, [label for label, count in counts.items() if count == most])
        return ~closed

    def _fits(self, item: int) -> bool:
        for starts, labels, most, counts in self._rows:
            for label in labels[starts[item] : starts[item + 1]]:
                if counts.get(label) == most:
                    return False
        return True


def _rules(option: str, given: Any, table: Attributes | None) -> list[tuple[str, Any, Any]]:
    """Each rule's attribute by name, its column, and what is asked of it."""
    if given is not None and not isinstance(given, Mapping):
        raise InputError(Option(option), f" must be a dict by attribute, not {given!r:.60}")
    if not given:
        return []
    if table is None:
        advice = Option("side", "item_attributes=FILE", "with_side(item_attributes=...)")
        raise InputError(Option(option), " needs a model that was trained with ", advice)
    for name in map(str, given):
        if not isinstance(table.columns.get(name), Labels | Numbers):
            usable = [key for key, one in table.columns.items() if not isinstance(one, Vectors)]
            raise InputError(Option(option), f" can use the attributes {usable}, not {name!r:.60}")
    return [(name, table.columns[str(name)], wanted) for name, wanted in given.items()]


def _meeting(column: Labels | Numbers, wanted: Any) -> Mask:
    if not isinstance(wanted, Mapping):
        return _among(column, as_list(wanted))
    if not wanted or wanted.keys() - {"in", "not", "min", "max"}:
        raise InputError(f"a dict can have the keys in, not, min and max, not {list(wanted)!r:.60}")
    met = ~_among(column, as_list(wanted.get("not", [])))
    if "in" in wanted:
        met &= _among(column, as_list(wanted["in"]))
    for name, within in (("min", np.greater_equal), ("max", np.less_equal)):
        if name in wanted:
            if not isinstance(column, Numbers):
                raise InputError(f"it holds labels, which have no {name}")
            met &= within(column.values, _number(column, wanted[name]))
    return met


def _among(column: Labels | Numbers, values: list[Any]) -> Mask:
    if isinstance(column, Numbers):
        return np.isin(column.values, [_number(column, one) for one in values])
    # A file has True as text, in one of these spellings.
    truths = [str(one) for one in values if isinstance(one, bool)]
    codes = column.labels.encode(
        [*values, *truths, *map(str.lower, truths), *map(str.upper, truths)]
    )
    return _having(column, codes[codes >= 0].tolist())


def _having(column: Labels, labels: list[int]) -> Mask:
    marks, by_label = np.zeros(column.cells.shape[0], bool), column.by_label
    for label in set(labels):
        marks[by_label.indices[by_label.indptr[label] : by_label.indptr[label + 1]]] = True
    return marks


def _number(column: Numbers, value: Any) -> float:
    try:
        if column.dates:
            number = unix_times(pd.Series([str(value)]))[0]
        else:
            number = _TRUTHS.get(value.lower(), value) if isinstance(value, str) else value
        if not np.isnan(number := float(number)):
            return number
    except TypeError, ValueError, OverflowError:
        pass
    raise InputError(f"it holds {'dates' if column.dates else 'numbers'}, not {value!r:.60}")

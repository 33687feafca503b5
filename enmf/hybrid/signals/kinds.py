"""The three forms that a signal can take. Each holds plain arrays, and gives a few columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from enmf.hybrid.curve import curve
from enmf.hybrid.histories import Events, Weighing, check_rows
from enmf.kernels import signals as kernels
from enmf.kernels.dense import halves
from enmf.kernels.simd import Width
from enmf.kernels.threads import readonly
from enmf.ranking.scorers import require_shapes
from enmf.support.arrays import Array, Floats, Ints

_FOUR = Width(kernels.COLUMNS)
_WHOLE = 16  # The kernels read 16-bit floats so many at a time.


class People(NamedTuple):
    """What the signals know of some users."""

    events: Events
    tastes: Floats
    """ENMF's user vectors."""


class Wanted(NamedTuple):
    """Some items for each of the `People`."""

    starts: Ints
    items: Ints

    @classmethod
    def of(cls, starts: Ints, items: Ints) -> Wanted:
        return cls(readonly(starts, np.int64), readonly(items, np.int32))

    def of_people(self, people: slice) -> tuple[Wanted, slice]:
        """Those of a range of the people, and their range here."""
        starts = self.starts[people.start : people.stop + 1]
        span = slice(starts[0], starts[-1])
        return Wanted.of(starts - starts[0], self.items[span]), span


@dataclass(frozen=True, eq=False)
class Signal:
    labels: tuple[str, ...]
    """For each column, the name under which explanations and reports count it."""

    @property
    def columns(self) -> int:
        return len(self.labels)

    def values(self, people: People, wanted: Wanted) -> Floats:
        """A row of the columns' values for each wanted item."""
        raise NotImplementedError

    def by_event(self, person: People, item: int) -> Floats | None:
        """One person's values for one item, as a part at [event, column]; None if it has none."""
        return None

    def check(self, items: int) -> None:
        """Raise a `ValueError` unless the arrays fit so many items."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class OfItems(Signal):
    """The same for everyone: a value, not negative, at [item, column]."""

    table: Floats

    @classmethod
    def scaled(cls, label: str, columns: Sequence[Array]) -> OfItems:
        """Each column over the mean of its ten largest, so that a longer log changes no scale."""
        table = np.array(columns, np.float32)
        tops = np.sort(table)[:, -10:].mean(axis=1).clip(1e-30)
        return cls((label,) * len(table), np.ascontiguousarray(table.T / tops))

    def values(self, people: People, wanted: Wanted) -> Floats:
        return self.table.take(wanted.items, axis=0)

    def blended(self, curves: Floats) -> Floats:
        """What the columns' curves add to each item's score."""
        scores: Floats = curve(self.table, *curves).sum(axis=1)
        return scores

    def check(self, items: int) -> None:
        require_shapes((self.table, (items, self.columns)))


@dataclass(frozen=True, eq=False)
class OfPairs(Signal):
    """`history @ table`, for a sparse item-by-item table of positive entries."""

    starts: Ints
    others: Ints
    entries: Floats
    rates: Floats
    """For each of up to four columns, the `Weighing.rates` of the history."""
    squared: Floats
    """1 for each column that adds up the squares of the entries, else 0."""
    reach: int
    """How many of the latest events count."""

    @classmethod
    def of(
        cls,
        label: str,
        table: tuple[Ints, Ints, Floats],
        plain: Sequence[Weighing],
        squared: Sequence[Weighing],
        reach: int,
    ) -> OfPairs:
        flags = np.array([0] * len(plain) + [1] * len(squared), np.float32)
        return cls((label,) * len(flags), *table, rates_of([*plain, *squared]), flags, reach)

    def values(self, people: People, wanted: Wanted) -> Floats:
        out = np.empty((len(wanted.items), self.columns), np.float32)
        inputs = self._table, tuple(people.events), scratch_for(len(self.starts) - 1)
        kernels.table_values(_FOUR, *inputs, tuple(wanted), out)
        return out

    def add_to(
        self, scores: Floats, events: Events, curves: Floats, scratch: kernels.Scratch
    ) -> None:
        """Add the columns' curves, given as `padded`, to a row of scores for each user."""
        kernels.add_table(_FOUR, self._table, tuple(events), scratch, curves, scores)

    def by_event(self, person: People, item: int) -> Floats:
        events = person.events.apart()
        wanted = Wanted.of(events.starts, np.full(len(events.items), item))
        parts = self.values(person._replace(events=events), wanted)
        parts[self.reach :] = 0
        return parts

    def check(self, items: int) -> None:
        check_rows(self.starts, self.others, (items, items))
        columns = self.columns if self.columns <= kernels.COLUMNS else -1
        require_shapes(
            (self.entries, self.others.shape),
            (self.rates, (columns, len(Weighing._fields))),
            (self.squared, (columns,)),
        )

    @cached_property
    def _table(self) -> kernels.Table:
        pattern = readonly(self.starts, np.int64), readonly(self.others, np.int32)
        squared = padded(self.squared[None], 0)
        return *pattern, readonly(self.entries), readonly(self.rates), squared, int(self.reach)


@dataclass(frozen=True, eq=False)
class OfVectors(Signal):
    """The cosine of an item's vector and a user's. The blend keeps these columns linear.

    A user's vector in the first column is their taste times `from_taste`, or 0 if that has no rows.
    In each other column it is a weighted sum of the vectors of their history.
    """

    vectors: Floats
    """Of length 1 or 0, in 16-bit floats: one user's list takes as long as reading them."""
    from_taste: Floats
    rates: Floats

    @classmethod
    def of(
        cls,
        labels: Sequence[str],
        vectors: Floats,
        from_taste: Floats,
        weighings: Sequence[Weighing],
    ) -> OfVectors:
        margins = [(0, 0), (0, -vectors.shape[1] % _WHOLE)]
        short = halves(readonly(np.pad(unit(vectors), margins))).view(np.float16)
        return cls(
            tuple(labels),
            short,
            np.pad(from_taste, margins).astype(np.float32),
            rates_of(weighings),
        )

    def directions(self, people: People) -> Floats:
        """The vector at [column, person], of length 1 or 0."""
        return unit(self.sums(people))

    def blended(self, people: People, curves: Floats) -> Floats:
        """For each person, the one vector whose products are what the columns add to a score."""
        vectors: Floats = (self.directions(people) * curves[0, :, None, None]).sum(axis=0)
        return vectors

    def sums(self, people: People) -> Floats:
        out = np.empty((self.columns, len(people.tastes), self.vectors.shape[1]), np.float32)
        # A product for each person, or its last digits would depend on who else is asked for.
        np.matmul(
            people.tastes[:, None, : len(self.from_taste)], self.from_taste, out=out[0, :, None]
        )
        inputs = self.bits, readonly(self.rates), tuple(people.events)
        kernels.weighted_sums(Width(out.shape[2]), *inputs, out[1:])
        return out

    def values(self, people: People, wanted: Wanted) -> Floats:
        out, width = np.empty((len(wanted.items), self.columns), "f"), Width(self.bits.shape[1])
        kernels.products(width, self.directions(people), self.bits, tuple(wanted), out)
        return out

    @cached_property
    def bits(self) -> Ints:
        """The vectors as the kernels take them."""
        return readonly(readonly(self.vectors, np.float16).view(np.uint16), np.uint16)

    def by_event(self, person: People, item: int) -> Floats:
        """The first column's parts are left at 0: only ENMF's solve can tell them."""
        events = person.events.apart()
        sums = self.sums(People(events, np.zeros((len(events.items), len(self.from_taste)), "f")))
        return (sums @ self.vectors[item].astype(np.float32)).T / lengths(sums.sum(axis=1)).T

    def check(self, items: int) -> None:
        dim = self.vectors.shape[-1] // _WHOLE * _WHOLE
        require_shapes(
            (self.vectors, (items, dim)),
            (self.from_taste, (len(self.from_taste), dim)),
            (self.rates, (self.columns - 1, len(Weighing._fields))),
        )


def labels_of(signals: Sequence[Signal]) -> tuple[str, ...]:
    return tuple(label for signal in signals for label in signal.labels)


def rates_of(weighings: Sequence[Weighing]) -> Floats:
    return np.array([one.rates() for one in weighings], np.float32)


def lengths(vectors: Floats) -> Floats:
    """Along the last axis, which is kept; never 0."""
    return np.maximum(np.sqrt(np.vecdot(vectors, vectors)), np.float32(1e-30))[..., None]


def unit(vectors: Floats) -> Floats:
    return vectors / lengths(vectors)


def padded(table: Floats, filler: float) -> Floats:
    """With a column for each lane of the kernels."""
    missing = kernels.COLUMNS - table.shape[1]
    return readonly(np.pad(table, [(0, 0), (0, missing)], constant_values=filler))


def scratch_for(items: int) -> kernels.Scratch:
    sums = np.zeros((items, kernels.COLUMNS), np.float32)
    return sums, np.zeros(items, np.uint8), np.empty(items + 1, np.uint32)

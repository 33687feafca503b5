"""Each user's events, the latest first, and how much each of them counts."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from enmf.interactions import Interactions
from enmf.interactions.periods import has_dates
from enmf.interactions.repeats import unmerged
from enmf.kernels.signals import latest_events
from enmf.kernels.sorting import sort_by
from enmf.kernels.threads import readonly
from enmf.support.arrays import Floats, Ints

MOST_EVENTS = 2000
"""No signal looks further back, which bounds the work for any one user."""

WINDOW = 100
"""How many events count as near one another, for the signals that ignore order."""


class Weighing(NamedTuple):
    """How a column of a signal weighs a user's events. The parts multiply.

    Half-lives are in units of `Clock.unit`.
    """

    per_step: float = 1.0
    """The weight of an event against that of the next one."""
    before_last: float = math.inf
    """A half-life, counted back from the user's last event."""
    before_end: float = math.inf
    """A half-life, counted back from the end of the log."""
    by_events: float = 0.0
    """Divide by the user's number of events, up to `WINDOW`, to this power."""
    by_baskets: float = 0.0
    """Divide by the user's number of distinct times to this power."""

    def rates(self) -> list[float]:
        """An event weighs exp(-rates . traits); see `Events.traits`."""
        halvings = [math.log(2) / life for life in (self.before_last, self.before_end)]
        return [-math.log(max(self.per_step, 1e-9)), *halvings, self.by_events, self.by_baskets]


class Events(NamedTuple):
    """The latest events of some users, as the kernels take them."""

    starts: Ints
    items: Ints
    traits: Floats
    """For each event, what each field of `Weighing` acts on."""

    def apart(self) -> Events:
        """Each event as a user of its own, with the weights that it has here."""
        return self._replace(starts=np.arange(len(self.items) + 1))


@dataclass(frozen=True)
class Clock:
    """What a log's times tell."""

    ordered: bool
    dated: bool
    """Whether the times are moments of the calendar, which all users share."""
    ticks_per_second: int = 1
    end: int = 0
    unit: float = 1.0
    """The median age of an event at the end, in ticks. All half-lives are shares of it."""

    @classmethod
    def of(cls, log: Interactions) -> Clock:
        if log.times is None or log.times.min() == (end := int(log.times.max())):
            return cls(ordered=False, dated=False)
        ages = end - log.times[:: 1 + len(log) // 1_000_000]
        unit = float(np.median(ages) or ages.mean() or 1)
        return cls(True, has_dates(log), log.ticks_per_second, end, unit)

    def until_end_of(self, log: Interactions) -> Clock:
        """The same time scales, for another stretch of the log."""
        if not self.ordered or log.times is None:
            return self
        return replace(self, end=int(self.ticks(log).max()))

    def ticks(self, log: Interactions) -> Ints:
        """A log's times in this clock's ticks. Rows without times of its kind are at the end."""
        if log.times is None or has_dates(log) < self.dated:
            return np.full(len(log), self.end)
        if log.ticks_per_second == self.ticks_per_second:
            return log.times
        return (log.times * (self.ticks_per_second / log.ticks_per_second)).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Histories:
    """The liked events of each user, the latest first; without times, in a scrambled order."""

    clock: Clock
    starts: Ints
    items: Ints
    times: Ints | None

    @classmethod
    def of(cls, log: Interactions, clock: Clock) -> Histories:
        """Of two events at one time, the later row is the later event."""
        events = unmerged(log if log.liked is None else log.take(log.liked))
        rows = slice(None, None, -1) if events.liked is None else events.liked.nonzero()[0][::-1]
        users, items, count = events.user_codes[rows], events.item_codes[rows], len(log.users)
        if clock.ordered:
            times = clock.ticks(events)[rows]
            keys = -times if events.times is None else -events.times[rows]
            starts, order = _by_user(users, count, keys)
            return cls(clock, starts, readonly(items[order], np.int32), times[order])
        # A window over the file's order would favour whatever the file is sorted by.
        salts = 2 * np.bincount(users, minlength=count).astype(np.uint32) + 1
        keys = (items + 1).astype(np.uint32) * salts[users] * np.uint32(0x9E3779B1)
        starts, order = _by_user(users, count, keys)
        return cls(clock, starts, readonly(items[order], np.int32), None)

    def after(self, earlier: Histories, users: Ints) -> Histories:
        """These histories, each put in front of that of one of `earlier`'s users; -1 is nobody."""
        counts = (earlier.starts[users + 1] - earlier.starts[users]).clip(max=MOST_EVENTS)
        counts *= users >= 0
        places = (earlier.starts[users] + counts - counts.cumsum()).repeat(counts)
        places += np.arange(len(places))
        at, starts = self.starts[1:].repeat(counts), self.starts + np.append(0, counts.cumsum())
        items, times = np.insert(self.items, at, earlier.items[places]), None
        if self.times is not None and earlier.times is not None:
            times = np.insert(self.times.clip(self.clock.end), at, earlier.times[places])
        return Histories(self.clock, starts, items, times)

    def events(self, users: Ints) -> Events:
        clock = int(self.clock.end), float(self.clock.unit)
        limits = MOST_EVENTS, WINDOW
        return Events(*latest_events(self._arrays, clock, limits, readonly(users, np.int32)))

    def check(self, shape: tuple[int, int]) -> None:
        """Raise a `ValueError` unless every index is in range."""
        check_rows(self.starts, self.items, shape)
        if self.times is not None and self.times.shape != self.items.shape:
            raise ValueError("the times do not match the events")

    @cached_property
    def _arrays(self) -> tuple[Ints, Ints, Ints]:
        times = readonly([] if self.times is None else self.times, np.int64)
        return readonly(self.starts, np.int64), readonly(self.items, np.int32), times


def check_rows(starts: Ints, columns: Ints, shape: tuple[int, int]) -> None:
    """Raise a `ValueError` unless these are the rows of a sparse matrix of that shape."""
    rising = starts.shape == (shape[0] + 1,) and starts[0] == 0 and (np.diff(starts) >= 0).all()
    inside = columns.min(initial=0) >= 0 and columns.max(initial=0) < shape[1]
    if not (rising and inside and columns.shape == (starts[-1],)):
        raise ValueError(f"sparse rows do not fit the shape {shape}")


def _by_user(users: Ints, count: int, keys: Ints) -> tuple[Ints, Ints]:
    """Where each user's rows start, and the stable order by user and then by key."""
    starts, grouped, order, _ = sort_by(users, count, users)
    in_order = keys[order]
    if np.any((in_order[1:] < in_order[:-1]) & (grouped[1:] == grouped[:-1])):
        by_key = np.argsort(keys, kind="stable")
        order = sort_by(users[by_key], count, by_key).values
    return starts, order

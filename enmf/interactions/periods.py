"""The last periods of a log: how long they are, and where they begin."""

import itertools
import numbers
import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from enmf.errors import InputError, Option
from enmf.interactions.rows import Rows
from enmf.interactions.splits import last_targets, times_of
from enmf.interactions.times import Times, cut_point

_HOUR, _DAY = 3600, 86_400
_CALENDAR_LENGTHS = (_HOUR, 6 * _HOUR, *(days * _DAY for days in (1, 2, 7, 14, 28, 56, 91, 182)))
_FIRST_DATE = 10**8  # 1973. Smaller numbers are positions in a sequence.

# A period is long enough with this share of the events and these returning users; a week or more,
# with many users.
_ENOUGH_SHARE, _ENOUGH_USERS, _MANY_USERS = 0.05, 500, 10_000
# Training needs the rest. These are the most of the events that the last period takes once it has
# LEAST_USERS, that it takes to reach them, and that all periods take together.
_MOST_USUALLY, _MOST_IN_LAST, _MOST_IN_ALL = 0.15, 0.25, 0.6
LEAST_USERS = 100  # With fewer, a period's figure is mostly noise.


class Periods(NamedTuple):
    edges: list[int]
    """The first tick of each period, and then the tick after the last period."""
    returning: int
    """How many users have both an event to test in the last period, and an earlier one."""


def has_dates(log: Rows) -> bool:
    """Whether the times are moments of the calendar, as opposed to sequence numbers or none."""
    if log.times is None or not len(log.times):
        return False
    return int(log.times.max()) >= _FIRST_DATE * log.ticks_per_second


def last_periods(events: Rows, count: int = 1, length: Any = None, start: Any = None) -> Periods:
    """`count` periods that end with the log, of `length` each or from `start` on.

    With neither, the length is the shortest that gives a steady measure. Failing that it is the
    longest that leaves enough to train on, and there are no edges if none does.
    """
    if not isinstance(count, numbers.Integral) or count < 1:
        raise InputError(Option("periods"), f" must be a whole number, at least 1, not {count!r}")
    times = times_of(events)
    if not len(times):
        return Periods([], 0)
    end = int(times.max()) + 1
    first = np.full(len(events.users), end)
    np.minimum.at(first, events.user_codes, times)
    last = last_targets(events)

    def periods(edges: list[int]) -> Periods:
        return Periods(edges, int(np.count_nonzero((first < edges[-2]) & (last >= edges[-2]))))

    if start is not None:
        begin = cut_point(start, Times(times, events.ticks_per_second))
        return periods([begin + (end - begin) * n // count for n in range(count + 1)])
    if length is not None:
        ticks = ticks_of(length, events, "length")
        return periods([end - ticks * n for n in range(count, -1, -1)])

    best = Periods([], 0)
    for ticks, stop in _usual_lengths(events, end):
        edges = [stop - ticks * n for n in range(count, -1, -1)]
        share = np.count_nonzero(times >= edges[-2]) / len(times)
        in_all = share if count == 1 else np.count_nonzero(times >= edges[0]) / len(times)
        most = _MOST_USUALLY if best.returning >= LEAST_USERS else _MOST_IN_LAST
        if in_all > _MOST_IN_ALL or (share > most and best.returning):
            break
        best = periods(edges)
        if share >= _ENOUGH_SHARE and best.returning >= _ENOUGH_USERS:
            break
        if ticks >= 7 * _DAY * events.ticks_per_second and best.returning >= _MANY_USERS:
            break
    return best


def check_filled(events: Rows, edges: list[int]) -> None:
    """Raise unless there are events before the first period, and in each."""
    if not edges:
        raise InputError("this log's times are too few or too close to be cut into such periods")
    times = times_of(events)
    earlier = [np.count_nonzero(times < edge) for edge in edges]
    if not earlier[0]:
        span = f"{moment(int(times.min()), events)} to {moment(int(times.max()), events)}"
        raise InputError(f"the periods leave nothing to train on: the log runs from {span}")
    for number, (before, after) in enumerate(itertools.pairwise(earlier)):
        if before == after:
            words = describe(edges[number], edges[number + 1], events)
            raise InputError(f"the log has no event in {words}; take fewer or longer periods")


def describe(start: int, end: int, log: Rows) -> str:
    """As in "the 14 days from 2024-03-01"."""
    if not has_dates(log):
        return f"the times from {moment(start, log)} to {moment(end - 1, log)}"
    seconds = (end - start) / log.ticks_per_second
    unit, size = ("day", _DAY) if seconds >= _DAY else ("hour", _HOUR)
    amount = f"{seconds / size:.{3 if seconds < 100 * size else 6}g}"
    return f"the {unit if amount == '1' else f'{amount} {unit}s'} from {moment(start, log)}"


def moment(tick: int, log: Rows) -> str:
    """A tick as a date in UTC, or as the number that it was."""
    if not has_dates(log):
        return str(tick if log.ticks_per_second == 1 else tick / log.ticks_per_second)
    date = str(np.datetime64(tick // log.ticks_per_second, "s"))
    return date.removesuffix("T00:00:00").replace("T", " ")


def _usual_lengths(events: Rows, end: int) -> Iterator[tuple[int, int]]:
    """Ever longer periods, each with the end to count back from: midnight, for whole days."""
    if not has_dates(events):
        yield from ((2**power, end) for power in itertools.count())
    day = _DAY * events.ticks_per_second
    years = (364 * _DAY * 2**power for power in itertools.count())
    for seconds in itertools.chain(_CALENDAR_LENGTHS, years):
        yield seconds * events.ticks_per_second, -(-end // day) * day if seconds > _DAY else end


def ticks_of(length: Any, log: Rows, option: str) -> int:
    """From "14d", a timedelta, or a number of seconds (of positions, for sequence numbers)."""
    seconds = np.nan
    if isinstance(length, timedelta | np.timedelta64):
        seconds = pd.Timedelta(length).total_seconds()
    elif isinstance(length, numbers.Real):
        seconds = float(length)
    elif found := re.fullmatch(r"(\d+\.?\d*) ?(h|hours?|d|days?|w|weeks?)", str(length).lower()):
        seconds = float(found[1]) * {"h": _HOUR, "d": _DAY, "w": 7 * _DAY}[found[2][0]]
    if not 1 <= seconds * log.ticks_per_second < np.inf:
        raise InputError(Option(option), f" must be like '12h', '14d' or '4w', not {length!r}")
    return round(seconds * log.ticks_per_second)

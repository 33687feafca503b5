"""Times as int64 ticks since 1970 (UTC): seconds, or a finer unit where the data needs one."""

import datetime
import numbers
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from enmf.errors import InputError
from enmf.support.arrays import Array, Ints

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MOST_SECONDS = 10**11  # The year 5138: a larger number counts a finer unit.


class Times(NamedTuple):
    ticks: Ints
    per_second: int


def from_numbers(values: Array) -> Times:
    """Unix times in any unit from seconds to nanoseconds, or plain sequence numbers."""
    largest = max(abs(int(values.min(initial=0))), int(values.max(initial=0)))
    per_second = next((n for n in _PER_SECOND.values() if largest < _MOST_SECONDS * n), 10**9)
    if values.dtype.kind == "f":
        whole = np.floor(values)
        if (whole != values).any():
            finer = max((10**9 if largest < 10**6 else 10**6) // per_second, 1)
            fraction = np.rint((values - whole) * finer).astype(np.int64)
            return _coarsest(whole.astype(np.int64) * finer + fraction, per_second * finer)
    return _coarsest(values.astype(np.int64, copy=False), per_second)


def from_datetimes(values: Any) -> Times:
    index = pd.DatetimeIndex(values)
    return _coarsest(index.asi8.copy(), _PER_SECOND[index.unit])


def cut_point(time: Any, times: Times) -> int:
    """The first tick at or after `time`, which must leave events on both sides."""
    if not len(times.ticks):
        raise InputError("this log has no rows to split")
    first, last = int(times.ticks.min()), int(times.ticks.max())
    if isinstance(time, str):
        time = _from_text(time)
    if isinstance(time, numbers.Real) and np.isfinite(float(time)):
        number = int(time) if isinstance(time, numbers.Integral) else float(time)
        readings = [(number, unit) for unit in (times.per_second, *_PER_SECOND.values())]
    elif isinstance(time, datetime.date | np.datetime64) and not pd.isna(time):
        ticks, unit = from_datetimes([pd.Timestamp(time)])
        readings = [(int(ticks[0]), unit)]
    else:
        raise InputError(f"a cut needs a Unix time or a date such as '2024-03-31', not {time!r}")
    for number, unit in readings:
        top, bottom = number.as_integer_ratio()
        tick = -(-top * times.per_second // (bottom * unit))
        if first < tick <= last:
            return tick
    span = " to ".join(f"{tick} ({_date(tick, times.per_second)})" for tick in (first, last))
    raise InputError(f"splitting at {time} leaves one side empty: the times run from {span}")


def _from_text(text: str) -> Any:
    for parse in (int, float, datetime.datetime.fromisoformat):
        try:
            return parse(text)
        except ValueError:
            continue
    return text


def _date(tick: int, per_second: int) -> str:
    return str(np.datetime64(tick // per_second, "s"))


def _coarsest(ticks: Ints, per_second: int) -> Times:
    while per_second > 1 and not (ticks[:100] % 1000).any() and not (ticks % 1000).any():
        ticks, per_second = ticks // 1000, per_second // 1000
    return Times(ticks, per_second)

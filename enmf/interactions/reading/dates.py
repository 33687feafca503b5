"""Reading a time column, whose order of day and month only the whole column can settle."""

import logging
import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from enmf.errors import InputError, Option
from enmf.interactions import times
from enmf.interactions.reading.quantities import numbers
from enmf.interactions.reading.table import Cells, is_text, matches
from enmf.support.arrays import Array

logger = logging.getLogger("enmf")

_WAY_OUT = (" (", Option("time", False), " ignores the column)")
_NOT_A_TIME = ("is not a Unix time or a date such as 2024-03-31 14:05", *_WAY_OUT)
_YEAR_LAST = r"^(\d{1,2})[-./] ?(\d{1,2})[-./] ?(\d{4}),?"
_REWRITES = {
    r"^(\d{1,2}[./]\d{1,2}[./])([0-6]\d)\b": r"\120\2",
    r"^(\d{1,2}[./]\d{1,2}[./])([7-9]\d)\b": r"\119\2",
    # pandas would read GMT+2 as POSIX does: two hours behind.
    r"(?i) ?(?:GMT|UTC?) ?([-+][\d:]+)(?: \(.*\))?": r" \1",
    " UTC$": "",
}
# Left to itself, pandas would complete "May" or "10:30", and read month 13 as a day.
_WHOLE = (
    r"\d{4}[-./](?:0?\d|1[0-2])[-./]\d{1,2}(?:\D.*)?|\d{8}[T ]\d.*"
    r"|(?i:\d{1,4}(?:st|nd|rd|th)?[-./ ]*[a-z]{3}|[a-z]{3}.*\d\D).*\d\d.*"
)
# The numbers that stand for the years 1990 to 2049, in each way of writing a time as one.
_UNIX, _DAYS, _COMPACT = (631_152_000, 2_524_608_000), (32_874, 54_789), (19_900_101, 20_500_101)
_SCALES = {_UNIX: (1, 10**3, 10**6, 10**9), _DAYS: (1,), _COMPACT: (1, 10**4, 10**6)}


class TimeColumn:
    """Collects the blocks of a time column."""

    def __init__(self, day_first: bool | None, decimal: str | None) -> None:
        # The blocks so far, under each value of `day_first` that is still possible.
        self._readings: dict[bool, list[Array]] = {
            order: [] for order in ([True, False] if day_first is None else [bool(day_first)])
        }
        self._decimal, self._counts_days = decimal, True
        self._doubt: InputError | None = None

    def add(self, cells: Cells, sep: str | None) -> None:
        # Whole numbers under this name are what `to_frame` makes of sequence numbers.
        self._counts_days &= not (cells.name == "time" and pa.types.is_integer(cells.values.type))
        values = self._without_doubt(cells, sep)
        readings = self._dates(cells) if values is None else dict.fromkeys(self._readings, values)
        self._readings = {order: [*self._readings[order], one] for order, one in readings.items()}

    def finish(self) -> times.Times:
        if self._doubt and len(self._readings) > 1:
            raise self._doubt
        blocks = self._readings.popitem()[1]
        self._readings.clear()
        dated = [block.dtype.kind == "M" for block in blocks]
        if any(dated) and not all(dated):
            blocks = [one if one.dtype.kind == "M" else _instants(one, True) for one in blocks]
            if any(block.dtype.kind != "M" for block in blocks):
                raise InputError("some times are dates, and others are plain numbers", *_WAY_OUT)
        values = np.concatenate(blocks)
        del blocks
        if not any(dated) and not _in_one_unit(values):
            values = _instants(values, self._counts_days)
        return (times.from_datetimes if values.dtype.kind == "M" else times.from_numbers)(values)

    def _without_doubt(self, cells: Cells, sep: str | None) -> Array | None:
        """Numbers, typed times and strict ISO text; None for other text."""
        values = cells.values
        if values.null_count:
            cells.require(np.asarray(values.is_valid()), *_NOT_A_TIME)
        if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
            return values.to_numpy(zero_copy_only=False)
        iso = [pa.timestamp("us"), pa.timestamp("us", "UTC")] if is_text(values) else []
        for kind in [pa.int64(), *iso]:
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                values[:10].cast(kind)  # Fails sooner than the whole block would.
                return values.cast(kind).to_numpy(zero_copy_only=False)
        if is_text(values) and not matches(values[:1], r"\s*[-+]?[\d ]*[.,]?\d+([eE].*)?\s*")[0]:
            return None
        floats = numbers(cells, self._decimal, sep)
        cells.require(np.abs(floats) < 2.0**63, *_NOT_A_TIME)
        return floats

    def _dates(self, cells: Cells) -> dict[bool, Array]:
        coded = pc.dictionary_encode(cells.values)
        text, codes = pc.utf8_trim_whitespace(coded.dictionary), np.asarray(coded.indices)
        for pattern, rewritten in _REWRITES.items():
            if pc.match_substring_regex(text, pattern).true_count:
                text = pc.replace_substring_regex(text, pattern, rewritten)
        year_last = matches(text, _YEAR_LAST + ".*")
        readings: dict[bool, Array] = {}
        for order in self._readings:
            if readings and not year_last.any():
                readings[order] = readings[not order]
            else:
                iso = r"\3-\2-\1" if order else r"\3-\1-\2"
                readings[order] = _parse(pc.replace_substring_regex(text, _YEAR_LAST, iso))[codes]
        failed = min(map(np.isnat, readings.values()), key=np.count_nonzero)
        if len(readings) == 1:
            expected = "day" if True in readings else "month"
            cells.require(~(failed & year_last[codes]), f"is not a {expected}-first date")
        cells.require(~failed, *_NOT_A_TIME)
        readings = {order: read for order, read in readings.items() if not np.isnat(read).any()}
        differ = np.not_equal(*readings.values()) if len(readings) > 1 else np.False_
        if differ.any() and not self._doubt:
            options = Option("day_first", True), " or ", Option("day_first", False)
            problem = "could be day-first or month-first; pass "
            self._doubt = cells.error(int(differ.argmax()), problem, *options)
        return readings


def with_clock(dates: Cells, clock: pa.Array) -> Cells:
    """A "date" column, refined by a "time" column that holds times of day or whole times."""
    with suppress(pa.ArrowException):
        text, days = clock.cast(pa.string()), dates.values
        if matches(text, r"\d{9,}(\.\d+)?|\d+[-./]\d+[-./]\d+.*").all():
            return replace(dates, values=clock)
        if matches(text, r"\d\d?:\d\d.*").any():
            days = days.cast(pa.date32()) if pa.types.is_timestamp(days.type) else days
            joined = pc.binary_join_element_wise(days.cast(pa.string()), text, " ")
            return replace(dates, values=joined)
    return dates


def _parse(text: pa.Array) -> Array:
    """Dates that start with the year or name their month, in UTC; NaT for anything else."""
    whole, strings = matches(text, _WHOLE), text.to_pandas()
    parsed = np.full(len(text), np.datetime64("NaT", "us"))
    for form in ("ISO8601", None, "mixed"):  # From quick to slow. None is the first value's form.
        if (left := whole & np.isnat(parsed)).any():
            with warnings.catch_warnings(action="ignore"):
                read = pd.to_datetime(strings[left], format=form, utc=True, errors="coerce")
            read = read.dt.tz_localize(None).to_numpy()
            parsed = parsed.astype(np.result_type(parsed, read), copy=False)
            parsed[left] = read
            parsed[parsed.astype("M8[Y]") == np.datetime64("0001")] = "NaT"  # It names no year.
    return parsed


def _in_one_unit(values: Array) -> bool:
    low, high = float(values.min()), float(values.max())
    return any(_UNIX[0] * scale <= low and high < _UNIX[1] * scale for scale in _SCALES[_UNIX])


def _instants(values: Array, counts_days: bool) -> Array:
    """Numbers as datetimes, if each is a recent date in some notation or unit; else unchanged."""
    low, high = float(values.min()), float(values.max())
    masks = {
        (span, scale): (values >= span[0] * scale) & (values < span[1] * scale)
        for span, scales in _SCALES.items()
        for scale in scales
        if low < span[1] * scale and high >= span[0] * scale and (counts_days or span != _DAYS)
    }
    counts = {form: count for form, mask in masks.items() if (count := np.count_nonzero(mask))}
    if sum(counts.values()) < np.count_nonzero(values) or not counts:
        units = [count for (span, _), count in counts.items() if span == _UNIX]
        if len(units) > 1 and 2 * sum(units) > len(values):
            raise InputError("the times mix several units, and some fit none", *_WAY_OUT)
        return values
    instants = np.zeros(len(values), "datetime64[ns]")
    for span, scale in counts:
        part = values[masks[span, scale]]
        if span == _UNIX:
            ticks, per_second = times.from_numbers(part)
            part = ticks * (10**9 // per_second)
        elif span == _DAYS:
            logger.warning("Times such as %s are read as a spreadsheet's day numbers", part[0])
            part = np.rint((part - 25_569) * 86_400.0).astype(np.int64) * 10**9
        else:
            codes, distinct = pd.factorize(part.astype(np.int64) * (10**6 // scale))
            dates = pd.to_datetime(distinct.astype(str), format="%Y%m%d%H%M%S", errors="coerce")
            if 2 * dates.isna().sum() > len(dates):
                return values
            if dates.hasnans:
                wrong = part[dates.isna()[codes]][0]
                raise InputError(f"the time {wrong} is not a date", *_WAY_OUT)
            part = dates.to_numpy()[codes]
        instants[masks[span, scale]] = part
    return instants

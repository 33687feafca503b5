"""Reading a time column, whose day and month order only the whole column can settle."""

import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from enmf.errors import InputError
from enmf.interactions import times
from enmf.interactions.reading.quantities import numbers
from enmf.interactions.reading.table import Cells, is_text, matches
from enmf.support.arrays import Array

_NOT_A_TIME = (
    "is not a Unix time or a date such as 2024-03-31 14:05 (time=False ignores the column)"
)
TIME_PATTERN = r"\d{9,}(\.\d+)?|\d+[-./]\d+[-./]\d+.*"  # What no rating looks like.
_YEAR_LAST = r"^(\d{1,2})[-./] ?(\d{1,2})[-./] ?(\d{4}),?"
_SHORT_YEAR = r"^(\d{1,2}[./]\d{1,2}[./])"
_WITH_WORDS = (
    r"\d{4}[-./]\d{1,2}[-./]\d{1,2}(?:\D.*)?|.*\d.*[A-Za-z]{3}.*\d\d.*|.*[A-Za-z]{3}.*\d.*\d{4}.*"
)


class TimeColumn:
    """Collects the blocks of a time column."""

    def __init__(self, day_first: bool | None, decimal: str | None, sep: str | None) -> None:
        self._decimal, self._sep = decimal, sep
        # The blocks so far, under each value of `day_first` that is still possible.
        self._readings: dict[bool, list[Array]] = {
            order: [] for order in ([True, False] if day_first is None else [bool(day_first)])
        }
        self._doubt: InputError | None = None

    def add(self, cells: Cells) -> None:
        values = self._without_doubt(cells)
        readings = self._dates(cells) if values is None else dict.fromkeys(self._readings, values)
        for order, reading in readings.items():
            blocks = self._readings[order]
            if blocks and (blocks[0].dtype.kind == "M") != (reading.dtype.kind == "M"):
                raise cells.error(0, "is not written like the times above it")
            blocks.append(reading)

    def finish(self) -> times.Times:
        if self._doubt and len(self._readings) > 1:
            raise self._doubt
        values = np.concatenate(self._readings.popitem()[1])
        self._readings.clear()
        return (times.from_datetimes if values.dtype.kind == "M" else times.from_numbers)(values)

    def _without_doubt(self, cells: Cells) -> Array | None:
        """Numbers, typed times and strict ISO text; None for other text."""
        values = cells.values
        if values.null_count:
            cells.require(values.is_valid(), _NOT_A_TIME)
        if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
            return values.to_numpy(zero_copy_only=False)
        exact = [pa.int64()]
        if is_text(values):
            exact += [pa.timestamp("us"), pa.timestamp("us", "UTC")]
        for kind in exact:
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                values[:10].cast(kind)  # Fails sooner than the whole block would.
                return values.cast(kind).to_numpy(zero_copy_only=False)
        if is_text(values) and not matches(values[:1], r"\s*[-+]?[\d ]*[.,]?\d+([eE].*)?\s*")[0]:
            return None
        floats = numbers(cells, self._decimal, self._sep)
        cells.require(np.abs(floats) < 2.0**63, _NOT_A_TIME)
        return floats

    def _dates(self, cells: Cells) -> dict[bool, Array]:
        coded = pc.dictionary_encode(cells.values)
        text, codes = pc.utf8_trim_whitespace(coded.dictionary), np.asarray(coded.indices)
        for years, century in ((r"[0-6]\d", "20"), (r"[7-9]\d", "19")):
            text = pc.replace_substring_regex(text, rf"{_SHORT_YEAR}({years})\b", rf"\1{century}\2")
        readings: dict[bool, Array] = {}
        for order in self._readings:
            if readings and not matches(text, _YEAR_LAST + ".*").any():
                readings[order] = readings[not order]
                continue
            year_first = r"\3-\2-\1" if order else r"\3-\1-\2"
            readings[order] = _parse(pc.replace_substring_regex(text, _YEAR_LAST, year_first))[
                codes
            ]

        best = min(readings.values(), key=lambda reading: np.isnat(reading).sum())
        if len(readings) == 1:
            expected = "day" if True in readings else "month"
            swapped = np.isnat(best) & matches(text, _YEAR_LAST + ".*")[codes]
            cells.require(~swapped, f"is not a {expected}-first date")
        cells.require(~np.isnat(best), _NOT_A_TIME)
        readings = {order: read for order, read in readings.items() if not np.isnat(read).any()}
        self._readings = {order: self._readings[order] for order in readings}
        if len(readings) > 1 and not self._doubt:
            differ = readings[True] != readings[False]
            if differ.any():
                self._doubt = cells.error(
                    int(differ.argmax()),
                    "could be day-first or month-first; pass day_first=True or day_first=False",
                )
        return readings


def with_clock(dates: Cells, clock: pa.Array) -> Cells:
    """A "date" column, refined by a "time" column that holds times of day or whole times."""
    text, days = clock.cast(pa.string()), dates.values
    if matches(text, TIME_PATTERN).all():
        return replace(dates, values=clock)
    if not matches(text, r"\d\d?:\d\d.*").any():
        return dates
    if pa.types.is_timestamp(days.type):
        days = days.cast(pa.date32())
    return replace(dates, values=pc.binary_join_element_wise(days.cast(pa.string()), text, " "))


def _parse(text: pa.Array) -> Array:
    """Dates that start with the year or name their month, in UTC; NaT for anything else."""
    # Left to itself, pandas would complete "May" or "10:30", and read month 13 as a day.
    whole = matches(text, _WITH_WORDS) & ~matches(text, r"\d{4}[-./](?:1[3-9]|[2-9]\d).*")
    whole &= ~matches(text, r"\d{1,2}[-./]\d{1,2}[-./].*")
    strings = pc.if_else(whole, pc.replace_substring(text, " UTC", ""), None).to_pandas()
    parsed = np.full(len(text), np.datetime64("NaT"), "datetime64[us]")
    # From quick to slow. None takes the form of the first value left; "May" fits two forms.
    for form in ("ISO8601", None, None, "mixed"):
        left = whole & np.isnat(parsed)
        if left.any():
            with warnings.catch_warnings(action="ignore"):
                read = pd.to_datetime(strings[left], format=form, utc=True, errors="coerce")
            read = read.dt.tz_localize(None).to_numpy()
            if read.dtype == "datetime64[ns]":
                parsed = parsed.astype(read.dtype)
            parsed[left] = read
    return parsed

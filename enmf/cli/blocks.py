"""Long results in blocks, so that memory does not grow with their length."""

from collections.abc import Iterator, Sequence
from typing import Any

from enmf.support.progress import Ticker

ROWS = 1 << 19


def of(owners: Sequence[Any], rows_each: int) -> Iterator[Any]:
    """Slices of `owners` whose lists make about `ROWS` rows; at least one, which may be empty."""
    size, ticker = max(1, ROWS // rows_each), Ticker()
    for start in range(0, max(len(owners), 1), size):
        if start:
            ticker.report_count(start, len(owners))
        yield owners[start : start + size]

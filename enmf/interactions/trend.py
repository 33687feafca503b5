"""What is popular now: counts in which a row weighs less as it ages."""

from typing import NamedTuple

import numpy as np

from enmf.interactions.periods import has_dates
from enmf.interactions.rows import Rows
from enmf.interactions.splits import times_of
from enmf.support.arrays import Floats, Ints

_SAMPLE = 10_000
_RECENT_SHARE = 0.05
# Older rows are not aged one by one. They only order the items that nobody has taken lately.
_HALF_LIVES, _OLD_WEIGHT = 6, 1e-4


class Decay(NamedTuple):
    now: int
    half_life: float
    """In ticks."""

    @classmethod
    def of(cls, log: Rows) -> Decay:
        """The half-life is the age of the latest 5% of the rows, within 1 to 10% of their span.

        The ends of the span are quantiles, so that a stray date moves nothing.
        """
        times = times_of(log)
        sample = times[:: max(1, len(times) // _SAMPLE)]
        shares = [0.005, 1 - _RECENT_SHARE, 0.995]
        start, recent, now = map(int, np.quantile(sample, shares, method="lower"))
        span = max(now - start, 1)
        return cls(now, min(max(now - recent, span / 100), span / 10))

    def weights(self, times: Ints) -> Floats:
        ages = np.maximum(self.now - times, 0).astype(np.float32)
        return np.exp2(ages / np.float32(-self.half_life))


def has_clock(log: Rows) -> bool:
    """Whether times compare between users, unlike positions that start anew for each of them."""
    if log.times is None or not len(log) or (start := log.times.min()) == log.times.max():
        return False
    if has_dates(log):
        return True
    starters = np.count_nonzero(np.bincount(log.user_codes[log.times == start]))
    return bool(starters <= np.count_nonzero(np.bincount(log.user_codes)) / 2)


def trend(log: Rows, popularity: Ints) -> Floats:
    """Each item's number of users, who count for less the longer ago they last took it."""
    decay = Decay.of(log)
    recent = times_of(log) > decay.now - round(_HALF_LIVES * decay.half_life)
    rows = np.flatnonzero(recent if log.liked is None else recent & log.liked)
    weights = decay.weights(times_of(log)[rows]) - np.float32(_OLD_WEIGHT)
    counts = np.bincount(log.item_codes[rows], weights, len(popularity))
    return (counts + _OLD_WEIGHT * popularity).astype(np.float32)

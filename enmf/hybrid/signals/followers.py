"""Followers: what others chose just after, or just before, the user's latest items."""

import numpy as np

from enmf.hybrid.histories import Weighing
from enmf.hybrid.signals.kinds import OfPairs, Signal
from enmf.hybrid.signals.source import Source

_PLAIN = Weighing(per_step=0), Weighing(per_step=0.6), Weighing(per_step=0.9)
_SQUARED = (Weighing(per_step=0.6),)

# Each window's first offset, and the weight of each of its places. Histories run back in time.
_WINDOWS = (
    (-4, 0.5 ** np.arange(4)[::-1]),
    (-20, 0.9 ** np.arange(20)[::-1]),
    (1, 0.8 ** np.arange(10)),
)
_REACH = 25


def followers(source: Source) -> list[Signal]:
    if not source.clock.ordered:
        return []
    tables = (source.nearby(*window, keep=300, damping=(0.5, 0.3)) for window in _WINDOWS)
    return [OfPairs.of("followers", table, _PLAIN, _SQUARED, _REACH) for table in tables]

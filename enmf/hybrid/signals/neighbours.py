"""Neighbours: what the same people chose as the user's items, in any order."""

import numpy as np

from enmf.hybrid.histories import WINDOW, Weighing
from enmf.hybrid.signals.kinds import OfPairs, Signal
from enmf.hybrid.signals.source import Source


def neighbours(source: Source) -> list[Signal]:
    window = -WINDOW, np.ones(2 * WINDOW + 1)
    starts, others, roots = source.nearby(*window, keep=200, damping=(0.7, 0.5), by_activity=0.8)
    # These are counted over many more pairs than followers, so their strongest can be trusted.
    table, everything = (starts, others, roots**2), [Weighing(by_events=0.5)]
    return [OfPairs.of("neighbours", table, everything, everything, WINDOW)]

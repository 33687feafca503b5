"""Again: how often, and how lately, the user has chosen the item, and whether others repeat it."""

import numpy as np

from enmf.hybrid.histories import MOST_EVENTS, Weighing
from enmf.hybrid.signals.kinds import OfItems, OfPairs, Signal
from enmf.hybrid.signals.source import Source

AGAIN = "again"


def again(source: Source) -> list[Signal]:
    data = source.data
    recurs = len(source.histories.items) > len(data.positives) or data.consumed is not None
    if not (recurs and source.clock.ordered):
        return []
    if source.clock.dated:
        lately = [Weighing(before_end=life, by_baskets=0.5) for life in (2 / 3, 1 / 6)]
    else:
        lately = [Weighing(per_step=share, by_baskets=0.5) for share in (0.97, 0.8)]
    count = len(source.popularity)
    itself = np.arange(count + 1), np.arange(count, dtype=np.int32), np.ones(count, np.float32)
    ever = Weighing(by_baskets=0.5)
    events = np.bincount(source.histories.items, minlength=count)
    return [
        OfPairs.of(AGAIN, itself, [ever, *lately, Weighing()], [], MOST_EVENTS),
        # The share of repeats among the item's events, damped where those are few.
        OfItems.scaled(AGAIN, [(events - source.popularity).clip(0) / (events + 10)]),
    ]

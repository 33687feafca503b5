"""Trend: how often everyone has chosen an item, lately and over all time."""

import numpy as np

from enmf.hybrid.signals.kinds import OfItems, Signal
from enmf.hybrid.signals.source import Source

NO_HISTORY = "no history"

_HALF_LIVES = 1 / 2, 1 / 8, 1 / 32


def trend(source: Source) -> list[Signal]:
    untried = (source.popularity == 0).astype(np.float32)[:, None]
    signals: list[Signal] = [
        OfItems((NO_HISTORY,), untried),
        OfItems.scaled("popularity", [source.popularity]),
    ]
    histories, clock = source.histories, source.clock
    if clock.dated and histories.times is not None:
        ages = (clock.end - histories.times).astype(np.float32) / np.float32(clock.unit)
        counts = [
            np.bincount(
                histories.items, np.exp2(-np.minimum(ages / life, 60)), len(source.popularity)
            )
            for life in _HALF_LIVES
        ]
        signals.append(OfItems.scaled("trend", counts))
    return signals

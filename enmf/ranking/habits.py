"""The scorer of `buy-again`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from enmf.interactions.trend import Decay
from enmf.ranking.scorers import Scorer, require_shapes
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints

_SLOWER = 8  # A person's habits outlast a shop's fashions.
_TIE_BREAK = 1e-3


@dataclass(frozen=True, eq=False)
class Habits(Scorer):
    """An item scores a little for its trend, and 1 or more if the user has taken it."""

    data: TrainingSet
    strengths: Floats
    """For each cell of `data.positives`."""
    trend: Floats
    """A column, with a row for each item."""
    half_life: float | None
    """In seconds, or in steps of a sequence."""

    @classmethod
    def of(cls, data: TrainingSet) -> Habits:
        log, half_life = data.log, None
        if log.times is not None:
            half_life = _SLOWER * Decay.of(log).half_life / log.ticks_per_second
        counts = data.popularity_now
        trend = (_TIE_BREAK * counts / (counts.max() or 1)).astype(np.float32)[:, None]
        return cls(data.without_log(), _strengths(data, half_life), trend, half_life)

    def rows(self, users: Ints) -> Floats:
        own, scores = self.data.positives, np.tile(self.trend.T, (len(users), 1))
        theirs = own.take_rows(users)
        scores[theirs.rows, theirs.columns] += self.strengths[own.positions(users)]
        return scores

    def pairs(self, users: Ints, items: Ints) -> Floats:
        places = self.data.positives.find(users, items)
        scores: Floats = self.trend[items, 0]
        scores[places >= 0] += self.strengths[places[places >= 0]]
        return scores

    def for_newcomers(self, newcomers: TrainingSet) -> Scorer:
        return replace(self, data=newcomers, strengths=_strengths(newcomers, self.half_life))

    def with_recent(self, users: Ints, recent: TrainingSet, both: TrainingSet) -> Scorer:
        rows, items = both.positives.rows, both.positives.columns
        old, new = self.data.positives.find(users[rows], items), recent.positives.find(rows, items)
        strengths = np.ones(len(items), np.float32)
        strengths[old >= 0] = self.strengths[old[old >= 0]]
        strengths[new >= 0] += _strengths(recent, self.half_life)[new[new >= 0]] - 1
        return replace(self, data=both, strengths=strengths)

    def check(self, shape: tuple[int, int]) -> None:
        require_shapes((self.strengths, (len(self.data.positives),)), (self.trend, (shape[1], 1)))


def _strengths(data: TrainingSet, half_life: float | None) -> Floats:
    """1, plus 1 for each event, halved for each half-life before the user's last one."""
    events = data.log.events()
    # Ten in one order are no habit. But without times weights hold the count, and with kinds of
    # event they tell a purchase from a view.
    weighted = events.times is None or events.consumed is not None
    weights: Any = events.positive_weights() if weighted else None
    weights = np.ones(len(events), np.float32) if weights is None else weights
    if half_life is not None and events.times is not None:
        last = np.full(len(events.users), np.iinfo(np.int64).min)
        np.maximum.at(last, events.user_codes, events.times)
        ages = (last[events.user_codes] - events.times).astype(np.float32)
        weights = weights * np.exp2(ages / np.float32(-half_life * events.ticks_per_second))
    places = data.positives.find(events.user_codes, events.item_codes)
    kept = places >= 0 if events.liked is None else (places >= 0) & events.liked
    return 1 + np.bincount(places[kept], weights[kept], len(data.positives)).astype(np.float32)

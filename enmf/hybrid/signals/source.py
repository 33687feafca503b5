"""What signals are counted from, and tables of the items that stand near each other in it."""

from functools import cached_property

import numpy as np

from enmf.hybrid.histories import Histories
from enmf.kernels import threads
from enmf.kernels.nearby import strongest_nearby
from enmf.kernels.sorting import sort_by
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints


class Source:
    """A training set, with its log and side information, and its histories."""

    def __init__(self, data: TrainingSet, histories: Histories) -> None:
        self.data, self.histories, self.clock = data, histories, histories.clock
        self.popularity = data.popularity

    def nearby(
        self,
        offset: int,
        weights: Floats,
        *,
        keep: int,
        damping: tuple[float, float],
        by_activity: float = 0.0,
    ) -> tuple[Ints, Ints, Floats]:
        """A CSR table of the roots of

            n_i^-damping[0] * n_j^-damping[1] * sum of weights[k] * (user's events)^-by_activity

        over each event of j that is `offset + k` steps before one of i; n is the popularity. Each
        row keeps its largest entries. The roots make several weak votes outweigh one strong one.
        The work for an event is the window's length, however long its history is.
        """
        histories, (starts, *_) = self.histories, self._occurrences
        counts = np.maximum(self.popularity, 1).astype(np.float32)
        activity = np.maximum(np.diff(histories.starts), 1).astype(np.float32)
        room = np.concatenate([[0], np.minimum(np.diff(starts) * len(weights), keep).cumsum()])
        others, entries = np.empty(room[-1], np.int32), np.zeros(room[-1], np.float32)
        filled = np.empty(len(counts), np.int64)
        threads.run(
            strongest_nearby,
            threads.balanced_ranges(starts, 20 * len(weights), 2000 * len(weights)),
            (histories.starts, histories.items),
            self._occurrences,
            (offset, threads.readonly(weights)),
            activity**-by_activity,
            counts ** -damping[1],
            (room, others, entries, filled),
        )
        used = entries > 0
        entries = entries[used]
        entries *= np.repeat(counts ** -damping[0], filled)
        return np.append(0, filled.cumsum()), others[used], np.sqrt(entries, out=entries)

    @cached_property
    def _occurrences(self) -> tuple[Ints, Ints, Ints]:
        """Where each item's events start, and each event's user and place in the histories."""
        starts = self.histories.starts
        owners = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
        return sort_by(self.histories.items, len(self.popularity), owners)[:3]

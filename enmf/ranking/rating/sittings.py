"""What the time of a rating tells: those that a user gives in one sitting err in the same way."""

from dataclasses import dataclass, replace

import numpy as np

from enmf.interactions import Interactions
from enmf.kernels.cells import Cells
from enmf.ranking.scorers import Scorer, require_shapes
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints

_SPAN = 1 << 39  # Of a user's seconds, in keys that sort by user and then by time.
_WINDOWS = 0, 16, 64, 256, 1 << 12, 1 << 16, 1 << 20, _SPAN
_SHRINKAGE, _EXAMPLES, _LEAST_LEAD = 6, 200_000, 3


@dataclass(frozen=True, eq=False)
class Sittings:
    """A correction to predictions, from the user's other ratings in windows around a moment."""

    seconds: Ints
    """The time of each training rating."""
    weights: Floats

    @classmethod
    def of(cls, data: TrainingSet, scorer: Scorer, log: Interactions) -> Sittings | None:
        """Learned by correcting each rating from the others. None if that gains only by chance."""
        if log.times is None or data.ratings is None:
            return None
        places, seconds = (
            data.seen.find(log.user_codes, log.item_codes),
            np.zeros(len(data.seen), int),
        )
        seconds[places[places >= 0]] = (log.times // log.ticks_per_second)[places >= 0]
        cells = data.seen.positions(np.arange(0, len(data.users), 1 + len(seconds) // _EXAMPLES))
        users, items = data.seen.rows[cells], data.seen.columns[cells]
        unlearned = cls(seconds, np.empty(0))
        features = unlearned._features(data, scorer, users, items, seconds[cells])
        errors = data.ratings[cells] - scorer.pairs(users, items)
        weights = np.linalg.lstsq(features, errors, rcond=1e-4)[0]
        explained = np.square(features @ weights).sum()
        if explained <= _LEAST_LEAD * len(weights) * np.square(errors).sum() / max(len(errors), 1):
            return None
        return replace(unlearned, weights=weights)

    def changes(
        self, data: TrainingSet, scorer: Scorer, users: Ints, items: Ints, seconds: Ints
    ) -> Floats:
        changes, order = np.empty(len(users), np.float32), np.argsort(users)
        for part in np.array_split(order, 1 + len(order) // _EXAMPLES):
            given = users[part], items[part], seconds[part]
            changes[part] = self._features(data, scorer, *given) @ self.weights
        return changes

    def check(self, seen: Cells) -> None:
        require_shapes((self.seconds, (len(seen),)), (self.weights, (2 * len(_WINDOWS) - 2,)))

    def _features(
        self, data: TrainingSet, scorer: Scorer, users: Ints, items: Ints, seconds: Ints
    ) -> Floats:
        """For each window, how its errors and its predictions differ from all of the user's."""
        assert data.ratings is not None
        distinct, owners = np.unique(users, return_inverse=True)
        rows, cells = data.seen.take_rows(distinct), data.seen.positions(distinct)
        predicted = scorer.pairs(distinct[rows.rows], rows.columns)
        values = np.column_stack([data.ratings[cells] - predicted, predicted, np.ones(len(cells))])
        keys, wanted = _keys(rows.rows, self.seconds[cells]), _keys(owners, seconds)
        order = np.argsort(keys)
        in_order, sums = keys[order], np.pad(values[order].cumsum(axis=0), [(1, 0), (0, 0)])

        # A pair that was trained on is told nothing by its own rating.
        own = rows.find(owners, items)
        own_values = np.pad(values, [(0, 1), (0, 0)])[own]
        own_gaps = np.abs(np.append(keys, 0)[own] - wanted)
        totals = [
            sums[np.searchsorted(in_order, wanted + window, "right")]
            - sums[np.searchsorted(in_order, wanted - window)]
            - own_values * (own_gaps <= window)[:, None]
            for window in _WINDOWS
        ]
        *near, whole = totals
        usual = whole[:, :2] / whole[:, 2:].clip(1)
        return np.hstack(
            [(one[:, :2] - one[:, 2:] * usual) / (one[:, 2:] + _SHRINKAGE) for one in near]
        )


def _keys(owners: Ints, seconds: Ints) -> Ints:
    return owners.astype(np.int64) * (3 * _SPAN) + seconds.clip(-_SPAN // 2, _SPAN // 2)

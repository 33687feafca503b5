"""The blend's form: a score is the sum of one curve for each column of each signal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from enmf.hybrid.curve import curve
from enmf.hybrid.signals.again import AGAIN
from enmf.hybrid.signals.kinds import OfVectors, Signal, labels_of
from enmf.hybrid.signals.trend import NO_HISTORY
from enmf.support.arrays import Floats, Mask

# Held-out data cannot teach this: an item is in the IDs without a history only if it sells later.
_SLOPE_OF_NO_HISTORY = -100


@dataclass(frozen=True, eq=False)
class Blend:
    labels: tuple[str, ...]
    """Those of the signals' columns."""
    curves: Floats
    """The slopes, the lifts and the knees, each with an entry for every column."""
    offset: float = 0.0

    @classmethod
    def of(cls, labels: tuple[str, ...], curves: Any, offset: float = 0.0) -> Blend:
        """With the given curves, but for the one that puts items without a history last."""
        curves = np.array(curves, np.float32)
        curves[:, np.equal(labels, NO_HISTORY)] = [[_SLOPE_OF_NO_HISTORY], [0], [1]]
        return cls(labels, curves, offset)

    def aligned(self, labels: tuple[str, ...]) -> Blend:
        """For the signals of another log. A column that this blend has not met adds nothing."""
        if labels == self.labels:
            return self
        places = {key: place for place, key in enumerate(_numbered(self.labels))}
        curves = np.column_stack([self.curves, np.array([0, 0, 1], np.float32)])
        picks = [places.get(key, -1) for key in _numbered(labels)]
        return Blend(labels, curves[:, picks], self.offset)

    def parts(self, values: Floats) -> Floats:
        """What each column adds, for rows of values."""
        parts: Floats = curve(values, *self.curves)
        return parts

    def __call__(self, values: Floats) -> Floats:
        scores: Floats = np.einsum("...j->...", self.parts(values)) + np.float32(self.offset)
        return scores


def straight_columns(signals: Sequence[Signal]) -> Mask:
    """Those that get no lift. A sum of straight cosines is one product with each item."""
    return np.concatenate([np.full(one.columns, isinstance(one, OfVectors)) for one in signals])


def first_blend(signals: Sequence[Signal]) -> Blend:
    """A guess, for the first shortlists: each signal has a like say."""
    straight = straight_columns(signals)
    shares = np.concatenate([np.full(one.columns, 1 / one.columns) for one in signals])
    curves = [4 * straight * shares, ~straight * shares, np.full(len(shares), 0.3)]
    return Blend.of(labels_of(signals), curves)


def first_repeat_blend(blend: Blend) -> Blend:
    """A guess, for the shortlists with repeats: as for new items, but what came often is ahead."""
    curves = blend.curves.copy()
    curves[:, np.equal(blend.labels, AGAIN)] = np.array([[0], [1], [0.5]])
    return Blend(blend.labels, curves)


def _numbered(labels: tuple[str, ...]) -> list[tuple[str, int]]:
    return [(label, labels[:place].count(label)) for place, label in enumerate(labels)]

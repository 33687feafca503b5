"""The hybrid's scores from stock TensorFlow operations alone."""

import numpy as np
import tensorflow as tf

from enmf.hybrid.blend import Blend
from enmf.hybrid.curve import curve
from enmf.hybrid.scorer import Blended
from enmf.hybrid.signals.kinds import OfItems, OfPairs, OfVectors, People
from enmf.serving.sparse_rows import SparseRows, spread, stored
from enmf.support.arrays import Floats


class Signals(tf.Module):
    """What depends on the user alone is worked out beforehand."""

    def __init__(self, scorer: Blended) -> None:
        super().__init__()
        users, self._count = scorer.data.shape
        everyone = scorer.people(np.arange(users))
        events = everyone.events
        self._events, self._traits = SparseRows(events.starts, events.items), stored(events.traits)
        self._tables = [
            _Table(signal, [blend.curves[:, columns] for blend in scorer.blends])
            for signal, columns in scorer.spans
            if isinstance(signal, OfPairs)
        ]
        vectors = [one.vectors for one in scorer.signals if isinstance(one, OfVectors)]
        self._vectors = stored(np.hstack(vectors).astype(np.float32))
        parts = [_straight_parts(scorer, blend, everyone) for blend in scorer.blends]
        self._users, self._bases = (
            stored(np.stack(one, axis=-1)) for one in zip(*parts, strict=True)
        )
        own = scorer.data.consumed_cells
        self._own = None if scorer.repeat_blend is None else SparseRows(own.indptr, own.columns)

    def rows(self, users: tf.Tensor) -> tf.Tensor:
        shape = [tf.size(users), self._count]
        # The last axis has each blend's score.
        scores = (
            tf.einsum("udb,id->uib", tf.gather(self._users, users), self._vectors) + self._bases
        )
        owners, items, places = self._events.entries(users)
        for table in self._tables:
            cells, parts = table(owners, items, tf.gather(self._traits, places))
            scores = tf.tensor_scatter_nd_add(scores, cells, parts)
        if self._own is None:
            return scores[..., 0]
        owners, items, _ = self._own.entries(users)
        own = spread(owners, items, tf.ones_like(items), shape) > 0
        return tf.where(own, scores[..., 1], scores[..., 0])

    def pairs(self, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        distinct, places = tf.unique(users)
        return tf.gather_nd(self.rows(distinct), tf.stack([places, items], 1))


class _Table(tf.Module):
    def __init__(self, signal: OfPairs, curves: list[Floats]) -> None:
        super().__init__()
        self._rows, self._entries = SparseRows(signal.starts, signal.others), stored(signal.entries)
        self._rates, self._squared = tf.constant(signal.rates), tf.constant(signal.squared > 0)
        self._curves = tf.constant(np.stack(curves, axis=1))
        self._reach, self._count = signal.reach, len(signal.starts) - 1

    def __call__(
        self, owners: tf.Tensor, items: tf.Tensor, traits: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """For these events: the (owner, item) cells that they reach, and what each blend adds."""
        near = tf.where(traits[:, 0] < self._reach)[:, 0]
        events, others, places = self._rows.entries(tf.gather(items, near))
        weights = tf.exp(-tf.matmul(tf.gather(traits, near), self._rates, transpose_b=True))
        entries = tf.gather(self._entries, places)[:, None]
        terms = tf.gather(weights, events) * tf.where(self._squared, entries**2, entries)
        keys, cells = tf.unique(tf.gather(tf.gather(owners, near), events) * self._count + others)
        values = tf.math.unsorted_segment_sum(terms, cells, tf.size(keys))
        parts = tf.reduce_sum(curve(values[:, None], *tf.unstack(self._curves)), axis=2)
        return tf.stack([keys // self._count, keys % self._count], 1), parts


def _straight_parts(scorer: Blended, blend: Blend, people: People) -> tuple[Floats, Floats]:
    """Each user's vector, and what each item scores for everyone."""
    vectors, base = [], np.full(scorer.data.shape[1], blend.offset, np.float32)
    for signal, columns in scorer.spans:
        if isinstance(signal, OfVectors):
            vectors.append(signal.blended(people, blend.curves[:, columns]))
        elif isinstance(signal, OfItems):
            base += signal.blended(blend.curves[:, columns])
    return np.hstack(vectors), base

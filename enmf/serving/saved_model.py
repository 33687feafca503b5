"""The SavedModel: `recommend` and `predict` on raw IDs, for TensorFlow Serving."""

import numbers
from pathlib import Path

import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.errors import InputError
from enmf.interactions import Vocabulary
from enmf.ranking.ranker import Ranker
from enmf.ranking.rating.scorer import Ratings
from enmf.serving.scorers import scorer_of
from enmf.serving.sparse_rows import SparseRows, spread, stored

_USERS, _ITEMS = (tf.TensorSpec([None], tf.string, name) for name in ("user", "item"))
# One number, or one for each user: TensorFlow Serving's row format and its batching need that.
_K = tf.TensorSpec(None, tf.int32, "k")


def write(ranker: Ranker, folder: Path, k: int) -> None:
    if not (isinstance(k, numbers.Integral) and k >= 1):
        raise InputError(f"k must be a whole number, at least 1, not {k!r}")
    served = Served(ranker, int(k))
    signatures = {name: getattr(served, name) for name in ("recommend", "predict")}
    try:
        tf.saved_model.save(served, str(folder), {"serving_default": served.serve, **signatures})
    except tf.errors.OpError as error:
        raise OSError(error.message.partition("\n")[0]) from error


class Served(tf.Module):
    """IDs are text. A user without training data gets what `on_unknown="popular"` gives."""

    def __init__(self, ranker: Ranker, k: int) -> None:
        super().__init__()
        data, seen = ranker.data, ranker.data.consumed_cells
        self._scorer, self._k, self._count = scorer_of(ranker), k, len(data.items)
        self._seen = SparseRows(seen.indptr, seen.columns)
        self._trained = stored(data.trained_users)
        self._user_codes, self._item_codes = _table(ranker.data_to_store.users), _table(data.items)
        self._item_ids = stored(np.array([*map(str, data.items), ""], object))
        self._popularity = stored(ranker.popular.items[:, 0])
        self._cold_scores = stored(ranker.popular_scores(np.arange(self._count)))
        self._limits, self._biases = (-np.inf, np.inf), None
        if isinstance(ranker.scorer, Ratings):
            self._limits, self._biases = (data.scale.low, data.scale.high), _Biases(ranker.scorer)

    @tf.function(input_signature=[_USERS], autograph=False)
    def serve(self, user: tf.Tensor) -> dict[str, tf.Tensor]:
        return self.recommend(user, tf.constant(min(self._k, self._count)))

    @tf.function(input_signature=[_USERS, _K], autograph=False)
    def recommend(self, user: tf.Tensor, k: tf.Tensor) -> dict[str, tf.Tensor]:
        """`items` and `scores`, best first; "" and 0 fill a list that has fewer than k items."""
        codes = self._user_codes.lookup(user)
        safe = tf.maximum(codes, 0)
        known = (codes >= 0) & tf.gather(self._trained, safe)
        owners, items, _ = self._seen.entries(safe)
        marks = tf.cast(tf.gather(known, owners), tf.int32)
        seen = spread(owners, items, marks, [tf.size(user), self._count]) > 0
        scores = tf.where(known[:, None], self._scorer.rows(safe), self._popularity)
        scores = tf.ensure_shape(scores, [None, self._count])
        items, scores = ops.top_k(scores, seen, tf.clip_by_value(tf.reduce_max(k), 0, self._count))
        listed = (items >= 0) & (tf.range(tf.shape(items)[1]) < tf.reshape(k, [-1, 1]))
        cold = tf.gather(self._cold_scores, tf.maximum(items, 0))
        scores = tf.clip_by_value(tf.where(known[:, None], scores, cold), *self._limits)
        return {
            "items": tf.gather(self._item_ids, tf.where(listed, items, self._count)),
            "scores": tf.where(listed, scores, 0.0),
            "known": known,
        }

    @tf.function(input_signature=[_USERS, _ITEMS], autograph=False)
    def predict(self, user: tf.Tensor, item: tf.Tensor) -> dict[str, tf.Tensor]:
        """Each pair's `score`. If it is not `known`, that is 0, or a rating from the biases."""
        users, items = self._user_codes.lookup(user), self._item_codes.lookup(item)
        known, otherwise = (users >= 0) & (items >= 0), 0.0
        if self._biases is not None:
            otherwise, scored = self._biases(users, items)
            known &= scored
        scores = self._scorer.pairs(tf.maximum(users, 0), tf.maximum(items, 0))
        scores = tf.clip_by_value(tf.where(known, scores, otherwise), *self._limits)
        return {"score": scores, "known": known}


class _Biases(tf.Module):
    """A rating model's `fallback`. Each table starts with the entry of an unknown ID."""

    def __init__(self, ratings: Ratings) -> None:
        super().__init__()
        users, items = (np.arange(-1, count) for count in ratings.data.shape)
        by_user = ratings.fallback(users, np.full_like(users, -1))
        by_item = ratings.fallback(np.full_like(items, -1), items) - by_user[0]
        self._terms = [stored(one.astype(np.float32)) for one in (by_user, by_item)]
        counts = ratings.data.seen.counts, ratings.data.seen.column_counts
        self._scored = [
            stored((np.append(0, one) > 0) | ratings.scores_untrained) for one in counts
        ]

    def __call__(self, users: tf.Tensor, items: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The ratings, and which pairs the model scores itself."""
        (by_user, by_item), (user_scored, item_scored) = (
            (tf.gather(of_users, users + 1), tf.gather(of_items, items + 1))
            for of_users, of_items in (self._terms, self._scored)
        )
        return by_user + by_item, user_scored & item_scored


def _table(ids: Vocabulary) -> tf.lookup.StaticHashTable:
    keys, codes = tf.constant([str(one) for one in ids]), tf.range(len(ids))
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, codes), -1)

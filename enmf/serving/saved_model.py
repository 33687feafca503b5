"""The SavedModel: `recommend` and `predict` on raw IDs, for TensorFlow Serving."""

import numbers
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from enmf import ops
from enmf.errors import InputError
from enmf.interactions import Vocabulary
from enmf.serving.scorers import SparseRows, scorer_of, spread, stored

_USERS, _ITEMS = (tf.TensorSpec([None], tf.string, name) for name in ("user", "item"))
_K = tf.TensorSpec([], tf.int32, "k")
_USERS_CHECKED = 8


def write(model: Any, folder: Path, k: int) -> None:
    if not (isinstance(k, numbers.Integral) and k >= 1):
        raise InputError(f"k must be a whole number, at least 1, not {k!r}")
    served = Served(model, int(k))
    _check_agreement(model, served)
    signatures = {name: getattr(served, name) for name in ("recommend", "predict")}
    try:
        tf.saved_model.save(served, str(folder), {"serving_default": served.serve, **signatures})
    except tf.errors.OpError as error:
        raise OSError(error.message.partition("\n")[0]) from error


class Served(tf.Module):
    """IDs are text. A user without training data gets what `on_unknown="popular"` gives."""

    def __init__(self, model: Any, k: int) -> None:
        super().__init__()
        data = model.data
        self._scorer, self._k, self._count = scorer_of(model), k, model.num_items
        self._seen = SparseRows(data.seen.indptr, data.seen.columns)
        self._trained = stored(data.trained_users)
        self._user_codes, self._item_codes = _table(data.users), _table(data.items)
        self._item_ids = stored(np.array([*map(str, data.items), ""], object))
        popular = ops.TopK(np.arange(self._count), data.popularity.astype(np.float32))
        self._popularity = stored(popular.scores)
        self._cold_scores = stored(np.asarray(model._cold_scores(popular), np.float32))
        self._limits, self._biases = (-np.inf, np.inf), None
        if model.task == "rating":
            self._limits, self._biases = (model.scale.low, model.scale.high), _Biases(model)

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
        items, scores = ops.top_k(scores, seen, tf.minimum(k, self._count))
        listed = items >= 0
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

    def __init__(self, model: Any) -> None:
        super().__init__()
        users, items = np.arange(-1, model.num_users), np.arange(-1, model.num_items)
        by_user = model.fallback(users, np.full_like(users, -1))
        by_item = model.fallback(np.full_like(items, -1), items) - by_user[0]
        self._terms = [stored(one.astype(np.float32)) for one in (by_user, by_item)]
        counts = model.data.seen.counts, model.data.seen.column_counts
        self._scored = [stored((np.append(0, one) > 0) | model.scores_untrained) for one in counts]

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


def _check_agreement(model: Any, served: Served) -> None:
    """A subclass may score in a way of its own, which the graph knows nothing of."""
    data = model.data
    lists = model.recommend(data.users.ids[data.trained_users][:_USERS_CHECKED])
    if lists.empty:
        return
    pairs: pd.DataFrame = lists[["user", "item"]].astype(str)
    exported = served.predict(pairs["user"].tolist(), pairs["item"].tolist())["score"]
    for own in (lists["score"], model.predict(pairs)):
        if not np.allclose(exported, own, rtol=0, atol=1e-3 * np.abs(own).max() + 1e-6):
            raise InputError(
                f"{type(model).__name__} cannot be exported, as it has its own way of scoring"
            )

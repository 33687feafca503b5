"""A model's scores from stock TensorFlow operations alone, on codes."""

from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf
from scipy import sparse

from enmf.errors import InputError
from enmf.hybrid.new_items import Matches, WithNewItems
from enmf.hybrid.scorer import Blended
from enmf.ranking.factors import Factors
from enmf.ranking.habits import Habits
from enmf.ranking.item_item import ItemItem
from enmf.ranking.ranker import Ranker
from enmf.ranking.rating.scorer import Ratings
from enmf.serving.blended import Signals
from enmf.serving.sparse_rows import SparseRows, spread, stored

_ENTRIES_PER_BLOCK = 1 << 23


def scorer_of(ranker: Ranker) -> InnerProducts | Histories | OwnItems | Signals | NewItems:
    scorer, ratings = ranker.unclipped, ranker.scorer
    if isinstance(scorer, WithNewItems):
        return NewItems(scorer, scorer_of(replace(ranker, scorer=scorer.usual)))
    if isinstance(scorer, Blended):
        return Signals(scorer)
    if isinstance(scorer, Factors):
        return InnerProducts(scorer, ratings if isinstance(ratings, Ratings) else None)
    if isinstance(scorer, ItemItem):
        return Histories(scorer)
    if isinstance(scorer, Habits):
        return OwnItems(scorer)
    raise InputError(
        f"{ranker.name} cannot be exported, as it has its own way of scoring, and is neither a "
        "factor model nor an item-to-item one; serve lists that `recommend` wrote beforehand"
    )


class InnerProducts(tf.Module):
    def __init__(self, factors: Factors, ratings: Ratings | None) -> None:
        super().__init__()
        users, items = factors.users, factors.items
        if ratings is not None and ratings.untrained_items is not None:
            # One more factor gives an item without ratings the user's usual rating.
            untrained = ratings.untrained_items[:, None]
            users = np.hstack([users, ratings.usual_ratings])
            items = np.hstack([items * ~untrained, untrained])
        self._users, self._items = (stored(one.astype(np.float32)) for one in (users, items))

    def rows(self, users: tf.Tensor) -> tf.Tensor:
        return tf.matmul(tf.gather(self._users, users), self._items, transpose_b=True)

    def pairs(self, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.gather(self._users, users) * tf.gather(self._items, items), 1)


class Histories(tf.Module):
    """For a model whose scores are the sum of what each item of a history scores alone."""

    def __init__(self, scorer: ItemItem) -> None:
        super().__init__()
        self._count = count = len(scorer.data.items)
        positives, size = scorer.data.positives, max(1, _ENTRIES_PER_BLOCK // count)
        self._histories = SparseRows(positives.indptr, positives.columns)
        blocks = np.split(np.arange(count, dtype=np.int32), range(size, count, size))
        scores = map(scorer.similarity("item").rows, blocks)
        votes = sparse.vstack([sparse.csr_array(block) for block in scores], format="csr")
        dense = votes.nnz > count**2 // 4
        self._values = stored(votes.toarray() if dense else votes.data)
        self._votes = None if dense else SparseRows(votes.indptr, votes.indices)

    def rows(self, users: tf.Tensor) -> tf.Tensor:
        owners, history, _ = self._histories.entries(users)
        shape = [tf.size(users), self._count]
        if self._votes is None:
            cells, ones = tf.stack([owners, history], 1), tf.ones_like(history, tf.float32)
            histories = tf.SparseTensor(cells, ones, tf.cast(shape, tf.int64))
            return tf.sparse.sparse_dense_matmul(histories, self._values)
        voters, items, at = self._votes.entries(history)
        return spread(tf.gather(owners, voters), items, tf.gather(self._values, at), shape)

    def pairs(self, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        distinct, places = tf.unique(users)
        return tf.gather_nd(self.rows(distinct), tf.stack([places, items], 1))


class OwnItems(tf.Module):
    def __init__(self, scorer: Habits) -> None:
        super().__init__()
        self._own = SparseRows(scorer.data.positives.indptr, scorer.data.positives.columns)
        self._strengths, self._trend = stored(scorer.strengths), stored(scorer.trend[:, 0])

    def rows(self, users: tf.Tensor) -> tf.Tensor:
        owners, items, at = self._own.entries(users)
        shape = [tf.size(users), tf.size(self._trend)]
        return spread(owners, items, tf.gather(self._strengths, at), shape) + self._trend

    pairs = Histories.pairs


class NewItems(tf.Module):
    def __init__(self, scorer: WithNewItems, usual: Any) -> None:
        super().__init__()
        matches, positives = scorer.matches, scorer.data.positives
        self._usual, self._count, self._level = usual, len(scorer.items), matches.level
        self._tastes = stored(matches.weights[0] * matches.directions(scorer.factors.users))
        self._vectors, self._places = stored(matches.vectors), stored(scorer.places)
        self._histories = SparseRows(positives.indptr, positives.columns)
        self._voters = SparseRows(matches.voters.indptr, matches.voters.columns)
        self._votes = stored(matches.votes)
        self._scales = stored(matches.weights[1] * Matches.by_length(positives))

    def rows(self, users: tf.Tensor) -> tf.Tensor:
        owners, history, _ = self._histories.entries(users)
        voters, items, at = self._voters.entries(history)
        shape = [tf.size(users), self._count]
        votes = spread(tf.gather(owners, voters), items, tf.gather(self._votes, at), shape)
        new = tf.matmul(tf.gather(self._tastes, users), self._vectors, transpose_b=True)
        new += self._level + tf.gather(self._scales, users) * tf.sqrt(votes)
        new = tf.gather(new, tf.maximum(self._places, 0), axis=1)
        return tf.where(self._places < 0, self._usual.rows(users), new)

    pairs = Histories.pairs

"""The base classes of models that predict ratings."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from enmf import ops
from enmf.core.batches import Batches, shuffled
from enmf.core.factor_model import FactorModel
from enmf.core.optimizers import Adam
from enmf.core.recommender import Recommender
from enmf.core.settings import Range, setting
from enmf.ranking.rating_scale import RatingScale, row_biases
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints

logger = logging.getLogger("enmf")


class RatingModel(Recommender):
    """A model of the ratings that users give.

    Its scores are on the ratings' own scale and unclipped, so that lists keep their order at the
    top: learn `self.scale.standardised`, and return `self.scale.restore(...)`. The base clips what
    users see, and answers for users and items without training ratings from the known biases.
    """

    task = "rating"

    scores_untrained: ClassVar[bool] = False
    """Whether the model's own scores are good for IDs of the log that have no training ratings."""

    @property
    def scale(self) -> RatingScale:
        """The training ratings' mean, spread, limits and levels, and their standardised form."""
        data, scale = self.data, self.__dict__.get("_scale")
        if scale is None or scale.cells is not data.seen:
            assert data.ratings is not None
            scale = self.__dict__["_scale"] = RatingScale(data.seen, data.ratings)
        return scale

    def known_biases(self) -> tuple[Floats, Floats]:
        """Users' and items' standardised biases, fitted alone: beside factors they mean less."""
        return self.scale.biases

    def fallback(self, users: Ints, items: Ints) -> Floats:
        """The mean plus whichever biases are known; an unknown code is -1."""
        user_biases, item_biases = (np.append(b, np.float32(0)) for b in self.known_biases())
        return self.scale.restore(user_biases[users] + item_biases[items])

    def _predict_ids(self, users: pd.Series, items: pd.Series) -> Floats:
        return self._predict_codes(*self._codes(users, items))

    def _predict_codes(self, users: Ints, items: Ints) -> Floats:
        return self.scale.clip(self._unclipped(users, items))

    def _codes(self, users: pd.Series, items: pd.Series) -> tuple[Ints, Ints]:
        codes = self.data.users.encode(users), self.data.items.encode(items)
        if unknown := np.count_nonzero(np.minimum(*codes) < 0):
            note = "%d of %d pairs have an unknown user or item, and are predicted from biases"
            logger.warning(note, unknown, len(users))
        return codes

    def _unclipped(self, users: Ints, items: Ints) -> Floats:
        known, seen = (users >= 0) & (items >= 0), self.data.seen
        if not self.scores_untrained:
            known &= (seen.counts[users] > 0) & (seen.column_counts[items] > 0)
        ratings = np.empty(len(users), np.float32)
        ratings[known] = self._score_many(users[known], items[known])
        if not known.all():
            ratings[~known] = self.fallback(users[~known], items[~known])
        return ratings

    def _as_predictions(self, best: ops.TopK) -> ops.TopK:
        return ops.TopK(best.items, self.scale.clip(best.scores))

    def _cold_scores(self, popular: ops.TopK) -> Floats:
        return self.fallback(np.full_like(popular.items, -1), popular.items)

    def _top_k(self, users: Ints, candidates: ops.Candidates) -> ops.TopK:
        def usual_ratings() -> Floats:
            everyone = np.arange(self.num_users)
            return self.fallback(everyone, np.full_like(everyone, -1))

        usual = partial(self.cached, "usual ratings", usual_ratings)
        return self._with_untrained_items(partial(super()._top_k, users), usual, users, candidates)

    def _top_k_for(self, guests: TrainingSet, candidates: ops.Candidates) -> ops.TopK:
        def usual() -> Floats:
            scale = self.scale
            ratings = scale.standardise(guests.ratings)
            biases = row_biases(guests.seen, ratings, self.known_biases()[1], scale.shrinkage[0])
            return scale.restore(biases)

        rank, everyone = partial(super()._top_k_for, guests), np.arange(len(guests.users))
        return self._with_untrained_items(rank, usual, everyone, candidates)

    def _with_untrained_items(
        self,
        rank: Callable[[ops.Candidates], ops.TopK],
        usual_ratings: Callable[[], Floats],
        users: Ints,
        candidates: ops.Candidates,
    ) -> ops.TopK:
        """The lists of `rank`, in which an item without ratings scores the user's usual rating."""
        trained = self.data.seen.column_counts > 0
        if self.scores_untrained or trained.all():
            return rank(candidates)
        allowed = True if candidates.allowed is None else candidates.allowed
        alike = self.cached("alike", lambda: ops.ItemIndex(np.ones((len(trained), 1), np.float32)))
        untrained = candidates._replace(allowed=~trained & allowed)
        parts = (
            rank(candidates._replace(allowed=trained & allowed)),
            alike.search(usual_ratings()[:, None], users, untrained),
        )
        items, scores = (np.hstack(both) for both in zip(*parts, strict=True))
        order = np.argsort(np.where(items < 0, np.inf, -scores), axis=1, kind="stable")
        order = order[:, : parts[0].items.shape[1]]
        return ops.TopK(np.take_along_axis(items, order, 1), np.take_along_axis(scores, order, 1))


class RatingFactorModel(RatingModel, FactorModel):
    """A rating model whose unclipped prediction is an inner product.

    `user_rows` and `item_rows` build its `factors` from what it learned on standardised ratings.
    """

    def user_rows(self, vectors: tf.Tensor, biases: tf.Tensor | None = None) -> tf.Tensor:
        """[p, b_u, 1], with p and b_u in the ratings' units."""
        ones = tf.ones([tf.shape(vectors)[0], 1])
        biases = 0 * ones if biases is None else biases[:, None]
        return tf.concat([self.scale.spread * vectors, self.scale.spread * biases, ones], 1)

    def item_rows(self, vectors: tf.Tensor, biases: tf.Tensor | None = None) -> tf.Tensor:
        """[q, 1, mean + b_i], with b_i in the ratings' units."""
        ones = tf.ones([tf.shape(vectors)[0], 1])
        biases = 0 * ones if biases is None else biases[:, None]
        return tf.concat([vectors, ones, self.scale.restore(biases)], 1)

    def embeddings(self) -> tuple[Floats, Floats]:
        """The vectors without the two columns of biases, which say nothing of taste."""
        users, items = super().embeddings()
        return users[:, :-2], items[:, :-2]


class RatingBatch(NamedTuple):
    users: tf.Tensor
    items: tf.Tensor
    ratings: tf.Tensor  # Standardised.
    share: tf.Tensor  # Of all the training ratings: what a global penalty is multiplied by.


class GradientRatingModel(RatingModel):
    """A rating model that descends `batch_loss` on shuffled batches of ratings.

    With `batch_size = None` in a subclass, each epoch is one step on all the ratings in cell
    order, the order of `ops.cell_scores`. For factors, also inherit from `RatingFactorModel`.
    """

    learning_rate: float = setting(0.01, above=0, search=Range(0.001, 0.05, log=True))
    batch_size: int = setting(None, at_least=1)
    epochs: int = setting(30, at_least=0)

    def batch_loss(self, batch: RatingBatch) -> tf.Tensor:
        """The batch's part of the objective: a sum over its ratings, not a mean."""
        raise NotImplementedError

    def defaults(self) -> dict[str, Any]:
        return {"batch_size": int(np.clip(len(self.data.seen) // 32, 256, 16_384))}

    def default_optimizer(self) -> keras.Optimizer:
        return Adam(self.learning_rate)

    def batches(self) -> Batches:
        if self.batch_size is None:
            return Batches(1, map(self.load_batch, [slice(None)]))
        return shuffled(len(self.data.seen), self.batch_size, self.rng, self.load_batch)

    def load_batch(self, cells: Ints | slice) -> Any:
        """The batch of some cells of `data.seen`. Override it to add, say, dropout masks."""
        seen, ratings = self.data.seen, self.scale.standardised[cells]
        share = np.float32(len(ratings) / len(seen))
        return RatingBatch(seen.rows[cells], seen.columns[cells], ratings, share)

"""A model of ratings, one whose prediction is an inner product, and one trained by descent."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from enmf.core.batches import Batches, shuffled
from enmf.core.factor_model import FactorModel
from enmf.core.optimizers import Adam
from enmf.core.recommender import Recommender
from enmf.core.settings import Range, setting
from enmf.ranking.factors import Factors
from enmf.ranking.rating.scorer import Ratings
from enmf.ranking.rating_scale import RatingScale
from enmf.support.arrays import Ints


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
        return self.data.scale

    def make_scorer(self) -> Ratings:
        return Ratings(self.data, super().make_scorer(), self.scores_untrained)


class RatingFactorModel(RatingModel, FactorModel):
    """A rating model whose unclipped prediction is an inner product.

    `user_rows` and `item_rows` build its `factors` from what it learned on standardised ratings.
    """

    update_share = 0.125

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

    def factor_scorer(self) -> Factors:
        return replace(super().factor_scorer(), biases=2)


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

    def batch_loss(self, batch: Any) -> tf.Tensor:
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

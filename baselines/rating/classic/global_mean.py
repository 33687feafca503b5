"""GlobalMean: the same rating everywhere."""

from typing import Any

import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.core.layers import Table
from enmf.core.rating import RatingModel
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints


class GlobalMean(RatingModel):
    """Predicts the mean of the training ratings: the error that any model has to beat."""

    few_large_steps = True
    scores_untrained = True

    def create_weights(self) -> None:
        self.mean = Table(1, name="mean", trainable=False)

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        self.mean.assign([self.scale.mean])
        return {"loss": tf.reduce_sum(ops.constant(self.scale.standardised) ** 2)}

    def fallback(self, users: Ints, items: Ints) -> Floats:
        return np.full(items.shape, self.mean()[0], np.float32)

    def score_pairs(self, users: Ints, items: Ints) -> Floats:
        return self.fallback(users, items)

    def score_rows(self, users: Ints) -> tf.Tensor:
        return tf.broadcast_to(self.mean(), [len(users), self.num_items])

    def score_newcomers(self, newcomers: TrainingSet, users: Ints) -> tf.Tensor:
        return self.score_rows(users)

"""GlobalMean: the same rating everywhere."""

from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from enmf import ops
from enmf.core.layers import Table
from enmf.core.rating import RatingFactorModel
from enmf.ranking.factors import Factors, SameRow
from enmf.ranking.rating.scorer import Ratings


class GlobalMean(RatingFactorModel):
    """Predicts the mean of the training ratings: the error that any model has to beat."""

    few_large_steps = True
    scores_untrained = True

    def create_weights(self) -> None:
        self.mean = Table(1, name="mean", trainable=False)

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        self.mean.assign([self.scale.mean])
        return {"loss": tf.reduce_sum(ops.constant(self.scale.standardised) ** 2)}

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        users = self.user_rows(tf.zeros([self.num_users, 0]))
        return users, tf.pad(tf.tile(self.mean()[None], [self.num_items, 1]), [[0, 0], [1, 0]])

    def factor_scorer(self) -> Factors:
        factors = super().factor_scorer()
        return replace(factors, fold_in=SameRow(factors.users[0]))

    def make_scorer(self) -> Ratings:
        none = np.zeros(self.num_users, np.float32), np.zeros(self.num_items, np.float32)
        return replace(super().make_scorer(), biases=none)

"""MostPopular."""

from dataclasses import replace
from typing import Any

import tensorflow as tf

from enmf.core.factor_model import FactorModel
from enmf.core.layers import Table
from enmf.ranking.factors import Factors, SameRow
from enmf.support.arrays import Array


class MostPopular(FactorModel):
    """Scores an item by its number of training positives, the same for every user."""

    few_large_steps = True

    def create_weights(self) -> None:
        self.counts = Table(self.num_items, 1, name="counts", trainable=False)

    def item_counts(self) -> Array:
        return self.data.popularity

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        counts = tf.constant(self.item_counts()[:, None], tf.float32)
        self.counts.assign(counts)
        # The squared error of the item means, which rank as the counts do.
        return {"loss": tf.reduce_sum(counts * (1 - counts / self.num_users))}

    def recount(self) -> None:
        self.train_step(())

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.ones([self.num_users, 1]), self.counts()

    def factor_scorer(self) -> Factors:
        factors = super().factor_scorer()
        return replace(factors, fold_in=SameRow(factors.users[0]))

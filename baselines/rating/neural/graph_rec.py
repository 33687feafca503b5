"""GraphRec: two towers that read a user's row and an item's column of the rating matrix."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from baselines.rating.neural.networks import NeuralModel
from baselines.rating.neural.stars import Stars, star_factors
from enmf import ops
from enmf.core.layers import Table, truncated_normal
from enmf.core.rating import RatingBatch, RatingFactorModel
from enmf.core.settings import Range, setting
from enmf.ops.edges import edge_scores
from enmf.support.arrays import Floats


class Tower(keras.layers.Layer):
    """One dense layer with crelu, on [one-hot ID ; stars / 5 ; count / the largest count]."""

    def __init__(self, rows: int, columns: int, dim: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.ids = Table(rows, dim, name="ids", initializer=truncated_normal(0.01, rng))
        self.ratings = Table(columns, dim, name="ratings", initializer=truncated_normal(0.01, rng))
        self.count = Table(dim, name="count", initializer=truncated_normal(0.01, rng))
        self.bias = Table(dim, name="bias")
        self.built = True

    def outputs(self, cells: ops.Cells, stars: Floats) -> tf.Tensor:
        """For all rows at once, which one sparse product gives."""
        counts = ops.constant((cells.counts / cells.counts.max()).astype(np.float32))
        units = self.ids() + ops.sparse_dense(cells, stars / 5, self.ratings())
        return tf.nn.crelu(units + counts[:, None] * self.count() + self.bias())


class GraphRec(NeuralModel, RatingFactorModel):
    """GraphRec (Rashed, Grabocka and Schmidt-Thieme, 2019), without attributes.

    It predicts a_u . c_i stars, the product of the two towers' outputs, and minimises the sum over
    ratings of e^2 + user_penalty * |a_u|^2 + item_penalty * |c_i|^2. A training rating is part of
    its own input, so the error on new ratings rises again if it trains for too long.

    Deviation: a step costs much the same for any number of ratings, so it takes a few large
    shuffled batches at a higher rate, where the paper draws 1,000 ratings with replacement.

    Args:
        dim: A tower's units; its output is twice as long.
    """

    dim: int = setting(50, at_least=1)
    user_penalty: float = setting(0.05, at_least=0, search=Range(0.01, 0.2, log=True))
    item_penalty: float = setting(0.02, at_least=0, search=Range(0.01, 0.2, log=True))
    learning_rate: float = setting(None, above=0, search=Range(2e-5, 2e-3, log=True))
    epochs: int = setting(70, at_least=0)

    def defaults(self) -> dict[str, Any]:
        # Adam moves every weight about equally, so a tower moves as far as its input is long.
        seen = self.data.seen
        typical = math.sqrt(seen.counts[seen.rows].mean() * seen.column_counts[seen.columns].mean())
        return {"batch_size": math.ceil(len(seen) / 8), "learning_rate": 0.12 / max(typical, 30)}

    def create_weights(self) -> None:
        self.user_tower = Tower(self.num_users, self.num_items, self.dim, self.rng)
        self.item_tower = Tower(self.num_items, self.num_users, self.dim, self.rng)

    def towers(self) -> tuple[tf.Tensor, tf.Tensor]:
        seen, scale, stars = self.data.seen, self.scale, Stars.on(self.scale)
        users = self.user_tower.outputs(seen, stars.of(scale.standardised))
        return users, self.item_tower.outputs(seen.T, stars.of(scale.standardised_by_item))

    def batch_loss(self, batch: RatingBatch) -> tf.Tensor:
        users, items = self.towers()
        scores = edge_scores(batch.users, batch.items, users, items)
        return tf.reduce_sum(
            (Stars.on(self.scale).of(batch.ratings) - scores) ** 2
            + self.user_penalty * tf.gather(tf.reduce_sum(users * users, 1), batch.users)
            + self.item_penalty * tf.gather(tf.reduce_sum(items * items, 1), batch.items)
        )

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        return star_factors(self, *self.towers())

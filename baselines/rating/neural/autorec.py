"""I-AutoRec: an auto-encoder of each item's column of ratings."""

from typing import Any

import tensorflow as tf

from baselines.rating.neural.networks import NeuralModel, squared_norm
from baselines.rating.neural.stars import Stars
from enmf import ops
from enmf.core.layers import Table
from enmf.core.rating import RatingBatch, RatingFactorModel
from enmf.core.settings import Range, setting


class AutoRec(NeuralModel, RatingFactorModel):
    """Item-based AutoRec (Sedhain, Menon, Sanner and Xie, 2015).

    It predicts W_u . sigmoid(V r_i + a) + b_u, where r_i is the item's column in stars, with 0 for
    a missing rating. It minimises the squared error on the observed ratings alone, plus
    `penalty * (|V|^2 + |W|^2)`. Both layers touch only the observed cells.

    Deviations: full-batch Adam replaces resilient propagation, and the output is standardised.

    Args:
        dim: The number of hidden units.
        bias_penalty: The weight of |b|^2. The paper has 0, which overfits users with few ratings.
    """

    dim: int = setting(500, at_least=1)
    penalty: float = setting(None, at_least=0, search=Range(10.0, 400.0, log=True))
    bias_penalty: float = setting(None, at_least=0)
    learning_rate: float = setting(0.003, above=0, search=Range(0.001, 0.01, log=True))
    epochs: int = setting(120, at_least=0)
    batch_size = None  # type: ignore[assignment]

    def defaults(self) -> dict[str, Any]:
        return {"penalty": self.sized_penalty(90), "bias_penalty": self.scale.shrinkage[0]}

    def create_weights(self) -> None:
        shape = self.num_users, self.dim
        self.v = self.random_table(*shape, name="encoder")
        self.w = self.random_table(*shape, name="decoder")
        self.a = Table(self.dim, name="hidden_biases")
        self.b = Table(self.num_users, name="user_biases")

    def codes(self) -> tf.Tensor:
        stars = Stars.on(self.scale).of(self.scale.standardised_by_item)
        return tf.sigmoid(ops.sparse_dense(self.data.seen.T, stars, self.v()) + self.a())

    def batch_loss(self, batch: RatingBatch) -> tf.Tensor:
        outputs = ops.cell_scores(self.data.seen, self.w(), self.codes()) + self.b(batch.users)
        error = tf.reduce_sum((batch.ratings - outputs) ** 2)
        penalty = self.penalty * squared_norm(self.v, self.w)
        return error + penalty + self.bias_penalty * squared_norm(self.b)

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        return self.user_rows(self.w(), self.b()), self.item_rows(self.codes())

"""NFM: a factorisation machine whose pairwise term passes through a network."""

import math
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from baselines.rating.neural.networks import NeuralModel, dense, squared_norm
from enmf.core.batches import Batches, shuffled
from enmf.core.layers import Table
from enmf.core.optimizers import Adagrad
from enmf.core.rating import RatingBatch
from enmf.core.settings import Range, setting
from enmf.support.arrays import Ints


class Batch(NamedTuple):
    pairs: RatingBatch
    masks: tuple[Any, Any]  # Dropout after the pooling, and after the hidden layer.


class NFM(NeuralModel):
    """Neural factorisation machine (He and Chua, 2017), on user and item IDs.

    With two features the bi-interaction pooling is p_u * q_i. It predicts w0 + b_u + b_i + h . t,
    where t is the pooling after batch norm, dropout, a dense layer, batch norm, ReLU and dropout.
    It minimises the summed squared error by Adagrad.

    Deviations: ratings are standardised and batches larger. The paper has no penalty, and stops
    early instead; here `penalty` and `bias_penalty`, which may be 0, let it train without
    validation data.

    Args:
        dim: The length of p and q.
        hidden: The units in the hidden layer.
        dropout: The share of the pooling that is dropped.
        hidden_dropout: The share of the hidden units that is dropped.
        penalty: The weight of the squared norms of P and Q.
        bias_penalty: That of the squared biases.
    """

    dim: int = setting(64, at_least=1)
    hidden: int = setting(64, at_least=1)
    dropout: float = setting(0.5, at_least=0, below=1, search=Range(0.1, 0.7))
    hidden_dropout: float = setting(0.2, at_least=0, below=1, search=Range(0.0, 0.5))
    penalty: float = setting(None, at_least=0, search=Range(40.0, 300.0, log=True))
    bias_penalty: float = setting(None, at_least=0)
    learning_rate: float = setting(0.1, above=0, search=Range(0.03, 0.2, log=True))
    epochs: int = setting(20, at_least=0)

    def defaults(self) -> dict[str, Any]:
        biases = sum(self.scale.shrinkage) / 2
        return super().defaults() | {"penalty": self.sized_penalty(135), "bias_penalty": biases}

    def default_optimizer(self) -> keras.Optimizer:
        return Adagrad(self.learning_rate)

    def create_weights(self) -> None:
        users, items, rng = self.num_users, self.num_items, self.rng
        self.p = self.random_table(users, self.dim, name="users")
        self.q = self.random_table(items, self.dim, name="items")
        self.user_biases = Table(users, name="user_biases")
        self.item_biases = Table(items, name="item_biases")
        self.pooling_norm, self.hidden_norm = _batch_norm(self.dim), _batch_norm(self.hidden)
        # The batch norm that follows would cancel a bias.
        self.layer = dense(self.dim, self.hidden, rng, use_bias=False)
        self.head = dense(self.hidden, 1, rng)

    def forward(self, users: Any, items: Any, masks: tuple[Any, Any] | None = None) -> tf.Tensor:
        training, (first, second) = masks is not None, masks or (1.0, 1.0)
        pooled = self.pooling_norm(self.p(users) * self.q(items), training=training) * first
        units = tf.nn.relu(self.hidden_norm(self.layer(pooled), training=training)) * second
        return self.head(units)[:, 0] + self.user_biases(users) + self.item_biases(items)

    def batches(self) -> Batches:
        # Even sizes: a few ratings left for the last batch would spoil the norms' statistics.
        count = len(self.data.seen)
        size = math.ceil(count / math.ceil(count / self.batch_size))
        return shuffled(count, size, self.rng, self.load_batch)

    def load_batch(self, cells: Any) -> Batch:
        first = self.dropout_mask(self.dropout, len(cells), self.dim)
        second = self.dropout_mask(self.hidden_dropout, len(cells), self.hidden)
        return Batch(super().load_batch(cells), (first, second))

    def batch_loss(self, batch: Any) -> tf.Tensor:
        (users, items, ratings, share), masks = batch
        penalty = self.penalty * squared_norm(self.p, self.q)
        penalty += self.bias_penalty * squared_norm(self.user_biases, self.item_biases)
        return tf.reduce_sum((ratings - self.forward(users, items, masks)) ** 2) + share * penalty

    def score_pairs(self, users: Ints, items: Ints) -> tf.Tensor:
        return self.scale.restore(self.forward(users, items))

    def work_per_pair(self) -> float:
        return self.dim * self.hidden


def _batch_norm(width: int) -> keras.Layer:
    layer = keras.layers.BatchNormalization(momentum=0.9)
    layer.build((None, width))
    return layer

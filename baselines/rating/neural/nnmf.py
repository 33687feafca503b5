"""NNMF: a small network in place of the factors' inner product."""

from typing import Any

import tensorflow as tf

from baselines.rating.neural.networks import NeuralModel, dense, squared_norm
from enmf.core.rating import RatingBatch
from enmf.core.settings import Range, setting
from enmf.support.arrays import Ints


class NNMF(NeuralModel):
    """Neural network matrix factorisation (Dziugaite and Roy, 2015).

    It predicts f([a_u ; c_i ; p_u * q_i]), where f has sigmoid hidden layers and a linear output.
    It minimises the summed squared error plus `penalty` times the four tables' squared norms.

    Deviations: the paper alternates full-batch RMSProp steps on the network and on the tables.
    Here Adam moves both on mini-batches, each charged its share of the penalty, and the ratings
    are standardised.

    Args:
        dim: The length of p and q, which are multiplied.
        own_dim: The length of a and c, which enter the network as they are.
        hidden: The units in a hidden layer.
        depth: The number of hidden layers.
    """

    dim: int = setting(60, at_least=1)
    own_dim: int = setting(10, at_least=1)
    hidden: int = setting(50, at_least=1)
    depth: int = setting(3, at_least=1)
    penalty: float = setting(40.0, at_least=0, search=Range(10.0, 100.0, log=True))
    learning_rate: float = setting(0.005, above=0, search=Range(0.001, 0.01, log=True))
    epochs: int = setting(50, at_least=0)

    start_spread = 0.1

    def create_weights(self) -> None:
        self.a = self.random_table(self.num_users, self.own_dim, name="own_users")
        self.c = self.random_table(self.num_items, self.own_dim, name="own_items")
        self.p = self.random_table(self.num_users, self.dim, name="users")
        self.q = self.random_table(self.num_items, self.dim, name="items")
        widths = [2 * self.own_dim + self.dim] + [self.hidden] * (self.depth - 1)
        self.network = [dense(n, self.hidden, self.rng, 4, activation="sigmoid") for n in widths]
        self.head = dense(self.hidden, 1, self.rng, 4)

    def forward(self, users: Any, items: Any) -> tf.Tensor:
        units = tf.concat([self.a(users), self.c(items), self.p(users) * self.q(items)], 1)
        for layer in self.network:
            units = layer(units)
        return self.head(units)[:, 0]

    def batch_loss(self, batch: RatingBatch) -> tf.Tensor:
        error = tf.reduce_sum((batch.ratings - self.forward(batch.users, batch.items)) ** 2)
        return error + batch.share * self.penalty * squared_norm(self.a, self.c, self.p, self.q)

    def score_pairs(self, users: Ints, items: Ints) -> tf.Tensor:
        return self.scale.restore(self.forward(users, items))

    def work_per_pair(self) -> float:
        return self.hidden * (self.dim + self.depth * self.hidden)

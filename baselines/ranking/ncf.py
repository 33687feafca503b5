"""NCF."""

import keras
import numpy as np
import tensorflow as tf

from baselines.ranking.gmf import Batch, ProductNetwork
from enmf.core.layers import Table
from enmf.core.settings import Range, setting
from enmf.support.arrays import Floats, Ints


class NCF(ProductNetwork):
    """NeuMF (He, Liao, Zhang, Nie, Hu and Chua, WWW 2017): GMF beside a multi-layer perceptron.

    The perceptron has its own embeddings a_u and c_i, and the widths 2d, d and d / 2:

        logit = h . (p_u * q_i) + w . relu(relu([a_u ; c_i] W1 + b1) W2 + b2) + b

    The loss and the settings are GMF's; `penalty` covers a_u and c_i too. Each positive also
    costs `network_penalty` times the squares of W1, W2 and w, which would otherwise grow to undo
    that. Both branches are trained together, without the paper's optional pre-training.
    """

    network_penalty: float = setting(0.01, at_least=0, search=Range(0.0003, 0.1, log=True))

    pairs_per_call = 1 << 14

    def create_weights(self) -> None:
        super().create_weights()
        dim, half = self.dim, max(1, self.dim // 2)
        self.a = self.random_table(self.num_users, self.dim, name="tower_users")
        self.c = self.random_table(self.num_items, self.dim, name="tower_items")
        self.w1, self.b1 = self._kernel(2 * dim, dim, "w1"), Table(dim, name="b1")
        self.w2, self.b2 = self._kernel(dim, half, "w2"), Table(half, name="b2")
        self.w = self._kernel(half, 1, "w")

    def logits(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        logits, squares = super().logits(batch)
        users, items = batch.samples.rows, tf.maximum(batch.samples.columns, 0)
        user_halves, item_halves = self._first_layer()
        logits += self._tower(tf.gather(user_halves, users) + tf.gather(item_halves, items))
        real = tf.cast(batch.samples.columns >= 0, tf.float32)
        for table, codes, counted in ((self.a, users, real[0]), (self.c, items, real)):
            squares += tf.reduce_sum(counted * tf.gather(tf.reduce_sum(table() ** 2, 1), codes))
        return logits, squares

    def batch_loss(self, batch: Batch) -> tf.Tensor:
        positives = tf.reduce_sum(tf.cast(batch.samples.columns[0] >= 0, tf.float32))
        squares = sum(tf.reduce_sum(table() ** 2) for table in (self.w1, self.w2, self.w))
        return super().batch_loss(batch) + self.network_penalty * positives * squares

    def score_pairs(self, users: Ints, items: Ints) -> tf.Tensor:
        user_halves, item_halves = self.cached("first layer", self._first_layer)
        tower = self._tower(tf.gather(user_halves, users) + tf.gather(item_halves, items))
        return tower + tf.reduce_sum(self.h() * self.p(users) * self.q(items), 1) + self.b()

    def score_rows(self, users: Ints) -> Floats:
        user_halves, item_halves = self.cached("first layer", self._first_layer)
        size = max(1, self.pairs_per_call // self.num_items)
        towers = [
            self._tower(tf.gather(user_halves, users[start : start + size, None]) + item_halves)
            for start in range(0, len(users), size)
        ]
        products = tf.matmul(self.h() * self.p(users), self.q(), transpose_b=True)
        return np.concatenate(towers) + np.asarray(products + self.b())

    def work_per_pair(self) -> float:
        return self.dim * (self.dim / 2 + 3)

    def _kernel(self, inputs: int, outputs: int, name: str) -> Table:
        start = keras.initializers.GlorotUniform(seed=int(self.rng.integers(2**31)))
        return Table(inputs, outputs, name=name, initializer=start)

    def _first_layer(self) -> tuple[tf.Tensor, tf.Tensor]:
        """[a ; c] W1 + b1 is the sum of a part for each user and a part for each item."""
        for_users, for_items = tf.split(self.w1(), 2)
        return self.a() @ for_users + self.b1(), self.c() @ for_items

    def _tower(self, first_layer: tf.Tensor) -> tf.Tensor:
        hidden = tf.nn.relu(tf.reshape(first_layer, [-1, self.dim]))
        hidden = tf.nn.relu(tf.nn.bias_add(hidden @ self.w2(), self.b2()))
        return tf.reshape(hidden @ self.w(), tf.shape(first_layer)[:-1])

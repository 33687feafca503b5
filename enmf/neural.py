"""ENMF as the paper trains it: mini-batches, dropout and Adagrad, with no negative sampling."""

import math
from functools import partial
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from enmf import ops
from enmf.core.batches import Batches, shuffled
from enmf.core.layers import Table
from enmf.core.optimizers import Adagrad
from enmf.core.settings import Range, setting
from enmf.loss import gram_loss
from enmf.ops.recipes import Matrix, RowCells, dropout_masks
from enmf.support.arrays import Ints
from enmf.whole_data import WholeDataModel


class Batch(NamedTuple):
    """Some users with all their positives (Fig. 2), or some items with all theirs (Fig. 3)."""

    side: str  # "user" or "item"
    members: tf.Tensor  # Their codes.
    positives: RowCells  # Each one's place among the members, its other code, and its c+.
    mask: tf.Tensor  # Dropout: 0 or 1 / (1 - rate) for each factor of each member.


class ENMF(WholeDataModel):
    """Efficient Neural Matrix Factorization (Chen, Zhang, Zhang, Liu and Ma, TOIS 2020).

    Settings left at None are derived from the data, and can be read after `fit`.

    Args:
        dim: The number of factors, d.
        negative_weight: c0, the mean weight of a missing pair; a positive weighs 1.
        dropout: The share of factors that is dropped. The paper's ratio is the share kept.
        popularity_exponent: x of Eq. 6; 0 gives every missing pair the same weight.
        batching: "user", "item" or "alternating": ENMF-U, ENMF-I or ENMF-A.
        learning_rate: Adagrad's.
        batch_size: Users or items in a step.

    >>> from enmf.interactions import demo
    >>> model = ENMF(dim=8, batching="alternating")
    >>> history = model.fit(demo(), epochs=2, verbose=0)
    >>> list(model.recommend(k=3).columns)
    ['user', 'item', 'score', 'rank']
    """

    batching: str = setting("user", choices=("user", "item", "alternating"))
    learning_rate: float = setting(0.05, above=0, search=Range(0.01, 0.2, log=True))
    batch_size: int = setting(None, at_least=1)
    epochs: int = setting(None, at_least=0)

    distributable = True
    update_share = 0.08
    penalty_share = 0.7  # The noise of real masks regularises too.

    def defaults(self) -> dict[str, Any]:
        # Every step passes over the whole other table, so the number of steps must not grow.
        users, items = self.data.shape
        rows = {"user": users, "item": items}.get(self.batching, max(users, items))
        epochs = 100 if self.batching == "alternating" else 200
        return super().defaults() | {"batch_size": math.ceil(rows / 12), "epochs": epochs}

    def default_optimizer(self) -> keras.Optimizer:
        # Shared sums would be swamped by the other side's noisy gradients, and slow training.
        return Adagrad(self.learning_rate, losses=2 if self.batching == "alternating" else 1)

    def create_weights(self) -> None:
        self.p = self.random_table(self.num_users, self.dim, name="users")
        self.q = self.random_table(self.num_items, self.dim, name="items")
        self.h = Table(self.dim, name="h", initializer=keras.initializers.Constant(0.01))

    def factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        return self.p(), self.h() * self.q()  # Eq. 8

    def prepare(self) -> None:
        self.c_minus = ops.constant(self.item_weights())
        data = self.data
        self.by_user = Matrix(data.positives, data.positive_weights)
        if self.batching != "user":
            self.by_item = Matrix(data.positives.T, data.positive_weights_by_item)

    def batches(self) -> Batches:
        """Algorithms 1, 2 and 3."""
        if self.batching == "alternating":
            return self._batches_of("user") + self._batches_of("item")
        return self._batches_of(self.batching)

    def batch_loss(self, batch: Batch) -> tf.Tensor:
        places, codes, c_plus = batch.positives
        if batch.side == "user":  # Eq. 14: some users, and all the items.
            p, q, c_minus = self.p(batch.members) * batch.mask, self.q(), self.c_minus
            u, v = places, codes
        else:  # Eq. 16: all the users, and some items.
            p, q = self.p(), self.q(batch.members) * batch.mask
            u, v, c_minus = codes, places, tf.gather(self.c_minus, batch.members)
        weights = {"negative_weight": c_minus, "positive_weight": c_plus}
        return gram_loss(p, q, u, v, **weights, h=self.h(), batch=batch.side)

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = self.batch_loss(batch)
        if isinstance(self.optimizer, Adagrad) and self.optimizer.losses == 2:
            self.optimizer.loss_index = int(batch.side == "item")
        self.descend(tape, loss, repeats=False)
        # An alternating epoch sees every pair twice.
        return {"loss": loss / 2 if self.batching == "alternating" else loss}

    def _batches_of(self, side: str) -> Batches:
        count = self.num_users if side == "user" else self.num_items
        load = self.replicas.split(partial(self.batch_of, side, key=int(self.rng.integers(2**32))))
        return shuffled(count, self.batch_size, self.rng, load)

    def batch_of(self, side: str, members: Ints, key: int = 0) -> Batch:
        """A member's mask follows from the epoch's `key`, whichever batch or replica it is in."""
        positives = (self.by_user if side == "user" else self.by_item).rows(members)
        return Batch(side, members, positives, dropout_masks(key, members, self.dim, self.dropout))

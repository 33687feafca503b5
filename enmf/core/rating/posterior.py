"""What a Bayesian factorisation keeps of its draws: their mean prediction, and the last few."""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from enmf.core.layers import Table
from enmf.ops import Cells
from enmf.ops.low_rank import truncate
from enmf.ranking.rating.draws import Draws, importance
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats


class Draw(NamedTuple):
    """A row is a vector followed by a bias."""

    users: Floats
    items: Floats


class Posterior(keras.layers.Layer):
    """A summary whose size does not grow with the number of sweeps.

    Factors of different draws cannot be averaged, as any rotation of them predicts the same. So
    the mean of the products P Q' is kept, cut back to `rank` columns after each draw.
    """

    def __init__(self, shape: tuple[int, int], dim: int, rank: int, draws: int) -> None:
        super().__init__(name="posterior", trainable=False)
        self.p, self.q = Table(shape[0], rank, name="p"), Table(shape[1], rank, name="q")
        self.user_biases = Table(shape[0], name="user_biases")
        self.item_biases = Table(shape[1], name="item_biases")
        self.noise_variance = Table(1, name="noise_variance", initializer="ones")
        self.user_draws = Table(draws, shape[0], dim + 1, name="user_draws")
        self.item_draws = Table(draws, shape[1], dim + 1, name="item_draws")
        self.sweeps = Table(1, name="sweeps")
        self.built = True

    def add(self, draw: Draw, noise_variance: tf.Tensor, burn_in: int, seen: Cells) -> None:
        """Take in a draw. During the burn-in it replaces the mean."""
        done = self.sweeps()
        share = 1 / tf.maximum(done + 1 - burn_in, 1)
        left = tf.concat([(1 - share) * self.p(), share * draw.users[:, :-1]], 1)
        right = tf.concat([self.q(), draw.items[:, :-1]], 1)
        p, q = truncate(
            left,
            right,
            self.p.values.shape[1],
            importance(seen.counts),
            importance(seen.column_counts),
        )
        self.p.assign(p)
        self.q.assign(q)
        for mean, latest in (
            (self.user_biases, draw.users[:, -1]),
            (self.item_biases, draw.items[:, -1]),
            (self.noise_variance, noise_variance),
        ):
            mean.assign((1 - share) * mean() + share * latest)
        oldest = tf.cast(done, tf.int32) % self.user_draws.values.shape[0]
        for kept, rows in zip((self.user_draws, self.item_draws), draw, strict=True):
            kept.values.value.scatter_nd_update(oldest[None], rows[None])
        self.sweeps.assign(done + 1)

    def kept_draws(self, data: TrainingSet) -> Draws:
        kept = slice(max(int(self.sweeps()[0]), 1))
        users, items = np.asarray(self.user_draws())[kept], np.asarray(self.item_draws())[kept]
        return Draws(data, users, items, np.asarray(self.q()), float(self.noise_variance()[0]))

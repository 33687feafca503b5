"""What the models that treat each rating level as its own kind of edge share."""

from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from baselines.rating.neural.networks import NeuralModel
from enmf.core.settings import setting
from enmf.ranking.rating_scale import RatingScale
from enmf.support.arrays import Floats, Ints

_MOST_ROUNDS = 100


class Levels:
    """The training ratings in `count` rising levels.

    With no more distinct ratings than that, each is a level, and any further levels stay empty.
    Otherwise neighbouring ratings are grouped by k-means, and a level stands for its group's mean.
    """

    def __init__(self, scale: RatingScale, count: int) -> None:
        self.scale = scale
        distinct, places, times = np.unique(
            scale.standardised, return_inverse=True, return_counts=True
        )
        groups, means = _grouped(distinct, times, count)
        self.codes: Ints = groups[places].astype(np.int32)
        """Each cell's level."""
        self.values: Floats = np.pad(means, (0, count - len(means)), "edge").astype(np.float32)
        """Each level's standardised rating."""

    @cached_property
    def codes_by_item(self) -> Ints:
        return self.scale.cells.transpose_values(self.codes)


def _grouped(values: Floats, times: Ints, count: int) -> tuple[Ints, Floats]:
    """Lloyd's rounds on sorted values, from groups with equally many distinct ones."""
    groups = np.arange(len(values)) * min(count, len(values)) // len(values)
    for _ in range(_MOST_ROUNDS):
        means = np.bincount(groups, times * values) / np.bincount(groups, times)
        nearest = np.searchsorted((means[1:] + means[:-1]) / 2, values)
        if np.array_equal(nearest, groups) or not np.bincount(nearest, minlength=len(means)).all():
            break
        groups = nearest
    return groups, means


class LevelModel(NeuralModel):
    """A network on rating levels."""

    levels: int = setting(5, at_least=2)

    def rating_levels(self) -> Levels:
        known = getattr(self, "_levels", None)
        if known is None or known.scale is not self.scale:
            known = self._levels = Levels(self.scale, self.levels)
        return known


class LevelClassifier(LevelModel):
    """Gives each level a probability, and predicts the expected rating.

    It trains `network`, and predicts with `average`, a moving average of its weights.
    """

    averaging: float = setting(0.995, at_least=0, below=1)

    def build_network(self, rng: np.random.Generator) -> keras.Layer:
        raise NotImplementedError

    def averaged_logits(self, users: Ints, items: Ints) -> tf.Tensor:
        """What `average` gives the pairs, with a row for each level."""
        raise NotImplementedError

    def create_weights(self) -> None:
        self.network, self.average = self.copies(self.build_network, 1)

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        logs = super().train_step(batch)
        step = tf.cast(self.optimizer.iterations, tf.float32)
        pace = 1 - tf.minimum(self.averaging, (1 + step) / (10 + step))
        for average, weight in zip(self.average.weights, self.network.weights, strict=True):
            gap = average.value - weight.value
            tf.raw_ops.ResourceApplyGradientDescent(var=average.value.handle, alpha=pace, delta=gap)
        return logs

    def score_pairs(self, users: Ints, items: Ints) -> tf.Tensor:
        chances = tf.nn.softmax(self.averaged_logits(users, items), axis=0)
        return self.scale.restore(tf.tensordot(self.rating_levels().values, chances, 1))


def running_sums(tables: tf.Tensor) -> tf.Tensor:
    """`tf.cumsum` over the levels on the first axis, as a product, which is much faster."""
    count = tables.shape[0]
    sums = tf.matmul(np.tri(count, dtype=np.float32), tf.reshape(tables, [count, -1]))
    return tf.reshape(sums, tf.shape(tables))

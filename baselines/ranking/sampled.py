"""What the models that learn from sampled negatives share."""

import math
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from baselines.ranking import defaults
from enmf.core.batches import Batches
from enmf.core.optimizers import Adagrad
from enmf.core.recommender import Recommender
from enmf.core.settings import Range, setting
from enmf.ops.sampling import Samples, draw_samples


class SampledModel(Recommender):
    """An epoch visits each positive once, beside items drawn from outside its user's positives.

    A subclass defines `batch_loss`, a sum over the batch.

    Args:
        dim: The number of factors.
        negatives: Items drawn for each positive.
        penalty: The weight of a vector's squared length, each time that a sample uses it.
        learning_rate: Adagrad's.
        batch_size: Positives in a step.
    """

    dim: int = setting(64, at_least=1)
    negatives: int = setting(4, at_least=1, search=Range(1, 6))
    penalty: float = setting(None, at_least=0, search=Range(0.003, 0.12, log=True))
    learning_rate: float = setting(0.2, above=0, search=Range(0.05, 0.4, log=True))
    batch_size: int = setting(None, at_least=1)
    epochs: int = setting(None, at_least=0)

    def with_noise(self, samples: Samples) -> Any:
        """What `batch_loss` is given: the samples, and any dropout masks."""
        return samples

    def defaults(self) -> dict[str, Any]:
        positives = self.data.positives
        sparseness = defaults.degree(positives) ** -0.5
        # A step passes over both tables, which is cheap beside a few samples for each row.
        size = min(6 * sum(positives.shape), math.ceil(len(positives) / 4))
        return {
            "penalty": 0.04 * (1 + self.negatives) * min(sparseness, 0.3),
            "batch_size": max(1, size),
            "epochs": min(100, max(20, round(400 * sparseness))),
        }

    def default_optimizer(self) -> keras.Optimizer:
        return Adagrad(self.learning_rate)

    def create_weights(self) -> None:
        self.p = self.random_table(self.num_users, self.dim, name="users")
        self.q = self.random_table(self.num_items, self.dim, name="items")

    def batches(self) -> Batches:
        positives = self.data.positives
        steps = max(1, math.ceil(len(positives) / self.batch_size))

        def source() -> Iterator[Any]:
            yield from map(
                self.with_noise, draw_samples(positives, steps, self.negatives, self.rng)
            )

        return Batches(steps, source())


def pairwise_loss(scores: tf.Tensor, samples: Samples) -> tf.Tensor:
    """The sum of -log sigmoid(a positive's score - its negative's)."""
    positive, negative = tf.split(scores, [1, -1])
    return _softplus_sum(negative - positive, samples.columns[1:])


def pointwise_loss(logits: tf.Tensor, samples: Samples) -> tf.Tensor:
    """The summed cross-entropy of calling positives 1 and negatives 0."""
    signs = tf.where(tf.range(tf.shape(logits)[0]) == 0, -1.0, 1.0)
    return _softplus_sum(signs[:, None] * logits, samples.columns)


def _softplus_sum(values: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.nn.softplus(values) * tf.cast(items >= 0, values.dtype))

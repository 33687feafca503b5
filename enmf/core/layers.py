"""The layer that holds a model's tables."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from enmf.ops.private_names import inside_xla
from enmf.support.memory import require_memory

# The values, their gradient, an optimiser's slot and a working copy.
_COPIES = 4


class Table(keras.layers.Layer):
    """One array of weights: `table()` is all of it, and `table(codes)` some rows.

    It is a layer because TensorBoard draws histograms only for the weights of layers.
    """

    def __init__(
        self, *shape: int, name: str, initializer: Any = "zeros", trainable: bool = True
    ) -> None:
        super().__init__(name=name)
        require_memory(4 * _COPIES * math.prod(shape), f"a table of {' x '.join(map(str, shape))}")
        self.values = self.add_weight(
            shape=shape, initializer=initializer, trainable=trainable, name=name
        )
        self.built = True

    # A lookup needs none of the masking and shape inference in `Layer.__call__`, which is slow.
    def __call__(self, codes: tf.Tensor | None = None) -> tf.Tensor:
        variable = self.values.value
        if codes is not None:
            return tf.gather(variable, codes)
        if inside_xla() or isinstance(variable, tf.distribute.DistributedValues):
            return tf.convert_to_tensor(variable)
        # A plain read copies the whole table once any row has been looked up.
        return variable.read_value_no_copy()

    def assign(self, values: Any) -> None:
        self.values.assign(values)


def truncated_normal(stddev: float, rng: np.random.Generator) -> keras.Initializer:
    """The usual start for embeddings, seeded from a model's `rng`."""
    return keras.initializers.TruncatedNormal(stddev=stddev, seed=int(rng.integers(2**31)))


def uniform(limit: float, rng: np.random.Generator) -> keras.Initializer:
    """A start within +-`limit`, which is quicker to draw than a normal one."""
    return keras.initializers.RandomUniform(-limit, limit, seed=int(rng.integers(2**31)))

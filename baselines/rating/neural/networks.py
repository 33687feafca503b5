"""What the neural rating models share: seeded layers, frozen copies and penalties."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from enmf.core.layers import Table, uniform
from enmf.core.rating import GradientRatingModel
from enmf.support.memory import require_memory


class NeuralModel(GradientRatingModel):
    """A rating model with hidden layers."""

    def sized_penalty(self, for_ml_100k: float) -> float:
        """A global penalty for this much data: 2.5 times as much for ten times the ratings."""
        return round(for_ml_100k * (len(self.data.seen) / 90_000) ** 0.4, 1)

    def copies(self, build: Callable[[np.random.Generator], keras.Layer], count: int) -> list[Any]:
        """A network to train, followed by `count` frozen ones that start out the same."""
        seed = self.rng.integers(2**31)
        networks = [build(np.random.default_rng(seed)) for _ in range(1 + count)]
        for frozen in networks[1:]:
            frozen.trainable = False
        return networks


def glorot(inputs: int, outputs: int, rng: np.random.Generator, gain: float = 1) -> Any:
    """Glorot's uniform start, for weights whose shape does not show their inputs and outputs."""
    return uniform(gain * (6 / (inputs + outputs)) ** 0.5, rng)


def dense(
    inputs: int, outputs: int, rng: np.random.Generator, gain: float = 1, **options: Any
) -> keras.layers.Dense:
    """A dense layer that is built and seeded."""
    require_memory(16 * inputs * outputs, f"a layer of {inputs} x {outputs}")
    start = glorot(inputs, outputs, rng, gain)
    layer = keras.layers.Dense(outputs, kernel_initializer=start, **options)
    layer.build((None, inputs))
    return layer


def squared_norm(*tables: Table | keras.Variable) -> tf.Tensor:
    values = (table() if isinstance(table, Table) else table.value for table in tables)
    return 2 * tf.add_n([tf.nn.l2_loss(one) for one in values])

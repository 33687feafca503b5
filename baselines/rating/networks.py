"""What the neural rating models share: their optimiser, seeded layers and dropout masks."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from enmf.arrays import Floats
from enmf.core.layers import Table
from enmf.core.memory import require_memory
from enmf.core.rating import GradientRatingModel
from enmf.private_names import variable_index


@keras.saving.register_keras_serializable("enmf")
class Adam(keras.optimizers.Optimizer):
    """Keras' Adam at its default constants, as one operation for each weight instead of a dozen."""

    def __init__(self, learning_rate: Any = 0.001, **options: Any) -> None:
        super().__init__(learning_rate=learning_rate, **options)

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if not self.built:
            super().build(variables)
            self.means, self.squares = self.add_optimizer_variables(variables, ["mean", "square"])

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: Any) -> None:
        index, step = variable_index(self, variable), tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self.means[index].value.handle,
            v=self.squares[index].value.handle,
            beta1_power=0.9**step,
            beta2_power=0.999**step,
            lr=tf.cast(learning_rate, tf.float32),
            beta1=0.9,
            beta2=0.999,
            epsilon=1e-7,
            grad=tf.convert_to_tensor(gradient),
        )


class NeuralModel(GradientRatingModel):
    """A rating model that Adam trains."""

    def default_optimizer(self) -> keras.Optimizer:
        return Adam(self.learning_rate)

    def sized_penalty(self, for_ml_100k: float) -> float:
        """A global penalty for this much data: 2.5 times as much for ten times the ratings."""
        return round(for_ml_100k * (len(self.data.seen) / 90_000) ** 0.4, 1)

    def dropout_mask(self, rate: float, *shape: int) -> Floats:
        """0 with probability `rate`, and otherwise what keeps the mean at 1."""
        kept = self.rng.integers(1 << 16, size=shape, dtype=np.uint16) >= int(rate * (1 << 16))
        return kept * np.float32(1 / (1 - rate))

    def copies(self, build: Callable[[np.random.Generator], keras.Layer], count: int) -> list[Any]:
        """A network to train, followed by `count` frozen ones that start out the same."""
        seed = self.rng.integers(2**31)
        networks = [build(np.random.default_rng(seed)) for _ in range(1 + count)]
        for frozen in networks[1:]:
            frozen.trainable = False
        return networks


def uniform(limit: float, rng: np.random.Generator) -> keras.Initializer:
    return keras.initializers.RandomUniform(-limit, limit, seed=int(rng.integers(2**31)))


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

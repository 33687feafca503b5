"""Adagrad as the ENMF authors ran it, Adam, and a gradient step that suits embedding tables."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from enmf.errors import InputError
from enmf.ops.edges import scattered_sums
from enmf.ops.private_names import inside_xla, variable_index


@keras.saving.register_keras_serializable("enmf")
class Adagrad(keras.optimizers.Optimizer):
    """TensorFlow 1's Adagrad: `w -= learning_rate * g / sqrt(sum of g^2)`, with no epsilon.

    Unlike Keras' own, it updates a whole table in one operation, and for a sparse gradient
    touches only the given rows, which must be distinct.

    With several `losses`, each has its own sums of squares, as it would under an optimiser of its
    own. Set `loss_index` before each step.
    """

    def __init__(
        self,
        learning_rate: Any = 0.05,
        initial_accumulator_value: float = 1e-8,
        losses: int = 1,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **options)
        self.initial_accumulator_value = initial_accumulator_value
        self.losses, self.loss_index = losses, 0

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        start = keras.initializers.Constant(self.initial_accumulator_value)
        self.accumulators = [
            self.add_optimizer_variables(variables, f"accumulator_{index}", start)
            for index in range(self.losses)
        ]

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: Any) -> None:
        accumulator = self.accumulators[self.loss_index][variable_index(self, variable)].value
        rate = tf.cast(learning_rate, variable.dtype)
        state = {"var": variable.handle, "accum": accumulator.handle, "lr": rate}
        if not isinstance(gradient, tf.IndexedSlices):
            tf.raw_ops.ResourceApplyAdagrad(**state, grad=gradient)
        elif not inside_xla():
            tf.raw_ops.ResourceSparseApplyAdagrad(
                **state, grad=gradient.values, indices=gradient.indices
            )
        else:  # XLA lacks that operation.
            rows, values = gradient.indices, gradient.values
            squares = tf.gather(accumulator, rows) + values * values
            accumulator.scatter_update(tf.IndexedSlices(squares, rows))
            moved = tf.gather(variable, rows) - rate * values * tf.math.rsqrt(squares)
            variable.scatter_update(tf.IndexedSlices(moved, rows))

    def get_config(self) -> dict[str, Any]:
        own = {"initial_accumulator_value": self.initial_accumulator_value, "losses": self.losses}
        return super().get_config() | own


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


def named(name: str) -> keras.Optimizer:
    """Keras' optimiser of that name, unless at Keras' defaults it would hardly move a table."""
    if name.lower() == "adagrad":
        return Adagrad()
    if name.lower() in ("adadelta", "ftrl"):
        example = f"keras.optimizers.{name.capitalize()}(learning_rate=...)"
        raise InputError(f"at its default rate {name} learns nothing here: pass {example}")
    try:
        return keras.optimizers.get(name)
    except ValueError:
        raise InputError(f"Keras has no optimiser {name!r}") from None


def summed_by_row(gradient: Any) -> Any:
    """A gradient in which no row repeats. Optimisers square a row's parts one by one."""
    if not isinstance(gradient, tf.IndexedSlices):
        return gradient
    if inside_xla():  # XLA needs shapes that do not depend on the data.
        return scattered_sums(gradient.values, gradient.indices, gradient.dense_shape[0])
    rows, places = tf.unique(gradient.indices)
    sums = tf.math.unsorted_segment_sum(gradient.values, places, tf.size(rows))
    return tf.IndexedSlices(sums, rows, gradient.dense_shape)

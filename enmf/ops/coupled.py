"""Least squares in which the rows of a table depend on each other."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def conjugate_gradients(
    times: Callable[[tf.Tensor], tf.Tensor],
    right_side: tf.Tensor,
    start: tf.Tensor,
    diagonal: Any,
    steps: int,
) -> tf.Tensor:
    """Take steps from `start` towards the table x with `times(x) = right_side`.

    `times` is linear, symmetric and positive. `diagonal`, the preconditioner, is near its diagonal.
    """
    x, residual = start, right_side - times(start)
    direction = residual / diagonal
    size = tf.reduce_sum(residual * direction)
    for _ in range(steps):
        image = times(direction)
        length = tf.math.divide_no_nan(size, tf.reduce_sum(direction * image))
        x, residual = x + length * direction, residual - length * image
        scaled = residual / diagonal
        size, previous = tf.reduce_sum(residual * scaled), size
        direction = scaled + tf.math.divide_no_nan(size, previous) * direction
    return x

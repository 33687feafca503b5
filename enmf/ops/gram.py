"""Gram matrices, and the squared error over all cells that they make cheap."""

from typing import Any

import tensorflow as tf

from enmf.kernels import dense
from enmf.kernels.weighted_error import value_and_gradients
from enmf.ops.dispatch import call_kernel, floats, pick, use_kernels
from enmf.ops.edges import edge_scores
from enmf.ops.private_names import custom_gradient


def gram(table: tf.Tensor, weights: Any = 1.0) -> tf.Tensor:
    """The d x d sum over rows of `weights[r] * outer(table[r], table[r])`."""
    table, weights = tf.convert_to_tensor(table), floats(weights)
    if not use_kernels(table):
        return _gram(table, weights)

    @custom_gradient
    def by_kernel(table: tf.Tensor) -> Any:
        shape = [table.shape[1]] * 2
        [matrix] = call_kernel(lambda *arrays: [dense.gram(*arrays)], [table, weights], [shape])
        return matrix, lambda up: weights[:, None] * (table @ (up + tf.transpose(up)))

    return by_kernel(table)


def weighted_error(
    left: tf.Tensor,
    right: tf.Tensor,
    rows: tf.Tensor,
    columns: tf.Tensor,
    cell_weights: Any,
    left_weights: Any,
    right_weights: Any,
) -> tf.Tensor:
    """The weighted squared error of `left @ right.T` against a 0/1 matrix, in linear time.

    The matrix is 1 at the distinct cells (rows[j], columns[j]), which weigh `cell_weights[j]`.
    Every other cell (r, v) is 0 and weighs `left_weights[r] * right_weights[v]`. A cell whose
    column is -1 is padding. Gradients flow to the two tables only.
    """
    left, right = tf.convert_to_tensor(left), tf.convert_to_tensor(right)
    cells = [tf.cast(rows, tf.int32), tf.cast(columns, tf.int32)]
    weights = [tf.stop_gradient(floats(w)) for w in (cell_weights, left_weights, right_weights)]
    if not use_kernels(left, right):
        return _weighted_error(left, right, *cells, *weights)

    @custom_gradient
    def by_kernel(left: tf.Tensor, right: tf.Tensor) -> Any:
        inputs, shapes = [left, right, *cells, *weights], [(), left.shape, right.shape]
        error, *gradients = call_kernel(value_and_gradients, inputs, shapes)

        def scaled(up: tf.Tensor) -> list[tf.Tensor]:
            # Usually this is the whole loss, and a pass over the tables can be saved.
            return gradients if tf.get_static_value(up) == 1 else [up * g for g in gradients]

        return error, scaled

    return by_kernel(left, right)


def _gram(table: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.matmul(tf.cast(weights, table.dtype)[:, None] * table, table, transpose_a=True)


def _weighted_error(
    left: tf.Tensor,
    right: tf.Tensor,
    rows: tf.Tensor,
    columns: tf.Tensor,
    cell_weights: tf.Tensor,
    left_weights: tf.Tensor,
    right_weights: tf.Tensor,
) -> tf.Tensor:
    """Eq. 14 and Eq. 16 of the ENMF paper, with their constant: the sum of the cell weights."""
    real, columns = columns >= 0, tf.maximum(columns, 0)
    scores = edge_scores(rows, columns, left, right)
    positive = tf.cast(cell_weights, scores.dtype)
    negative = tf.cast(pick(left_weights, rows) * pick(right_weights, columns), scores.dtype)
    observed = (positive - negative) * scores**2 - 2 * positive * scores + positive
    all_cells = _gram(left, left_weights) * _gram(right, right_weights)  # Eq. 13
    return tf.reduce_sum(tf.where(real, observed, 0)) + tf.reduce_sum(all_cells)

"""Products along edges that change from step to step, without a vector for each edge.

An edge with an end outside its table counts for nothing, so -1 can pad a list.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from enmf.kernels import edges as kernels
from enmf.kernels import threads
from enmf.kernels.cells import padded_size
from enmf.kernels.simd import Width
from enmf.ops.dispatch import call_kernel, constant, floats, use_kernels
from enmf.support.arrays import Floats, Ints

_STRIP = Width(kernels.STRIP)


def edge_sums(receivers: Any, senders: Any, weights: Any, table: Any, count: Any) -> tf.Tensor:
    """`count` rows, each the sum of `weights[j] * table[senders[j]]` over the edges it receives.

    One weight stands for all. Only `table` has a gradient.
    """
    receivers, senders, weights = _indices(receivers), _indices(senders), floats(weights)
    if not use_kernels(table):
        terms = tf.stop_gradient(weights)[:, None] * _rows(table, senders)
        return tf.math.unsorted_segment_sum(
            terms, tf.where(receivers < count, receivers, -1), count
        )

    def compute(to: Ints, source: Ints, weights: Floats, table: Floats, count: Any) -> list[Floats]:
        out = threads.aligned_table(int(count), table.shape[1])
        bounds = threads.even_ranges(
            len(out), 4 * table.shape[1] * (1 + len(to) / max(len(out), 1))
        )
        inputs = *_checked(to, source), threads.readonly(weights), threads.readonly(table)
        threads.run(kernels.edge_sums, bounds, _STRIP, *inputs, out)
        return [out]

    @tf.custom_gradient
    def by_kernel(table: tf.Tensor) -> Any:
        shape = [None if tf.is_tensor(count) else count, table.shape[1]]
        [sums] = call_kernel(compute, [receivers, senders, weights, table, count], [shape])
        height = _height(table)
        return sums, lambda up: edge_sums(
            senders, receivers, weights, tf.convert_to_tensor(up), height
        )

    return by_kernel(table)


def edge_scores(rows: Any, columns: Any, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """`left[rows[j]] . right[columns[j]]` for each edge."""
    rows, columns = _indices(rows), _indices(columns)
    right = tf.ensure_shape(right, [None, left.shape[1]])
    if not use_kernels(left, right):
        return tf.reduce_sum(_rows(left, rows) * _rows(right, columns), axis=1)

    def compute(rows: Ints, columns: Ints, left: Floats, right: Floats) -> list[Floats]:
        out = threads.aligned_table(1, len(rows))[0]
        bounds = threads.even_ranges(len(rows), 4 * left.shape[1])
        inputs = *_checked(rows, columns), threads.readonly(left), threads.readonly(right)
        threads.run(kernels.edge_scores, bounds, _STRIP, *inputs, out)
        return [out]

    @tf.custom_gradient
    def by_kernel(left: tf.Tensor, right: tf.Tensor) -> Any:
        [scores] = call_kernel(compute, [rows, columns, left, right], [rows.shape])
        return scores, lambda up: [
            edge_sums(rows, columns, up, right, _height(left)),
            edge_sums(columns, rows, up, left, _height(right)),
        ]

    return by_kernel(left, right)


def padded_list(values: Any, filler: int = -1) -> Any:
    """Indices as int32, or weights as float32, filled up to one of the few sizes that XLA sees."""
    kind = np.float32 if values.dtype.kind == "f" else np.int32
    padded = np.full(padded_size(len(values)), filler, kind)
    padded[: len(values)] = values
    return padded


def _indices(values: Any) -> tf.Tensor:
    return (
        constant(values.astype(np.int32, copy=False)) if isinstance(values, np.ndarray) else values
    )


def _checked(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    if starts.shape != ends.shape:
        raise ValueError("each edge needs two ends")
    return threads.readonly(starts, np.int32), threads.readonly(ends, np.int32)


def _height(table: tf.Tensor) -> Any:
    return tf.shape(table)[0] if table.shape[0] is None else table.shape[0]


def _rows(table: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    inside = (indices >= 0) & (indices < tf.shape(table)[0])
    return tf.gather(table, tf.where(inside, indices, 0)) * tf.cast(inside, table.dtype)[:, None]

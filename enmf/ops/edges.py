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
from enmf.ops.dispatch import call_kernel, constant, floats, has_accelerator, use_kernels
from enmf.ops.private_names import custom_gradient, inside_xla
from enmf.support.arrays import Floats, Ints

_STRIP = Width(kernels.STRIP)


def edge_sums(receivers: Any, senders: Any, weights: Any, table: Any, count: Any) -> tf.Tensor:
    """`count` rows, each the sum of `weights[j] * table[senders[j]]` over the edges it receives.

    One weight stands for all. Only `table` has a gradient.
    """
    receivers, senders, weights = _indices(receivers), _indices(senders), floats(weights)

    def compute(to: Ints, source: Ints, weights: Floats, table: Floats, count: Any) -> list[Floats]:
        out = threads.aligned_table(int(count), table.shape[1])
        bounds = threads.even_ranges(
            len(out), 4 * table.shape[1] * (1 + len(to) / max(len(out), 1))
        )
        inputs = *_checked(to, source), threads.readonly(weights), threads.readonly(table)
        threads.run(kernels.edge_sums, bounds, _STRIP, *inputs, out)
        return [out]

    @custom_gradient
    def product(table: tf.Tensor) -> Any:
        if use_kernels(table):
            shape = [None if tf.is_tensor(count) else count, table.shape[1]]
            [sums] = call_kernel(compute, [receivers, senders, weights, table, count], [shape])
        else:
            terms = weights[:, None] * _rows(table, senders)
            places = tf.where(receivers < count, receivers, -1)
            sums = scattered_sums(terms, places, count, _largest(weights) * _largest(table))
        height = _height(table)
        return sums, lambda up: edge_sums(
            senders, receivers, weights, tf.convert_to_tensor(up), height
        )

    return product(table)


def edge_scores(rows: Any, columns: Any, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """`left[rows[j]] . right[columns[j]]` for each edge."""
    rows, columns = _indices(rows), _indices(columns)
    right = tf.ensure_shape(right, [None, left.shape[1]])

    def gathered(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(_rows(left, rows) * _rows(right, columns), axis=1)

    def compute(rows: Ints, columns: Ints, left: Floats, right: Floats) -> list[Floats]:
        out = threads.aligned_table(1, len(rows))[0]
        bounds = threads.even_ranges(len(rows), 4 * left.shape[1])
        inputs = *_checked(rows, columns), threads.readonly(left), threads.readonly(right)
        threads.run(kernels.edge_scores, bounds, _STRIP, *inputs, out)
        return [out]

    @custom_gradient
    def product(left: tf.Tensor, right: tf.Tensor) -> Any:
        if use_kernels(left, right):
            [scores] = call_kernel(compute, [rows, columns, left, right], [rows.shape])
        else:
            scores = gathered(left, right)
        return scores, lambda up: [
            edge_sums(rows, columns, up, right, _height(left)),
            edge_sums(columns, rows, up, left, _height(right)),
        ]

    return (product if left.dtype == "float32" else gathered)(left, right)


def scattered_sums(terms: tf.Tensor, places: tf.Tensor, count: Any, bound: Any = None) -> tf.Tensor:
    """`count` rows, each the sum of the `terms` in its place, the same in every run.

    A GPU adds the terms in whatever order its threads finish, which changes a sum of floats. So
    under XLA they are added as 64-bit integers, in units so small that a sum just fits.
    A `bound` on the terms' size saves a pass over them.
    """
    if not (has_accelerator() and inside_xla()):
        return tf.math.unsorted_segment_sum(terms, places, count)
    bound = _largest(terms) if bound is None else bound
    units = 2.0**62 / tf.cast(tf.size(places) + 1, terms.dtype)
    whole = tf.cast(terms * tf.math.divide_no_nan(1.0, bound) * units, tf.int64)
    return tf.cast(tf.math.unsorted_segment_sum(whole, places, count), terms.dtype) / units * bound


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


def _largest(values: tf.Tensor) -> tf.Tensor:
    return tf.maximum(tf.reduce_max(tf.abs(values)), 0)  # An empty tensor gives minus infinity.


def _checked(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    if starts.shape != ends.shape:
        raise ValueError("each edge needs two ends")
    return threads.readonly(starts, np.int32), threads.readonly(ends, np.int32)


def _height(table: tf.Tensor) -> Any:
    return tf.shape(table)[0] if table.shape[0] is None else table.shape[0]


def _rows(table: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    inside = (ends >= 0) & (ends < tf.shape(table, ends.dtype)[0])
    return tf.gather(table, tf.where(inside, ends, 0)) * tf.cast(inside, table.dtype)[:, None]

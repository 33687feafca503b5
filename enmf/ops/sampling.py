"""Observed cells beside randomly drawn missing ones, and their scores."""

import math
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from enmf.kernels import sampling as kernels
from enmf.kernels import threads
from enmf.kernels.cells import Cells
from enmf.kernels.simd import Width
from enmf.ops.dispatch import call_kernel, use_kernels
from enmf.ops.edges import edge_scores, scattered_sums
from enmf.ops.private_names import custom_gradient
from enmf.support.arrays import Floats, Ints


class Samples(NamedTuple):
    """B observed cells, each with its negatives. A column of -1 is padding."""

    rows: Any  # (B,), in ascending order.
    columns: Any  # (1 + negatives, B): the observed columns first.


def draw_samples(
    cells: Cells, batches: int, negatives: int, rng: np.random.Generator
) -> list[Samples]:
    """Every cell once, in equal batches, with negatives drawn uniformly from its row's gaps.

    Cells are dealt like cards, so each batch has its share of every row and is sorted by row.
    A row without gaps gets padding for negatives.
    """
    size = max(1, math.ceil(len(cells) / batches))
    rows = np.empty((batches, size), np.int32)
    columns = np.empty((batches, 1 + negatives, size), np.int32)
    rows[:, -1], columns[:, :, -1] = cells.shape[0] - 1, -1
    shifts, seed = rng.integers(batches, size=size, dtype=np.int32), int(rng.integers(2**62))
    bounds = threads.balanced_ranges(cells.indptr, 64 * (1 + negatives), 64)
    pattern = cells.indptr, cells.columns, cells.shape[1]
    threads.run(kernels.deal, bounds, *pattern, shifts, seed, rows, columns)
    return [Samples(rows[batch], columns[batch]) for batch in rng.permutation(batches)]


def sampled_scores(
    left: tf.Tensor, right: tf.Tensor, samples: Samples
) -> tuple[tf.Tensor, tf.Tensor]:
    """`left[row] . right[column]` in the shape of `samples.columns`, and a sum of squares.

    The sum is over every vector looked up: a row once, and each of its columns. Padding scores 0
    and adds nothing. The gradients are dense, so a batch should be no smaller than the tables.
    """
    left, right = tf.convert_to_tensor(left), tf.convert_to_tensor(right)
    rows, columns = (tf.convert_to_tensor(indices, tf.int32) for indices in samples)
    if not use_kernels(left, right):
        return _by_edges(left, right, rows, columns)

    @custom_gradient
    def by_kernel(left: tf.Tensor, right: tf.Tensor) -> Any:
        inputs = [left, tf.ensure_shape(right, [None, left.shape[1]]), rows, columns]
        outputs = call_kernel(_scores, inputs, [columns.shape, ()])
        shapes = [left.shape, right.shape]
        return outputs, lambda *up: call_kernel(_gradients, [*inputs, *up], shapes)

    scores, squares = by_kernel(left, right)
    return scores, squares


def _by_edges(
    left: tf.Tensor, right: tf.Tensor, rows: tf.Tensor, columns: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    def squares(table: tf.Tensor, codes: tf.Tensor) -> tf.Tensor:
        uses = scattered_sums(tf.ones_like(codes, table.dtype), codes, tf.shape(table)[0])
        return tf.reduce_sum(uses[:, None] * tf.square(table))

    ends = tf.reshape(columns, [-1])
    scores = edge_scores(tf.tile(rows, tf.shape(columns)[:1]), ends, left, right)
    total = squares(left, tf.where(columns[0] >= 0, rows, -1)) + squares(right, ends)
    return tf.reshape(scores, tf.shape(columns)), total


def _scores(left: Floats, right: Floats, rows: Ints, columns: Ints) -> tuple[Floats, np.float32]:
    fits = columns.shape[1] == len(rows) and rows[0] >= 0 and rows[-1] < len(left)
    if not (fits and np.all(rows[1:] >= rows[:-1]) and columns.max() < len(right)):
        raise IndexError("the samples must be sorted by row, and lie inside the tables")
    out = threads.aligned_table(*columns.shape)
    bounds = threads.even_ranges(len(rows), 2 * len(columns) * left.shape[1])
    squares = threads.run(kernels.scores, bounds, *_arguments(left, right, rows, columns), out)
    return out, np.float32(sum(squares))


def _gradients(
    left: Floats, right: Floats, rows: Ints, columns: Ints, slopes: Floats, by_squares: Floats
) -> tuple[Floats, Floats]:
    inputs = *_arguments(left, right, rows, columns), threads.readonly(slopes)
    left_gradient = _zeros_like(left)

    def share(first: int, last: int) -> Floats:
        gradients = left_gradient, _zeros_like(right)
        kernels.add_gradients(*inputs, np.float32(2 * by_squares), gradients, first, last)
        return gradients[1]

    # A thread owns whole rows of `left`, and needs enough work to repay a gradient of `right`.
    parts = min(threads.thread_count(4 * columns.size * left.shape[1]), columns.size // len(right))
    starts = np.searchsorted(rows, rows[np.arange(1, parts) * len(rows) // max(parts, 1)])
    right_gradient, *others = threads.run(share, [0, *starts.tolist(), len(rows)])
    for other in others:
        right_gradient += other
    return left_gradient, right_gradient


def _arguments(left: Floats, right: Floats, rows: Ints, columns: Ints) -> tuple[Any, ...]:
    tables = threads.readonly(left), threads.readonly(right)
    indices = threads.readonly(rows, np.int32), threads.readonly(columns, np.int32)
    return Width(left.shape[1]), tables, *indices


def _zeros_like(table: Floats) -> Floats:
    zeros = threads.aligned_table(*table.shape)
    zeros.fill(0)
    return zeros

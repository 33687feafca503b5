"""Products with a fixed sparse matrix. Each one's gradients are the other."""

from typing import Any

import numpy as np
import tensorflow as tf

from enmf.kernels import sparse, threads
from enmf.kernels.cells import Cells, part_of
from enmf.kernels.simd import Width
from enmf.ops.dispatch import call_kernel, constant, floats, use_kernels
from enmf.ops.replicas import sharing
from enmf.support.arrays import Floats


def cell_scores(cells: Cells, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """`left[r] . right[v]` for each cell (r, v)."""
    left = tf.ensure_shape(left, [cells.shape[0], None])
    right = tf.ensure_shape(right, [cells.shape[1], left.shape[1]])
    if not use_kernels(left, right):
        rows, columns = constant(cells.rows), constant(cells.columns)
        return tf.reduce_sum(tf.gather(left, rows) * tf.gather(right, columns), axis=1)

    def compute(left: Floats, right: Floats) -> list[Floats]:
        out = threads.aligned_table(1, len(cells))[0]
        return [run_on_cells(sparse.cell_scores, cells, left, right, out)]

    @tf.custom_gradient
    def by_kernel(left: tf.Tensor, right: tf.Tensor) -> Any:
        [scores] = call_kernel(compute, [left, right], [[len(cells)]])
        return scores, lambda up: [sparse_dense(cells, up, right), _transposed(cells, up, left)]

    return by_kernel(left, right)


def sparse_dense(cells: Cells, values: Any, table: tf.Tensor) -> tf.Tensor:
    """The matrix with `values` (one a cell, or one for all) at `cells`, times `table`."""
    if replicas := sharing():

        def share(rows: slice) -> list[tf.Tensor]:
            own, span = cells.span(rows)
            return [sparse_dense(own, part_of(values, span), table)]

        return tf.ensure_shape(replicas.by_rows(cells.indptr, 1, share)[0], [cells.shape[0], None])
    learned = not isinstance(values, int | float | np.generic | np.ndarray)
    values, table = floats(values), tf.ensure_shape(table, [cells.shape[1], None])
    if not use_kernels(table):
        terms = values[:, None] * tf.gather(table, constant(cells.columns))
        return tf.math.unsorted_segment_sum(terms, constant(cells.rows), cells.shape[0])

    def compute(values: Floats, table: Floats) -> list[Floats]:
        out = threads.aligned_table(cells.shape[0], table.shape[1])
        return [run_on_cells(sparse.sparse_dense, cells, values, table, out)]

    @tf.custom_gradient
    def by_kernel(values: tf.Tensor, table: tf.Tensor) -> Any:
        def gradients(up: tf.Tensor) -> list[tf.Tensor | None]:
            up = tf.convert_to_tensor(up)
            by_value = cell_scores(cells, up, table) if learned else None
            if learned and values.shape[0] == 1:
                by_value = tf.reduce_sum(by_value, keepdims=True)
            return [by_value, _transposed(cells, values, up)]

        shape = [cells.shape[0], table.shape[1]]
        return call_kernel(compute, [values, table], [shape])[0], gradients

    return by_kernel(values, table)


def _transposed(cells: Cells, values: tf.Tensor, table: tf.Tensor) -> tf.Tensor:
    if values.shape[0] != 1:
        values = tf.gather(values, constant(cells.transposing_order))
    return sparse_dense(cells.T, values, table)


def run_on_cells(kernel: Any, cells: Cells, operand: Floats, table: Floats, out: Floats) -> Floats:
    dim = table.shape[1]
    bounds = threads.balanced_ranges(cells.indptr, 4 * max(dim, 16), 4 * dim)
    inputs = threads.readonly(operand), threads.readonly(table)
    threads.run(kernel, bounds, Width(dim), cells.indptr, cells.columns, *inputs, out)
    return out

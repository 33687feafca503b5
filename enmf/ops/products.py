"""Products with a fixed sparse matrix. Each one's gradients are the other."""

from typing import Any

import numpy as np
import tensorflow as tf

from enmf.kernels import sparse, threads
from enmf.kernels.cells import Cells, part_of
from enmf.kernels.dense import in_whole_lines
from enmf.kernels.simd import Width
from enmf.ops.blocks import Block, Places, by_blocks, cells_per_block, each
from enmf.ops.dispatch import call_kernel, floats, pick, resident, use_kernels
from enmf.ops.private_names import custom_gradient
from enmf.ops.replicas import sharing
from enmf.support.arrays import Floats


def cell_scores(cells: Cells, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """`left[r] . right[v]` for each cell (r, v)."""
    left = tf.ensure_shape(left, [cells.shape[0], None])
    right = tf.ensure_shape(right, [cells.shape[1], left.shape[1]])

    def on_arrays(left: Floats, right: Floats) -> list[Floats]:
        out = threads.aligned_table(1, len(cells))[0]
        return [run_on_cells(sparse.cell_scores, cells, left, right, out)]

    @custom_gradient
    def product(left: tf.Tensor, right: tf.Tensor) -> Any:
        if use_kernels(left, right):
            [scores] = call_kernel(on_arrays, [left, right], [[len(cells)]])
        else:
            scores = _scores_in_blocks(cells, left, right)
        return scores, lambda up: [sparse_dense(cells, up, right), _transposed(cells, up, left)]

    return product(left, right)


def sparse_dense(cells: Cells, values: Any, table: tf.Tensor, row_scales: Any = 1.0) -> tf.Tensor:
    """The matrix with `values` at `cells`, its rows times `row_scales`, times `table`.

    One value, or one scale, stands for all. The scales have no gradient.
    """
    if replicas := sharing():

        def share(rows: slice) -> list[tf.Tensor]:
            own, span = cells.span(rows)
            return [sparse_dense(own, part_of(values, span), table, part_of(row_scales, rows))]

        return tf.ensure_shape(replicas.by_rows(cells.indptr, 1, share)[0], [cells.shape[0], None])
    table = tf.ensure_shape(table, [cells.shape[1], None])
    # An array, which may be as long as the log, goes to the kernel without passing TensorFlow.
    learned = [] if isinstance(values, int | float | np.generic | np.ndarray) else [floats(values)]
    scales = np.atleast_1d(np.asarray(row_scales, np.float32))[:, None]

    def on_arrays(table: Floats, values: Any = values) -> list[Floats]:
        out = threads.aligned_table(cells.shape[0], table.shape[1])
        run_on_cells(sparse.sparse_dense, cells, values, table, out)
        return [np.multiply(out, scales, out=out) if np.any(scales != 1) else out]

    def scaled(rows: tf.Tensor) -> tf.Tensor:
        return floats(scales) * rows if np.any(scales != 1) else tf.convert_to_tensor(rows)

    @custom_gradient
    def product(table: tf.Tensor, *learned: tf.Tensor) -> Any:
        own = learned[0] if learned else values

        def gradients(up: tf.Tensor) -> list[tf.Tensor]:
            up = scaled(up)
            found = [_transposed(cells, own, up)]
            if learned:
                by_value = cell_scores(cells, up, table)
                found.append(tf.reduce_sum(by_value)[None] if own.shape[0] == 1 else by_value)
            return found

        if not use_kernels(table):
            return scaled(_sums_in_blocks(cells, floats(own), table)), gradients
        shape = [cells.shape[0], table.shape[1]]
        return call_kernel(on_arrays, [table, *learned], [shape])[0], gradients

    return product(table, *learned)


def _transposed(cells: Cells, values: Any, table: tf.Tensor) -> tf.Tensor:
    if not tf.is_tensor(values):
        values = cells.transpose_values(values)
    elif values.shape[0] != 1:
        values = tf.gather(values, resident(cells.transposing_order))
    return sparse_dense(cells.T, values, table)


def _scores_in_blocks(cells: Cells, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    blocks = max(1, -(-len(cells) // cells_per_block(left.shape[1])))
    size = -(-len(cells) // blocks)

    def compute(block: tf.Tensor) -> tf.Tensor:
        positions = tf.minimum(block * size + tf.range(size, dtype=tf.int64), len(cells) - 1)
        rows, columns = (tf.gather(resident(one), positions) for one in (cells.rows, cells.columns))
        return tf.reduce_sum(tf.gather(left, rows) * tf.gather(right, columns), axis=1)

    return each(compute, resident(np.arange(blocks)))[: len(cells)]


def _sums_in_blocks(cells: Cells, values: tf.Tensor, table: tf.Tensor) -> tf.Tensor:
    def read(at: Places) -> tf.Tensor:
        return (at.real * pick(values, at.positions))[:, :, None] * tf.gather(table, at.columns)

    def compute(block: Block) -> tf.Tensor:
        return block.summing(read)(lambda terms: [tf.reduce_sum(terms, axis=1)])[0]

    return by_blocks(cells, table.shape[1], 1, compute)


def run_on_cells(kernel: Any, cells: Cells, operand: Floats, table: Floats, out: Floats) -> Floats:
    dim = table.shape[1]
    bounds = threads.balanced_ranges(cells.indptr, 4 * max(dim, 16), 4 * dim)
    inputs = threads.readonly(operand), in_whole_lines(threads.readonly(table), len(cells))
    threads.run(kernel, bounds, Width(dim), cells.indptr, cells.columns, *inputs, out)
    return out

"""Low-rank approximations: of a sparse matrix, and of a product of two tall tables."""

import numpy as np
import tensorflow as tf

from enmf.kernels import dense, sparse, threads
from enmf.kernels.cells import Cells
from enmf.ops.products import run_on_cells
from enmf.support.arrays import Floats

_SMOOTHING = 20  # Added to each count of cells, so that the rarest rows do not lead.


def leading_vectors(
    cells: Cells, by_row: Floats, by_column: Floats, start: Floats, steps: int
) -> Floats:
    """A row for each column of a sparse matrix: its leading singular vectors, by power iteration.

    The values are given for `cells` and for `cells.T`. Rows and columns count for less as they have
    more cells. This prepares training and is no part of a step, so it has no TensorFlow form.
    """
    row_scales, column_scales = (
        (side.counts + _SMOOTHING).astype(np.float32) ** -0.5 for side in (cells, cells.T)
    )

    def times(side: Cells, values: Floats, table: Floats, scales: Floats) -> Floats:
        out = threads.aligned_table(side.shape[0], table.shape[1])
        return scales[:, None] * run_on_cells(sparse.sparse_dense, side, values, table, out)

    vectors = start
    for _ in range(steps):
        rows = times(cells, by_row, vectors, row_scales)
        vectors = times(cells.T, by_column, rows, column_scales)
        squares, axes = map(np.asarray, tf.linalg.eigh(dense.gram(vectors, 1 / column_scales)))
        lengths = np.sqrt(np.maximum(squares, 1e-6 * squares[-1] + 1e-20))
        # Not NumPy's product: its idle threads would spin beside the kernels'.
        vectors = tf.matmul(vectors, (axes / lengths)[:, ::-1]).numpy()
    return vectors


def truncate(
    left: tf.Tensor, right: tf.Tensor, rank: int, left_weights: tf.Tensor, right_weights: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The tables of `rank` columns whose product is nearest to `left @ right.T`.

    The error of cell (r, v) weighs `left_weights[r] * right_weights[v]`. Under those weights the
    columns of the second table are orthonormal, or 0. The product itself is never formed.
    """
    left_gram, right_gram = (
        tf.cast(tf.matmul(weights[:, None] * table, table, transpose_a=True), tf.float64)
        for table, weights in ((left, left_weights), (right, right_weights))
    )
    slack = 1e-5 * tf.linalg.diag_part(right_gram) + 1e-12  # Columns may be 0, or dependent.
    root = tf.linalg.cholesky(right_gram + tf.linalg.diag(slack))
    axes = tf.linalg.eigh(tf.matmul(root, left_gram @ root, transpose_a=True))[1][
        :, : -rank - 1 : -1
    ]
    maps = root @ axes, tf.linalg.triangular_solve(root, axes, adjoint=True)
    return left @ tf.cast(maps[0], left.dtype), right @ tf.cast(maps[1], right.dtype)
